/* Stripes keep threads off each other's cache lines. Every thread has a stripe number for life, and
 * in any pool it counts on that stripe and submits tasks to the lane of that number.
 *
 * There may be more threads than stripes, so they can be shared. But the host's threads, homes and
 * task workers each have a range to themselves, so none of them shares one with another sort. */
#pragma once

#include "crew/counters.h"

#define HOST_STRIPES 32
#define HOME_STRIPES 31
#define TASK_STRIPES 64
#define STRIPES (HOST_STRIPES + HOME_STRIPES + TASK_STRIPES + 1)

/* No thread has the last. Its lane is for scheduled tasks, which are never discarded. */
#define SCHEDULED_LANE (STRIPES - 1)

/* What a stripe's threads have done in one crew. */
struct crew_stripe {
	alignas(CACHE_LINE) _Atomic uint64_t taken; /* places */
	_Atomic uint64_t returned;
	struct counters counters;
};

struct stripe {
	alignas(CACHE_LINE) _Atomic uint64_t calls; /* under way: see pool_enter() */
	struct crew_stripe crews[2];
};

/* A set of stripe numbers. Every step is sequentially consistent. */
struct stripe_set {
	_Atomic uint64_t words[STRIPES / 64];
};

static inline bool stripe_set_has(const struct stripe_set *set, unsigned number)
{
	return atomic_load(&set->words[number / 64]) >> number % 64 & 1;
}

static inline bool stripe_set_has_other(const struct stripe_set *set, unsigned number)
{
	static_assert(STRIPES == 2 * 64, "there is one other word");
	return (atomic_load(&set->words[number / 64]) & ~(UINT64_C(1) << number % 64)) ||
	       atomic_load(&set->words[1 - number / 64]);
}

/* It writes nothing if the number is there already. */
static inline void stripe_set_add(struct stripe_set *set, unsigned number)
{
	if (unlikely(!stripe_set_has(set, number)))
		atomic_fetch_or(&set->words[number / 64], UINT64_C(1) << number % 64);
}

static inline void stripe_set_remove(struct stripe_set *set, unsigned number)
{
	atomic_fetch_and(&set->words[number / 64], ~(UINT64_C(1) << number % 64));
}

/* The first member that is not below `from`, or STRIPES. */
static inline unsigned stripe_set_next(const struct stripe_set *set, unsigned from)
{
	for (; from < STRIPES; from = (from / 64 + 1) * 64) {
		const uint64_t rest = atomic_load(&set->words[from / 64]) >> from % 64;

		if (rest)
			return from + (unsigned)__builtin_ctzll(rest);
	}
	return STRIPES;
}

#define stripe_set_for_each(number, set)                                     \
	for (unsigned(number) = stripe_set_next(set, 0); (number) < STRIPES; \
	     (number) = stripe_set_next(set, (number) + 1))
