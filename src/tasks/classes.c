#include "tasks/classes.h"

#include "tasks/take.h"

/* A class that waits gets one start in this many. */
#define ONE_IN 16

static bool has_task_ready(const struct run_queue *queue, enum job_class rank)
{
	if (rank == CLASS_URGENT)
		return !job_queue_is_empty(&queue->classes.urgent);
	return !job_queue_is_empty(&queue->classes.background) &&
	       quota_workers_to_spare(&queue->crew);
}

static bool is_marked(const struct run_queue *queue, enum job_class rank)
{
	return atomic_load(&queue->classes.marked) >> rank & 1;
}

static bool mark_if_ready(struct run_queue *queue, enum job_class rank)
{
	if (!has_task_ready(queue, rank))
		return false;
	race_point();
	if (!is_marked(queue, rank))
		atomic_fetch_or(&queue->classes.marked, 1U << rank);
	return true;
}

bool classes_have_tasks(const struct run_queue *queue)
{
	return has_task_ready(queue, CLASS_URGENT) || has_task_ready(queue, CLASS_BACKGROUND);
}

bool classes_mark(struct run_queue *queue)
{
	const bool urgent = mark_if_ready(queue, CLASS_URGENT);

	return mark_if_ready(queue, CLASS_BACKGROUND) || urgent;
}

/* Only the lock's holder adds to `capped`, and so that keeps to the cap. */
static struct job *unlink_first(struct run_queue *queue, enum job_class rank)
{
	struct job_queue *const list = classes_list(&queue->classes, rank);

	if (rank == CLASS_BACKGROUND && !quota_workers_to_spare(&queue->crew))
		return NULL;
	job_queue_gather(list);

	struct job *const job = job_queue_first(list);

	if (!job)
		return NULL;
	if (rank == CLASS_BACKGROUND) {
		atomic_fetch_add(&queue->crew.quotas.capped, 1);
		job->is.capped = true;
	}
	job_queue_unlink(list, job);
	return job;
}

/* As with a lane, whoever has the lock answers for the workers that found it taken. */
static struct job *take_of_class(struct run_queue *queue, enum job_class rank)
{
	struct job_queue *const list = classes_list(&queue->classes, rank);
	struct job *job = NULL;

	while (!job && is_marked(queue, rank) && lock_try(&list->lock)) {
		job = unlink_first(queue, rank);
		lock_release(&list->lock);
		if (!has_task_ready(queue, rank)) {
			/* Unmark, then look again. Pairs with change-then-mark in the callers of
			 * classes_mark(). */
			atomic_fetch_and(&queue->classes.marked, ~(1U << rank));
			race_point();
			mark_if_ready(queue, rank);
		}
	}
	return job;
}

static bool take_in_class(struct taker *taker, enum job_class rank, struct work *work)
{
	if (rank == CLASS_ORDINARY)
		return taker_search(taker, work);
	work->job = take_of_class(taker->queue, rank);
	if (!work->job)
		return false;
	taker_end_turn(taker);
	run_queue_summon(&taker->queue->crew);
	return true;
}

/* If both lower classes are about to be due, the ordinary goes one start early. Neither goes before
 * a lone urgent task. */
static enum job_class class_in_turn(const struct class_turns *turns, bool urgent_waits)
{
	const unsigned background = turns->passed[CLASS_BACKGROUND];

	if (urgent_waits && !turns->urgent_had_one)
		return CLASS_URGENT;
	if (background >= ONE_IN - 1)
		return CLASS_BACKGROUND;
	return turns->passed[CLASS_ORDINARY] + (background == ONE_IN - 2) >= ONE_IN - 1
		       ? CLASS_ORDINARY
		       : CLASS_URGENT;
}

static void count_start(struct class_turns *turns, enum job_class started,
			const bool waits[CLASSES])
{
	for (enum job_class rank = CLASS_ORDINARY; rank < CLASSES; rank++)
		turns->passed[rank] = rank != started && waits[rank]
					      ? (uint8_t)min_u64(turns->passed[rank] + 1U, ONE_IN)
					      : 0;
	turns->urgent_had_one =
		waits[CLASS_URGENT] && (turns->urgent_had_one || started == CLASS_URGENT);
}

NOINLINE bool classes_search(struct taker *taker, struct class_turns *turns, struct work *work)
{
	const bool waits[CLASSES] = {
		[CLASS_URGENT] = is_marked(taker->queue, CLASS_URGENT),
		[CLASS_ORDINARY] = run_queue_has_ordinary(taker->queue),
		[CLASS_BACKGROUND] = is_marked(taker->queue, CLASS_BACKGROUND),
	};
	enum job_class rank = class_in_turn(turns, waits[CLASS_URGENT]);

	if (!take_in_class(taker, rank, work))
		for (rank = 0; rank < CLASSES && !take_in_class(taker, rank, work);)
			rank++;
	if (rank < CLASSES)
		count_start(turns, rank, waits);
	return rank < CLASSES;
}

void classes_uncap(struct run_queue *queue, struct job *job)
{
	job->is.capped = false;
	atomic_fetch_sub(&queue->crew.quotas.capped, 1);
	classes_mark(queue);
}

uint64_t classes_held_back(const struct run_queue *queue)
{
	const uint32_t to_spare = quota_workers_to_spare(&queue->crew);

	return sub_or_zero(job_queue_length(&queue->classes.background), to_spare);
}
