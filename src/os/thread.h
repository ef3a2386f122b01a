#pragma once

#include "os/base.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/types.h>

/* The stack size for a thread that asks for none, or 0 to leave that to the C library. glibc goes
 * by the stack limit, and tasks count on as much. musl would give 128 KiB. */
static inline size_t default_stack_size(const pthread_attr_t *attr)
{
#ifdef __GLIBC__
	(void)attr;
	return 0;
#else
	struct rlimit limit;
	size_t own = 0;

	pthread_attr_getstacksize(attr, &own);
	if (getrlimit(RLIMIT_STACK, &limit) || limit.rlim_cur == RLIM_INFINITY)
		limit.rlim_cur = 8 << 20; /* the kernel's default */
	return (size_t)min_u64(max_u64(own, limit.rlim_cur), SIZE_MAX);
#endif
}

/* Starts a thread with every signal blocked but the faults. A stack size of 0 is the default. */
static inline int thread_start(pthread_t *thread, size_t stack_size, void *(*main)(void *),
			       void *arg)
{
	/* A fault that is blocked kills the process without running the host's handler. */
	static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
	pthread_attr_t attr;
	sigset_t blocked;
	sigset_t saved;

	sigfillset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sigdelset(&blocked, faults[i]);

	pthread_attr_init(&attr);
	if (!stack_size)
		stack_size = default_stack_size(&attr);

	int err = stack_size ? pthread_attr_setstacksize(&attr, stack_size) : 0;

	if (!err) {
		pthread_sigmask(SIG_SETMASK, &blocked, &saved);
		err = pthread_create(thread, &attr, main, arg);
		pthread_sigmask(SIG_SETMASK, &saved, NULL);
	}
	pthread_attr_destroy(&attr);
	return -err;
}

/* Names the caller "POOL-ROLE" or "POOL-ROLENUMBER", with the pool's name cut to fit. */
void thread_set_name(const char *pool, const char *role, uint32_t number) SYMBOL(thread_set_name);

/* How often the calling thread has gone to sleep. Losing its CPU does not count. */
uint64_t thread_sleep_count(void) SYMBOL(thread_sleep_count);

/* Whether the thread runs or waits for a CPU. False if that cannot be found out. */
bool thread_is_runnable(pid_t tid) SYMBOL(thread_is_runnable);
