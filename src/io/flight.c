/* A worker's turn on its driver. What each event means for a job is in io/progress.h and
 * io/steps.h.
 */
#include "io/flight.h"

#include "crew/post.h"
#include "io/fiber.h"
#include "io/progress.h"
#include "io/wake.h"

#include <stdlib.h>

/* Submitting in the middle of a batch of completions keeps a device busy, a disk most of all. It
 * collects no news meanwhile: requests that are finished before the next begin stay in the cache.
 * The benchmark's row `http-4k` shows the worth. */
#define SUBMIT_EVERY 16
#define FILE_WEIGHT 4

#define TIMER_BATCH 16

int flight_open(struct flight *flight, struct seat *seat)
{
	*flight = (struct flight){.seat = seat,
				  .phase = PHASE_RUNNING,
				  .now = clock_coarse(),
				  .valgrind = RUNNING_ON_VALGRIND};
	list_init(&flight->ready);
	list_init(&flight->woken);
	list_init(&flight->yielded);
	list_init(&flight->jobs);
	fd_index_init(&flight->by_fd);
	fd_index_init(&flight->closes);
	key_table_init(&flight->keys, flight->first_key_buckets,
		       ARRAY_SIZE(flight->first_key_buckets), flight->now);
	flight->timers = malloc(sizeof(*flight->timers));
	if (!flight->timers)
		return -ENOMEM;
	wheel_init(flight->timers);

	const struct ringpool *const pool = seat->crew->pool;
	const int err =
		driver_open(&flight->driver, pool->driver.kind, seat->crew->type->driver_use,
			    &seat->mailbox.bell, pool->helpers);

	if (err)
		free(flight->timers);
	return err;
}

void flight_close(struct flight *flight)
{
	driver_close(flight->driver);
	free(flight->timers);
	fd_index_destroy(&flight->by_fd);
	fd_index_destroy(&flight->closes);
	key_table_destroy(&flight->keys);
}

/* Puts jobs back in front of those that have become ready since. */
NOINLINE static void put_back(struct flight *flight, struct list *batch)
{
	list_splice(batch, &flight->ready);
	list_splice(&flight->ready, batch);
}

static void advance_ready(struct flight *flight)
{
	struct list batch; /* those that callbacks add wait for the next call */
	struct job *job;

	list_init(&batch);
	list_splice(&batch, &flight->ready);
	for (unsigned n = 0; n < TURN && (job = job_pop(&batch)); n++) {
		job->io.ready = false;
		if (unlikely(!io_advance(flight, job))) {
			flight_make_unready(job);
			job->io.ready = true;
			list_prepend(&batch, &job->link);
			break;
		}
	}
	if (unlikely(!list_is_empty(&batch)))
		put_back(flight, &batch);
}

static inline bool has_woken_jobs(const struct flight *flight)
{
	return !list_is_empty(&flight->woken) || !list_is_empty(&flight->yielded);
}

/* Those that they wake run too. Fibers are resumed inline: the processor's record of where returns
 * go is then the last fiber's, which mostly fits the next. */
static ALWAYS_INLINE void advance_woken(struct flight *flight)
{
	struct list *link;

	list_splice(&flight->woken, &flight->yielded);
	for (unsigned n = 0; n < TURN && (link = list_pop(&flight->woken)); n++) {
		struct job *const job = container_of(link, struct job, link);

		job->io.ready = false;
		if (job_is_fiber(job))
			fiber_resume(flight, job);
		else
			flight_make_ready(flight, job);
	}
}

ALWAYS_INLINE void flight_advance(struct flight *flight)
{
	if (has_woken_jobs(flight))
		advance_woken(flight);
	if (!list_is_empty(&flight->ready))
		advance_ready(flight);
}

static inline void begin_turn(struct flight *flight)
{
	self.now = 0;
	flight->now = clock_coarse();
	if (flight->seat->crew->type->multiplexes)
		store_relaxed(&flight->seat->activity.since, flight->now);
}

/* Inline, as is driver_submit(): after a system call the processor mispredicts every return. */
ALWAYS_INLINE bool flight_submit(struct flight *flight)
{
	if (!driver_backlog(flight->driver) && list_is_empty(&flight->ready) &&
	    !has_woken_jobs(flight))
		return false;
	begin_turn(flight);
	flight->waited = driver_submit(flight->driver);
	return true;
}

