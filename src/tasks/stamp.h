/* Stamps, which put the tasks of different lanes in the order of their acceptance.
 *
 * A shared counter would cost every submit a contended cache line, so a stamp is the time. But the
 * clock costs more than the rest of a submit. So a lane can take a lease as the sole submitter,
 * and use the time of that again and again. Any other lane revokes the lease before its submit
 * returns. The benchmark's rows of empty tasks show the worth. */
#pragma once

#include "os/clock.h"
#include "os/tools.h"

/* The word is the time of the last lease, above its lane's number and 1, or 0 once revoked. */
#define SOLE_BITS 8
#define SOLE_MASK ((UINT64_C(1) << SOLE_BITS) - 1)
#define SOLE_PENDING SOLE_MASK

/* A stamp has 56 bits. In units of 16 ns, half a reading of the clock, that lasts for 36 years. */
#define STAMP_SHIFT 4

/* Lanes that submit side by side then write the word this seldom. */
#define LEASE_EVERY (100 * MICROSECOND >> STAMP_SHIFT)

static inline uint64_t stamp_now(void)
{
	return clock_now() >> STAMP_SHIFT;
}

static inline void revoke_lease(_Atomic uint64_t *sole)
{
	if (atomic_load(sole) & SOLE_MASK)
		atomic_fetch_and(sole, ~SOLE_MASK);
}

/* Equal stamps are in order only within one lane. A task in any other list needs its own. */
static inline uint64_t stamp_outside_lanes(_Atomic uint64_t *sole)
{
	const uint64_t now = stamp_now();

	revoke_lease(sole);
	return now;
}

/* Another lane reads the clock and then the word; a lease writes the word and then reads the clock.
 * So either the lease is revoked, or its time is the later one. The write is a compare-and-swap,
 * since on ARM64 a reading of the clock does not wait for a store, whatever its ordering. */
static inline uint64_t stamp_by_the_clock(_Atomic uint64_t *sole, unsigned lane)
{
	uint64_t now = stamp_now();

	race_point();

	uint64_t word = atomic_load(sole);
	uint64_t lease = now << SOLE_BITS | SOLE_PENDING;

	if (now >= (word >> SOLE_BITS) + LEASE_EVERY &&
	    atomic_compare_exchange_strong(sole, &word, lease)) {
		now = stamp_now();
		race_point();
		if (atomic_compare_exchange_strong(sole, &lease, now << SOLE_BITS | (lane + 1)))
			return now;
	}
	revoke_lease(sole);
	return now;
}

/* Never 0. */
static inline uint64_t stamp_for(_Atomic uint64_t *sole, unsigned lane)
{
	const uint64_t word = atomic_load(sole);

	return likely((word & SOLE_MASK) == lane + 1) ? word >> SOLE_BITS
						      : stamp_by_the_clock(sole, lane);
}
