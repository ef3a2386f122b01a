/* A crew's queue. Submitters append at the back, under `lock`. Workers pop at the front, under
 * `take_lock`, and bring the whole back over when the front is empty. So the two sides meet once in
 * a batch, and a job can still be unlinked from the middle in O(1).
 *
 * Jobs are in lists and ringpool_execute() tasks in cells; tickets keep the two in one order.
 * Whoever unlinks a job owns it. Of a sequence only the first job is linked, but each counts as
 * queued and has its own deadline. */
#pragma once

#include "crew/cells.h"
#include "job/job.h"
#include "os/lock.h"

/* A job, or else a cell. */
struct work {
	struct job *job;
	struct cell cell;
	uint64_t since; /* the cell's, as in a job */
};

struct queue {
	alignas(CACHE_LINE) struct lock take_lock; /* taken before `lock` */
	struct list front;
	struct cell_reader reader;
	uint64_t jobs_popped;

	/* Clear only if the queue is empty. Written under `lock`, and on a line of its own so that
	 * workers can watch it without disturbing the submitters. */
	alignas(CACHE_LINE) _Atomic bool stocked;

	alignas(CACHE_LINE) struct lock lock;
	struct list back;
	struct cell_writer writer;
	struct wheel deadlines;
};

void queue_init(struct queue *queue) SYMBOL(queue_init);
void queue_destroy(struct queue *queue) SYMBOL(queue_destroy);

/* `lock`, and for a cell, cells_reserve(). */
static inline void queue_push(struct queue *queue, const struct work *work)
{
	struct job *const job = work->job;

	if (job) {
		if (job_is_task(job))
			job->task.ticket = queue->writer.pushed;
		list_append(&queue->back, &job->link);
		for (struct job *member = job; member; member = member->next) {
			member->is.queued = true;
			if (member->deadline != NEVER)
				wheel_set(&queue->deadlines, &member->timer, member->deadline);
		}
	} else {
		cells_push(&queue->writer, work->cell);
		if (work->since)
			cells_stamp(&queue->writer, work->since);
	}
	if (!load_relaxed(&queue->stocked))
		atomic_store(&queue->stocked, true);
}

/* The front's first job, if it comes before the front's first cell. */
static inline struct job *queue_first_job(const struct queue *queue)
{
	if (list_is_empty(&queue->front))
		return NULL;

	struct job *const job = container_of(queue->front.next, struct job, link);

	return !cells_ready(&queue->reader) || job->task.ticket <= queue->reader.popped ? job
											: NULL;
}

/* `take_lock`. False if the front is empty, or its first job has a deadline or is a sequence. */
static inline bool queue_pop_front(struct queue *queue, struct work *work)
{
	work->job = queue_first_job(queue);
	if (work->job) {
		if (work->job->deadline != NEVER || work->job->next)
			return false;
		job_pop(&queue->front);
		queue->jobs_popped++;
		work->job->is.queued = false;
		return true;
	}
	if (!cells_ready(&queue->reader))
		return false;
	work->cell = cells_pop(&queue->reader);
	work->since = cells_last_stamp(&queue->reader);
	return true;
}

/* `take_lock`. */
static inline uint64_t queue_popped(const struct queue *queue)
{
	return queue->jobs_popped + queue->reader.popped;
}

/* The rest need both locks. */

/* Brings the back to the front. False if the queue is empty. */
bool queue_gather(struct queue *queue) SYMBOL(queue_gather);
bool queue_pop(struct queue *queue, struct work *work) SYMBOL(queue_pop);

/* Takes out a job, or all of its sequence. Returns the first job. */
struct job *queue_remove(struct queue *queue, struct job *job) SYMBOL(queue_remove);
