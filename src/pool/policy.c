/* The hooks run without the lock, and room may have come meanwhile. So every policy first tries
 * the door again. */
#include "pool/policy.h"

#include "crew/complete.h"
#include "crew/homes.h"
#include "pool/reporter.h"
#include "tasks/task.h"

/* Discarded jobs that may await their callbacks, so that overload cannot take all memory. */
#define MAX_DISCARDS 65536

#define SHORTEST_DOZE (100 * MICROSECOND)
#define LONGEST_DOZE (2 * MILLISECOND)

static int try_again(struct crew *crew, const struct request *request)
{
	crew_lock(crew);
	const int err = crew_admit(crew, request);

	crew_unlock(crew);
	return err;
}

/* The lock. Whether one more discard fits, whichever of a job and a cell it will be. */
static bool may_discard(struct crew *crew)
{
	return atomic_load(&crew->discards) < MAX_DISCARDS &&
	       (!crew->commons->options.on_abandon || cells_reserve(&crew->abandoned_in));
}

/* The lock. The work is accepted and has no place. discard_finish() follows the unlock. */
static void discard_begin(struct crew *crew, const struct work *work)
{
	if (work->job) {
		work->job->place = &crew->discards;
		atomic_fetch_add(&crew->discards, 1);
		return;
	}
	CREW_PROBE(complete, crew, NULL, RINGPOOL_DISCARDED, -ENOBUFS);
	tally_add(&crew->shared, COUNT_SKIPPED, 1);
	tally_add(&crew->shared, COUNT_DISCARDED, 1);
	if (crew->commons->options.on_abandon) {
		atomic_fetch_add(&crew->discards, 1);
		cells_push(&crew->abandoned_in, work->cell);
	}
}

static void discard_finish(struct crew *crew, const struct work *work)
{
	if (work->job)
		job_drop(work->job, RINGPOOL_DISCARDED);
	else if (crew->commons->options.on_abandon)
		bell_ring(&first_home(crew->commons->io)->mailbox.bell);
	else
		cell_finish(crew);
}

/* Both locks. The new work goes in first, since that is the step that can fail. */
static int swap_for_oldest(struct crew *crew, const struct request *request, struct work *victim)
{
	const int err = crew_enqueue(crew, request);

	if (!err) {
		queue_pop(&crew->queue, victim);
		add_alone(&crew->door.places, -1);
		atomic_fetch_add(&crew->did.discarded_oldest, 1);
	}
	return err;
}

static int discard(struct crew *crew, const struct request *request, bool oldest)
{
	struct work victim = request->work;

	crew_lock_both(crew);
	int err = crew_admit(crew, request);

	if (err != -EAGAIN || !may_discard(crew)) {
		crew_unlock_both(crew);
		return err;
	}
	if (oldest && queue_gather(&crew->queue)) {
		err = swap_for_oldest(crew, request, &victim);
	} else {
		crew_accept(crew, &crew->door, victim.job);
		err = 0;
	}
	if (!err)
		discard_begin(crew, &victim);
	crew_unlock_both(crew);
	if (!err)
		discard_finish(crew, &victim);
	return err;
}

static int caller_runs(struct crew *crew, const struct request *request, struct sequel *sequel)
{
	struct job *last = request->work.job;

	crew_lock(crew);
	const int err = crew_admit(crew, request);
	const bool too_deep = crew->id == RINGPOOL_TASK_CREW && !self_may_nest();

	if (err != -EAGAIN || too_deep) {
		crew_unlock(crew);
		return err == -EAGAIN ? -EDEADLK : err;
	}
	atomic_fetch_add(&crew->did.caller_ran, 1);
	if (crew->id == RINGPOOL_TASK_CREW) {
		crew_accept(crew, &crew->door, request->work.job);
		sequel->run_task = true;
	} else {
		while (last->next)
			last = last->next;
		last->on_end = &sequel->ended;
		last->is.awaited = true;
		home_force(least_loaded_home(crew, true), request->work.job);
		sequel->await_operation = true;
	}
	crew_unlock(crew);
	return 0;
}

/* The lock. Waking a submitter for each free place costs more than a short task. So one that keeps
 * being blocked dozes while up to a quarter of the queue drains. Its job goes in on time anyway. */
static uint64_t doze_time(struct crew *crew, uint64_t now)
{
	const uint64_t elapsed = now - crew->flow.at;
	const uint64_t accepted = load_relaxed(&crew->door.count[COUNT_ACCEPTED]);

	if (elapsed >= SHORTEST_DOZE) {
		const uint64_t each = elapsed / max_u64(accepted - crew->flow.accepted, 1);
		const uint64_t doze = min_u64(
			min_u64(each, SECOND) * (crew->options.queue_limit / 4), LONGEST_DOZE);

		crew->flow.doze_ns = doze >= SHORTEST_DOZE && doze >= 4 * each ? doze : 0;
		crew->flow.at = now;
		crew->flow.accepted = accepted;
	}
	return crew->flow.doze_ns;
}

