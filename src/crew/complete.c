#include "crew/complete.h"

#include "crew/callback.h"
#include "crew/post.h"
#include "job/future.h"
#include "job/inbox.h"
#include "os/stack.h"

static const int64_t result_of[] = {
	[RINGPOOL_CANCELLED] = -ECANCELED,
	[RINGPOOL_EXPIRED] = -ETIMEDOUT,
	[RINGPOOL_DISCARDED] = -ENOBUFS,
};

static ALWAYS_INLINE void record_outcome(struct job *job, struct counters *counters,
					 enum ringpool_outcome outcome, int64_t result)
{
	if (unlikely(outcome != RINGPOOL_RAN)) {
		if (outcome == RINGPOOL_EXPIRED && job->is.borrows_deadline)
			outcome = RINGPOOL_CANCELLED;
		result = result_of[outcome];
	}
	job->pub.outcome = outcome;
	job->pub.result = result;
	if (!job->is.started)
		counters_add(counters, COUNT_SKIPPED, 1);
	else if (unlikely(job->since))
		stopwatch_end_run(counters, job->since);
	CREW_PROBE(complete, job_crew(job), job, outcome, job->pub.result);
	counters_add(counters, (enum count)outcome, 1);
}

static ALWAYS_INLINE void give_back(struct job *job)
{
	if (job->is.holds == HOLDS_PLACE_AT_HOME)
		atomic_fetch_sub(&job_home(job)->load, 1);
	if (unlikely(job->is.holds == HOLDS_DISCARD))
		atomic_fetch_sub(&job_crew(job)->discards, 1);
	else if (job->is.holds != HOLDS_NOTHING)
		crew_return_place(job_crew(job), job);
}

/* Whoever sees a job complete must find it finished too, and whoever finds the pool idle must see
 * all its jobs complete. So the count comes first, and an idle pool waits out the publishing. */
static inline void begin_publishing(struct crew *crew, struct counters *counters)
{
	counters_add(counters, COUNT_PUBLISHING, 1);
	counters_add(counters, COUNT_FINISHED, 1);
	race_point();
	/* The pool's own workers give this hint when they run out of work. */
	if (!self_works_for(crew->pool))
		pool_hint_idle(crew->pool);
}

static inline void end_publishing(struct crew *crew, struct counters *counters)
{
	happens_before(crew->pool);
	counters_add(counters, COUNT_PUBLISHING, -1);
}

static void send_home(struct job *job)
{
	struct ringpool *const pool = job_crew(job)->pool;

	pool_enter(pool, HOLD_MEMORY);
	if (job_home(job))
		home_post(job_home(job), job);
	else
		home_post_anywhere(pool->io, job, self.seat ? self.seat->number - 1 : 0);
	pool_leave(pool, HOLD_MEMORY);
}

NOINLINE static void let_go_and_wake_watchers(struct job *job)
{
	struct list chosen;

	future_choose_watchers(job, &chosen);
	job_let_go_with_group(job);
	race_point();
	watchers_wake(&chosen);
}

static ALWAYS_INLINE void hand_over(struct job *job, struct counters *counters)
{
	struct crew *const crew = job_crew(job);

	if (job_calls_back_at_home(job)) {
		send_home(job);
		return;
	}
	give_back(job);
	begin_publishing(crew, counters);
	if (unlikely(future_is_watched(job)))
		let_go_and_wake_watchers(job);
	else if (job->done)
		inbox_post(job->pub.inbox, job);
	else
		job_let_go_with_group(job);
	end_publishing(crew, counters);
}

ALWAYS_INLINE void job_complete(struct job *job, enum ringpool_outcome outcome, int64_t result)
{
	struct counters *const counters = self_counters(job_crew(job));

	record_outcome(job, counters, outcome, result);
	hand_over(job, counters);
}

static void leave_to_supervisor(struct job *job, enum ringpool_outcome outcome, int64_t result)
{
	struct ringpool *const pool = job_crew(job)->pool;

	job->is.outcome = (uint8_t)outcome;
	job->pub.result = result;
	pool_enter(pool, HOLD_MEMORY);
	mailbox_post(&pool->supervisor, job);
	pool_leave(pool, HOLD_MEMORY);
}

ALWAYS_INLINE bool job_try_to_end(struct job *job, enum ringpool_outcome outcome, int64_t result)
{
	if (unlikely(!job_detach(job)))
		return false;
	if (unlikely(job->is.keyed))
		return job_crew(job)->type->complete_keyed(job, outcome, result);
	job_complete(job, outcome, result);
	return true;
}

