#include "pool/claim.h"

#include "crew/complete.h"
#include "job/inbox.h"
#include "tasks/run_queue.h"

#define PLAIN_FLAGS                                                                         \
	(RINGPOOL_WAITALL | RINGPOOL_TRY | RINGPOOL_CANCEL_ON_SHUTDOWN | RINGPOOL_OFFLOAD | \
	 RINGPOOL_SHIELDED)
#define CLASS_FLAGS (RINGPOOL_URGENT | RINGPOOL_BACKGROUND)
#define KNOWN_FLAGS (PLAIN_FLAGS | CLASS_FLAGS | RINGPOOL_INTERRUPTIBLE)

static inline bool is_within(const struct job *job, enum job_kind kinds_end, uint32_t flags)
{
	return job->prepared == JOB_PREPARED && job->kind < kinds_end &&
	       !(job->pub.flags & ~flags) && !job->pub.reserved[0] &&
	       !(job->pub.inbox && kind_of(job)->has_items);
}

static inline bool is_plain(const struct job *job)
{
	return is_within(job, KIND_SCHEDULED, PLAIN_FLAGS) && !job->pub.key;
}

/* For a job that is not plain. False if it is not valid either. */
NOINLINE static bool claim_special(const struct ringpool *pool, struct job *job)
{
	if (!is_within(job, KINDS, KNOWN_FLAGS) || (job->pub.flags & CLASS_FLAGS) == CLASS_FLAGS)
		return false;
	job->is.special = true;
	if (job_is_io(job))
		return true;
	if (job->pub.key)
		keys_prefetch(&run_queue_of(pool->tasks)->keys, job->pub.key);
	if (job->pub.flags & RINGPOOL_INTERRUPTIBLE) {
		store_relaxed(&job->task.awaited, NULL);
		store_relaxed(&job->task.blocked_on, NULL);
	}
	if (job->kind == KIND_SCHEDULED) {
		job->is.ends_at_shutdown = true;
		store_relaxed(&job->state, load_relaxed(&job->state) | JOB_SCHEDULED);
	}
	return true;
}

static bool may_hold_its_worker(const struct ringpool *pool, const struct job *job)
{
	return job->kind == KIND_ROOM && job->op.flags == RINGPOOL_TASK_CREW &&
	       self_seat_in(pool->tasks) && !job->pub.timeout_ns && (!job->done || job->pub.group);
}

static inline void reset_for_io(const struct ringpool *pool, struct job *job)
{
	job->io = (struct io_progress){0};
	job->prev = NULL;
	job->on_end = NULL;
	job->timer.due = NEVER;
	job->held = NULL;
	if (unlikely(may_hold_its_worker(pool, job))) {
		job->is.capped = self_is_capped();
		store_relaxed(&job->state, load_relaxed(&job->state) | JOB_HOLDS_WORKER);
	}
}

/* Returns 0, or why IO that is valid is refused. */
NOINLINE static int equip_io(const struct ringpool *pool, struct job *job)
{
	const int err = kind_of(job)->equip ? kind_of(job)->equip(job) : 0;

	if (err == -ENOMEM)
		self_count(pool->io, COUNT_REFUSED);
	return err;
}

ALWAYS_INLINE int job_claim(struct ringpool *pool, struct job *job, ringpool_done_fn *done)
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
	job->is = (struct progress){0};
	if (!err && unlikely(!is_plain(job)) && !claim_special(pool, job))
		err = -EINVAL;
	if (unlikely(err)) {
		job_let_go(job);
		return err;
	}
	store_relaxed(&job->process, pool->process);
	store_relaxed(&job->crew, pool_crew(pool, kind_of(job)->crew));
	store_relaxed(&job->home, NULL);
	store_relaxed(&job->queue, NULL);
	job->deadline = NEVER;
	job->next = NULL;
	job->since = stopwatch_start(pool);
	if (job_is_io(job)) {
		reset_for_io(pool, job);
		if (unlikely(job->is.special) && (err = equip_io(pool, job))) {
			job_let_go(job);
			return err;
		}
	}
	if (done && job->pub.inbox)
		atomic_fetch_add(&job->pub.inbox->named, 1);
	if (!job->pub.group)
		return 0;
	group_count_in(job->pub.group);
	if (likely(!group_cancels(job)))
		return 0;
	self_count(job_crew(job), COUNT_REFUSED);
	return job_refuse(job, -ECANCELED);
}

int job_refuse(struct job *job, int err)
{
	for (struct job *next; job; job = next) {
		next = job->next;
		if (kind_of(job)->release)
			kind_of(job)->release(job);
		if (job_is_owed(job) && atomic_fetch_sub(&job_home(job)->owed, 1) == 1)
			bell_ring(&job_home(job)->mailbox.bell); /* it may retire now */
		if (job->done && job->pub.inbox)
			atomic_fetch_sub(&job->pub.inbox->named, 1);
		job_let_go_with_group(job);
	}
	return err;
}
