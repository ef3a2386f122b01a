/* A lock that spins briefly, then sleeps on a futex until the unlock wakes it.
 *
 * Its word names its holder. That lets a function assert that its caller has the lock, and lets a
 * pool's thread decline to wait for one of the host's. A zeroed lock is free. */
#pragma once

#include "os/futex.h"
#include "os/identity.h"
#include "os/tools.h"

#define LOCK_SLEEPERS 1U

struct lock {
	_Atomic uint32_t word; /* the holder's tag, and LOCK_SLEEPERS */
};

bool lock_spin(struct lock *lock) SYMBOL(lock_spin);
bool lock_wait(struct lock *lock, bool even_for_the_host) SYMBOL(lock_wait);

static ALWAYS_INLINE bool lock_try_as(struct lock *lock, uint32_t holder)
{
	uint32_t free = 0;

	if (unlikely(!atomic_compare_exchange_strong(&lock->word, &free, holder)))
		return false;
	happens_after(lock);
	race_point();
	return true;
}

/* Never sleeps. */
static ALWAYS_INLINE bool lock_try(struct lock *lock)
{
	return likely(lock_try_as(lock, thread_tag())) || lock_spin(lock);
}

static inline void lock_take(struct lock *lock)
{
	if (!lock_try(lock))
		lock_wait(lock, true);
}

/* False if the caller is a pool's thread and would have to sleep until one of the host's lets go.
 * It must then come back later, or leave the work to the supervisor. */
static ALWAYS_INLINE bool lock_take_or_skip(struct lock *lock)
{
	return lock_try(lock) || lock_wait(lock, thread_is_hosts());
}

static inline bool lock_is_hosts(const struct lock *lock)
{
	return atomic_load(&lock->word) & TAG_HOST;
}

static inline void lock_assert_held(const struct lock *lock)
{
	check((load_relaxed(&lock->word) & ~LOCK_SLEEPERS) == thread_tag());
}

/* For one who reads, without the lock, what its holders write with weaker stores. Pairs with
 * unlock-then-look in a holder: either the caller goes on to see those stores, or the holder sees
 * what the caller did before this. All of those steps must be sequentially consistent.
 *
 * On x86-64 the unlock is a full fence, and this load would cost the row `fork-join` about 2%. */
static inline void lock_observe(const struct lock *lock)
{
#if defined(__x86_64__) && !INSTRUMENTED
	(void)lock;
#else
	(void)atomic_load(&lock->word);
#endif
}

/* Sequentially consistent, but not a fence: see lock_observe(). The lock may be freed before this
 * returns. */
static ALWAYS_INLINE void lock_release(struct lock *lock)
{
	lock_assert_held(lock);
	happens_before(lock);
	if (unlikely(atomic_exchange(&lock->word, 0) & LOCK_SLEEPERS))
		futex_wake_some(&lock->word, 1);
}
