/* What Valgrind, ThreadSanitizer and the stress tests cannot see for themselves. */
#pragma once

#include "os/base.h"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define RUNNING_ON_VALGRIND 0
#define VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(addr, len) ((void)(addr), (void)(len))
#endif

/* These resolve only in a program that is built with ThreadSanitizer. It sees our mutexes, but not
 * our atomics unless the library is built with it too. */
void tsan_acquire(void *addr) __asm__("__tsan_acquire") __attribute__((weak));
void tsan_release(void *addr) __asm__("__tsan_release") __attribute__((weak));
void tsan_close(long fd) __asm__("__sanitizer_syscall_pre_impl_close") __attribute__((weak));

static inline void happens_before(void *addr)
{
	if (unlikely(tsan_release))
		tsan_release(addr);
}

static inline void happens_after(void *addr)
{
	if (unlikely(tsan_acquire))
		tsan_acquire(addr);
}

/* Otherwise whoever is next given that number seems to race with its last user. */
static inline void announce_close(int fd)
{
	if (unlikely(tsan_close))
		tsan_close(fd);
}

/* Marks a window in which another thread's step matters. A test build may yield or stall there. */
#ifdef RINGPOOL_PERTURB
void race_point(void) SYMBOL(race_point);
#else
static inline void race_point(void)
{
}
#endif
