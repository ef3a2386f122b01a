/* A share of a crew's counts. Each worker has its own, so that a job writes no shared cache line.
 * Only the sums mean anything: a job may be accepted on one tally and finished on another. */
#pragma once

#include <ringpool/job.h>

#include "crew/histogram.h"

enum count {
	COUNT_ACCEPTED,
	COUNT_RAN = RINGPOOL_RAN, /* the four outcomes */
	COUNT_CANCELLED = RINGPOOL_CANCELLED,
	COUNT_EXPIRED = RINGPOOL_EXPIRED,
	COUNT_DISCARDED = RINGPOOL_DISCARDED,
	COUNT_STARTED,
	COUNT_SKIPPED,    /* ended without having started */
	COUNT_FINISHED,   /* the pool has nothing more to do for it... */
	COUNT_PUBLISHING, /* ...except, for these, to say so to a waiter or a group */
	COUNTS
};

struct tally {
	_Atomic int64_t places; /* taken less given back; any thread. A home's is its load. */
	_Atomic uint64_t count[COUNTS];
	bool shared;                  /* fixed: the counts have more than one writer */
	struct histogram *histograms; /* fixed: one for each span, or NULL */
};

static inline void tally_bump(const struct tally *tally, _Atomic uint64_t *counter, uint64_t n)
{
	if (tally->shared)
		atomic_fetch_add(counter, n);
	else
		add_alone(counter, n);
}

static inline void tally_add(struct tally *tally, enum count count, int64_t n)
{
	tally_bump(tally, &tally->count[count], (uint64_t)n);
}

static inline void tally_time(const struct tally *tally, enum span span, uint64_t ns)
{
	struct histogram *const histogram = &tally->histograms[span];
	double sum = load_relaxed(&histogram->sum_ns);

	if (!tally->shared)
		store_relaxed(&histogram->sum_ns, sum + (double)ns);
	else
		while (!atomic_compare_exchange_weak(&histogram->sum_ns, &sum, sum + (double)ns))
			;
	tally_bump(tally, &histogram->buckets[bucket_of_time(ns)], 1);
}
