/* The line of blocked submitters, first come first served.
 *
 * Each takes its place when it joins, above the capacity, so a newcomer finds the crew saturated
 * and cannot push in. The first in line may enter once the places that are not the line's leave
 * room. Whoever returns a place admits its work for it, and so the order of the line is kept.
 *
 * An urgent submitter may also enter out of turn, with a place of the reserve. A background one
 * first waits for its class's share, without a place, and only then lines up with the ordinary.
 *
 * Only the pool's threads do that, one at a time, and none waits for its turn: it leaves a note for
 * the one that is at it. A thread of the host's calls the supervisor instead. */
#pragma once

#include "crew/work.h"
#include "os/lock.h"

#define LINE_BITS 21 /* of `lengths` for each class */

struct line {
	alignas(CACHE_LINE) _Atomic uint64_t lengths; /* written under the lock */
	_Atomic uint32_t drained;                     /* an event word: see sleep_until_drained() */

	alignas(CACHE_LINE) struct lock lock;
	_Atomic uint32_t notes;       /* whoever leaves the first one serves */
	struct list blocked[CLASSES]; /* lock */
	uint64_t tickets;             /* lock */
};

static inline uint32_t line_length_in(uint64_t lengths, enum job_class rank)
{
	return (lengths >> rank * LINE_BITS) % (1U << LINE_BITS);
}

static inline uint32_t line_count(const struct line *line, enum job_class rank)
{
	return line_length_in(atomic_load(&line->lengths), rank);
}

/* How many places its submitters have taken. */
static inline uint32_t line_places(const struct line *line)
{
	const uint64_t lengths = atomic_load(&line->lengths);

	return line_length_in(lengths, CLASS_URGENT) + line_length_in(lengths, CLASS_ORDINARY);
}

/* Blocks until the work is admitted. Returns 0, -ETIMEDOUT, or why it is refused. */
int line_wait(struct crew *crew, const struct arrival *arrival, uint64_t deadline)
	SYMBOL(line_wait);

/* There may be room: lets blocked submitters in, and wakes room jobs. The caller holds no lock. */
void line_serve(struct crew *crew) SYMBOL(line_serve);

/* Sends away those whom a shutdown refuses. False if it must be called again later. */
bool line_dismiss(struct crew *crew) SYMBOL(line_dismiss);

/* For a worker, now and then, and with `idle` when it has run out of work. */
void line_wake_if_drained(struct crew *crew, bool idle) SYMBOL(line_wake_if_drained);
