/* Task workers' stack traces, which each takes of itself in a signal handler. That needs the C
 * library's backtrace(): without HAVE_BACKTRACE no signal is sent, and no answer comes. */
#pragma once

#include "crew/seat.h"

/* The handler stays for good: a signal may be pending, or another pool use it. */
void trace_install(int signal) SYMBOL(trace_install);

/* For a seat that is working. The answer comes in the seat's `trace`. */
void trace_ask(struct seat *seat, int signal) SYMBOL(trace_ask);

/* A line for each frame, in one block that the caller frees; or NULL. */
char **trace_symbols(void *const *frames, uint32_t depth) SYMBOL(trace_symbols);
