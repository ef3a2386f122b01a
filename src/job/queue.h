/* Jobs that wait for a worker, first in first out, with their deadlines.
 *
 * Submitters push onto an intake and never take the lock. Whoever has the lock moves the intake's
 * jobs to the list, from where any of them can be unlinked in O(1). That move is the one step under
 * the lock that takes more than constant time: each job pays for it once.
 *
 * Whoever unlinks a job owns it. Of a sequence only the first job is linked, but each counts as
 * queued and has its own deadline. */
#pragma once

#include "job/job.h"
#include "os/intake.h"
#include "os/lock.h"

struct job_queue {
	alignas(CACHE_LINE) struct intake intake;
	_Atomic int64_t pushed; /* see job_queue_length() */

	alignas(CACHE_LINE) struct lock lock;
	_Atomic bool has_linked; /* written under the lock: `linked` may have a job */
	bool keeps_track;        /* lock: of `passed` and `unlinked` */
	struct list linked;      /* lock */
	struct wheel *deadlines; /* lock */

	struct list *passed[CLASSES]; /* lock: how far job_queue_find() has looked in vain */
	_Atomic int64_t unlinked;     /* written under the lock */
};

/* What became of an attempt to take a job out of its queue. */
enum unqueued {
	UNQUEUED,
	NOT_QUEUED,
	QUEUE_BUSY, /* it is on its way into a queue, or a thread of the host's has the lock */
};

/* `deadlines` is zeroed. */
void job_queue_init(struct job_queue *queue, struct wheel *deadlines) SYMBOL(job_queue_init);

/* The same, for a queue whose length is known. Its pushes begin with job_queue_count_in(). */
void job_queue_init_counted(struct job_queue *queue, struct wheel *deadlines)
	SYMBOL(job_queue_init_counted);

static inline void job_queue_count_in(struct job_queue *queue)
{
	atomic_fetch_add(&queue->pushed, 1);
}

/* Needs no lock. Pairs with unlock-then-summon in whoever unlinks a job. */
static inline uint64_t job_queue_length(const struct job_queue *queue)
{
	lock_observe(&queue->lock);

	const int64_t unlinked = atomic_load(&queue->unlinked);

	return (uint64_t)(atomic_load(&queue->pushed) - unlinked);
}

/* A push has two halves, and the job goes live between them. So whoever finds it live also finds
 * where it is going. A push that has begun must be finished. */
static inline void job_queue_begin_push(struct job_queue *queue, struct job *job)
{
	job->link.prev = NULL; /* until it is linked */
	for (; job; job = job->next)
		store_release(&job->queue, queue);
}

static inline void job_queue_push(struct job_queue *queue, struct job *job)
{
	intake_push(&queue->intake, &job->link);
}

/* Needs no lock. In this order, a job that moves from the intake to the list is not missed.
 * Pairs with unlock-then-look in whoever links or unlinks one. */
static inline bool job_queue_is_empty(const struct job_queue *queue)
{
	if (!intake_is_empty(&queue->intake))
		return false;
	lock_observe(&queue->lock);
	return !atomic_load(&queue->has_linked);
}

/* The rest need the lock. */

/* Links the jobs that are in the intake. */
void job_queue_gather(struct job_queue *queue) SYMBOL(job_queue_gather);

/* The oldest job that is linked, or NULL. */
static inline struct job *job_queue_first(const struct job_queue *queue)
{
	lock_assert_held(&queue->lock);
	return list_is_empty(&queue->linked) ? NULL
					     : container_of(queue->linked.next, struct job, link);
}

/* The oldest job of a class that is `wanted`, or NULL. A queue is always asked with the same
 * function, whose answer for a job never changes, and so it passes over each job only once. */
struct job *job_queue_find(struct job_queue *queue, enum job_class rank,
			   bool (*wanted)(const struct job *job)) SYMBOL(job_queue_find);

/* The second half of a push, for a task whose submitter has the lock. */
void job_queue_link(struct job_queue *queue, struct job *job) SYMBOL(job_queue_link);

/* Unlinks a job that is linked, or the first of a sequence. */
void job_queue_unlink(struct job_queue *queue, struct job *job) SYMBOL(job_queue_unlink);

/* The same, for a task whose push into another queue begins before the unlock. It never seems to be
 * in neither, so no cancel misses it. */
void job_queue_unlink_to_move(struct job_queue *queue, struct job *job)
	SYMBOL(job_queue_unlink_to_move);

/* Takes out a job, or all of its sequence, and says in `*first` which job that begins with. */
enum unqueued job_queue_remove(struct job_queue *queue, struct job *job, struct job **first)
	SYMBOL(job_queue_remove);

/* Moves a batch of the jobs that are due to `expired`. Returns when the next one is. */
uint64_t job_queue_expire(struct job_queue *queue, uint64_t now, struct list *expired)
	SYMBOL(job_queue_expire);
