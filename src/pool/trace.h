/* Task workers' stack traces, which each takes of itself in a signal handler. */
#pragma once

#include "crew/seat.h"

/* The handler stays for the life of the process: a signal may be pending, or another pool use it.
 */
void trace_install(int signal) SYMBOL(trace_install);

/* The crew's lock, with the seat SEAT_WORKING. The answer comes in the seat's `trace`. */
void trace_request(struct seat *seat, int signal) SYMBOL(trace_request);
