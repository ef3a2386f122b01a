/* What Valgrind, ThreadSanitizer and the stress tests cannot see for themselves. */
#pragma once

#include "os/base.h"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define RUNNING_ON_VALGRIND 0
#define VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(addr, len) ((void)(addr), (void)(len))
#define VALGRIND_STACK_REGISTER(low, high) ((void)(low), (void)(high), 0U)
#define VALGRIND_STACK_DEREGISTER(id) ((void)(id))
#endif

#if defined(__SANITIZE_THREAD__)
#define INSTRUMENTED 1
#elif defined(__has_feature)
#define INSTRUMENTED __has_feature(thread_sanitizer)
#else
#define INSTRUMENTED 0
#endif

/* These resolve only in a program that is built with ThreadSanitizer. It sees our mutexes, but not
 * our atomics unless the library is built with it too. */
void tsan_acquire(void *addr) WEAK(__tsan_acquire);
void tsan_release(void *addr) WEAK(__tsan_release);
void tsan_close(long fd) WEAK(__sanitizer_syscall_pre_impl_close);
void tsan_exempt(const char *file, int line, const void *addr, size_t size, const char *what)
	WEAK(AnnotateBenignRaceSized);

/* Each pair stands for an edge that the atomics make. Where ThreadSanitizer sees those for itself,
 * the pair could only hide that one is missing. */
static inline void happens_before(void *addr)
{
	if (!INSTRUMENTED && unlikely(tsan_release))
		tsan_release(addr);
}

static inline void happens_after(void *addr)
{
	if (!INSTRUMENTED && unlikely(tsan_acquire))
		tsan_acquire(addr);
}

/* Otherwise whoever is next given that number seems to race with its last user. */
static inline void announce_close(int fd)
{
	if (unlikely(tsan_close))
		tsan_close(fd);
}

/* For one thread's memory that was mapped behind ThreadSanitizer's back, and so still has the
 * history of what was at that address before. It matters only if the library itself is
 * instrumented. */
static inline void exempt_from_races(const void *addr, size_t size)
{
	if (INSTRUMENTED && tsan_exempt)
		tsan_exempt(__FILE__, __LINE__, addr, size, "a ring");
}

/* Marks a window in which another thread's step matters. A test build may yield or stall there. */
#ifdef RINGPOOL_PERTURB
void race_point(void) SYMBOL(race_point);
#else
static inline void race_point(void)
{
}
#endif
