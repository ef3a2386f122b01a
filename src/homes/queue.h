/* The IO crew, and its queue of new work: IO that has no home yet. */
#pragma once

#include "crew/crew.h"

struct io_crew {
	struct crew crew;
	struct job_queue queue;
	alignas(CACHE_LINE) _Atomic uint32_t last_chosen, next_window; /* see homes/choose.h */
	struct wheel deadlines;                                        /* the queue's */
};

static inline struct io_crew *io_crew_of(const struct crew *io)
{
	return container_of(io, struct io_crew, crew);
}

/* How many more jobs a home's worker should take from the queue. The loads of the limits pair with
 * change-then-ring in crew_configure(). */
static inline int64_t home_room(const struct seat *home)
{
	if (home->number > roster_limit(home->crew))
		return 0;
	return (int64_t)atomic_load(&home->crew->limits.max_inflight) - atomic_load(&home->load);
}

/* Moves to `jobs` as much as the home has room for, and finds a worker for the rest. False if a
 * thread of the host's has the lock, which then finds one. */
bool io_queue_take(struct seat *home, struct list *jobs) SYMBOL(io_queue_take);

/* Whether that would find something: a home must not sleep then. */
bool io_queue_offers_work(const void *io) SYMBOL(io_queue_offers_work);

/* As in struct crew_type. */
int io_queue_push(struct crew *io, const struct arrival *arrival) SYMBOL(io_queue_push);
bool io_queue_has_jobs(const struct crew *io) SYMBOL(io_queue_has_jobs);
void io_queue_summon(struct crew *io) SYMBOL(io_queue_summon);
int io_queue_evict(struct crew *io, const struct arrival *arrival, struct work *oldest)
	SYMBOL(io_queue_evict);
struct job_queue *io_queue_next_list(struct crew *io, struct job_queue *list)
	SYMBOL(io_queue_next_list);
