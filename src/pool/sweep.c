#include "pool/sweep.h"

#include "crew/complete.h"
#include "tasks/run_queue.h"
#include "tasks/timetable.h"

#define for_each_list(each, crew)                                                      \
	for (struct job_queue * (each) = (crew)->type->next_queue(crew, NULL); (each); \
	     (each) = (crew)->type->next_queue(crew, each))

static uint64_t expire_some(struct crew *crew, struct job_queue *queue, uint64_t now)
{
	struct run_queue *const tasks = run_queue_of(crew->pool->tasks);
	struct list expired;

	if (job_queue_is_empty(queue))
		return NEVER;
	if (!lock_take_or_skip(&queue->lock))
		return now + TRY_AGAIN_IN;
	if (queue == &tasks->timetable)
		return timetable_sweep_and_unlock(tasks, now);
	list_init(&expired);

	const uint64_t next = job_queue_expire(queue, now, &expired);

	crew_unlock_queue(crew, queue);
	drop_all(&expired, RINGPOOL_EXPIRED);
	return next;
}

uint64_t sweep_expired(struct crew *crew)
{
	struct alarm *const alarm = &crew->alarm;
	uint64_t next = min_u64(load_relaxed(&alarm->set), atomic_exchange(&alarm->wanted, NEVER));

	if (deadline_passed(next)) {
		const uint64_t now = clock_now();

		/* Clear, then gather. Pairs with push-then-look in crew_set_alarm(). */
		atomic_store(&alarm->set, NEVER);
		next = NEVER;
		for_each_list (queue, crew)
			next = min_u64(next, expire_some(crew, queue, now));
	}
	if (next != load_relaxed(&alarm->set))
		atomic_store(&alarm->set, next);
	return next;
}

static bool cancel_doomed(struct crew *crew, struct job_queue *queue, enum phase phase)
{
	struct list doomed;

	if (!lock_take_or_skip(&queue->lock))
		return false;
	list_init(&doomed);
	job_queue_gather(queue);
	list_for_each (link, &queue->linked) {
		struct job *const job = container_of(link, struct job, link);

		if (phase_refuses(phase, job, true)) {
			job_queue_unlink(queue, job);
			list_append(&doomed, link);
		}
	}
	crew_unlock_queue(crew, queue);
	drop_all(&doomed, RINGPOOL_CANCELLED);
	return true;
}

/* After shutdown_now what is left in a queue is for the homes to take, and a lock may stop them. */
bool sweep_for_shutdown(struct crew *crew, enum phase phase)
{
	bool done = line_dismiss(crew);

	for_each_list (queue, crew)
		done &= cancel_doomed(crew, queue, phase);
	crew_ring_workers(crew);
	return done && !(phase == PHASE_STOPPING && crew->type->has_queued(crew));
}
