/* Whether to spin before a sleep. A spin is in vain if the wait is long, and harmful if the other
 * thread needs this very CPU. So after each one that fails, twice as many are left out. */
#pragma once

#include "os/base.h"

#define SPIN_ONE_IN 1024 /* at the least */

struct spins {
	uint16_t penalty; /* 0 unless the last one failed */
	uint16_t to_skip;
};

/* If so, spin_end() follows. */
static inline bool spin_is_due(struct spins *spins)
{
	if (!spins->to_skip)
		return true;
	spins->to_skip--;
	return false;
}

/* Returns `paid`. */
static inline bool spin_end(struct spins *spins, bool paid)
{
	spins->to_skip = spins->penalty = paid ? 0 : (2 * spins->penalty + 1) % SPIN_ONE_IN;
	return paid;
}
