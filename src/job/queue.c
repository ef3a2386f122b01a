#include "job/queue.h"

#define EXPIRY_BATCH 64

void job_queue_init(struct job_queue *queue, struct wheel *deadlines)
{
	list_init(&queue->linked);
	queue->deadlines = deadlines;
}

static void keep_track(struct job_queue *queue)
{
	queue->keeps_track = true;
	for (enum job_class rank = 0; rank < CLASSES; rank++)
		queue->passed[rank] = &queue->linked;
}

void job_queue_init_counted(struct job_queue *queue, struct wheel *deadlines)
{
	job_queue_init(queue, deadlines);
	keep_track(queue);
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

struct job *job_queue_find(struct job_queue *queue, enum job_class rank,
			   bool (*wanted)(const struct job *job))
{
	job_queue_gather(queue);
	if (!queue->keeps_track)
		keep_track(queue);
	for (struct list **const passed = &queue->passed[rank]; (*passed)->next != &queue->linked;
	     *passed = (*passed)->next) {
		struct job *const job = container_of((*passed)->next, struct job, link);

		if (job_class(job) == rank && wanted(job))
			return job;
	}
	return NULL;
}

void job_queue_link(struct job_queue *queue, struct job *job)
{
	lock_assert_held(&queue->lock);
	store_relaxed(&queue->has_linked, true); /* see job_queue_is_empty() */
	list_append(&queue->linked, &job->link);
	if (unlikely(job->deadline != NEVER))
		wheel_set(queue->deadlines, &job->timer, job->deadline);
}

NOINLINE static void track_unlink(struct job_queue *queue, const struct list *link)
{
	add_alone(&queue->unlinked, 1);
	for (enum job_class rank = 0; rank < CLASSES; rank++)
		if (queue->passed[rank] == link)
			queue->passed[rank] = link->prev;
}

/* `shown` is the queue that the job then seems to be in. */
static ALWAYS_INLINE void unlink_job(struct job_queue *queue, struct job *job,
				     struct job_queue *shown)
{
	lock_assert_held(&queue->lock);
	if (unlikely(queue->keeps_track))
		track_unlink(queue, &job->link);
	list_remove(&job->link);
	if (list_is_empty(&queue->linked))
		store_relaxed(&queue->has_linked, false);
	for (; job; job = job->next) {
		store_release(&job->queue, shown);
		if (unlikely(job->deadline != NEVER))
			wheel_set(queue->deadlines, &job->timer, NEVER);
	}
}

ALWAYS_INLINE void job_queue_unlink(struct job_queue *queue, struct job *job)
{
	unlink_job(queue, job, NULL);
}

void job_queue_unlink_to_move(struct job_queue *queue, struct job *job)
{
	unlink_job(queue, job, queue);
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

	const struct job_queue *const its_queue = load_acquire(&job->queue);

	if (its_queue != queue)
		return its_queue ? QUEUE_BUSY : NOT_QUEUED;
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
