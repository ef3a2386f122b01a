/* How a thread waits: for a job, a group, a place or an idle pool.
 *
 * What is waited for has an event word, which changes whenever the wait may be over. Its lowest bit
 * says that someone sleeps on it, so a change that nobody waits for makes no system call. Waiters
 * do not register, and so whoever ends a wait never has to wait for one of them. Those that
 * cannot sleep on one word have job/watcher.h. */
#pragma once

#include "os/futex.h"
#include "os/tools.h"

#define EVENT_SLEEPER 1U

struct waiter {
	_Atomic uint32_t *event;
	uint64_t deadline;
};

/* `seen` is the event word, read just before. */
typedef bool is_over_fn(struct waiter *waiter, uint32_t seen);

/* A back end: what the caller does in the meantime. It returns when the event word may have changed
 * from `seen`, with 0, or with -errno to give up. Any thread can use waiter_sleep(); a task has
 * tasks/help.h. */
typedef int pass_time_fn(struct waiter *waiter, uint32_t seen);

/* Returns 0 or -ETIMEDOUT. It first only sets EVENT_SLEEPER, so that `is_over` is asked once more
 * before a sleep: announce, then look. Pairs with change-then-look in event_notify(). */
static inline int event_sleep(_Atomic uint32_t *event, uint32_t seen, uint64_t deadline)
{
	race_point();
	if (seen & EVENT_SLEEPER)
		return futex_wait(event, seen, deadline) ? 0 : -ETIMEDOUT;
	if (deadline_passed(deadline))
		return -ETIMEDOUT;
	atomic_compare_exchange_strong(event, &seen, seen | EVENT_SLEEPER);
	return 0;
}

static inline int waiter_sleep(struct waiter *waiter, uint32_t seen)
{
	return event_sleep(waiter->event, seen, waiter->deadline);
}

/* Returns 0 once the wait is over, or the back end's error. */
static ALWAYS_INLINE int waiter_wait(struct waiter *waiter, is_over_fn *is_over,
				     pass_time_fn *pass_time)
{
	for (;;) {
		const uint32_t seen = atomic_load(waiter->event);

		if (is_over(waiter, seen))
			return 0;

		const int err = pass_time(waiter, seen);

		if (err)
			return err;
	}
}

/* For an event word that only counts. Returns whether futex_wake() must follow. The caller's change
 * of what `is_over` looks at must be sequentially consistent, and come first. */
static inline bool event_advance(_Atomic uint32_t *event)
{
	uint32_t word = atomic_load(event);

	while (word & EVENT_SLEEPER)
		if (atomic_compare_exchange_weak(event, &word, word + 1))
			return true;
	return false;
}

static inline void event_notify(_Atomic uint32_t *event)
{
	if (unlikely(event_advance(event)))
		futex_wake(event);
}

/* A latch is an event word of flags that are only ever set. It may live on its waiter's stack. */
#define LATCH_OPEN 2U

static inline void latch_raise(_Atomic uint32_t *latch, uint32_t flags)
{
	happens_before(latch);
	if (atomic_fetch_or(latch, flags) & EVENT_SLEEPER)
		futex_wake(latch);
}

static inline bool latch_is_open(struct waiter *waiter, uint32_t seen)
{
	if (seen & LATCH_OPEN)
		happens_after(waiter->event);
	return seen & LATCH_OPEN;
}

static inline void latch_wait(_Atomic uint32_t *latch)
{
	waiter_wait(&(struct waiter){latch, NEVER}, latch_is_open, waiter_sleep);
}
