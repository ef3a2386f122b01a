/* A lane: the tasks that one stripe's threads have submitted, first in first out.
 *
 * Jobs are in a list and cells in slabs. Cells are numbered by their position, from `head` to
 * `tail`, and a job's ticket is the position of the cell that follows it. That keeps both in one
 * order.
 *
 * Writers and readers have a lock each, and never take the other's. A reader holds its lock only to
 * unlink a job, or to point its cursor at a run of cells, which it then takes by compare-and-swap.
 */
#pragma once

#include "job/queue.h"
#include "tasks/slab.h"

#define PREFETCH_BYTES 512 /* the other end's core had these lines last */

struct lane {
	alignas(CACHE_LINE) struct lock write_lock; /* for cells; jobs are pushed without it */
	_Atomic bool holds_pool;                    /* see hold_pool() */
	_Atomic uint64_t tail;
	_Atomic uint64_t *queued_cells; /* fixed: its stripe's count */
	uint64_t end;                   /* write_lock: of the last slab */
	struct slab *last;              /* write_lock */
	uint64_t uniform_stamp;         /* write_lock: that all its cells have, or 0 */

	struct job_queue jobs; /* its lock is the readers' */

	alignas(CACHE_LINE) _Atomic uint64_t head;
	struct slab *first;      /* jobs.lock, but for the very first */
	uint64_t known_tail;     /* jobs.lock: rereading `tail` takes the writers' cache line */
	_Atomic uint64_t oldest; /* the stamp of a task that was first, at some time */
};

/* What comes first in a lane: a job, or else the cells from `from` to `to`, all in `first`. */
struct front {
	struct job *job;
	uint64_t from, to;
};

/* The cells that a reader may take. Others may have the same, and the first to move `head` wins. */
struct cursor {
	struct lane *lane;
	struct slab *slab; /* with a reference, or NULL */
	uint64_t to;
};

/* Needs no lock. */
static inline bool lane_is_empty(const struct lane *lane)
{
	const uint64_t head = atomic_load(&lane->head);

	lock_observe(&lane->write_lock); /* pairs with the unlock in run_queue_push_cell() */
	return job_queue_is_empty(&lane->jobs) && head >= atomic_load(&lane->tail);
}

static inline bool lane_has_room(const struct lane *lane)
{
	lock_assert_held(&lane->write_lock);
	return load_relaxed(&lane->tail) < lane->end;
}

static inline void lane_extend(struct lane *lane, struct slab *slab)
{
	lock_assert_held(&lane->write_lock);
	slab->base = lane->end;
	*(lane->last ? &lane->last->next : &lane->first) = slab;
	lane->last = slab;
	lane->end += SLAB_CELLS;
}

static inline void lane_stamp_cell(struct lane *lane, uint32_t index, uint64_t stamp)
{
	if (unlikely(!index))
		lane->last->first_stamp = lane->uniform_stamp = stamp;
	if (likely(stamp == lane->uniform_stamp))
		return;
	if (lane->uniform_stamp)
		store_relaxed(&lane->last->uniform, index);
	lane->uniform_stamp = 0;
	lane->last->stamps[index] = stamp;
}

/* The lane has room. */
static inline void lane_push_cell(struct lane *lane, const struct work *work, uint64_t stamp)
{
	const uint64_t tail = load_relaxed(&lane->tail);
	const uint32_t index = tail % SLAB_CELLS;
	struct cell *const at = &lane->last->cells[index];

	lock_assert_held(&lane->write_lock);
	*at = work->cell;
	prefetch_to_write((uintptr_t)at + PREFETCH_BYTES);
	lane_stamp_cell(lane, index, stamp);
	if (unlikely(work->since))
		lane->last->since[index] = work->since;
	add_alone(lane->queued_cells, 1);
	happens_before(lane);
	race_point();
	store_release(&lane->tail, tail + 1);
}

/* Learns what has been pushed. In this order, no cell is known before a job that precedes it. */
static inline void lane_refresh(struct lane *lane)
{
	lock_assert_held(&lane->jobs.lock);
	lane->known_tail = atomic_load(&lane->tail);
	race_point();
	job_queue_gather(&lane->jobs);
}

/* False if nothing is known. `*spent` may become a slab for slab_put(), once the lock is free. */
static inline bool lane_front(struct lane *lane, struct front *front, struct slab **spent)
{
	struct job *const job = job_queue_first(&lane->jobs);

	*front = (struct front){.from = atomic_load(&lane->head),
				.to = job ? job->task.ticket : lane->known_tail};
	if (front->from >= front->to) {
		front->job = job;
		return job;
	}
	if (front->from == lane->first->base + SLAB_CELLS) {
		*spent = lane->first;
		lane->first = lane->first->next;
	}
	front->to = min_u64(front->to, lane->first->base + SLAB_CELLS);
	return true;
}

/* Needs no lock. `head` is never behind the cursor's slab. */
static inline bool cursor_take(const struct cursor *cursor, struct cell *cell, uint64_t *position)
{
	struct lane *const lane = cursor->lane;
	uint64_t head = load_relaxed(&lane->head);

	for (;; head = load_relaxed(&lane->head)) {
		if (head >= cursor->to)
			return false;
		race_point();
		if (likely(atomic_compare_exchange_strong(&lane->head, &head, head + 1)))
			break;
		/* Let the winner have a run of tasks with the cache line to itself. */
		for (unsigned i = 0; i < BRIEF_SPINS; i++)
			cpu_relax();
	}

	const struct cell *const at = &cursor->slab->cells[head % SLAB_CELLS];

	if (cursor->to - head > PREFETCH_BYTES / sizeof(*at))
		__builtin_prefetch((const char *)at + PREFETCH_BYTES);
	happens_after(lane);
	*cell = *at;
	*position = head;
	return true;
}
