/* A worker's side of the queue: taking work, parking and retiring. Each call does its own locking.
 */
#pragma once

#include "crew/crew.h"

enum verdict {
	VERDICT_WORK,
	VERDICT_LOOK,     /* watch the queue for a moment, then ask again */
	VERDICT_STAND_BY, /* sleep for a moment, then ask again */
	VERDICT_PARK,     /* sleep until the bell or the deadline, then ask again */
	VERDICT_LEAVE,    /* the seat is SEAT_LEAVING */
};

/* What a task worker remembers from one visit to the back of the queue to the next. */
struct visit {
	uint64_t at;
	uint64_t popped; /* by all workers, as of then */
	uint64_t taken;  /* by this one since */
	bool may_look;
	uint64_t idle_since; /* 0 while it finds work */
	uint64_t deadline;   /* for VERDICT_PARK */
};

/* Takes a task if that needs nothing but `take_lock`, and nobody else has that. */
static inline bool crew_take_task(struct crew *crew, struct work *work)
{
	if (!lock_try(&crew->queue.take_lock))
		return false;

	const bool took = commons_phase(crew->commons) < PHASE_STOPPING &&
			  !load_relaxed(&crew->surplus) && queue_pop_front(&crew->queue, work);

	lock_release(&crew->queue.take_lock);
	return took;
}

/* The same, if the task is a cell. The caller looks at the phase. */
static inline bool crew_take_cell(struct crew *crew, struct cell *cell)
{
	struct queue *const queue = &crew->queue;

	if (load_relaxed(&crew->surplus) || !lock_try(&queue->take_lock))
		return false;

	const bool took = cells_ready(&queue->reader) && !queue_first_job(queue);

	if (took)
		*cell = cells_pop(&queue->reader);
	lock_release(&queue->take_lock);
	return took;
}

/* Takes a task, or says what to do instead. */
enum verdict crew_next_task(struct seat *seat, struct visit *visit, struct work *work)
	SYMBOL(crew_next_task);

/* Moves to `jobs` as much queued IO as the home has room for, and finds a worker for the rest. */
void crew_take_io(struct seat *home, struct list *jobs) SYMBOL(crew_take_io);

/* When an IO worker that has been idle since then may retire. */
uint64_t crew_retirement(const struct seat *home, uint64_t idle_since) SYMBOL(crew_retirement);

/* False if the IO worker is needed after all. */
bool crew_retire(struct seat *home, uint64_t idle_since) SYMBOL(crew_retire);

/* Like queue_remove(), for a job that the caller has pinned. NULL if it is not in the queue. */
struct job *crew_unqueue(struct job *job) SYMBOL(crew_unqueue);

/* Takes the next cell for on_abandon. `*cancelled`: by shutdown_now, and it still has its place. */
bool crew_take_abandoned(struct crew *crew, struct cell *cell, bool *cancelled)
	SYMBOL(crew_take_abandoned);
