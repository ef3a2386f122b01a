/* The storage for tasks from ringpool_execute(). At four to a cache line and in address order,
 * cells cross between cores far faster than linked jobs do. A cell never changes once it is
 * published. */
#pragma once

#include "crew/work.h"

#define SLAB_CELLS 2048

/* A pool keeps this many for the next burst, usually 2 MiB, and unmaps the rest. */
#define SPARE_SLABS 64

struct slab {
	_Atomic uint32_t refs; /* its lane's, and one for each worker's cursor */
	uint64_t base;         /* the position of its first cell in the lane */
	struct slab *next;

	/* Mostly a run of cells has one stamp, and `stamps` stays untouched. */
	uint64_t first_stamp;
	_Atomic uint32_t uniform; /* how many cells have that */

	alignas(CACHE_LINE) struct cell cells[SLAB_CELLS];
	uint64_t stamps[SLAB_CELLS];
	uint64_t since[SLAB_CELLS]; /* only with histograms */
};

struct spare_slabs {
	_Atomic(struct slab *) slots[SPARE_SLABS];
};

/* Returns a slab with one reference, or NULL. These take no lock, but may map or unmap memory. */
struct slab *slab_get(struct spare_slabs *spares) SYMBOL(slab_get);

/* Drops a reference. NULL is allowed. */
void slab_put(struct spare_slabs *spares, struct slab *slab) SYMBOL(slab_put);

void spare_slabs_destroy(struct spare_slabs *spares) SYMBOL(spare_slabs_destroy);

static inline uint64_t slab_stamp(const struct slab *slab, uint64_t position)
{
	const uint64_t index = position % SLAB_CELLS;

	return index < load_relaxed(&slab->uniform) ? slab->first_stamp : slab->stamps[index];
}
