/* What the calling thread is, to the library. */
#pragma once

#include "crew/crew.h"
#include "os/spin.h"

/* A task that is running. Those that run inside one another form a stack. */
struct frame {
	const struct frame *outer;
	struct crew *crew;
	struct job *job; /* NULL for ringpool_execute() */
	unsigned depth;
	uint64_t since; /* a cell's start, as in a job */
};

struct self {
	struct ringpool *pool; /* if it is a worker or a supervisor */
	struct seat *seat;     /* if it is a worker, and at work */
	struct flight *flight; /* likewise */
	const struct frame *task;
	struct job *fiber;     /* that is running */
	uint64_t counted_by;   /* the identity of a pool that knows its stripe */
	uint8_t stripe;        /* its number and 1, or 0 until it needs one */
	bool must_not_wait;    /* in a callback, or a hook on a pool's thread */
	bool draining;         /* an inbox */
	bool free_pass;        /* in an IO job's callback, which has yet to submit IO to its home */
	uint64_t now;          /* for histograms: a reading of the clock that is still good, or 0 */
	void *buffer;          /* the item being delivered, until it is kept */
	struct job *next_task; /* that a task worker has been handed: see tasks/keys.c */
	uint32_t generation;   /* it takes one only while this is its crew's; 0 for never */
	struct spins spins;    /* of its waits for futures */
	struct credit credit[2]; /* by crew */
};

extern THREAD_LOCAL struct self self SYMBOL(self);

/* For code that only workers run. */
static inline struct seat *self_seat(void)
{
	assert(self.seat);
	return self.seat;
}

/* The caller's own seat in that crew, or NULL. */
static inline struct seat *self_seat_in(const struct crew *crew)
{
	return self.seat && self.seat->crew == crew ? self.seat : NULL;
}

static inline bool self_works_for(const struct ringpool *pool)
{
	return self.pool == pool && self.seat;
}

void self_use_stripe(struct ringpool *pool) SYMBOL(self_use_stripe);

/* Its stripe's number, which from now on the pool includes in its sums. */
static ALWAYS_INLINE unsigned self_stripe(struct ringpool *pool)
{
	if (unlikely(self.counted_by != pool->identity))
		self_use_stripe(pool);
	return self.stripe - 1U;
}

static ALWAYS_INLINE struct crew_stripe *self_stripe_in(const struct crew *crew)
{
	return crew_stripe(crew, self_stripe(crew->pool));
}

static ALWAYS_INLINE struct counters *self_counters(const struct crew *crew)
{
	return self_seat_in(crew) ? &self.seat->counters : &self_stripe_in(crew)->counters;
}

static inline void self_count(const struct crew *crew, enum count count)
{
	counters_add(self_counters(crew), count, 1);
}

/* The job of the calling fiber or task, if it has one. */
static inline struct job *self_job(void)
{
	return self.fiber ? self.fiber : self.task ? self.task->job : NULL;
}

/* Whether the caller is running one of the crew's tasks, however deep down. */
static inline bool self_runs_task_of(const struct crew *crew)
{
	for (const struct frame *frame = self.task; frame; frame = frame->outer)
		if (frame->crew == crew)
			return true;
	return false;
}

static inline bool job_is_or_is_in(const struct job *own, const struct job *job,
				   const struct ringpool_group *group)
{
	return own && (own == job || (group && own->pub.group == group));
}

/* Whether the caller runs inside this job, or inside a job of this group. */
static inline bool self_runs_in(const struct job *job, const struct ringpool_group *group)
{
	for (const struct frame *frame = self.task; frame; frame = frame->outer)
		if (job_is_or_is_in(frame->job, job, group))
			return true;
	return job_is_or_is_in(self.fiber, job, group);
}

/* Whether the caller is a worker that counts against `background_workers`. */
static inline bool self_is_capped(void)
{
	const struct frame *frame = self.task;

	while (frame && frame->outer)
		frame = frame->outer;
	return frame && frame->job && frame->job->is.capped;
}

/* Whether the caller is work that the pool has accepted: one of its tasks or callbacks. */
static inline bool self_is_inside(const struct ringpool *pool)
{
	return self_seat_in(pool->io) || (self_runs_task_of(pool->tasks) && !self.draining);
}

/* A worker has run out of work, so the pool may be idle. Its counts are plain stores; the addition
 * orders them before the look for waiters. */
static inline void self_hint_idle(void)
{
	atomic_fetch_add(&self.seat->counters.count[COUNT_FINISHED], 0);
	pool_hint_idle(self.pool);
}

/* What a call holds off while it is under way. Each is a count in its thread's stripe. */
#define HOLD_MEMORY UINT64_C(1)              /* it may outlast the pool's last job */
#define HOLD_TERMINATION (UINT64_C(1) << 32) /* it may accept a job that has no place */

/* A pool outlasts its own workers, and they make calls only for a job that holds it open. */
static inline void pool_enter(struct ringpool *pool, uint64_t hold)
{
	if (!self_works_for(pool))
		atomic_fetch_add(&pool->stripes[self_stripe(pool)].calls, hold);
}

/* The pool may be gone when this returns. */
static inline void pool_leave(struct ringpool *pool, uint64_t hold)
{
	if (self_works_for(pool))
		return;
	race_point();
	happens_before(&pool->stripes);
	atomic_fetch_sub(&pool->stripes[self.stripe - 1].calls, hold);
}
