#include "tasks/run_queue.h"

#include "crew/admission.h"
#include "tasks/idle.h"
#include "tasks/stamp.h"

#include <stdlib.h>
#include <sys/mman.h>

#define DEADLINES_SIZE (STRIPES * sizeof(struct wheel))

int run_queue_init(struct run_queue *queue)
{
	struct wheel *const wheels = mmap(NULL, DEADLINES_SIZE, PROT_READ | PROT_WRITE,
					  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (wheels == MAP_FAILED)
		return -ENOMEM;
	queue->deadlines = wheels;
	for (unsigned number = 0; number < STRIPES; number++) {
		job_queue_init(&queue->lanes[number].jobs, &wheels[number]);
		queue->lanes[number].queued_cells =
			&crew_stripe(&queue->crew, number)->counters.count[COUNT_QUEUED_CELLS];
	}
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
	if (queue->deadlines)
		munmap(queue->deadlines, DEADLINES_SIZE);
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

int run_queue_push(struct crew *tasks, const struct arrival *arrival)
{
	struct run_queue *const queue = run_queue_of(tasks);
	struct lane *const lane = opaque(&queue->lanes[arrival->stripe]);
	struct job *const job = arrival->work.job;

	if (!job)
		return push_cell_slowly(queue, arrival->stripe, &arrival->work);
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

bool run_queue_has_tasks(const struct crew *tasks)
{
	return any_has_tasks(run_queue_of(tasks), &tasks->pool->used_stripes);
}

/* Whoever is about to mark a lane will look for itself. */
ALWAYS_INLINE void run_queue_summon(struct crew *tasks)
{
	struct run_queue *const queue = run_queue_of(tasks);

	if (unlikely(idle_worker_is_wanted(queue)) && any_has_tasks(queue, &queue->marked) &&
	    pool_phase(tasks->pool) < PHASE_STOPPING)
		idle_find_worker(queue);
}

struct job_queue *run_queue_next_list(struct crew *tasks, struct job_queue *list)
{
	struct lane *const lanes = run_queue_of(tasks)->lanes;
	const unsigned from =
		list ? (unsigned)(container_of(list, struct lane, jobs) - lanes) + 1 : 0;
	const unsigned number = stripe_set_next(&tasks->pool->used_stripes, from);

	return number < STRIPES ? &lanes[number].jobs : NULL;
}
