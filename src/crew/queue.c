#include "crew/queue.h"

void queue_init(struct queue *queue)
{
	list_init(&queue->front);
	list_init(&queue->back);
}

void queue_destroy(struct queue *queue)
{
	cells_destroy(&queue->writer, &queue->reader);
}

bool queue_gather(struct queue *queue)
{
	list_splice(&queue->front, &queue->back);
	cells_sync(&queue->writer, &queue->reader);
	if (!list_is_empty(&queue->front) || cells_ready(&queue->reader))
		return true;
	if (load_relaxed(&queue->stocked))
		store_relaxed(&queue->stocked, false);
	return false;
}

bool queue_pop(struct queue *queue, struct work *work)
{
	if (!queue_gather(queue))
		return false;
	if (!queue_pop_front(queue, work))
		queue_remove(queue, work->job);
	return true;
}

struct job *queue_remove(struct queue *queue, struct job *job)
{
	while (!job_is_task(job) && job->prev)
		job = job->prev;
	list_remove(&job->link);
	for (struct job *member = job; member; member = member->next) {
		member->is.queued = false;
		if (member->deadline != NEVER)
			wheel_set(&queue->deadlines, &member->timer, NEVER);
	}
	return job;
}
