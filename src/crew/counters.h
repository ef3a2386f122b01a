/* A share of a crew's counts. Each worker and each stripe has its own, so that a job writes no
 * shared cache line. Only the sums mean anything: a job may be accepted on one and finished on
 * another. */
#pragma once

#include <ringpool/job.h>

#include "crew/histogram.h"

enum count {
	COUNT_ACCEPTED,
	COUNT_RAN = RINGPOOL_RAN, /* the four outcomes */
	COUNT_CANCELLED = RINGPOOL_CANCELLED,
	COUNT_EXPIRED = RINGPOOL_EXPIRED,
	COUNT_DISCARDED = RINGPOOL_DISCARDED,
	COUNT_QUEUED_CELLS, /* accepted too, but counted under a lock, which is cheaper */
	COUNT_STARTED,
	COUNT_SKIPPED,    /* ended without having started */
	COUNT_FINISHED,   /* the pool has nothing more to do for it... */
	COUNT_PUBLISHING, /* ...except, for these, to say so to a waiter or a group */

	COUNT_KEY_WAITS, /* tasks that have asked for a key... */
	COUNT_KEY_TURNS, /* ...and of those, the ones that have got it or given up */

	/* as in the statistics */
	COUNT_REFUSED,
	COUNT_SATURATED,
	COUNT_DISCARDED_OLDEST,
	COUNT_CALLER_RAN,
	COUNT_BLOCKED,
	COUNT_BLOCK_TIMEOUTS,
	COUNT_BACKOFF_RETRIES,
	COUNT_EXTRA_WORKERS,
	COUNT_SHED,
	COUNTS
};

struct counters {
	bool shared; /* fixed: they have more than one writer */
	_Atomic uint64_t count[COUNTS];
	struct histogram *histograms; /* fixed: one for each span, or NULL */
};

static inline void counters_bump(const struct counters *counters, _Atomic uint64_t *counter,
				 uint64_t n)
{
	if (counters->shared)
		atomic_fetch_add(counter, n);
	else
		add_alone(counter, n);
}

static inline void counters_add(struct counters *counters, enum count count, int64_t n)
{
	counters_bump(counters, &counters->count[count], (uint64_t)n);
}

static inline void counters_time(const struct counters *counters, enum span span, uint64_t ns)
{
	struct histogram *const histogram = &counters->histograms[span];
	double sum = load_relaxed(&histogram->sum_ns);

	if (!counters->shared)
		store_relaxed(&histogram->sum_ns, sum + (double)ns);
	else
		while (!atomic_compare_exchange_weak(&histogram->sum_ns, &sum, sum + (double)ns))
			;
	counters_bump(counters, &histogram->buckets[bucket_of_time(ns)], 1);
}
