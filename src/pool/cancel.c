/* Cancelling a job from any thread, wherever the job is.
 *
 * The canceller marks the job and pins it in one step. If the job is queued, the canceller takes it
 * out and ends it. If it is IO with a home, the pin goes there as a nudge. Anywhere else the mark
 * is enough: whoever starts a job looks for it first. An interruptible task that is running passes
 * the cancel on. */
#include "pool/cancel.h"

#include "crew/complete.h"
#include "crew/interrupt.h"
#include "crew/post.h"

static enum unqueued unqueue(struct job *job, struct job **first)
{
	struct job_queue *const queue = atomic_load(&job->queue);

	if (!queue || kind_of(job)->must_run)
		return NOT_QUEUED;
	if (!lock_take_or_skip(&queue->lock))
		return QUEUE_BUSY;

	const enum unqueued result = job_queue_remove(queue, job, first);

	crew_unlock_queue(job_crew(job), queue);
	return result;
}

bool cancel_pinned(struct job *job)
{
	struct job *first = NULL;

	if (unqueue(job, &first) == QUEUE_BUSY)
		return false;
	if (!first)
		interrupt_pass_on(job);

	/* Mark, then look for the home. Pairs with set-then-look in enroll(). */
	struct seat *const home = !first && job_is_io(job) ? atomic_load(&job->home) : NULL;

	if (home)
		home_nudge(home, job);
	else
		job_unpin(job);
	if (first)
		job_drop(first, RINGPOOL_CANCELLED);
	return true;
}

/* For a job that the caller has just pinned. Returns 0 or -ECHILD. */
static int cancel(struct job *job)
{
	struct ringpool *const pool = job_crew(job)->pool;

	if (pool_check(pool)) {
		atomic_fetch_and(&job->state, ~(uint32_t)(JOB_CANCEL | JOB_PINNED));
		return -ECHILD;
	}
	pool_enter(pool, HOLD_MEMORY);
	for (unsigned round = 0; !cancel_pinned(job); back_off(&round)) {
		if (!thread_is_hosts()) {
			mailbox_nudge(&pool->supervisor, job);
			break;
		}
	}
	pool_leave(pool, HOLD_MEMORY);
	return 0;
}

int ringpool_cancel(struct ringpool_job *job)
{
	if (!job)
		return -EINVAL;

	const bool is_live =
		(load_acquire(&job_of(job)->state) & (JOB_LIVE | ~JOB_STATES)) == JOB_LIVE;

	if (!is_live)
		return -ENOENT;
	return job_pin(job_of(job), JOB_CANCEL) ? cancel(job_of(job)) : 0;
}

/* The list's lock keeps a member alive until it is pinned. Returns whether there may be more. */
static bool cancel_next_and_unlock(struct members *members)
{
	struct member *const member = members_peek(members, &members->cancel_cursor);
	struct job *job = NULL;
	_Atomic uint32_t *latch = NULL;

	if (member)
		members_pass(members, &members->cancel_cursor, member);
	if (member && member->role == MEMBER_BLOCKED) {
		latch = &container_of(member, struct blocked_member, member)->latch;
		atomic_fetch_or(latch, LATCH_CANCEL);
	} else if (member && job_pin(container_of(member, struct job, member), JOB_CANCEL)) {
		job = container_of(member, struct job, member);
	}
	lock_release(&members->lock);
	if (latch)
		futex_wake(latch);
	if (job)
		cancel(job);
	return member;
}

bool cancel_members(struct ringpool_group *group)
{
	for (size_t crew = 0; crew < ARRAY_SIZE(group->members); crew++) {
		do {
			if (!lock_take_or_skip(&group->members[crew].lock))
				return false;
		} while (cancel_next_and_unlock(&group->members[crew]));
	}
	return true;
}

/* Mark, then walk. Pairs with join-then-look in crew_accept() and line_wait(). */
void ringpool_group_cancel(struct ringpool_group *group)
{
	if (!group)
		return;
	group_ref(group); /* its last job may end, and a waiter destroy it, meanwhile */
	atomic_store(&group->cancelled, true);
	if (cancel_members(group) || atomic_exchange(&group->cancel_deferred, true)) {
		group_unref(group);
		return;
	}
	intake_push(&self.pool->group_cancels, &group->deferred);
	pool_call_supervisor(self.pool);
}
