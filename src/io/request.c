#include "io/request.h"

#include "crew/admission.h"
#include "crew/complete.h"
#include "io/stream.h"

/* A cancel misses a request on its way from a kernel thread to a poll, so it is repeated. */
#define CANCEL_AGAIN (100 * MILLISECOND)

#define FIRST_REST (250 * MICROSECOND)
#define REST_DOUBLINGS 7 /* up to 32 ms */

#define KERNEL_ERESTARTSYS 512 /* what an interrupted kernel thread may give for EINTR */

static struct crew *room_crew(const struct job *job)
{
	const struct commons *const commons = job->crew->commons;

	return job->op.flags == RINGPOOL_TASK_CREW ? commons->tasks : commons->io;
}

/* Closing
 *
 * The kernel's close cancels nothing, and a request that looks its descriptor up late could find
 * the number reused. So a close stops the descriptor's jobs, and waits until they have ended. */

static bool close_waits_for(const struct flight *flight, struct descriptors of)
{
	return unlikely(flight->closes.count) && (fd_index_find(&flight->closes, of.fd, NULL) ||
						  fd_index_find(&flight->closes, of.source, NULL));
}

/* A close goes on when its descriptor has no job left, and behind what their callbacks submitted.
 */
static void wake_close(struct flight *flight, int fd)
{
	if (fd_index_find(&flight->by_fd, fd, NULL))
		return;
	for (struct fd_link *link = NULL; (link = fd_index_find(&flight->closes, fd, link));) {
		flight_make_unready(fd_link_job(link));
		flight_make_ready(flight, fd_link_job(link));
	}
}

static void wake_closes(struct flight *flight, struct descriptors of)
{
	if (unlikely(flight->closes.count)) {
		wake_close(flight, of.fd);
		wake_close(flight, of.source);
	}
}

/* For a job that will make no more requests. */
static void forget_descriptors(struct flight *flight, struct job *job)
{
	fd_index_remove(&flight->by_fd, job);
	wake_closes(flight, descriptors_of(&job->op));
}

/* Returns whether the close must wait. */
static bool clear_descriptor(struct flight *flight, struct job *close)
{
	const int fd = close->op.fd;

	fd_index_remove(&flight->closes, close);
	/* A job that waits for its turn in a sequence leaves the index when it is stopped. */
	for (struct fd_link *kept = NULL, *link;
	     (link = fd_index_find(&flight->by_fd, fd, kept));) {
		request_stop(flight, fd_link_job(link), RINGPOOL_CANCELLED);
		if (link->fd >= 0)
			kept = link;
	}
	if (!fd_index_find(&flight->by_fd, fd, NULL))
		return false;
	fd_index_add(&flight->closes, close, (struct descriptors){fd, -1});
	return true;
}

/* Stopping */

/* False if the job was stopped already. */
static bool stop_one(struct flight *flight, struct job *job, enum ringpool_outcome outcome)
{
	if (job->is.stop)
		return false;
	if (job_must_run(job))
		return true;
	job->is.stop = (uint8_t)outcome;
	if (job->prev || job->is.lingers)
		forget_descriptors(flight, job);
	if (!job->prev)
		flight_make_ready(flight, job);
	return true;
}

void request_stop(struct flight *flight, struct job *job, enum ringpool_outcome outcome)
{
	if (job_must_run(job) || !stop_one(flight, job, outcome))
		return;
	do
		job = job->prev;
	while (job && stop_one(flight, job, RINGPOOL_CANCELLED));
}

/* Beginning and ending */

static void enroll_one(struct flight *flight, struct job *job)
{
	/* Set, then look for a cancel. Pairs with mark-then-look in job_cancel(). */
	if (!job_home(job))
		atomic_store(&job->home, flight->seat);
	job->is.enrolled = true;
	job->is.attempt.offload = job->pub.flags & RINGPOOL_OFFLOAD;
	job->enrolled_at = flight->now;
	list_append(&flight->jobs, &job->in_flight);
	add_alone(&flight->seat->activity.in_flight[job->op.kind], 1);
	/* A sequence that was dropped from the queue comes stopped. */
	const struct descriptors uses = job->is.stop ? NO_DESCRIPTORS : descriptors_of(&job->op);

	fd_index_add(&flight->by_fd, job, uses);
	wheel_set(&flight->timers, &job->timer, job->deadline);

	enum ringpool_outcome stop = job_stop_reason(job);

	if (!stop && close_waits_for(flight, uses))
		stop = RINGPOOL_CANCELLED;
	if (unlikely(stop))
		request_stop(flight, job, stop);
}

/* All of a sequence is enrolled at once, so that cancels, timeouts and closes find each job. */
static void enroll(struct flight *flight, struct job *job)
{
	for (; job; job = job->next)
		enroll_one(flight, job);
}

static bool fell_short(const struct job *job, enum ringpool_outcome outcome, int64_t result)
{
	return outcome != RINGPOOL_RAN || result < 0 ||
	       (op_is(&job->op, OP_MOVES) && job->pub.transferred < op_size(&job->op));
}

static void pass_turn(struct flight *flight, struct job *job, bool failed)
{
	struct job *const next = job->next;

	for (struct job *later = next;
	     failed && stop_one(flight, later, RINGPOOL_CANCELLED) && later->next;)
		later = later->next;
	next->prev = NULL;
	next->place = job->place;
	job->place = NULL;
	flight_make_ready(flight, next);
}

