#include "io/progress.h"

#include "crew/complete.h"
#include "io/close.h"
#include "io/order.h"

#define DETACH_AGAIN MILLISECOND

/* False if the job was stopped already. */
static bool stop_one(struct flight *flight, struct job *job, enum ringpool_outcome outcome)
{
	if (job->is.outcome)
		return false;
	if (kind_of(job)->must_run)
		return true;
	job->is.outcome = (uint8_t)outcome;
	if (io_is(job, IO_BEHIND) || io_is(job, IO_LINGERING))
		close_stop_waiting_for(flight, job);
	if (!job->prev)
		flight_make_ready(flight, job);
	return true;
}

void io_stop(struct flight *flight, struct job *job, enum ringpool_outcome outcome)
{
	if (kind_of(job)->must_run || !stop_one(flight, job, outcome))
		return;
	do
		job = job->prev;
	while (job && stop_one(flight, job, RINGPOOL_CANCELLED));
}

static ALWAYS_INLINE void enroll(struct flight *flight, struct job *job)
{
	/* Set, then look for a cancel. Pairs with mark-then-look in cancel_pinned(). */
	if (unlikely(!job_home(job)))
		atomic_store(&job->home, flight->seat);
	io_move(job, job->prev ? IO_BEHIND : IO_IDLE);
	request_init(&job->request, job->pub.flags & RINGPOOL_WAITALL,
		     job->pub.flags & RINGPOOL_OFFLOAD);
	job->io.enrolled = flight->now >> ENROLLED_SHIFT;
	list_append(&flight->jobs, &job->in_flight);
	add_alone(&flight->seat->activity.in_flight[job->op.name], 1);
	/* A sequence that was dropped from the queue comes stopped. */
	const struct descriptors uses = job->is.outcome ? NO_DESCRIPTORS : descriptors_of(&job->op);

	fd_index_add(&flight->by_fd, job, uses);
	wheel_set(flight->timers, &job->timer, job->deadline);

	enum ringpool_outcome stop = job_stop_reason(job);

	if (!stop && close_waits_for(flight, uses))
		stop = RINGPOOL_CANCELLED;
	if (unlikely(stop))
		io_stop(flight, job, stop);
}

NOINLINE static bool fell_short(const struct job *job, enum ringpool_outcome outcome,
				int64_t result)
{
	return outcome != RINGPOOL_RAN || result < 0 || op_fell_short(&job->op, (uint64_t)result);
}

/* A sequence has one place, which passes from job to job. */
NOINLINE static void pass_turn(struct flight *flight, struct job *job, bool failed)
{
	struct job *const next = job->next;

	for (struct job *later = next;
	     failed && stop_one(flight, later, RINGPOOL_CANCELLED) && later->next;)
		later = later->next;
	next->prev = NULL;
	next->is.holds = job->is.holds;
	next->is.quota = job->is.quota;
	job->is.holds = HOLDS_NOTHING;
	io_move(next, IO_IDLE);
	flight_make_ready(flight, next);
}

/* A canceller is at the job or at its group, and the home does not wait for it. Messages call back
 * in order, so one that falls behind for this counts as cancelled. */
NOINLINE static void land_later(struct flight *flight, struct job *job,
				enum ringpool_outcome outcome, int64_t result)
{
	if (!io_is(job, IO_ENDING))
		io_move(job, IO_ENDING);
	if (job->kind == KIND_MESSAGE && outcome == RINGPOOL_RAN && job_or_group_is_cancelled(job))
		outcome = RINGPOOL_CANCELLED;
	job->is.outcome = (uint8_t)outcome;
	job->pub.result = result;
	wheel_set(flight->timers, &job->timer, deadline_after(DETACH_AGAIN));
}

void io_land(struct flight *flight, struct job *job, enum ringpool_outcome outcome, int64_t result)
{
	const struct descriptors used = descriptors_of(&job->op);

	check(!io_has_request_out(job) && !io_is(job, IO_BEHIND));
	flight_make_unready(job);
	if (unlikely(!job_detach(job))) {
		land_later(flight, job, outcome, result);
		return;
	}
	if (unlikely(job->next))
		pass_turn(flight, job, fell_short(job, outcome, result));
	if (unlikely(job->pub.key))
		order_leave(flight, job);
	list_remove(&job->in_flight);
	add_alone(&flight->seat->activity.in_flight[job->op.name], -1);
	wheel_set(flight->timers, &job->timer, NEVER);
	fd_index_remove(&flight->by_fd, job);
	job_complete_at_home(job, outcome, result);
	close_wake_for(flight, used);
}

/* For a job that is BEHIND_KEY or ENDING. Returns whether it may take a step after all. */
NOINLINE static bool advance_without_step(struct flight *flight, struct job *job)
{
	if (io_is(job, IO_ENDING)) {
		io_land(flight, job, job->is.outcome, job->pub.result);
		return false;
	}
	if (phase_dooms(flight->phase, job)) /* a stream that was busy when the shutdown came */
		io_stop(flight, job, RINGPOOL_CANCELLED);
	if (job->is.outcome)
		io_move(job, IO_IDLE);
	return job->is.outcome;
}

ALWAYS_INLINE bool io_advance(struct flight *flight, struct job *job)
{
	/* All of a sequence is enrolled at once, so that cancels, timeouts and closes find each. */
	if (io_is(job, IO_NEW)) {
		for (struct job *member = job; member; member = member->next)
			enroll(flight, member);
		if (unlikely(job->pub.key))
			order_join(flight, job);
	}
	if (unlikely(job->io.state >= IO_BEHIND_KEY) && !advance_without_step(flight, job))
		return true;
	if (!job->is.started && !job->is.outcome)
		job_start(job);
	return kind_of(job)->step(flight, job);
}

void io_timer_fired(struct flight *flight, struct job *job, uint64_t now)
{
	if (job->is.outcome) {
		if (!io_is(job, IO_BEHIND))
			flight_make_ready(flight, job);
	} else if (now >= job->deadline) {
		io_stop(flight, job, RINGPOOL_EXPIRED);
	} else {
		/* A sleep or a rest is over, or a stream's items have moved its deadline. */
		if (io_is(job, IO_RESTING))
			io_move(job, IO_IDLE);
		wheel_set(flight->timers, &job->timer, job->deadline);
		flight_make_ready(flight, job);
	}
}
