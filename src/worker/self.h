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
	bool must_not_wait;    /* in a callback or a worker's hook */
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

/* The clock costs more than a tiny job, so on a worker one job's end also serves as the next one's
 * start, and as the submit of its follow-ups. */
static inline uint64_t self_read_clock(void)
{
	const uint64_t now = clock_now();

	self.now = self.seat ? now : 0;
	return now;
}

static inline uint64_t self_recent_time(void)
{
	return self.now ? self.now : self_read_clock();
}

/* When a job is submitted: 0 without histograms. */
static inline uint64_t self_submit_time(const struct commons *commons)
{
	if (!commons_times_jobs(commons))
		return 0;
	return self.task ? clock_now() : self_recent_time();
}

/* Each counts the time since `since`. The first returns when the run began. */
static inline uint64_t self_time_wait(const struct tally *tally, uint64_t since)
{
	const uint64_t now = max_u64(since, self.task ? clock_now() : self_recent_time());

	tally_time(tally, TIMING_WAIT, now - since);
	return now;
}

static inline void self_time_run(const struct tally *tally, uint64_t since)
{
	tally_time(tally, TIMING_RUN, self_read_clock() - since);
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
