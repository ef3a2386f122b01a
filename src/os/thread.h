#pragma once

#include "os/base.h"

#include <pthread.h>
#include <sys/types.h>

/* Starts a thread with every signal blocked but the faults. A stack size of 0 is the default. */
int thread_start(pthread_t *thread, size_t stack_size, void *(*main)(void *), void *arg)
	SYMBOL(thread_start);

/* Names the caller "POOL-ROLE" or "POOL-ROLENUMBER", with the pool's name cut to fit. */
void thread_set_name(const char *pool, const char *role, uint32_t number) SYMBOL(thread_set_name);

/* Whether the thread runs or waits for a CPU. False if that cannot be found out. */
bool thread_is_runnable(pid_t tid) SYMBOL(thread_is_runnable);
