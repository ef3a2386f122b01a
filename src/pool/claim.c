#include "pool/claim.h"

#include "crew/complete.h"
#include "job/group.h"
#include "job/inbox.h"

#define KNOWN_FLAGS \
	(RINGPOOL_WAITALL | RINGPOOL_TRY | RINGPOOL_CANCEL_ON_SHUTDOWN | RINGPOOL_OFFLOAD)

static inline bool is_valid(const struct job *job)
{
	const struct ringpool_job *const pub = &job->pub;

	return job->prepared == JOB_PREPARED && !(pub->flags & ~(uint32_t)KNOWN_FLAGS) &&
	       !(pub->reserved[0] | pub->reserved[1]) &&
	       !(pub->inbox && op_is(&job->op, OP_STREAM));
}

int job_claim(struct ringpool *pool, struct job *job, ringpool_done_fn *done)
{
	uint32_t state = 0;

	if (unlikely(!job))
		return -EINVAL;
	if (unlikely(!atomic_compare_exchange_strong(&job->state, &state,
						     JOB_CLAIMED | (done ? 0 : JOB_FUTURE))))
		return (state & ~JOB_STATES) || !(state & JOB_CLAIMED) ? -EINVAL : -EBUSY;

	int err = pool_check(pool);

	job->done = done;
	job->pub.outcome = 0;
	job->pub.result = 0;
	job->pub.transferred = 0;
	if (!err && unlikely(!is_valid(job)))
		err = -EINVAL;
	if (unlikely(err)) {
		job_let_go(job);
		return err;
	}
	job->is = (struct progress){0};
	job->crew = job_is_task(job) ? &pool->tasks : &pool->io;
	store_relaxed(&job->home, NULL);
	job->place = NULL;
	job->deadline = NEVER;
	job->next = NULL;
	job->since = stopwatch_start(&pool->commons);
	if (!job_is_task(job)) {
		job->prev = NULL;
		job->timer.due = NEVER;
		job->held = NULL;
	}

	if (job->pub.group && group_join(job->pub.group, job)) {
		atomic_fetch_add(&job->crew->did.refused, 1);
		job_let_go(job);
		return -ECANCELED;
	}
	if (done && job->pub.inbox)
		atomic_fetch_add(&job->pub.inbox->named, 1);
	return 0;
}

int job_refuse(struct job *job, int err)
{
	for (struct job *next; job; job = next) {
		next = job->next;
		if (job_is_owed(job) && atomic_fetch_sub(&job_home(job)->owed, 1) == 1)
			bell_ring(&job_home(job)->mailbox.bell); /* it may retire now */
		if (job->done && job->pub.inbox)
			atomic_fetch_sub(&job->pub.inbox->named, 1);
		if (job->pub.group)
			group_leave(job->pub.group, job);
		else
			job_let_go(job);
	}
	return err;
}
