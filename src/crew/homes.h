/* Choosing a home, and sending a job there. `io` is the IO crew. */
#pragma once

#include "crew/crew.h"

/* Home 1 is always attended. */
static inline struct seat *first_home(const struct crew *io)
{
	return crew_seat(io, 1);
}

/* Gives a job, and the rest of its sequence, a home. */
static inline void home_assign(struct seat *home, struct job *job)
{
	for (; job; job = job->next)
		store_relaxed(&job->home, home);
}

/* Takes a place for IO that has a home. False at twice max_inflight. */
static inline bool home_take_place(struct seat *home, bool whatever_the_load)
{
	const int64_t limit = 2 * (int64_t)load_relaxed(&home->crew->max_inflight);
	int64_t load = load_relaxed(&home->tally.places);

	do {
		if (load >= limit && !whatever_the_load)
			return false;
	} while (!atomic_compare_exchange_weak(&home->tally.places, &load, load + 1));
	return true;
}

/* The IO crew's lock. Equal homes take turns. */
struct seat *least_loaded_home(struct crew *io, bool working_only) SYMBOL(least_loaded_home);

/* The IO crew's lock. Accepts IO, gives it a place at the home however full that is, and posts it.
 */
void home_force(struct seat *home, struct job *job) SYMBOL(home_force);

/* Posts a job without a home to one that is attended. `spread` chooses among them. */
void post_to_any_home(const struct crew *io, struct job *job, uint32_t spread)
	SYMBOL(post_to_any_home);

/* No lock. For a home whose worker cannot start: sends elsewhere the mail that cannot wait. */
void home_evacuate(struct seat *home) SYMBOL(home_evacuate);
