/* One share of a crew's histograms. A bucket is a time's exponent and its first three bits. */
#pragma once

#include <ringpool/metrics.h>

#include "os/base.h"

#define BUCKET_BITS 3

enum span {
	SPAN_WAIT,
	SPAN_RUN,
	SPANS,
};

struct histogram {
	_Atomic double sum_ns; /* 100,000 streams would wrap an integer in two days */
	_Atomic uint64_t buckets[RINGPOOL_BUCKETS];
};

static inline unsigned bucket_of_time(uint64_t ns)
{
	const unsigned shift =
		63U - (unsigned)__builtin_clzll(ns | 1U << BUCKET_BITS) - BUCKET_BITS;

	return (unsigned)min_u64((shift << BUCKET_BITS) + (ns >> shift), RINGPOOL_BUCKETS - 1);
}
