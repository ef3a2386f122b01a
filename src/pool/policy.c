/* Room may have come while the hooks ran. So every policy but reject first tries admission again.
 */
#include "pool/policy.h"

#include "crew/admission.h"
#include "crew/complete.h"
#include "homes/choose.h"
#include "observe/reporter.h"
#include "os/stack.h"
#include "tasks/abandon.h"
#include "tasks/help.h"
#include "tasks/task.h"

/* Discarded jobs that may await their callbacks, so that overload cannot take all memory. */
#define MAX_DISCARDS 65536

/* `*victim` becomes accepted work that has no place, unless it returns 0 without one, or an error.
 */
static int find_victim(struct crew *crew, const struct arrival *arrival, bool oldest,
		       struct work *victim, bool *found)
{
	int err = oldest ? crew->type->evict(crew, arrival, victim) : -ENOENT;

	if (!err) {
		*found = true;
		self_count(crew, COUNT_DISCARDED_OLDEST);
		return admit_with_place(crew, arrival); /* the victim's */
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

static int back_off_and_retry(struct crew *crew, const struct arrival *arrival,
			      const struct ringpool_policy *policy)
{
	int err = -EAGAIN;

	for (uint32_t i = 0; i < policy->retries && err == -EAGAIN; i++) {
		const uint64_t deadline = deadline_after(policy->backoff_ns);
		enum phase phase;

		do
			phase = pool_phase(crew->pool);
		while (!phase_refuses(phase, arrival->work.job, arrival->inside) &&
		       futex_wait(crew->pool->phase, phase, deadline));
		self_count(crew, COUNT_BACKOFF_RETRIES);
		err = admit(crew, arrival);
	}
	return err;
}

/* An extra worker raises the crew's limits by one worker's worth, until it retires. The place is
 * taken first, so that nobody else gets the one that the grant makes. */
static int new_thread(struct crew *crew, const struct arrival *arrival, uint32_t most)
{
	int err = admit(crew, arrival);

	if (err != -EAGAIN || roster_extra(&crew->roster) >= most)
		return err;
	places_force(crew);
	if (!roster_begin_grant(crew, most)) {
		places_return(crew);
		return admit(crew, arrival);
	}
	self_count(crew, COUNT_EXTRA_WORKERS);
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
	pool_enter(crew->pool, HOLD_TERMINATION);

	const int err = kind == RINGPOOL_CALLER_RUNS
				? caller_runs(crew, arrival, sequel)
				: discard(crew, arrival, kind == RINGPOOL_DISCARD_OLDEST);

	pool_leave(crew->pool, HOLD_TERMINATION);
	return err;
}

int policy_apply(struct crew *crew, const struct arrival *arrival, struct sequel *sequel)
{
	struct crews_options options;
	const struct ringpool_policy *const policy = &options.of[crew->id].policy;
	struct decision decision = {crew, &arrival->work, policy, RINGPOOL_REJECT};

	CREW_PROBE(saturated, crew, arrival->work.job);
	self_count(crew, COUNT_SATURATED);
	snapshot_read(&crew->pool->crews_options, &options);
	call_without_exceptions(decide, &decision);

	switch (decision.kind) {
	case RINGPOOL_REJECT:
		return -EAGAIN;
	case RINGPOOL_DISCARD:
	case RINGPOOL_DISCARD_OLDEST:
		return accept_anyway(crew, arrival, decision.kind, sequel);
	case RINGPOOL_CALLER_RUNS:
	case RINGPOOL_BLOCK:
		if (self.must_not_wait)
			return -EAGAIN;
		/* If every task waited for a place in its own crew, none would give one back. */
		return decision.kind == RINGPOOL_CALLER_RUNS || self_runs_task_of(crew)
			       ? accept_anyway(crew, arrival, RINGPOOL_CALLER_RUNS, sequel)
			       : block(crew, arrival, policy->timeout_ns);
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
	if (sequel->run_task)
		task_run_here(crew, &arrival->work);
	else if (sequel->await_operation)
		latch_wait(&sequel->ended);
}
