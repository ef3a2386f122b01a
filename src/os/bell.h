/* A bell wakes one thread, its owner, that sleeps in its driver: an eventfd, and a word that spares
 * the system call while the owner is awake. A ring is remembered until the owner takes it.
 *
 * No ringer relies on another that is only about to write to the eventfd, since that one may lose
 * its CPU first. Each writes until one of them has finished. */
#pragma once

#include "os/tools.h"

#define BELL_RUNG UINT64_C(1)
#define BELL_ASLEEP UINT64_C(2)
#define BELL_WRITTEN UINT64_C(4)       /* the eventfd, during this sleep */
#define BELL_WRITER (UINT64_C(1) << 8) /* counts the ringers that are using the eventfd */
#define BELL_SLEEP (UINT64_C(1) << 32) /* counts the sleeps, to tell one from the next */

struct bell {
	_Atomic uint64_t state;
	int fd; /* -1 while it is closed; changes only without writers */
};

int bell_open(struct bell *bell) SYMBOL(bell_open);

/* With a ringer still at the eventfd it stays open, for the next owner or a later close. */
void bell_close(struct bell *bell) SYMBOL(bell_close);

void bell_ring_anew(struct bell *bell) SYMBOL(bell_ring_anew);

/* Adds one to an eventfd. Not a cancellation point, and it keeps errno. */
void eventfd_signal(int fd) SYMBOL(eventfd_signal);

static inline bool bell_has_reached_owner(uint64_t state)
{
	return (state & BELL_RUNG) && (state & (BELL_ASLEEP | BELL_WRITTEN)) != BELL_ASLEEP;
}

/* Publish the news with a sequentially consistent write, then ring. Pairs with take-then-look in
 * bell_take(). The bell must outlive the call. Async-signal-safe. */
static inline void bell_ring(struct bell *bell)
{
	if (!bell_has_reached_owner(atomic_load(&bell->state)))
		bell_ring_anew(bell);
}

static inline bool bell_is_asleep(const struct bell *bell)
{
	return atomic_load(&bell->state) & BELL_ASLEEP;
}

/* Owner: whether the bell has rung since the last time. Look at the news afterwards, with
 * sequentially consistent loads: a ringer that finds it rung writes nothing to acquire. */
static inline bool bell_take(struct bell *bell)
{
	return (load_relaxed(&bell->state) & BELL_RUNG) &&
	       atomic_fetch_and(&bell->state, ~BELL_RUNG);
}

/* Owner: announces a sleep, which bell_end_sleep() ends. False if a ring has not been taken yet. */
static inline bool bell_begin_sleep(struct bell *bell)
{
	uint64_t state = load_relaxed(&bell->state);

	race_point();
	while (!(state & BELL_RUNG))
		if (atomic_compare_exchange_weak(&bell->state, &state,
						 ((state & ~BELL_WRITTEN) | BELL_ASLEEP) +
							 BELL_SLEEP))
			return true;
	return false;
}

static inline void bell_end_sleep(struct bell *bell)
{
	race_point();
	atomic_fetch_and(&bell->state, ~BELL_ASLEEP);
}
