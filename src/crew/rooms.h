/* The room jobs that wait for a crew to have a free place, oldest first.
 *
 * Each place that is returned wakes one. But a room job reserves nothing, and its owner may not use
 * the place. So while some wait and there is room, the supervisor wakes more of them. */
#pragma once

#include "job/job.h"
#include "os/lock.h"

struct rooms {
	alignas(CACHE_LINE) _Atomic uint32_t waiting; /* written under the lock */
	_Atomic bool watched;                         /* by the supervisor */

	alignas(CACHE_LINE) struct lock lock; /* only the pool's threads take it */
	struct list jobs;                     /* lock */
	uint32_t woken;                       /* lock: and not yet completed by their homes */
	_Atomic uint32_t holding;             /* how many of them have JOB_HOLDS_WORKER */

	/* The crew's workers that wait, without limit, for those or for each other's tasks. */
	_Atomic uint32_t stuck_workers;

	/* the supervisor's */
	uint64_t next_at, taken, stuck_since;
	uint32_t last_batch;
};

/* False if there is room now. Otherwise the job is nudged when there is, and rooms_leave() follows.
 */
bool rooms_join(struct crew *crew, struct job *job) SYMBOL(rooms_join);

/* Returns the job's result: 0, or -EDEADLK. */
int rooms_leave(struct crew *crew, struct job *job) SYMBOL(rooms_leave);

/* That many places were returned. */
void rooms_offer(struct crew *crew, uint32_t places) SYMBOL(rooms_offer);

static inline void rooms_count_stuck(struct rooms *rooms, int change)
{
	atomic_fetch_add(&rooms->stuck_workers, (uint32_t)change);
}

/* The supervisor's turn. Returns when the next one is due. */
uint64_t rooms_supervise(struct crew *crew) SYMBOL(rooms_supervise);
