/* The room jobs that wait for a crew to have a free place: a list for each class, oldest first.
 *
 * Each place that is returned wakes one. But a room job reserves nothing, and its owner may not use
 * the place. So while some wait and there is room, the supervisor wakes more of them. */
#pragma once

#include "job/job.h"
#include "os/lock.h"

struct room_list {
	struct list jobs;         /* lock */
	_Atomic uint32_t waiting; /* written under the lock */
	uint32_t woken;           /* lock: and not yet completed by their homes */
	uint32_t last_batch;      /* the supervisor's */
};

/* Those that wait, without limit, for room jobs or for each other. */
struct stuck {
	_Atomic uint32_t workers;
	_Atomic uint32_t tasks;  /* on their stacks */
	_Atomic uint32_t capped; /* workers that count against `background_workers` */
};

struct rooms {
	alignas(CACHE_LINE) _Atomic uint32_t waiting; /* written under the lock: in all lists */
	_Atomic bool watched;                         /* by the supervisor */

	alignas(CACHE_LINE) struct lock lock; /* only the pool's threads take it */
	struct room_list of[CLASSES];
	_Atomic uint32_t holding;     /* how many of the jobs have JOB_HOLDS_WORKER... */
	_Atomic uint32_t holding_cap; /* ...and are `capped`, and wait for background room */
	struct stuck stuck;

	/* the supervisor's */
	uint64_t next_at, taken, stuck_since;
};

/* False if there is room now. Else the job is nudged when there is, and rooms_leave() follows. */
bool rooms_join(struct crew *crew, struct job *job) SYMBOL(rooms_join);

/* Returns the job's result: 0, or -EDEADLK. */
int rooms_leave(struct crew *crew, struct job *job) SYMBOL(rooms_leave);

/* That many places were returned. */
void rooms_offer(struct crew *crew, uint32_t places) SYMBOL(rooms_offer);

/* Counts the calling worker as stuck, with 1, or no longer, with -1. */
void rooms_count_stuck(int change) SYMBOL(rooms_count_stuck);

/* The supervisor's turn. Returns when the next one is due. */
uint64_t rooms_supervise(struct crew *crew) SYMBOL(rooms_supervise);
