/* Room may have come while the hooks ran, so every policy but reject tries admission again. */
#include "pool/policy.h"

#include "crew/admission.h"
#include "crew/complete.h"
#include "crew/interrupt.h"
#include "homes/choose.h"
#include "observe/reporter.h"
#include "os/stack.h"
#include "tasks/abandon.h"
#include "tasks/help.h"
#include "tasks/run_queue.h"
#include "tasks/task.h"

/* Discarded jobs that may await their callbacks, so that overload cannot take all memory. */
#define MAX_DISCARDS 65536

#define LOOK_FOR_STOP MILLISECOND

/* From caller_runs(): running the task now would break its key's order. */
#define KEY_IS_TAKEN 1

/* Returns the submit's result. With `*found`, `*victim` is accepted work that has no place. */
static int find_victim(struct crew *crew, const struct arrival *arrival, bool oldest,
		       struct work *victim, bool *found)
{
	int err = oldest ? crew->type->evict(crew, arrival, victim) : -ENOENT;

	if (!err) {
		*found = true;
		self_count(crew, COUNT_DISCARDED_OLDEST);
		quota_pass_place(crew, victim->job, arrival->work.job);
		return admit_with_place(crew, arrival);
	}
	if (err != -ENOENT)
		return err;
	err = admit(crew, arrival);
	if (err != -EAGAIN)
		return err;
	*found = true;
	*victim = arrival->work;
	crew_accept(crew, victim->job);
	return 0;
}

static int discard(struct crew *crew, const struct arrival *arrival, bool oldest)
{
	int err = admit(crew, arrival);

	if (err != -EAGAIN)
		return err;

	const bool needs_node = crew->type->abandon && crew->pool->options.on_abandon;
	const bool fits = atomic_fetch_add(&crew->discards, 1) < MAX_DISCARDS;
	struct abandoned_cell *const node = fits && needs_node ? abandon_reserve(crew) : NULL;
	struct work victim;
	bool found = false;

	if (fits && (node || !needs_node))
		err = find_victim(crew, arrival, oldest, &victim, &found);
	if (found && !victim.job) {
		abandon_discarded(crew, victim.cell, node);
		return err;
	}
	if (node)
		abandon_unreserve(crew, node);
	if (found) {
		victim.job->is.holds = HOLDS_DISCARD;
		job_drop(victim.job, RINGPOOL_DISCARDED);
	} else {
		atomic_fetch_sub(&crew->discards, 1);
	}
	return err;
}

static int caller_runs(struct crew *crew, const struct arrival *arrival, struct sequel *sequel)
{
	struct job *last = arrival->work.job;
	const bool is_task = !last || !job_is_io(last);
	const int err = admit(crew, arrival);

	if (err != -EAGAIN)
		return err;
	if (is_task && !help_may_nest())
		return -EDEADLK;
	if (is_task && last && last->pub.key && !keys_take(run_queue_of(crew), last))
		return KEY_IS_TAKEN;
	self_count(crew, COUNT_CALLER_RAN);
	race_point();
	if (is_task) {
		crew_accept(crew, arrival->work.job);
		sequel->run_task = true;
		return 0;
	}
	while (last->next)
		last = last->next;
	last->on_end = &sequel->ended;
	places_force(crew);
	home_accept(least_loaded_home(crew, true), arrival->work.job);
	sequel->await_operation = true;
	return 0;
}

static int block(struct crew *crew, const struct arrival *arrival, uint64_t timeout_ns)
{
	int err = admit(crew, arrival);

	if (err == -EAGAIN)
		err = line_wait(crew, arrival, deadline_if_set(timeout_ns));
	if (err == -ETIMEDOUT)
		self_count(crew, COUNT_BLOCK_TIMEOUTS);
	return err;
}

/* A shutdown ends the pause. False if the stop of a task that runs the job has. */
static bool pause_until(const struct crew *crew, const struct arrival *arrival, uint64_t deadline)
{
	const bool interruptible = arrival->work.job && arrival->work.job->is.interruptible;

	while (!interruptible || !ringpool_stop_requested()) {
		const enum phase phase = pool_phase(crew->pool);

		if (phase_refuses(phase, arrival->work.job, arrival->inside) ||
		    deadline_passed(deadline))
			return true;
		futex_wait(
			crew->pool->phase, phase,
			min_u64(deadline, interruptible ? deadline_after(LOOK_FOR_STOP) : NEVER));
	}
	return false;
}

static int back_off_and_retry(struct crew *crew, const struct arrival *arrival,
			      const struct ringpool_policy *policy)
{
	int err = -EAGAIN;

	for (uint32_t i = 0; i < policy->retries && err == -EAGAIN; i++) {
		if (!pause_until(crew, arrival, deadline_after(policy->backoff_ns)))
			return -ECANCELED;
		self_count(crew, COUNT_BACKOFF_RETRIES);
		err = admit(crew, arrival);
	}
	return err;
}

/* Whether a task would wait for its key or the background cap, however many workers there were. */
static bool would_be_held_back(struct crew *crew, const struct job *job)
{
	if (!job || job_is_io(job))
		return false;
	if (job_class(job) == CLASS_BACKGROUND && quota_background_is_at_cap(crew))
		return true;
	return job->pub.key && keys_is_taken(crew, job->pub.key);
}

