#include "crew/interrupt.h"

#include "crew/complete.h"

static struct job *own_task(void)
{
	assert(self_job());
	return self_job();
}

/* Publish, then look for a cancel. Pairs with mark-then-look in interrupt_pass_on(). The addition
 * orders even a plain store before the look. */
static bool is_cancelled_by_now(struct job *task)
{
	race_point();
	return atomic_fetch_add(&task->state, 0) & JOB_CANCEL;
}

/* Hide, then look for the pin. Pairs with pin-then-look in interrupt_pass_on(). */
static void wait_for_canceller(struct job *task)
{
	for (unsigned round = 0; atomic_load(&task->state) & JOB_PINNED;)
		back_off(&round);
	happens_after(task);
}

int interrupt_tie(struct job *job)
{
	struct job *const task = own_task();

	if ((job->pub.flags & RINGPOOL_SHIELDED) || kind_of(job)->must_run)
		return 0;
	if (job_stop_reason(task))
		return -ECANCELED;
	job->is.interruptible = true;
	job->is.ends_at_shutdown |=
		job_ends_at_shutdown(task) && job_crew(job)->pool == job_crew(task)->pool;
	/* A stream's deadline moves with each item, so its waiter must watch the time. */
	if (task->deadline != NEVER && !kind_of(job)->has_items) {
		job->is.borrows_deadline = true;
		job->deadline = task->deadline;
		job->timer.due = NEVER;
	}
	if (self.fiber)
		store_relaxed(&task->task.awaited, job);
	else
		atomic_store(&task->task.awaited, job);
	return 0;
}

struct job *interrupt_tied(void)
{
	return load_relaxed(&own_task()->task.awaited);
}

int interrupt_refusal(const struct job *job, int err)
{
	const bool came_since = interrupt_tied() == job && job_stop_reason(own_task());

	return err == -ESHUTDOWN && came_since ? -ECANCELED : err;
}

void interrupt_catch_up(void)
{
	if (!self_is_interruptible())
		return;

	struct job *const job = interrupt_tied();

	if (job && is_cancelled_by_now(own_task()))
		ringpool_cancel(&job->pub);
}

void interrupt_untie(void *tied_before)
{
	atomic_store(&own_task()->task.awaited, (struct job *)tied_before);
	wait_for_canceller(own_task());
}

void interrupt_show_latch(_Atomic uint32_t *latch)
{
	atomic_store(&own_task()->task.blocked_on, latch);
	if (!latch)
		wait_for_canceller(own_task());
	else if (is_cancelled_by_now(own_task()))
		latch_raise(latch, LATCH_CANCEL);
}

void interrupt_pass_on(struct job *job)
{
	if (!task_is_interruptible(job))
		return;

	_Atomic uint32_t *const latch = atomic_load(&job->task.blocked_on);
	struct job *const awaited = atomic_load(&job->task.awaited);

	if (latch)
		latch_raise(latch, LATCH_CANCEL);
	if (awaited)
		ringpool_cancel(&awaited->pub);
}
