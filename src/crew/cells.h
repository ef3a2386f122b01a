/* Tasks from ringpool_execute(), first in first out, in slabs that are used again. At four to a
 * cache line and in address order, they cross between cores far faster than linked jobs do.
 *
 * The two ends have separate locks. The reader sees what was written up to the last cells_sync().
 */
#pragma once

#include "os/base.h"

#define SLAB_CELLS 1024
#define PREFETCH_BYTES 512 /* the other end's core had these lines last */

struct cell {
	void (*fn)(void *);
	void *arg;
};

struct slab {
	struct cell cells[SLAB_CELLS];
	struct slab *next;
	uint64_t stamps[]; /* if both ends are `stamped`: when each cell was submitted */
};

struct cell_writer {
	uint64_t pushed, capacity;
	struct slab *slab;
	struct slab *first; /* until the reader has it */
	struct slab *spare;
	uint32_t spares;
	bool stamped;
};

struct cell_reader {
	uint64_t popped, limit;
	struct slab *slab;
	struct slab *first;
	struct slab *spent;
	bool stamped;
};

bool cells_grow(struct cell_writer *writer) SYMBOL(cells_grow);
void cells_next_slab(struct cell_reader *reader) SYMBOL(cells_next_slab);

/* Needs both ends. */
void cells_sync(struct cell_writer *writer, struct cell_reader *reader) SYMBOL(cells_sync);
void cells_destroy(struct cell_writer *writer, struct cell_reader *reader) SYMBOL(cells_destroy);

/* Makes room for one push. False if memory has run out. */
static inline bool cells_reserve(struct cell_writer *writer)
{
	return likely(writer->pushed < writer->capacity) || cells_grow(writer);
}

static inline void cells_push(struct cell_writer *writer, struct cell cell)
{
	struct cell *const at = &writer->slab->cells[writer->pushed++ % SLAB_CELLS];

	*at = cell;
	prefetch_to_write((uintptr_t)at + PREFETCH_BYTES);
}

/* For the cell that was just pushed. */
static inline void cells_stamp(const struct cell_writer *writer, uint64_t time)
{
	writer->slab->stamps[(writer->pushed - 1) % SLAB_CELLS] = time;
}

/* Of the cell that was just popped, or 0. */
static inline uint64_t cells_last_stamp(const struct cell_reader *reader)
{
	return reader->stamped ? reader->slab->stamps[(reader->popped - 1) % SLAB_CELLS] : 0;
}

static inline bool cells_ready(const struct cell_reader *reader)
{
	return reader->popped < reader->limit;
}

static inline struct cell cells_pop(struct cell_reader *reader)
{
	if (unlikely(reader->popped % SLAB_CELLS == 0))
		cells_next_slab(reader);
	const struct cell *const at = &reader->slab->cells[reader->popped++ % SLAB_CELLS];

	if (reader->limit - reader->popped > PREFETCH_BYTES / sizeof(*at))
		__builtin_prefetch((const void *)((uintptr_t)at + PREFETCH_BYTES));
	return *at;
}
