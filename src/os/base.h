/* Small things that every layer uses. */
#pragma once

#include "os/libc.h"

#include <assert.h>
#include <errno.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A static archive exposes every non-static name, so each internal one links under a prefix. */
#define SYMBOL(name) __asm__("ringpool__" #name)

/* Declares a function of a library that the program may lack. Its address is then NULL. */
#define WEAK(name) __asm__(#name) __attribute__((weak))

/* In a shared library the default model costs a call of __tls_get_addr() at each use. But only
 * glibc keeps room for the faster one in a library that comes by dlopen(): musl refuses to load it.
 */
#ifdef __GLIBC__
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define THREAD_LOCAL _Thread_local
#endif

/* An assertion that is too frequent for a release. The sanitizers' and the stress builds have it.
 */
#ifdef RINGPOOL_CHECKED
#define check(condition) assert(condition)
#else
#define check(condition) ((void)sizeof(condition))
#endif

#define CACHE_LINE 64
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(ptr, type, member) ((type *)(void *)((char *)(ptr)-offsetof(type, member)))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

/* Atomics say their ordering by name. The plain atomic_ calls are sequentially consistent. */
#define load_relaxed(ptr) atomic_load_explicit(ptr, memory_order_relaxed)
#define load_acquire(ptr) atomic_load_explicit(ptr, memory_order_acquire)
#define store_relaxed(ptr, value) atomic_store_explicit(ptr, value, memory_order_relaxed)
#define store_release(ptr, value) atomic_store_explicit(ptr, value, memory_order_release)

/* Adds to a counter that has one writer at a time, without a locked instruction. */
#define add_alone(ptr, n) store_release(ptr, load_relaxed(ptr) + (n))

static inline void atomic_raise(_Atomic uint32_t *highest, uint32_t value)
{
	uint32_t seen = atomic_load(highest);

	while (seen < value && !atomic_compare_exchange_weak(highest, &seen, value))
		;
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* The difference of two counters that were not read at the same instant. */
static inline uint64_t sub_or_zero(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

/* The compiler's own hint asks for a shared copy, unless it is told the processor. */
static inline void prefetch_to_write(uintptr_t addr)
{
#if defined(__x86_64__)
	__asm__("prefetchw (%0)" : : "r"(addr));
#else
	__builtin_prefetch((const void *)addr, 1);
#endif
}

/* Returns its argument. gcc would otherwise work out an element's address anew at each use. */
static inline void *opaque(void *pointer)
{
	__asm__("" : "+r"(pointer));
	return pointer;
}

static inline void cpu_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("isb");
#endif
}