void flight_sleep(struct flight *flight, uint64_t deadline, const struct sleep_condition *unless)
{
	driver_sleep(flight->driver, min_u64(deadline, wheel_next_due(flight->timers)), unless);
	flight->waited = true;
	begin_turn(flight);
}

void flight_pause(struct flight *flight, uint64_t deadline)
{
	driver_pause(flight->driver, min_u64(deadline, wheel_next_due(flight->timers)));
	flight->waited = true;
	begin_turn(flight);
}

/* Jobs that have slept are out of the cache, so a few are fetched side by side. True if more may be
 * due. */
static bool fire_timers(struct flight *flight, uint64_t now)
{
	struct job *due[TIMER_BATCH];
	unsigned count = 0;

	for (struct timer *timer; count < TIMER_BATCH && (timer = wheel_pop(flight->timers, now));
	     count++) {
		due[count] = container_of(timer, struct job, timer);
		job_prefetch((uintptr_t)due[count], sizeof(struct job));
	}
	for (unsigned i = 0; i < count; i++) {
		prefetch_to_write((uintptr_t)due[i]->in_flight.next);
		prefetch_to_write((uintptr_t)due[i]->in_flight.prev);
		io_timer_fired(flight, due[i], now);
	}
	return count == TIMER_BATCH;
}

ALWAYS_INLINE void flight_reap(struct flight *flight)
{
	struct completion completion;

	for (unsigned n = 0, weight = 0; n < TURN && driver_reap(flight->driver, &completion);
	     n++) {
		struct job *const job = job_of_request(completion.request);

		weight += flight->waited && op_is(&job->op, OP_SEEKS) ? FILE_WEIGHT : 1;
		kind_of(job)->completed(flight, job, &completion);
		if (weight >= SUBMIT_EVERY) {
			flight_advance(flight);
			if (driver_backlog(flight->driver) >= SUBMIT_EVERY / FILE_WEIGHT)
				driver_flush(flight->driver);
			weight = 0;
		}
	}
	if (wheel_is_empty(flight->timers))
		return;

	const uint64_t now = clock_now();

	for (unsigned n = 0; n < TURN && fire_timers(flight, now); n += TIMER_BATCH)
		flight_advance(flight);
}

static void answer_report(const struct flight *flight)
{
	struct activity *const activity = &flight->seat->activity;
	const struct job_summary oldest =
		list_is_empty(&flight->jobs)
			? (struct job_summary){0}
			: io_summarize(container_of(flight->jobs.next, struct job, in_flight));
	struct fiber_listing *const fibers = fibers_list(flight);

	snapshot_write(&activity->oldest, &oldest);
	happens_before(&activity->fibers);
	free(atomic_exchange(&activity->fibers, fibers));
	atomic_store(&activity->asked, false);
	futex_wake(&activity->asked);
}

/* A job that is not enrolled yet looks for a cancel itself when it is. */
static void read_nudge(struct flight *flight, struct job *job)
{
	if (unlikely(job_home(job) != flight->seat)) {
		home_nudge(job_home(job), job);
		return;
	}

	const bool enrolled = !io_is(job, IO_NEW);

	job_unpin(job);
	if (!enrolled)
		return;
	if (job_is_cancelled(job) && !io_is(job, IO_ENDING))
		io_stop(flight, job, RINGPOOL_CANCELLED);
	else if (!io_is(job, IO_BEHIND))
		flight_make_ready(flight, job);
}

void flight_attend(struct flight *flight)
{
	const enum phase phase = pool_phase(flight->seat->crew->pool);
	struct list nudges;

	list_init(&nudges);
	intake_drain(&flight->seat->mailbox.nudges, &nudges);
	for (struct job *job; (job = nudge_pop(&nudges));)
		read_nudge(flight, job);
	wake_from_mail(flight);
	if (phase != flight->phase) {
		flight->phase = phase;
		list_for_each (node, &flight->jobs) {
			struct job *const job = container_of(node, struct job, in_flight);

			if (phase_dooms(phase, job))
				io_stop(flight, job, RINGPOOL_CANCELLED);
		}
	}
	if (atomic_load(&flight->seat->activity.asked))
		answer_report(flight);
}

void flight_run(struct flight *flight, struct job *job)
{
	flight->now = clock_coarse();
	flight_make_ready(flight, job);
	for (flight_advance(flight); !flight_is_empty(flight); flight_advance(flight)) {
		if (!flight_submit(flight))
			flight_sleep(flight, NEVER, NULL);
		if (bell_take(&flight->seat->mailbox.bell))
			flight_attend(flight);
		flight_reap(flight);
	}
}
