#include "job/queue.h"

#define EXPIRY_BATCH 64

void job_queue_init(struct job_queue *queue, struct wheel *deadlines)
{
	list_init(&queue->linked);
	queue->deadlines = deadlines;
}

void job_queue_gather(struct job_queue *queue)
{
	struct list *const last = queue->linked.prev;

	lock_assert_held(&queue->lock);
	if (intake_is_empty(&queue->intake))
		return;
	store_relaxed(&queue->has_linked, true); /* the intake's own step publishes it */
	for (struct list *link = intake_take(&queue->intake), *older; link; link = older) {
		older = link->next;
		job_prefetch((uintptr_t)container_of(link, struct job, link), TASK_SIZE);
		list_prepend(last, link);
		for (struct job *job = container_of(link, struct job, link); job; job = job->next)
			if (unlikely(job->deadline != NEVER))
				wheel_set(queue->deadlines, &job->timer, job->deadline);
	}
}

ALWAYS_INLINE void job_queue_unlink(struct job_queue *queue, struct job *job)
{
	lock_assert_held(&queue->lock);
	list_remove(&job->link);
	if (list_is_empty(&queue->linked))
		store_relaxed(&queue->has_linked, false);
	for (; job; job = job->next) {
		store_release(&job->queue, NULL);
		if (unlikely(job->deadline != NEVER))
			wheel_set(queue->deadlines, &job->timer, NEVER);
	}
}

static struct job *first_of_sequence(struct job *job)
{
	while (job_is_io(job) && job->prev)
		job = job->prev;
	return job;
}

ALWAYS_INLINE enum unqueued job_queue_remove(struct job_queue *queue, struct job *job,
					     struct job **first)
{
	lock_assert_held(&queue->lock);
	if (load_acquire(&job->queue) != queue)
		return NOT_QUEUED;
	job = first_of_sequence(job);
	if (!job->link.prev)
		job_queue_gather(queue);
	if (!job->link.prev)
		return QUEUE_BUSY;
	job_queue_unlink(queue, job);
	*first = job;
	return UNQUEUED;
}

uint64_t job_queue_expire(struct job_queue *queue, uint64_t now, struct list *expired)
{
	struct timer *timer;

	job_queue_gather(queue);
	for (unsigned i = 0; i < EXPIRY_BATCH && (timer = wheel_pop(queue->deadlines, now)); i++) {
		struct job *const job = first_of_sequence(container_of(timer, struct job, timer));

		job_queue_unlink(queue, job);
		list_append(expired, &job->link);
	}
	return wheel_next_due(queue->deadlines);
}
