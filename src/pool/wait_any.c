/* ringpool_wait_any(): watchers do the waiting. This keeps a task from waiting for ever. */
#include "job/future.h"
#include "pool/watching.h"
#include "tasks/help.h"

/* A task that runs one of several jobs itself is deaf to the others meanwhile. So it first leaves
 * time for a worker to come, or to be started. */
#define HELP_WITH_ANY_AFTER (100 * MILLISECOND)

/* What a wait without a time limit depends on. */
struct prospects {
	unsigned jobs;      /* other than those that the caller runs inside */
	unsigned own_tasks; /* of those, the ones in a crew that it works for */
	unsigned last;      /* the index of one of them */
};

/* Returns an index, -ETIMEDOUT if all are live, or -EINVAL. */
static int find_completed(struct ringpool_job *const *jobs, unsigned count)
{
	int err = -EINVAL;

	for (unsigned i = 0; i < count; i++)
		if (jobs[i] && (err = future_poll(job_of(jobs[i]))) != -ETIMEDOUT)
			return err ? err : (int)i;
	return err;
}

static bool could_complete(struct ringpool_job *job)
{
	return job && !self_runs_in(job_of(job), NULL);
}

static struct prospects prospects_of(struct ringpool_job *const *jobs, unsigned count)
{
	struct prospects prospects = {0};

	for (unsigned i = 0; i < count; i++) {
		if (could_complete(jobs[i])) {
			prospects.jobs++;
			prospects.own_tasks += self_runs_task_of(job_crew(job_of(jobs[i])));
			prospects.last = i;
		}
	}
	return prospects;
}

/* Runs a task, if it is queued in the caller's own crew. Returns as help_with_job(). */
static int help_until_completed(struct job *job)
{
	struct helping helping = {.may_nest = help_may_nest(), .wait.job = job};
	int result = 0;

	for (uint32_t state; !result && ((state = atomic_load(&job->state)) & JOB_FUTURE);)
		result = help_with_job(&helping, job, state);
	return result;
}

/* Returns as find_completed(), or -EDEADLK if none of the jobs could ever complete. */
static int help_with_any(struct ringpool_job *const *jobs, unsigned count)
{
	bool has_hope = false;

	for (unsigned i = 0; i < count; i++) {
		if (!could_complete(jobs[i]))
			continue;

		const int result = help_until_completed(job_of(jobs[i]));

		if (!result)
			return find_completed(jobs, count);
		has_hope |= result == HELP_NOTHING;
	}
	return has_hope ? -ETIMEDOUT : -EDEADLK;
}

static bool has_no_worker_to_spare(const struct crew *crew)
{
	return crew_running(crew) >= load_relaxed(&crew->limits.max_workers);
}

static int wait_without_limit(struct ringpool_job *const *jobs, unsigned count)
{
	const struct prospects prospects = prospects_of(jobs, count);
	int found = -ETIMEDOUT;

	if (!prospects.jobs)
		return -EDEADLK;
	if (prospects.jobs == 1) {
		const int err = ringpool_wait(jobs[prospects.last], RINGPOOL_FOREVER);

		return err ? err : (int)prospects.last;
	}
	if (!prospects.own_tasks)
		return watch_futures(jobs, count, NEVER);
	if (prospects.own_tasks == prospects.jobs && has_no_worker_to_spare(self.task->crew))
		found = help_with_any(jobs, count);
	while (found == -ETIMEDOUT) {
		found = watch_futures(jobs, count, deadline_after(HELP_WITH_ANY_AFTER));
		if (found == -ETIMEDOUT)
			found = help_with_any(jobs, count);
	}
	return found;
}

int ringpool_wait_any(struct ringpool_job *const *jobs, unsigned count, uint64_t timeout_ns)
{
	const int found = jobs && count <= INT_MAX ? find_completed(jobs, count) : -EINVAL;

	if (found != -ETIMEDOUT || !timeout_ns)
		return found;
	if (self.must_not_wait && !self.fiber)
		return -EDEADLK;
	return timeout_ns == RINGPOOL_FOREVER
		       ? wait_without_limit(jobs, count)
		       : watch_futures(jobs, count, deadline_after(timeout_ns));
}
