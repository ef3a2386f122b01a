/**
 * Metrics: histograms, and the statistics for Prometheus.
 *
 * With RINGPOOL_HISTOGRAMS in the pool's `flags`, each crew times the jobs that it starts: the
 * wait, from submit to start, and the run, from start to end. An operation's run includes its wait
 * for the peer, and a stream's is its whole life. Each run of a scheduled task counts by itself,
 * and waits from when it is queued. Each of `max_workers` then takes 5 KiB more.
 *
 * These calls wait for no job, so they suit a callback.
 */
#ifndef RINGPOOL_METRICS_H
#define RINGPOOL_METRICS_H

#include <ringpool/base.h>

/** Eight buckets for each doubling, up to 68 minutes. The last takes all that is longer. */
#define RINGPOOL_BUCKETS 320

/** Times since the pool was made. Subtract an earlier copy, field by field, for an interval. */
struct ringpool_histogram {
	uint64_t count;
	double sum_ns;
	uint64_t buckets[RINGPOOL_BUCKETS];
	uint64_t reserved[6];
};

/**
 * Reads a crew's histograms. Either pointer may be NULL.
 *
 * Returns 0, -EINVAL if there is no such crew, or -ENODATA without RINGPOOL_HISTOGRAMS.
 */
RINGPOOL_API int ringpool_get_histograms(struct ringpool *pool, enum ringpool_crew crew,
					 struct ringpool_histogram *wait,
					 struct ringpool_histogram *run);

/** Returns the longest time that a bucket holds; for the last, RINGPOOL_FOREVER. */
RINGPOOL_API uint64_t ringpool_bucket_limit(unsigned bucket);

/**
 * Returns a time that `percent` of the jobs did not exceed, which is a bucket's limit. For an empty
 * histogram, or a `percent` that is not from 0 to 100, returns 0.
 */
RINGPOOL_API uint64_t ringpool_percentile(const struct ringpool_histogram *histogram,
					  double percent);

/** The Content-Type with which to serve ringpool_format_metrics()'s text. */
#define RINGPOOL_METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

/**
 * Puts the statistics of `count` pools into Prometheus's text format, in a string that the caller
 * frees with free().
 *
 * A metric is named for its field in the statistics or, for a limit, the options, with times in
 * seconds: `ringpool_queued`, `ringpool_refused_total`, `ringpool_compute_seconds_total`. Its
 * labels are `pool` and `crew`. The histograms are `ringpool_queue_wait_seconds` and
 * `ringpool_run_seconds`. A queue without a limit shows RINGPOOL_UNBOUNDED.
 *
 * Returns the string's length, -ENOMEM, or -EINVAL if there is no pool or two have one name.
 */
RINGPOOL_API int ringpool_format_metrics(struct ringpool *const *pools, unsigned count,
					 char **text);

#endif