/* A thread of the host's has nobody to hold up, and waits for as long as it takes. */
NOINLINE static void end_with_patience(struct job *job, enum ringpool_outcome outcome,
				       int64_t result)
{
	for (unsigned round = 0; thread_is_hosts() || round < BRIEF_SPINS / 2; back_off(&round))
		if (job_try_to_end(job, outcome, result))
			return;
	leave_to_supervisor(job, outcome, result);
}

void job_end(struct job *job, enum ringpool_outcome outcome, int64_t result)
{
	if (unlikely(!job_try_to_end(job, outcome, result)))
		end_with_patience(job, outcome, result);
}

/* Returns the job's group, for the caller to count it out of. */
static inline struct ringpool_group *invoke_callback(struct job *job)
{
	struct ringpool_group *const group = job->pub.group;
	ringpool_done_fn *const done = job->done;
	const int64_t result = job->pub.result;

	job_let_go(job);
	done(&job->pub, result);
	return group;
}

static ALWAYS_INLINE void call_back(struct job *job, struct counters *counters, bool is_io)
{
	struct crew *const crew = job_crew(job);
	struct seat *const home = self.seat;

	give_back(job);
	self.free_pass = is_io;
	callback_begin(home, job->pub.label);
	struct ringpool_group *const group = invoke_callback(job);

	callback_end(home);
	self.free_pass = false;

	if (group) {
		begin_publishing(crew, counters);
		group_count_out(group, NULL);
		end_publishing(crew, counters);
	} else {
		happens_before(crew->pool);
		counters_add(counters, COUNT_FINISHED, 1);
	}
}

void job_call_back(struct job *job)
{
	check(self.seat);
	if (job_is_owed(job))
		atomic_fetch_sub(&job_home(job)->owed, 1);
	call_back(job, self_counters(job_crew(job)), job_is_io(job));
}

NOINLINE static void hand_over_io(struct job *job, struct counters *counters)
{
	hand_over(job, counters);
}

ALWAYS_INLINE void job_complete_at_home(struct job *job, enum ringpool_outcome outcome,
					int64_t result)
{
	struct counters *const counters = self_counters(job_crew(job));

	record_outcome(job, counters, outcome, result);
	if (unlikely(job->on_end))
		latch_raise(job->on_end, LATCH_OPEN);
	if (likely(job_calls_back_at_home(job)))
		call_back(job, counters, true);
	else
		hand_over_io(job, counters);
}

/* A sequence completes in order and may hold a close, so it goes through a worker all the same. */
void job_drop(struct job *job, enum ringpool_outcome outcome)
{
	if (!job->next && !kind_of(job)->must_run) {
		if (kind_of(job)->release)
			kind_of(job)->release(job);
		/* Homes need the lock of a group's IO, so the host's threads keep off it. */
		if (job->pub.group && job_is_io(job) && thread_is_hosts())
			leave_to_supervisor(job, outcome, 0);
		else
			job_end(job, outcome, 0);
		return;
	}

	struct ringpool *const pool = job_crew(job)->pool;

	for (struct job *member = job; member; member = member->next) {
		const bool in_time =
			outcome == RINGPOOL_EXPIRED && !deadline_passed(member->deadline);

		if (!kind_of(member)->must_run)
			member->is.outcome = in_time ? RINGPOOL_CANCELLED : outcome;
	}
	pool_enter(pool, HOLD_MEMORY);
	home_post(first_home(pool->io), job);
	pool_leave(pool, HOLD_MEMORY);
}

void cell_finish(struct crew *crew)
{
	struct counters *const counters = self_counters(crew);

	begin_publishing(crew, counters);
	end_publishing(crew, counters);
}

struct drain {
	struct ringpool_inbox *inbox;
	int count, max;
};

static void call_back_from_inbox(void *arg)
{
	struct drain *const drain = arg;

	for (struct job *job; drain->count < drain->max && (job = inbox_pop(drain->inbox));
	     drain->count++) {
		struct ringpool_group *const group = invoke_callback(job);

		if (group)
			group_count_out(group, NULL);
	}
}

int ringpool_inbox_drain(struct ringpool_inbox *inbox, unsigned max)
{
	struct drain drain = {.inbox = inbox, .max = (int)min_u64(max, INT_MAX)};

	if (!inbox)
		return -EINVAL;
	if (self.must_not_wait)
		return -EDEADLK;
	if (!inbox_begin_drain(inbox))
		return -EBUSY;
	self.must_not_wait = self.draining = true;
	call_without_exceptions(call_back_from_inbox, &drain);
	self.must_not_wait = self.draining = false;
	inbox_end_drain(inbox);
	return drain.count;
}
