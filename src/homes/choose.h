/* Choosing a home for a job, and moving jobs between homes. `io` is the IO crew. */
#pragma once

#include "crew/crew.h"

/* Adds to the load for IO that has this home. False at twice max_inflight. */
static inline bool home_add_load(struct seat *home, bool whatever_the_load)
{
	const int64_t limit = 2 * (int64_t)load_relaxed(&home->crew->limits.max_inflight);
	int64_t load = load_relaxed(&home->load);

	do {
		if (load >= limit && !whatever_the_load)
			return false;
	} while (!atomic_compare_exchange_weak(&home->load, &load, load + 1));
	return true;
}

/* Equal homes take turns. Among more than 16 it compares the last choice with the next 16, so the
 * cost does not grow with their number. */
struct seat *least_loaded_home(struct crew *io, bool working_only) SYMBOL(least_loaded_home);

/* Accepts IO that has a place in the crew, and posts it to the home however full that is. */
void home_accept(struct seat *home, struct job *job) SYMBOL(home_accept);

/* Deals the callbacks in `mail` that have no home among all the homes, the caller's too. */
void home_deal_callbacks(struct seat *own, struct list *mail) SYMBOL(home_deal_callbacks);

/* The supervisor, for a home whose worker cannot start: sends on the mail that cannot wait. */
void home_evacuate(struct seat *home) SYMBOL(home_evacuate);