/* An extra worker raises the crew's limits by one worker's worth, until it retires. The place is
 * taken first, so that nobody else gets the one that the grant makes. */
static int new_thread(struct crew *crew, const struct arrival *arrival, uint32_t most)
{
	int err = admit(crew, arrival);

	if (err != -EAGAIN || roster_extra(&crew->roster) >= most ||
	    would_be_held_back(crew, arrival->work.job))
		return err;
	places_force(crew);
	if (!roster_begin_grant(crew, most)) {
		places_return(crew);
		return admit(crew, arrival);
	}
	self_count(crew, COUNT_EXTRA_WORKERS);
	if (job_class(arrival->work.job) == CLASS_BACKGROUND)
		quota_force(crew, arrival->work.job, QUOTA_BACKGROUND);
	err = admit_with_place(crew, arrival);
	roster_end_grant(crew);
	return err;
}

struct decision {
	struct crew *crew;
	const struct work *work;
	const struct ringpool_policy *policy;
	uint32_t kind;
};

/* Runs the hook, and the custom policy. */
static void decide(void *arg)
{
	struct decision *const decision = arg;
	const struct ringpool_policy *const policy = decision->policy;
	struct ringpool *const pool = decision->crew->pool;
	const struct job stand_in = stand_in_for(&decision->work->cell);
	const struct job *const job = decision->work->job ? decision->work->job : &stand_in;

	if (pool->options.on_saturation &&
	    pool->options.on_saturation(decision->crew->id, &job->pub, pool->options.hook_arg))
		reporter_request(pool, job);
	if (job->pub.flags & RINGPOOL_TRY)
		decision->kind = RINGPOOL_REJECT;
	else if (policy->kind == RINGPOOL_CUSTOM)
		decision->kind = (uint32_t)policy->choose(&job->pub, policy->arg);
	else
		decision->kind = policy->kind;
}

/* For the policies that accept work without a place. */
static int accept_anyway(struct crew *crew, const struct arrival *arrival, uint32_t kind,
			 struct sequel *sequel)
{
	if (arrival->work.job && kind_of(arrival->work.job)->must_start)
		return admit(crew, arrival);
	pool_enter(crew->pool, HOLD_TERMINATION);

	const int err = kind == RINGPOOL_CALLER_RUNS
				? caller_runs(crew, arrival, sequel)
				: discard(crew, arrival, kind == RINGPOOL_DISCARD_OLDEST);

	pool_leave(crew->pool, HOLD_TERMINATION);
	return err;
}

/* If every task waited for a place in its own crew, none would give one back. */
static int run_or_block(struct crew *crew, const struct arrival *arrival, uint32_t kind,
			uint64_t timeout_ns, struct sequel *sequel)
{
	const bool may_block = !self_runs_task_of(crew);

	if (kind == RINGPOOL_CALLER_RUNS || !may_block) {
		const int err = accept_anyway(crew, arrival, RINGPOOL_CALLER_RUNS, sequel);

		if (err != KEY_IS_TAKEN)
			return err;
	}
	return may_block ? block(crew, arrival, timeout_ns) : -EAGAIN;
}

int policy_apply(struct crew *crew, const struct arrival *arrival, struct sequel *sequel)
{
	struct crews_options options;
	const struct ringpool_policy *const policy = &options.of[crew->id].policy;
	struct decision decision = {crew, &arrival->work, policy, RINGPOOL_REJECT};

	CREW_PROBE(saturated, crew, arrival->work.job);
	self_count(crew, COUNT_SATURATED);
	snapshot_read(&crew->pool->crews_options, &options);

	/* A hook is a plain callback, and must not suspend a fiber in the middle of its submit. */
	struct job *const fiber = self.fiber;

	self.fiber = NULL;
	call_without_exceptions(decide, &decision);
	self.fiber = fiber;

	switch (decision.kind) {
	case RINGPOOL_REJECT:
		return -EAGAIN;
	case RINGPOOL_DISCARD:
	case RINGPOOL_DISCARD_OLDEST:
		return accept_anyway(crew, arrival, decision.kind, sequel);
	case RINGPOOL_CALLER_RUNS:
	case RINGPOOL_BLOCK:
		return self.must_not_wait ? -EAGAIN
					  : run_or_block(crew, arrival, decision.kind,
							 policy->timeout_ns, sequel);
	case RINGPOOL_BACKOFF:
		return self.must_not_wait ? -EAGAIN : back_off_and_retry(crew, arrival, policy);
	case RINGPOOL_NEW_THREAD:
		return new_thread(crew, arrival, policy->extra_workers);
	default:
		return -EINVAL;
	}
}

void policy_finish(struct crew *crew, const struct arrival *arrival, struct sequel *sequel)
{
	if (sequel->run_task || sequel->await_operation)
		interrupt_catch_up();
	if (sequel->run_task)
		task_run_here(crew, &arrival->work);
	else if (sequel->await_operation)
		latch_wait(&sequel->ended);
}
