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
 * Beside the lanes. Urgent and background tasks have a list each (tasks/classes.h). A task in a
 * lane or one of those is ready. One that waits for its key (tasks/keys.h) or its time
 * (tasks/timetable.h) is held back in a list that no worker looks at.
 *
 * What does not work. One queue for all collapses when its lock's holder loses its CPU. Stealing in
 * batches is slower, and starts tasks out of order. Yielding in place of sleeping gives a busy
 * neighbour a whole time slice. */
#pragma once

#include "crew/crew.h"
#include "tasks/classes.h"
#include "tasks/cycles.h"
#include "tasks/keys.h"
#include "tasks/lane.h"
#include "tasks/shed.h"

#define IDLE_SEARCHING UINT64_C(1)
#define IDLE_STANDING_BY (UINT64_C(1) << 31) /* one at most; to others it is searching */
#define IDLE_ASLEEP (UINT64_C(1) << 32)

struct run_queue {
	struct crew crew;
	struct run_queue_tables *tables; /* mapped, so that unused ones take no memory */

	alignas(CACHE_LINE) struct stripe_set marked;
	alignas(CACHE_LINE) _Atomic uint64_t sole_submitter;      /* see tasks/stamp.h */
	alignas(CACHE_LINE) _Atomic uint64_t idle;                /* workers, in three counts */
	_Atomic uint64_t sleepers[2 * RINGPOOL_MAX_WORKERS / 64]; /* a bit for each seat */

	alignas(CACHE_LINE) _Atomic uint64_t kept_up_at; /* a worker, with a stream of tasks */
	alignas(CACHE_LINE) struct spare_slabs spares;
	struct lane lanes[STRIPES];

	struct classes classes;
	struct keys keys;
	struct job_queue timetable;
	struct shedder shedder;
	struct task_waits waits;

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

/* Waits for the threads that are still in run_queue_push_cell(), though their cells have run. */
void run_queue_wait_for_writers(struct run_queue *queue) SYMBOL(run_queue_wait_for_writers);

/* Also without an init, or after one that failed. */
void run_queue_destroy(struct run_queue *queue) SYMBOL(run_queue_destroy);

/* Makes room for a cell in a lane, unless a thread that shares it comes first. 0 or -ENOMEM. */
int run_queue_reserve(struct run_queue *queue, unsigned lane) SYMBOL(run_queue_reserve);

/* As run_queue_push(), but it keeps the pool from being freed by itself, which is cheaper. */
int run_queue_push_cell(struct run_queue *queue, unsigned lane, const struct work *work)
	SYMBOL(run_queue_push_cell);

/* Whether the tasks in one of the queue's lists are ready. */
static inline bool run_queue_list_is_ready(struct run_queue *queue, struct job_queue *list)
{
	return list != &queue->timetable && !keys_shard_with(&queue->keys, list);
}

/* The two halves of a push, for a task whose time has come. The first makes no system call,
 * and returns NULL for a task with a key. The job is live before the second, and may then be gone.
 */
struct job_queue *run_queue_begin_push(struct run_queue *queue, struct job *job, unsigned lane)
	SYMBOL(run_queue_begin_push);
void run_queue_end_push(struct run_queue *queue, struct job_queue *list, struct job *job,
			unsigned lane) SYMBOL(run_queue_end_push);

/* The same two, for a task that is ready. They make no system call, so a lock may be held. */
struct job_queue *run_queue_begin_ready(struct run_queue *queue, struct job *job, unsigned lane)
	SYMBOL(run_queue_begin_ready);
void run_queue_push_ready(struct run_queue *queue, struct job_queue *list, struct job *job)
	SYMBOL(run_queue_push_ready);

/* Must follow, without the lock. Only a worker that searches next need not summon another. */
void run_queue_announce(struct run_queue *queue, uint64_t deadline, bool summons)
	SYMBOL(run_queue_announce);

/* Must follow the push of a task that is held back. */
void run_queue_announce_held(struct run_queue *queue, uint64_t deadline)
	SYMBOL(run_queue_announce_held);

/* Whether a lane that is marked has a task. */
bool run_queue_has_ordinary(const struct run_queue *queue) SYMBOL(run_queue_has_ordinary);

/* As in struct crew_type. */
int run_queue_push(struct crew *tasks, const struct arrival *arrival) SYMBOL(run_queue_push);
bool run_queue_has_tasks(const struct crew *tasks) SYMBOL(run_queue_has_tasks);
uint64_t run_queue_held_back(const struct crew *tasks) SYMBOL(run_queue_held_back);
void run_queue_summon(struct crew *tasks) SYMBOL(run_queue_summon);
struct job_queue *run_queue_next_list(struct crew *tasks, struct job_queue *list)
	SYMBOL(run_queue_next_list);
