/* A worker's turn on its ring. What each event means for a job is in request.c and stream.c. */
#include "worker/flight.h"

#include "worker/request.h"

/* Submitting in the middle of a batch of completions keeps a device busy. */
#define SUBMIT_EVERY 16

/* Follow-ups can complete as fast as they are reaped, and must not keep the rest of the loop out.
 */
#define REAP_LIMIT 1024

#define TIMER_BATCH 16

int flight_open(struct flight *flight, struct seat *seat, enum ring_size size)
{
	*flight = (struct flight){.seat = seat,
				  .phase = PHASE_RUNNING,
				  .now = clock_coarse(),
				  .valgrind = RUNNING_ON_VALGRIND};
	list_init(&flight->ready);
	list_init(&flight->jobs);
	fd_index_init(&flight->by_fd);
	fd_index_init(&flight->closes);
	return ring_open(&flight->ring, &seat->mailbox.bell, size);
}

void flight_close(struct flight *flight)
{
	ring_close(flight->ring);
	if (flight->buffers)
		buffers_close(flight->buffers);
	fd_index_destroy(&flight->by_fd);
	fd_index_destroy(&flight->closes);
}

void flight_advance(struct flight *flight)
{
	struct list batch; /* those that callbacks add wait for the next call */

	list_init(&batch);
	list_splice(&batch, &flight->ready);
	for (struct job *job; (job = job_pop(&batch));) {
		job->is.ready = false;
		if (unlikely(!request_advance(flight, job))) {
			/* The ring is blocked. Put everything back, in order. */
			struct list later;

			list_init(&later);
			list_splice(&later, &flight->ready);
			if (!job->is.ready)
				flight_make_ready(flight, job);
			list_splice(&flight->ready, &batch);
			list_splice(&flight->ready, &later);
		}
	}
}

void flight_wait(struct flight *flight, uint64_t deadline, const _Atomic bool *unless, bool deaf)
{
	deadline = min_u64(deadline, wheel_next_due(&flight->timers));
	/* Many requests complete inline. And a worker that is submitting must not pass for idle. */
	if (ring_backlog(flight->ring) || !list_is_empty(&flight->ready))
		ring_enter(flight->ring);
	else if (deaf)
		ring_wait(flight->ring, deadline);
	else
		ring_sleep(flight->ring, deadline, unless);

	flight->now = clock_coarse();
	if (flight->seat->crew->id == RINGPOOL_IO_CREW)
		store_relaxed(&flight->seat->activity.since, flight->now);
}

/* Jobs that have slept are out of the cache, so a few are fetched side by side. True if more may be
 * due. */
static bool fire_timers(struct flight *flight, uint64_t now)
{
	struct job *due[TIMER_BATCH];
	unsigned count = 0;

	for (struct timer *timer; count < TIMER_BATCH && (timer = wheel_pop(&flight->timers, now));
	     count++) {
		due[count] = container_of(timer, struct job, timer);
		job_prefetch((uintptr_t)due[count], sizeof(struct job));
	}
	for (unsigned i = 0; i < count; i++) {
		prefetch_to_write((uintptr_t)due[i]->in_flight.next);
		prefetch_to_write((uintptr_t)due[i]->in_flight.prev);
		request_timer_fired(flight, due[i], now);
	}
	return count == TIMER_BATCH;
}

void flight_reap(struct flight *flight)
{
	struct completion completion;

	for (unsigned n = 1; n <= REAP_LIMIT && ring_reap(flight->ring, &completion); n++) {
		request_completed(flight, completion.tag, &completion);
		if (n % SUBMIT_EVERY == 0) {
			flight_advance(flight);
			if (ring_backlog(flight->ring) >= SUBMIT_EVERY)
				ring_submit(flight->ring);
		}
	}
	if (wheel_is_empty(&flight->timers))
		return;
	for (const uint64_t now = clock_now(); fire_timers(flight, now);)
		flight_advance(flight);
}

static void show_oldest(const struct flight *flight)
{
	struct activity *const activity = &flight->seat->activity;
	struct sighting oldest = {0};

	if (!list_is_empty(&flight->jobs)) {
		const struct job *const job =
			container_of(flight->jobs.next, struct job, in_flight);

		oldest = (struct sighting){.kind = job->op.kind, .since = job->enrolled_at};
		label_copy(oldest.label, job->pub.label ? job->pub.label : "");
	}
	pthread_mutex_lock(&activity->lock);
	activity->oldest = oldest;
	pthread_mutex_unlock(&activity->lock);
	atomic_store(&activity->asked, false);
	futex_wake(&activity->asked);
}

void flight_attend(struct flight *flight)
{
	const enum phase phase = commons_phase(flight->seat->crew->commons);

	/* A job that is not enrolled yet looks for itself when it is. */
	for (struct job *job; (job = mailbox_next_nudge(&flight->seat->mailbox));) {
		if (job->is.enrolled && job_is_cancelled(job))
			request_stop(flight, job, RINGPOOL_CANCELLED);
		else if (job->is.enrolled)
			flight_make_ready(flight, job);
	}
	if (phase != flight->phase) {
		flight->phase = phase;
		list_for_each (node, &flight->jobs) {
			struct job *const job = container_of(node, struct job, in_flight);

			if (phase_dooms(phase, job))
				request_stop(flight, job, RINGPOOL_CANCELLED);
		}
	}
	if (atomic_load(&flight->seat->activity.asked))
		show_oldest(flight);
}

void flight_run(struct flight *flight, struct job *job)
{
	flight->now = clock_coarse();
	flight_make_ready(flight, job);
	for (flight_advance(flight); !flight_is_empty(flight); flight_advance(flight)) {
		flight_wait(flight, NEVER, NULL, false);
		if (bell_take(&flight->seat->mailbox.bell))
			flight_attend(flight);
		flight_reap(flight);
	}
}
