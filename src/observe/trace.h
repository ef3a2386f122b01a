/* Task workers' stack traces, which each takes of itself in a signal handler. */
#pragma once

#include "crew/seat.h"

/* The handler stays for the life of the process: a signal may be pending, or another pool use it.
 */
void trace_install(int signal) SYMBOL(trace_install);

/* For a seat that is working. The answer comes in the seat's `trace`. */
void trace_request(struct seat *seat, int signal) SYMBOL(trace_request);
