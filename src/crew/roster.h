/* Who works in a crew: waking, hiring and leaving. All of it needs the crew's lock.
 *
 * The rule: while a job is queued and a worker sleeps with room for it, some worker is looking. A
 * submit keeps it by waking one; a worker that stops looking keeps it by waking the next. */
#pragma once

#include "crew/crew.h"
#include "crew/growth.h"

/* How many more jobs a home's worker should take from the queue. Needs no lock. */
static inline int64_t home_room(const struct seat *home)
{
	const struct crew *const crew = home->crew;

	if (home->number > load_relaxed(&crew->limit))
		return 0;
	return (int64_t)load_relaxed(&crew->max_inflight) - atomic_load(&home->tally.places);
}

void crew_find_worker(struct crew *crew) SYMBOL(crew_find_worker);

/* The queue is not empty: sees to it that a worker comes. */
static inline void crew_summon(struct crew *crew)
{
	if (crew->looking)
		return;
	/* A task crew without sleepers has nothing to do if it is full, or if the supervisor is at
	 * it. */
	if (crew->id == RINGPOOL_IO_CREW || crew->parked ||
	    (crew->staffed < load_relaxed(&crew->limit) && !crew->watched))
		crew_find_worker(crew);
}

void crew_start_looking(struct seat *seat) SYMBOL(crew_start_looking);
void crew_stop_looking(struct seat *seat) SYMBOL(crew_stop_looking);

struct headcount crew_headcount(const struct crew *crew) SYMBOL(crew_headcount);

/* Jobs that want a worker or have one. */
uint64_t crew_demand(struct crew *crew) SYMBOL(crew_demand);

/* How many workers stay although they are idle. */
uint32_t crew_core(const struct crew *crew) SYMBOL(crew_core);

/* Asks the supervisor for a worker, in the first vacant seat if `seat` is NULL. False if none can
 * start now. */
bool crew_hire(struct crew *crew, struct seat *seat) SYMBOL(crew_hire);

/* Both locks. Hires what the core and the queue need, after the options or the roster changed. */
void crew_restaff(struct crew *crew) SYMBOL(crew_restaff);

/* The queue is empty: takes back what new-thread granted and no worker fills. */
void crew_settle_extra(struct crew *crew) SYMBOL(crew_settle_extra);

/* The steps of a seat, after it is hired. */
void crew_seat_working(struct seat *seat) SYMBOL(crew_seat_working);
void crew_seat_failed(struct seat *seat, int err) SYMBOL(crew_seat_failed);
void crew_seat_leaving(struct seat *seat) SYMBOL(crew_seat_leaving); /* both locks */
void crew_seat_gone(struct seat *seat) SYMBOL(crew_seat_gone);
