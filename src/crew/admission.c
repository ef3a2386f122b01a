#include "crew/admission.h"

/* A cancel of the group may have passed since the submit last looked. */
static void join_group(struct crew *crew, struct job *job)
{
	group_link(job->pub.group, job);
	if (unlikely(group_cancels(job)) && job_pin(job, JOB_CANCEL))
		mailbox_nudge(&crew->pool->supervisor, job);
}

ALWAYS_INLINE uint64_t crew_accept(struct crew *crew, struct job *job)
{
	struct counters *const counters = self_counters(crew);
	uint64_t deadline = NEVER;

	do {
		CREW_PROBE(accept, crew, job);
		counters_add(counters, COUNT_ACCEPTED, 1);
		if (!job)
			break;
		job_go_live(job);
		deadline = min_u64(deadline, job->deadline);
		if (job->pub.group)
			join_group(crew, job);
	} while ((job = job->next));
	return deadline;
}

ALWAYS_INLINE void crew_accept_into(struct crew *crew, struct job_queue *queue, struct job *job)
{
	job->is.holds = HOLDS_PLACE;
	job_queue_begin_push(queue, job);

	const uint64_t deadline = crew_accept(crew, job);

	job_queue_push(queue, job);
	crew_set_alarm(crew, deadline);
}

/* A pool does not terminate while a place is taken. So take, then look at the phase. Pairs with
 * shut-down-then-count in the supervisor. */
ALWAYS_INLINE int admit_with_place(struct crew *crew, const struct arrival *arrival)
{
	const enum phase phase = pool_phase(crew->pool);
	int err = arrival_refusal(phase, arrival);

	if (likely(!err))
		err = crew->type->enqueue(crew, arrival);
	if (unlikely(err) && err != -EBUSY)
		crew_return_place(crew, arrival->work.job);
	else if (unlikely(pool_phase(crew->pool) != phase))
		pool_ask_for_sweep(crew->pool);
	return err;
}

ALWAYS_INLINE int admit(struct crew *crew, const struct arrival *arrival)
{
	const int err = arrival_refusal(pool_phase(crew->pool), arrival);

	if (unlikely(err))
		return err;

	struct job *const job = arrival->work.job;
	const bool has_place =
		job && unlikely(job->is.special) ? quota_take_place(crew, job) : places_take(crew);

	return has_place ? admit_with_place(crew, arrival) : -EAGAIN;
}
