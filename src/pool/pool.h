#pragma once

#include <ringpool/pool.h>

#include "crew/crew.h"
#include "os/latch.h"

/* One requested report at a time. It goes round from the requester to the supervisor to a thread of
 * its own, and each owns `cause` in turn. */
enum report_state {
	REPORT_NONE,
	REPORT_CLAIMED,
	REPORT_WANTED,
	REPORT_WRITING,
};

struct reporting {
	_Atomic uint32_t state;
	_Atomic uint64_t next_at; /* earlier requests are skipped */
	_Atomic uint64_t skipped;
	uint64_t skipped_before; /* goes with `cause` */
	struct sighting cause;
	pthread_mutex_t lock; /* one report at a time questions the workers */
};

struct ringpool {
	struct commons commons; /* first, for CREW_PROBE() */
	struct crew tasks, io;

	pthread_t supervisor;
	struct latch ready; /* the core workers have started, or one has failed */
	int start_error;    /* before `ready` */
	uint64_t features;  /* likewise */

	pthread_mutex_t reconfigure_lock; /* taken before the crews' */
	struct reporting reporting;
};

/* Returns 0, -EINVAL or -ECHILD. */
static inline int pool_check(const struct ringpool *pool)
{
	if (unlikely(!pool))
		return -EINVAL;
	return unlikely(load_relaxed(pool->commons.phase) == PHASE_FORKED) ? -ECHILD : 0;
}

/* Moves the pool on to a phase, unless it is past it. Async-signal-safe. */
void pool_advance(struct ringpool *pool, enum phase phase) SYMBOL(pool_advance);

/* Whether every accepted job has finished. */
bool pool_is_idle(struct ringpool *pool) SYMBOL(pool_is_idle);

/* Both crews' options, already checked. Returns 0 or -ENOMEM. */
int pool_configure(struct ringpool *pool, const struct ringpool_options *options)
	SYMBOL(pool_configure);
