/* The run queue: where tasks wait, and how workers sleep and wake.
 *
 * Lanes. A thread submits to the lane of its stripe, so submitters do not meet. A worker takes one
 * task at a time from the head of a lane, in turns (tasks/take.h). Tasks never change lanes, and so
 * those from one thread start in order. A lane is marked while it may have tasks: a submitter marks
 * it, and a worker that finds it empty unmarks it and looks again.
 *
 * Waking. The rule is that while a task is queued and a worker sleeps, some worker is searching or
 * has had its bell rung. Everyone who could break the rule acts first and looks afterwards:
 *
 * - A submitter pushes, then rings a sleeper unless a worker is searching.
 * - A worker counts itself as asleep, then searches once more before it sleeps.
 * - A worker that stops searching, and anyone who unlocks a lane that is not empty, looks as a
 *   submitter does. So no worker need wait for a lane's lock, and wake-ups spread one by one.
 *
 * A submitter only rings, and changes no worker's state. If it loses its CPU, the next one rings
 * too. The lowest sleeper is chosen, so the others reach their idle timeout.
 *
 * Order. Each task has a stamp, and of two submits that do not overlap the later has no lower one.
 * Stamps are compared only for discard-oldest and with `max_workers` 1.
 *
 * What does not work. One queue for all collapses when its lock's holder loses its CPU. Stealing in
 * batches is slower, and starts tasks out of order. Yielding in place of sleeping gives a busy
 * neighbour a whole time slice. */
#pragma once

#include "crew/crew.h"
#include "tasks/lane.h"

#define IDLE_SEARCHING UINT64_C(1)
#define IDLE_STANDING_BY (UINT64_C(1) << 31) /* one at most; to others it is searching */
#define IDLE_ASLEEP (UINT64_C(1) << 32)

struct run_queue {
	struct crew crew;
	struct wheel *deadlines; /* one for each lane; mapped, so that unused ones take no memory */

	alignas(CACHE_LINE) struct stripe_set marked;
	alignas(CACHE_LINE) _Atomic uint64_t sole_submitter;      /* see tasks/stamp.h */
	alignas(CACHE_LINE) _Atomic uint64_t idle;                /* workers, in three counts */
	_Atomic uint64_t sleepers[2 * RINGPOOL_MAX_WORKERS / 64]; /* a bit for each seat */

	alignas(CACHE_LINE) _Atomic uint64_t kept_up_at; /* a worker, with a stream of tasks */
	alignas(CACHE_LINE) struct spare_slabs spares;
	struct lane lanes[STRIPES];

	/* cells on their way to on_abandon: tasks/abandon.h */
	alignas(CACHE_LINE) struct intake abandoned;
	_Atomic(struct abandoned_cell *) spare_node;
	struct list abandoned_front; /* home 1's */
};

static inline struct run_queue *run_queue_of(const struct crew *tasks)
{
	return container_of(tasks, struct run_queue, crew);
}

/* The queue is zeroed, but for its crew. Returns 0 or -ENOMEM. */
int run_queue_init(struct run_queue *queue) SYMBOL(run_queue_init);

/* Waits for the threads that are still inside run_queue_push_cell(), though their cells have run.
 */
void run_queue_wait_for_writers(struct run_queue *queue) SYMBOL(run_queue_wait_for_writers);

/* Also without an init, or after one that failed. */
void run_queue_destroy(struct run_queue *queue) SYMBOL(run_queue_destroy);

/* Makes room for a cell in a lane, unless a thread that shares it comes first. 0 or -ENOMEM. */
int run_queue_reserve(struct run_queue *queue, unsigned lane) SYMBOL(run_queue_reserve);

/* As run_queue_push(), but it keeps the pool from being freed by itself, which is cheaper. */
int run_queue_push_cell(struct run_queue *queue, unsigned lane, const struct work *work)
	SYMBOL(run_queue_push_cell);

/* As in struct crew_type. */
int run_queue_push(struct crew *tasks, const struct arrival *arrival) SYMBOL(run_queue_push);
bool run_queue_has_tasks(const struct crew *tasks) SYMBOL(run_queue_has_tasks);
void run_queue_summon(struct crew *tasks) SYMBOL(run_queue_summon);
struct job_queue *run_queue_next_list(struct crew *tasks, struct job_queue *list)
	SYMBOL(run_queue_next_list);
