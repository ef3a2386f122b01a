#include "tasks/evict.h"

#include "tasks/take.h"

/* The oldest task that has been seen outside the lanes. */
struct candidate {
	struct job_queue *list;
	uint64_t stamp;
};

static bool has_a_place(const struct job *job)
{
	return job->kind != KIND_SCHEDULED;
}

static void consider_list(struct crew *tasks, struct job_queue *list, enum job_class rank,
			  struct candidate *best)
{
	if (job_queue_is_empty(list) || !lock_take_or_skip(&list->lock))
		return;

	const struct job *const job = job_queue_find(list, rank, has_a_place);

	if (job && job->task.stamp < best->stamp)
		*best = (struct candidate){list, job->task.stamp};
	crew_unlock_queue(tasks, list);
}

static struct candidate oldest_outside_lanes(struct run_queue *queue, enum job_class rank)
{
	struct candidate best = {NULL, NEVER};

	if (rank != CLASS_ORDINARY)
		consider_list(&queue->crew, classes_list(&queue->classes, rank), rank, &best);
	for (uint64_t bits = atomic_load(&queue->keys.used); bits; bits &= bits - 1)
		consider_list(&queue->crew, &queue->keys.shards[__builtin_ctzll(bits)].waiting,
			      rank, &best);
	return best;
}

/* NULL if it has gone meanwhile. */
static struct job *take_candidate(struct crew *tasks, struct candidate seen, enum job_class rank)
{
	if (!lock_take_or_skip(&seen.list->lock))
		return NULL;

	struct job *job = job_queue_find(seen.list, rank, has_a_place);

	if (job && job->task.stamp == seen.stamp)
		job_queue_unlink(seen.list, job);
	else
		job = NULL;
	crew_unlock_queue(tasks, seen.list);
	return job;
}

static bool evict_of_class(struct run_queue *queue, enum job_class rank, struct work *oldest)
{
	for (;;) {
		const struct candidate best = oldest_outside_lanes(queue, rank);

		if (rank == CLASS_ORDINARY && run_queue_take_oldest(queue, best.stamp, oldest))
			return true;
		if (!best.list)
			return false;
		oldest->job = take_candidate(&queue->crew, best, rank);
		if (oldest->job)
			return true;
	}
}

int run_queue_evict(struct crew *tasks, const struct arrival *arrival, struct work *oldest)
{
	struct run_queue *const queue = run_queue_of(tasks);

	if (!arrival->work.job && run_queue_reserve(queue, arrival->stripe))
		return -ENOMEM;
	for (enum job_class rank = CLASSES; rank-- > job_class(arrival->work.job);)
		if (evict_of_class(queue, rank, oldest))
			return 0;
	return -ENOENT;
}
