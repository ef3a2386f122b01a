/* The IO that one worker has in flight. Only that worker's thread uses it.
 *
 * Events (a submit, a completion, a cancel, a timer) note what happened in the job and make it
 * ready. Requests are made and jobs end only from the worker's loop, so a callback never runs
 * inside another call, and a driver that takes no requests for a while loses nothing. */
#pragma once

#include "crew/self.h"
#include "driver/driver.h"
#include "io/fd_index.h"
#include "job/key_table.h"

/* A worker takes turns between completions, ready jobs, timers and mail, and handles at most so
 * many of one sort in a turn. */
#define TURN 256

struct flight {
	struct seat *seat;
	struct driver *driver;
	struct list ready;   /* jobs that have a next step, in order */
	struct list woken;   /* fibers to resume before those, and jobs that queue up behind them */
	struct list yielded; /* fibers that are woken for the next turn */
	struct list jobs;    /* all that are enrolled, oldest first */

	struct fd_index by_fd;
	struct fd_index closes; /* that wait for other jobs */
	struct key_table keys;
	struct job *first_key_buckets[8];

	enum phase phase;  /* the last that it has acted on */
	uint64_t now;      /* coarse, as of this turn of the loop */
	bool waited;       /* this turn has completions that did not come inline */
	bool queue_unseen; /* jobs that came before this turn's mail may still be queued */
	bool valgrind;

	struct wheel *timers; /* too large for a small stack */
};

int flight_open(struct flight *flight, struct seat *seat) SYMBOL(flight_open);
void flight_close(struct flight *flight) SYMBOL(flight_close);

static inline bool flight_is_empty(const struct flight *flight)
{
	return list_is_empty(&flight->jobs) && list_is_empty(&flight->ready);
}

static inline uint32_t flight_fibers(const struct flight *flight)
{
	return load_relaxed(&flight->seat->activity.in_flight[OP_FIBER]);
}

/* A job is in at most one of the three lists. */
static inline void make_ready_in(struct list *jobs, struct job *job)
{
	if (!job->io.ready) {
		job->io.ready = true;
		list_append(jobs, &job->link);
	}
}

/* Has the loop look at a job: a new one, or one that something happened to. */
static inline void flight_make_ready(struct flight *flight, struct job *job)
{
	make_ready_in(&flight->ready, job);
}

/* For a job whose wait has ended. A fiber is resumed ahead of the ready jobs, so what it submits
 * starts in the same turn, as if from a callback. Any other job becomes ready behind that. */
static inline void flight_wake(struct flight *flight, struct job *job)
{
	make_ready_in(&flight->woken, job);
}

static inline void flight_make_unready(struct job *job)
{
	if (unlikely(job->io.ready)) {
		job->io.ready = false;
		list_remove(&job->link);
	}
}

/* Takes the next step of the jobs that are ready, for one turn. */
void flight_advance(struct flight *flight) SYMBOL(flight_advance);

/* Submits and collects. False if there is nothing to submit and no job is ready, so that the worker
 * may sleep. Many requests complete inline, and a worker that submits must not pass for idle. */
bool flight_submit(struct flight *flight) SYMBOL(flight_submit);

/* As driver_sleep() and driver_pause(), until the next timer at the latest. */
void flight_sleep(struct flight *flight, uint64_t deadline, const struct sleep_condition *unless)
	SYMBOL(flight_sleep);
void flight_pause(struct flight *flight, uint64_t deadline) SYMBOL(flight_pause);

/* Handles the completions and the timers that are due. */
void flight_reap(struct flight *flight) SYMBOL(flight_reap);

/* After the bell: acts on cancels, watchers, a shutdown and a report's question. */
void flight_attend(struct flight *flight) SYMBOL(flight_attend);

/* Takes a job from start to end, on a task worker's own driver. */
void flight_run(struct flight *flight, struct job *job) SYMBOL(flight_run);
