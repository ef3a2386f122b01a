/* What the calling thread is, to the library. */
#pragma once

#include "crew/crew.h"

struct flight;

/* A task that is running. Those that run inside one another form a stack. */
struct frame {
	const struct frame *outer;
	struct crew *crew;
	struct job *job; /* NULL for ringpool_execute() */
	unsigned depth;
	uint64_t since; /* a cell's start, as in a job */
};

struct self {
	struct seat *seat;     /* if it is a worker */
	struct flight *flight; /* likewise */
	const struct frame *task;
	uintptr_t stack_floor; /* a task that starts below it may run no others; 0 if unknown */
	bool must_not_wait;    /* in a callback, or a hook on a pool's thread */
	bool draining;         /* an inbox */
	bool free_pass;        /* in an IO job's callback, which has yet to submit IO to its home */
	uint64_t now;          /* for histograms: a reading of the clock that is still good, or 0 */
	void *buffer;          /* the item being delivered, until it is kept */
};

extern _Thread_local struct self self SYMBOL(self) __attribute__((tls_model("initial-exec")));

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

static inline struct tally *self_tally(struct crew *crew)
{
	return self_seat_in(crew) ? &self.seat->tally : &crew->shared;
}

/* Whether the caller is running one of the crew's tasks, however deep down. */
static inline bool self_runs_task_of(const struct crew *crew)
{
	for (const struct frame *frame = self.task; frame; frame = frame->outer)
		if (frame->crew == crew)
			return true;
	return false;
}

/* Whether the caller is work that the pool has accepted: one of its tasks or callbacks. */
static inline bool self_is_inside(const struct commons *commons)
{
	return self_seat_in(commons->io) || (self_runs_task_of(commons->tasks) && !self.draining);
}

static inline bool self_may_nest(void)
{
	return !self.task || self.task->depth < RINGPOOL_MAX_NESTING;
}

/* A worker has run out of work, so the pool may be idle. Its counts are plain stores; the addition
 * orders them before the look at the watchers. */
static inline void self_hint_idle(void)
{
	atomic_fetch_add(&self.seat->tally.count[COUNT_FINISHED], 0);
	commons_hint_idle(self.seat->crew->commons);
}