static void land(struct flight *flight, struct job *job, enum ringpool_outcome outcome,
		 int64_t result)
{
	const struct descriptors used = descriptors_of(&job->op);

	flight_make_unready(job);
	if (unlikely(job->op.kind == OP_ROOM) && job->is.waiting)
		crew_forget_room(room_crew(job), job);
	if (unlikely(job->next))
		pass_turn(flight, job, fell_short(job, outcome, result));
	list_remove(&job->in_flight);
	add_alone(&flight->seat->activity.in_flight[job->op.kind], -1);
	wheel_set(&flight->timers, &job->timer, NEVER);
	fd_index_remove(&flight->by_fd, job);
	job_end_at_home(job, outcome, result);
	wake_closes(flight, used);
}

/* Steps */

static bool push_cancel(struct flight *flight, struct job *job)
{
	if (job->is.stop)
		wheel_set(&flight->timers, &job->timer, deadline_after(CANCEL_AGAIN));
	return ring_push_cancel(flight->ring, job);
}

/* For a sleep or a room job. Returns whether it must wait. */
static bool wait_locally(struct flight *flight, struct job *job)
{
	if (job->op.kind == OP_ROOM)
		return crew_await_room(room_crew(job), job);
	if (job->is.waiting)
		return false;
	job->wake_at = deadline_after(job->op.len);
	wheel_set(&flight->timers, &job->timer, min_u64(job->wake_at, job->deadline));
	return true;
}

bool request_advance(struct flight *flight, struct job *job)
{
	struct progress *const is = &job->is;

	if (!is->enrolled)
		enroll(flight, job);
	if (!is->started && !is->stop)
		job_start(job);

	const bool held_up =
		op_is(&job->op, OP_STREAM) ? !stream_advance(flight, job) : is->resting;

	if (is->in_kernel) {
		const bool unwanted = is->stop ? !is->lingers : held_up && job->held;

		return !unwanted || push_cancel(flight, job);
	}
	if (unlikely(is->stop || is->dry)) {
		if (is->stop || !held_up)
			land(flight, job, is->dry ? RINGPOOL_RAN : is->stop, job->pub.result);
		return true;
	}
	if (held_up)
		return true;
	if (job->op.kind == OP_CLOSE) {
		if (clear_descriptor(flight, job))
			return true;
		announce_close(job->op.fd);
	}
	if (job->op.kind == OP_SLEEP || job->op.kind == OP_ROOM) {
		is->waiting = wait_locally(flight, job);
		if (!is->waiting)
			land(flight, job, RINGPOOL_RAN, 0);
		return true;
	}

	is->in_kernel = ring_push(flight->ring, &job->op, is->attempt, job->pub.transferred, job);
	return is->in_kernel;
}

/* Whether the operation needs another request, and when. */
static enum retry goes_on(struct job *job, int32_t result)
{
	const struct op *const op = &job->op;

	if (unlikely(result < 0 || job->is.attempt.step != STEP_OPERATE || op->kind == OP_POLL)) {
		const bool interrupted =
			result == -ECANCELED || result == -EINTR || result == -KERNEL_ERESTARTSYS;

		return job->is.stop && interrupted
			       ? RETRY_NOW
			       : op_retry(op, &job->is.attempt, job->pub.transferred, result);
	}
	if (!op_is(op, OP_MOVES))
		return RETRY_NEVER;
	job->pub.transferred += (uint32_t)result;
	return (job->pub.flags & RINGPOOL_WAITALL) && result && job->pub.transferred < op_size(op)
		       ? RETRY_NOW
		       : RETRY_NEVER;
}

static void try_later(struct flight *flight, struct job *job)
{
	uint8_t *const rests = &job->is.attempt.rests;

	flight_rest(flight, job, FIRST_REST << *rests);
	*rests += *rests < REST_DOUBLINGS;
}

static int64_t final_result(const struct job *job, int32_t result)
{
	if (result >= 0 && op_is(&job->op, OP_MOVES))
		return (int64_t)job->pub.transferred;
	return unlikely(job->op.kind == OP_POLL) && result >= 0 ? op_poll_result(&job->op, result)
								: result;
}

void request_completed(struct flight *flight, struct job *job, const struct completion *completion)
{
	job->is.in_kernel = completion->more;
	if (op_is(&job->op, OP_STREAM)) {
		stream_completed(flight, job, completion);
		return;
	}
	if (!completion->notice)
		job->pub.result = completion->result;
	job->is.lingers = completion->more;
	if (unlikely(job->is.lingers)) {
		/* The kernel may want the socket closed before it lets go of the buffer. */
		if (job->is.stop)
			forget_descriptors(flight, job);
		return;
	}

	const int32_t result = (int32_t)job->pub.result;
	const bool operated = job->is.attempt.step == STEP_OPERATE;
	const enum retry retry = goes_on(job, result);

	if (unlikely(flight->valgrind) && operated && result >= 0)
		op_mark_output(&job->op, job->pub.transferred);
	if (likely(retry == RETRY_NEVER))
		land(flight, job, RINGPOOL_RAN, final_result(job, result));
	else if (retry == RETRY_NOW || job->is.stop)
		flight_make_ready(flight, job);
	else
		try_later(flight, job);
}

void request_timer_fired(struct flight *flight, struct job *job, uint64_t now)
{
	const bool slept =
		job->op.kind == OP_SLEEP && job->is.waiting && job->wake_at <= job->deadline;

	if (job->is.stop || slept) {
		if (!job->prev)
			flight_make_ready(flight, job);
	} else if (now >= job->deadline && !job->is.paused) {
		request_stop(flight, job, RINGPOOL_EXPIRED);
	} else {
		/* A rest is over, or a stream's items have moved its deadline. */
		job->is.resting = false;
		if (!job->is.paused)
			wheel_set(&flight->timers, &job->timer, job->deadline);
		flight_make_ready(flight, job);
	}
}