static int block(struct crew *crew, const struct request *request, uint64_t timeout_ns)
{
	struct petition petition = {.request = request};
	const uint64_t deadline = deadline_if_set(timeout_ns);

	crew_lock(crew);
	atomic_fetch_add(&crew->did.blocked, 1);
	crew_petition(crew, &petition);

	const uint64_t now = clock_now();
	const uint64_t doze = petition.answered ? 0 : doze_time(crew, now);

	crew_unlock(crew);
	if (doze)
		doze_until(min_u64(now + doze, deadline));
	if (latch_wait(&petition.latch, deadline))
		return petition.result;

	crew_lock(crew);
	if (!petition.answered) {
		list_remove(&petition.link);
		petition.result = -ETIMEDOUT;
		atomic_fetch_add(&crew->did.block_timeouts, 1);
	}
	crew_unlock(crew);
	return petition.result;
}

static int back_off_and_retry(struct crew *crew, const struct request *request,
			      const struct ringpool_policy *policy)
{
	struct commons *const commons = crew->commons;
	int err = -EAGAIN;

	for (uint32_t i = 0; i < policy->retries && err == -EAGAIN; i++) {
		const uint64_t deadline = deadline_after(policy->backoff_ns);
		enum phase phase;

		do
			phase = commons_phase(commons);
		while (!phase_refuses(phase, request->work.job, request->inside) &&
		       futex_wait(commons->phase, phase, deadline));
		atomic_fetch_add(&crew->did.backoff_retries, 1);
		err = try_again(crew, request);
	}
	return err;
}

/* An extra worker raises the crew's limits by one worker's worth, until it retires. */
static int new_thread(struct crew *crew, const struct request *request)
{
	crew_lock(crew);
	int err = crew_admit(crew, request);

	if (err == -EAGAIN && crew->extra < crew->options.policy.extra_workers) {
		crew->extra++;
		crew_update_limits(crew);
		atomic_fetch_add(&crew->did.extra_workers, 1);
		err = crew_enqueue(crew, request);
	}
	crew_unlock(crew);
	return err;
}

/* Runs the hook, and the custom policy. */
static uint32_t choose_kind(struct ringpool *pool, const struct crew *crew, const struct work *work,
			    const struct ringpool_policy *policy)
{
	const struct ringpool_options *const options = &pool->commons.options;
	const struct job stand_in = stand_in_for(&work->cell);
	const struct ringpool_job *const job = work->job ? &work->job->pub : &stand_in.pub;

	if (options->on_saturation && options->on_saturation(crew->id, job, options->hook_arg))
		reporter_request(pool, work->job ? work->job : &stand_in);
	if (job->flags & RINGPOOL_TRY)
		return RINGPOOL_REJECT;
	return policy->kind == RINGPOOL_CUSTOM ? (uint32_t)policy->choose(job, policy->arg)
					       : policy->kind;
}

int policy_apply(struct ringpool *pool, struct crew *crew, const struct request *request,
		 struct sequel *sequel)
{
	const struct ringpool_policy policy = crew->options.policy;

	CREW_PROBE(saturated, crew, request->work.job);
	atomic_fetch_add(&crew->did.saturated, 1);
	crew_unlock(crew);

	const uint32_t kind = choose_kind(pool, crew, &request->work, &policy);

	switch (kind) {
	case RINGPOOL_REJECT:
		return -EAGAIN;
	case RINGPOOL_DISCARD:
	case RINGPOOL_DISCARD_OLDEST:
		return discard(crew, request, kind == RINGPOOL_DISCARD_OLDEST);
	case RINGPOOL_CALLER_RUNS:
		return self.must_not_wait ? -EAGAIN : caller_runs(crew, request, sequel);
	case RINGPOOL_BLOCK:
		if (self.must_not_wait)
			return -EAGAIN;
		/* If every task waited for a place in its own crew, none would give one back. */
		return self_runs_task_of(crew) ? caller_runs(crew, request, sequel)
					       : block(crew, request, policy.timeout_ns);
	case RINGPOOL_BACKOFF:
		return self.must_not_wait ? -EAGAIN : back_off_and_retry(crew, request, &policy);
	case RINGPOOL_NEW_THREAD:
		return new_thread(crew, request);
	default:
		return -EINVAL;
	}
}

void policy_finish(struct crew *crew, const struct request *request, struct sequel *sequel)
{
	if (sequel->run_task)
		task_run_here(crew, &request->work);
	else if (sequel->await_operation)
		latch_wait(&sequel->ended, NEVER);
}
