/* The calling thread's stack: how much is left, and what may unwind it. */
#pragma once

#include "os/base.h"

struct stack_bounds {
	uintptr_t low; /* the end that it grows towards */
	size_t size;
};

/* Zeroes if they cannot be found out. It allocates, so keep the answer. */
struct stack_bounds stack_bounds(void) SYMBOL(stack_bounds);

/* How much of a new thread's stack the program's thread-local data will take. */
size_t stack_taken_by_tls(void) SYMBOL(stack_taken_by_tls);

/* Calls `fn(arg)`. A C++ exception that would leave it ends in std::terminate(), as one that leaves
 * a thread does, and so never unwinds the library's frames. pthread_exit() passes. */
void call_without_exceptions(void (*fn)(void *), void *arg) SYMBOL(call_without_exceptions);
