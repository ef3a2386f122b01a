/* Waiting for a job or a group. A task that would wait for ever for a queued task of its own crew
 * runs it itself, since every other worker may be waiting too. */
#include "crew/take.h"
#include "job/group.h"
#include "pool/submit.h"
#include "tasks/task.h"

/* How often a task looks again at a group's task that is still being submitted. */
#define LOOK_AGAIN MILLISECOND

/* Returns 1 if the caller now owns the job and must run it, 0 if it must wait, or -errno. */
static int take_over(struct job *job, bool may_help)
{
	if (!job_mark(job, JOB_PINNED))
		return 0;

	struct crew *const crew = job->crew;
	int result = commons_phase(crew->commons) == PHASE_FORKED ? -ECHILD : 0;

	if (!result && may_help && job_is_task(job) && self_runs_task_of(crew)) {
		crew_lock_both(crew);
		if (job->is.queued)
			result = self_may_nest() ? 1 : -EDEADLK;
		if (result > 0)
			queue_remove(&crew->queue, job);
		crew_unlock_both(crew);
	}
	job_unpin(job);
	return result;
}

static void run_taken(struct job *job)
{
	task_run_here(job->crew, &(struct work){.job = job});
}

/* Whether the caller runs inside this job, or inside a job of this group. */
static bool is_own(const struct job *job, const struct ringpool_group *group)
{
	for (const struct frame *frame = self.task; frame; frame = frame->outer)
		if (frame->job && (frame->job == job || (group && frame->job->pub.group == group)))
			return true;
	return false;
}

static int sleep_on(struct job *job, uint64_t deadline, bool may_help)
{
	for (uint32_t state; (state = load_acquire(&job->state));) {
		const int taken = take_over(job, may_help);
		const bool submitting = may_help && !(state & JOB_LIVE);

		if (taken < 0)
			return taken;
		if (taken)
			run_taken(job);
		else if (!(state & JOB_FUTURE))
			break; /* it completed, and is live again */
		else if (atomic_compare_exchange_strong(&job->state, &state, state | JOB_WAITER) &&
			 !futex_wait(&job->state, state | JOB_WAITER,
				     submitting ? deadline_after(LOOK_AGAIN) : deadline) &&
			 !submitting)
			return -ETIMEDOUT;
	}
	return 0;
}

int ringpool_wait(struct ringpool_job *job, uint64_t timeout_ns)
{
	if (!job)
		return -EINVAL;

	struct job *const future = job_of(job);
	const uint32_t state = load_acquire(&future->state);
	const bool forever = timeout_ns == RINGPOOL_FOREVER;

	if (state) {
		if ((state & ~JOB_STATES) || !(state & JOB_FUTURE))
			return -EINVAL;
		if (timeout_ns && (self.must_not_wait || (forever && is_own(future, NULL))))
			return -EDEADLK;

		const int err = timeout_ns ? sleep_on(future, deadline_after(timeout_ns),
						      forever && self.task)
					   : -ETIMEDOUT;

		if (err)
			return err;
	}
	happens_after(future);
	return job->outcome && !future->done ? 0 : -EINVAL;
}

int64_t ringpool_run(struct ringpool *pool, struct ringpool_job *job)
{
	int err = submit_to_run(pool, job);

	if (!err)
		err = ringpool_wait(job, RINGPOOL_FOREVER);
	return err ? err : job->result;
}

/* The group's lock. As take_over(), for the first of the group's tasks that it can take. */
static int take_over_member(struct ringpool_group *group, struct job **job, bool *submitting)
{
	list_for_each (node, &group->unexamined) {
		*job = container_of(node, struct job, in_group);

		if (!self_runs_task_of((*job)->crew))
			continue;
		if (!(load_acquire(&(*job)->state) & JOB_LIVE)) {
			*submitting = true;
			continue;
		}

		const int taken = take_over(*job, true);

		if (taken < 0)
			return taken;
		list_remove(node);
		list_append(&group->others, node);
		if (taken)
			return taken;
	}
	return 0;
}

static void stop_waiting(void *arg)
{
	struct ringpool_group *const group = arg;

	lock_take(&group->lock);
	group->waiters--;
	lock_release(&group->lock);
}

/* The group's lock, which it lets go of meanwhile. The task may call pthread_exit(). */
static void run_member(struct ringpool_group *group, struct job *job)
{
	lock_release(&group->lock);
	pthread_cleanup_push(stop_waiting, group);
	run_taken(job);
	pthread_cleanup_pop(false);
	lock_take(&group->lock);
}

/* The group's lock, which it lets go of meanwhile. Returns 0 to look again. */
static int wait_for_change(struct ringpool_group *group, uint64_t deadline, bool may_help)
{
	struct job *job = NULL;
	bool submitting = false;
	int result = may_help ? take_over_member(group, &job, &submitting) : 0;

	if (result < 0)
		return result;
	if (result) {
		run_member(group, job);
		return 0;
	}

	const uint32_t changes = load_relaxed(&group->changes);

	group->helpers += may_help;
	lock_release(&group->lock);
	if (!futex_wait(&group->changes, changes,
			submitting ? deadline_after(LOOK_AGAIN) : deadline) &&
	    !submitting)
		result = -ETIMEDOUT;
	lock_take(&group->lock);
	group->helpers -= may_help;
	return result;
}

int ringpool_group_wait(struct ringpool_group *group, uint64_t timeout_ns)
{
	if (!group)
		return -EINVAL;

	const bool forever = timeout_ns == RINGPOOL_FOREVER;
	const uint64_t deadline = deadline_after(timeout_ns);
	int err = 0;

	if (timeout_ns && (self.must_not_wait || (forever && is_own(NULL, group))))
		err = -EDEADLK;

	lock_take(&group->lock);
	const uint32_t emptied = group->emptied;
	bool done;

	group->waiters++;
	while (!(done = group_is_empty(group) || group->emptied != emptied) && !err)
		err = wait_for_change(group, deadline, forever && self.task);
	group->waiters--;
	lock_release(&group->lock);
	return done ? 0 : err;
}
