#include "tasks/run_queue.h"

#include "crew/admission.h"
#include "tasks/idle.h"
#include "tasks/stamp.h"
#include "tasks/timetable.h"

#include <stdlib.h>
#include <sys/mman.h>

struct run_queue_tables {
	struct job *key_buckets[KEY_SHARDS][SHARD_BUCKETS];
	struct wheel lanes[STRIPES], shards[KEY_SHARDS], urgent, background, timetable;
};

int run_queue_init(struct run_queue *queue)
{
	struct run_queue_tables *const tables = mmap(NULL, sizeof(*tables), PROT_READ | PROT_WRITE,
						     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (tables == MAP_FAILED)
		return -ENOMEM;
	queue->tables = tables;
	for (unsigned number = 0; number < STRIPES; number++) {
		job_queue_init(&queue->lanes[number].jobs, &tables->lanes[number]);
		queue->lanes[number].queued_cells =
			&crew_stripe(&queue->crew, number)->counters.count[COUNT_QUEUED_CELLS];
	}
	job_queue_init_counted(&queue->classes.urgent, &tables->urgent);
	job_queue_init_counted(&queue->classes.background, &tables->background);
	job_queue_init_counted(&queue->timetable, &tables->timetable);
	keys_init(&queue->keys, tables->shards, tables->key_buckets);
	list_init(&queue->waits.sleeping);
	list_init(&queue->abandoned_front);
	return 0;
}

void run_queue_wait_for_writers(struct run_queue *queue)
{
	stripe_set_for_each (number, &queue->crew.pool->used_stripes) {
		for (unsigned round = 0; atomic_load(&queue->lanes[number].holds_pool);)
			back_off(&round);
		happens_after(&queue->lanes[number].holds_pool);
	}
}

void run_queue_destroy(struct run_queue *queue)
{
	for (unsigned number = 0; number < STRIPES; number++) {
		for (struct slab *slab = queue->lanes[number].first, *next; slab; slab = next) {
			next = slab->next;
			slab_put(&queue->spares, slab);
		}
	}
	spare_slabs_destroy(&queue->spares);
	free(atomic_load(&queue->spare_node));
	keys_destroy(&queue->keys);
	if (queue->tables)
		munmap(queue->tables, sizeof(*queue->tables));
}

/* Called with the write lock of a full lane. Returns 0 with the lock, or -errno without it. */
NOINLINE static int make_room(struct run_queue *queue, struct lane *lane)
{
	while (!lane_has_room(lane)) {
		lock_release(&lane->write_lock);

		struct slab *const slab = slab_get(&queue->spares);

		if (!slab)
			return -ENOMEM;
		if (lock_take_or_skip(&lane->write_lock)) {
			if (!lane_has_room(lane)) {
				lane_extend(lane, slab);
				break;
			}
			lock_release(&lane->write_lock);
		}
		slab_put(&queue->spares, slab);
		if (!lock_take_or_skip(&lane->write_lock))
			return -EBUSY;
	}
	return 0;
}

/* A pool's thread can only meet one of the host's here if it pushes for a blocked submitter. */
static ALWAYS_INLINE int lock_with_room(struct run_queue *queue, struct lane *lane)
{
	if (unlikely(!lock_take_or_skip(&lane->write_lock)))
		return -EBUSY;
	return likely(lane_has_room(lane)) ? 0 : make_room(queue, lane);
}

int run_queue_reserve(struct run_queue *queue, unsigned lane)
{
	const int err = lock_with_room(queue, &queue->lanes[lane]);

	if (!err)
		lock_release(&queue->lanes[lane].write_lock);
	return err;
}

/* Push, then look for a mark and for idle workers. Pairs with unmark-then-look in unmark(), and
 * with announce-then-search in sleep_once(). Returns whether idle_find_worker() must follow. */
static ALWAYS_INLINE bool after_push(struct run_queue *queue, unsigned lane)
{
	race_point();
	stripe_set_add(&queue->marked, lane);
	return idle_worker_is_wanted(queue);
}

/* Once a cell is pushed it may run, and the pool be destroyed. One writer at a time can hold that
 * off without a locked instruction. Returns whether the caller is that one. */
static ALWAYS_INLINE bool hold_pool(struct ringpool *pool, struct lane *lane)
{
	lock_assert_held(&lane->write_lock);
	if (unlikely(load_acquire(&lane->holds_pool))) {
		pool_enter(pool, HOLD_MEMORY);
		return false;
	}
	store_relaxed(&lane->holds_pool, true);
	return true;
}

/* The unlock is what makes the push sequentially consistent. */
ALWAYS_INLINE int run_queue_push_cell(struct run_queue *queue, unsigned lane,
				      const struct work *work)
{
	struct crew *const crew = &queue->crew;
	struct ringpool *const pool = crew->pool;
	struct lane *const own = opaque(&queue->lanes[lane]);
	const uint64_t stamp = stamp_for(&queue->sole_submitter, lane);
	const int err = lock_with_room(queue, own);

	if (unlikely(err))
		return err;

	const bool holds_by_lane = hold_pool(pool, own);

	CREW_PROBE(accept, crew, NULL);
	lane_push_cell(own, work, stamp);
	lock_release(&own->write_lock);
	if (unlikely(after_push(queue, lane)))
		idle_find_worker(queue);
	if (unlikely(pool_phase(pool) >= PHASE_STOPPING))
		pool_ask_for_sweep(pool);
	if (likely(holds_by_lane)) {
		happens_before(&own->holds_pool);
		store_release(&own->holds_pool, false);
	} else {
		pool_leave(pool, HOLD_MEMORY);
	}
	return 0;
}

NOINLINE static int push_cell_slowly(struct run_queue *queue, unsigned lane,
				     const struct work *work)
{
	return run_queue_push_cell(queue, lane, work);
}

ALWAYS_INLINE struct job_queue *run_queue_begin_ready(struct run_queue *queue, struct job *job,
						      unsigned lane)
{
	const enum job_class rank = job_class(job);
	struct job_queue *list;

	if (job->is.sheddable)
		job->task.queued_at = clock_now();
	if (likely(rank == CLASS_ORDINARY)) {
		if (unlikely(job->kind == KIND_SCHEDULED)) {
			lane = SCHEDULED_LANE;
			stripe_set_add(&queue->crew.pool->used_stripes, lane);
		}
		job->task.stamp = stamp_for(&queue->sole_submitter, lane);
		job->task.ticket = load_acquire(&queue->lanes[lane].tail);
		list = &queue->lanes[lane].jobs;
	} else {
		job->task.stamp = stamp_outside_lanes(&queue->sole_submitter);
		list = classes_list(&queue->classes, rank);
		job_queue_count_in(list);
	}
	job_queue_begin_push(list, job);
	return list;
}

/* STRIPES or more if the list is not a lane's. */
static inline size_t lane_number(const struct run_queue *queue, const struct job_queue *list)
{
	return ((uintptr_t)list - (uintptr_t)queue->lanes) / sizeof(struct lane);
}

/* Push, then mark, as in after_push(). */
ALWAYS_INLINE void run_queue_push_ready(struct run_queue *queue, struct job_queue *list,
					struct job *job)
{
	job_queue_push(list, job);
	if (likely(lane_number(queue, list) < STRIPES))
		stripe_set_add(&queue->marked, (unsigned)lane_number(queue, list));
	else
		classes_mark(queue);
}

ALWAYS_INLINE void run_queue_announce(struct run_queue *queue, uint64_t deadline, bool summons)
{
	crew_set_alarm(&queue->crew, deadline);
	if (summons)
		run_queue_summon(&queue->crew);
	/* Push, then look. Pairs with the first survey after shed_supervise() sees a target. */
	if (atomic_load(&queue->crew.limits.target_wait_ns))
		shed_watch(queue);
}

/* On its way in, the task may have made the demand for workers look too low: see demand_of(). */
ALWAYS_INLINE void run_queue_announce_held(struct run_queue *queue, uint64_t deadline)
{
	crew_set_alarm(&queue->crew, deadline);
	if (!atomic_load(&queue->idle))
		run_queue_summon(&queue->crew);
}

ALWAYS_INLINE struct job_queue *run_queue_begin_push(struct run_queue *queue, struct job *job,
						     unsigned lane)
{
	if (!job->pub.key)
		return run_queue_begin_ready(queue, job, lane);
	keys_begin_push(queue, job);
	return NULL;
}

ALWAYS_INLINE void run_queue_end_push(struct run_queue *queue, struct job_queue *list,
				      struct job *job, unsigned lane)
{
	const uint64_t deadline = job->deadline;

	if (list) {
		run_queue_push_ready(queue, list, job);
		run_queue_announce(queue, deadline, true);
	} else {
		keys_push(queue, job, lane);
	}
}

/* For a job that may have a class, a key or a schedule, or be shed. */
NOINLINE static void push_special(struct run_queue *queue, const struct arrival *arrival)
{
	struct job *const job = arrival->work.job;

	job->is.holds = HOLDS_PLACE;
	job->is.special = true;
	if (job->kind == KIND_SCHEDULED) {
		timetable_accept(queue, job);
		return;
	}
	job->is.sheddable = load_relaxed(&queue->crew.limits.target_wait_ns) &&
			    job_class(job) == CLASS_ORDINARY && !arrival->from_task;

	struct job_queue *const list = run_queue_begin_push(queue, job, arrival->stripe);

	crew_accept(&queue->crew, job);
	run_queue_end_push(queue, list, job, arrival->stripe);
}

int run_queue_push(struct crew *tasks, const struct arrival *arrival)
{
	struct run_queue *const queue = run_queue_of(tasks);
	struct lane *const lane = opaque(&queue->lanes[arrival->stripe]);
	struct job *const job = arrival->work.job;

	if (!job)
		return push_cell_slowly(queue, arrival->stripe, &arrival->work);
	if (unlikely(job->is.special || load_relaxed(&tasks->limits.target_wait_ns))) {
		push_special(queue, arrival);
		return 0;
	}
	job->task.stamp = stamp_for(&queue->sole_submitter, arrival->stripe);
	job->task.ticket = load_acquire(&lane->tail);
	crew_accept_into(tasks, &lane->jobs, job);
	if (after_push(queue, arrival->stripe))
		idle_find_worker(queue);
	return 0;
}

static bool any_has_tasks(const struct run_queue *queue, const struct stripe_set *lanes)
{
	stripe_set_for_each (number, lanes)
		if (!lane_is_empty(&queue->lanes[number]))
			return true;
	return false;
}

ALWAYS_INLINE bool run_queue_has_ordinary(const struct run_queue *queue)
{
	return any_has_tasks(queue, &queue->marked);
}

bool run_queue_has_tasks(const struct crew *tasks)
{
	const struct run_queue *const queue = run_queue_of(tasks);

	return any_has_tasks(queue, &tasks->pool->used_stripes) || classes_have_tasks(queue);
}

uint64_t run_queue_held_back(const struct crew *tasks)
{
	const struct run_queue *const queue = run_queue_of(tasks);

	return (atomic_load(&queue->keys.used) ? crew_behind_keys(tasks) : 0) +
	       classes_held_back(queue) + job_queue_length(&queue->timetable);
}

NOINLINE static void summon_if_needed(struct run_queue *queue)
{
	if ((run_queue_has_ordinary(queue) || classes_mark(queue)) &&
	    pool_phase(queue->crew.pool) < PHASE_STOPPING)
		idle_find_worker(queue);
}

/* Whoever is about to mark a lane will look for itself. */
ALWAYS_INLINE void run_queue_summon(struct crew *tasks)
{
	if (unlikely(idle_worker_is_wanted(run_queue_of(tasks))))
		summon_if_needed(run_queue_of(tasks));
}

/* In the order in which a task can pass through them, so that a sweep misses none that moves. */
struct job_queue *run_queue_next_list(struct crew *tasks, struct job_queue *list)
{
	struct run_queue *const queue = run_queue_of(tasks);
	const struct key_shard *const shard = keys_shard_with(&queue->keys, list);

	if (!list)
		return &queue->timetable;
	if (shard || list == &queue->timetable) {
		const uint64_t passed =
			shard ? (UINT64_C(2) << (shard - queue->keys.shards)) - 1 : 0;
		const uint64_t rest = atomic_load(&queue->keys.used) & ~passed;

		return rest ? &queue->keys.shards[__builtin_ctzll(rest)].waiting
			    : &queue->classes.urgent;
	}
	if (list == &queue->classes.urgent)
		return &queue->classes.background;

	const size_t from = list == &queue->classes.background ? 0 : lane_number(queue, list) + 1;
	const unsigned number = stripe_set_next(&tasks->pool->used_stripes, (unsigned)from);

	return number < STRIPES ? &queue->lanes[number].jobs : NULL;
}
