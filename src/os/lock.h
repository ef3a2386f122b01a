/* A lock for the few dozen instructions that every job passes through.
 *
 * A mutex has each unlock wake a waiter, which costs the holder a hundred jobs' time. Here a waiter
 * looks after itself: it stays away for a while, so that the holder does a run of jobs with the
 * cache lines to itself, and in the end it naps. Unlocking is a plain store. */
#pragma once

#include "os/tools.h"

struct lock {
	_Atomic bool held;
};

void lock_wait(struct lock *lock) SYMBOL(lock_wait);

static inline bool lock_try(struct lock *lock)
{
	if (unlikely(atomic_exchange_explicit(&lock->held, true, memory_order_acquire)))
		return false;
	happens_after(lock);
	return true;
}

static inline void lock_take(struct lock *lock)
{
	if (!lock_try(lock))
		lock_wait(lock);
}

static inline void lock_release(struct lock *lock)
{
	happens_before(lock);
	store_release(&lock->held, false);
}
