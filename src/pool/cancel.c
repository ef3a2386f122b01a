/* Cancelling a job from any thread, wherever the job is. */
#include "crew/admission.h"
#include "crew/complete.h"
#include "crew/take.h"
#include "job/group.h"

/* Returns 0 or -errno. What it takes out of a queue goes to `unqueued`, for drop_all(). */
static int job_cancel(struct job *job, struct list *unqueued)
{
	if (!job_mark(job, JOB_PINNED))
		return (load_acquire(&job->state) & (JOB_LIVE | ~JOB_STATES)) == JOB_LIVE ? 0
											  : -ENOENT;

	const int result = commons_phase(job->crew->commons) == PHASE_FORKED ? -ECHILD : 0;

	/* Mark, then look for the home. Pairs with set-then-look in enroll_one(). */
	if (!result && !job_must_run(job) &&
	    !(atomic_fetch_or(&job->state, JOB_CANCEL) & JOB_CANCEL)) {
		struct job *const first =
			job_is_task(job) || !atomic_load(&job->home) ? crew_unqueue(job) : NULL;

		if (first)
			list_append(unqueued, &first->link);
		else if (!job_is_task(job) && atomic_load(&job->home))
			mailbox_nudge(&job_home(job)->mailbox, job);
	}
	job_unpin(job);
	return result;
}

int ringpool_cancel(struct ringpool_job *job)
{
	struct list unqueued;

	if (!job)
		return -EINVAL;
	list_init(&unqueued);

	const int result = job_cancel(job_of(job), &unqueued);

	drop_all(&unqueued, RINGPOOL_CANCELLED);
	return result;
}

/* A member that its submitter still has is refused by the mark, or cancelled when it starts. */
static bool mark_if_claimed(struct job *job)
{
	uint32_t state = load_acquire(&job->state);

	while (!(state & JOB_LIVE))
		if (atomic_compare_exchange_weak(&job->state, &state, state | JOB_CANCEL))
			return true;
	return false;
}

static void cancel_members(const struct list *members, struct list *unqueued)
{
	list_for_each (node, members) {
		struct job *const job = container_of(node, struct job, in_group);

		if (mark_if_claimed(job)) {
			crew_lock(job->crew);
			crew_dismiss_blocked(job->crew);
			crew_unlock(job->crew);
		} else {
			job_cancel(job, unqueued);
		}
	}
}

void ringpool_group_cancel(struct ringpool_group *group)
{
	struct list unqueued; /* ending them takes the group's lock */

	if (!group)
		return;
	list_init(&unqueued);
	lock_take(&group->lock);
	group->cancelled = true;
	cancel_members(&group->unexamined, &unqueued);
	cancel_members(&group->others, &unqueued);
	lock_release(&group->lock);
	drop_all(&unqueued, RINGPOOL_CANCELLED);
}
