/* A bell wakes one thread that sleeps in its ring: an eventfd, and a word that spares the system
 * call while the thread is awake. A ring is remembered until the owner takes it.
 *
 * Ringing has two halves, so that the system call can follow an unlock: claim, then strike. The
 * owner counts the claims and does not close the eventfd before each has been struck. So a ringer
 * needs the bell's memory only for the claim, and never writes to a reused descriptor. */
#pragma once

#include "os/tools.h"

enum bell_state {
	BELL_AWAKE,
	BELL_ASLEEP,
	BELL_RUNG,
};

#define NO_STRIKE (-1)

struct bell {
	_Atomic uint32_t state;
	_Atomic int fd;  /* changes only once every claim has been struck */
	uint64_t claims; /* owner */
};

int bell_open(struct bell *bell) SYMBOL(bell_open);
void bell_close(struct bell *bell) SYMBOL(bell_close);
void bell_write(int fd) SYMBOL(bell_write);

/* Returns what to pass to bell_strike(). */
static inline int bell_claim(struct bell *bell)
{
	return atomic_exchange(&bell->state, BELL_RUNG) == BELL_ASLEEP ? load_relaxed(&bell->fd)
								       : NO_STRIKE;
}

/* The same, but an owner that is awake is left alone. */
static inline int bell_claim_sleeper(struct bell *bell)
{
	uint32_t asleep = BELL_ASLEEP;

	if (atomic_load(&bell->state) != BELL_ASLEEP)
		return NO_STRIKE;
	return atomic_compare_exchange_strong(&bell->state, &asleep, BELL_RUNG)
		       ? load_relaxed(&bell->fd)
		       : NO_STRIKE;
}

static inline void bell_strike(int claim)
{
	if (claim != NO_STRIKE)
		bell_write(claim);
}

/* Async-signal-safe. */
static inline void bell_ring(struct bell *bell)
{
	bell_strike(bell_claim(bell));
}

/* Owner: whether the bell has rung since the last time. Look at the news afterwards. */
static inline bool bell_take(struct bell *bell)
{
	return load_relaxed(&bell->state) == BELL_RUNG &&
	       atomic_exchange(&bell->state, BELL_AWAKE) == BELL_RUNG;
}

/* Owner: announces a sleep, which bell_wake() ends. False if a ring has not been taken yet. */
static inline bool bell_doze(struct bell *bell)
{
	uint32_t awake = BELL_AWAKE;

	race_point();
	return atomic_compare_exchange_strong(&bell->state, &awake, BELL_ASLEEP);
}

static inline void bell_wake(struct bell *bell)
{
	uint32_t asleep = BELL_ASLEEP;

	race_point();
	if (!atomic_compare_exchange_strong(&bell->state, &asleep, BELL_AWAKE))
		bell->claims++;
}
