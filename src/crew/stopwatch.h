/* Timing jobs for the histograms.
 *
 * The clock costs more than a tiny job, so a worker keeps its last reading in `self.now` until it
 * has slept or run the user's code: one job's end also serves as the next one's start. */
#pragma once

#include "crew/self.h"

static inline uint64_t stopwatch_read(void)
{
	const uint64_t now = clock_now();

	self.now = self.seat ? now : 0;
	return now;
}

/* A task is the user's code, and may have run for any time since the reading. */
static inline bool stopwatch_is_stale(void)
{
	return self.task || !self.now;
}

/* When a job is submitted: 0 without histograms. In a callback, up to a scheduler tick early. */
static inline uint64_t stopwatch_start(const struct ringpool *pool)
{
	if (!pool_times_jobs(pool))
		return 0;
	return stopwatch_is_stale() ? clock_now() : max_u64(self.now, clock_coarse());
}

/* Each counts the time since `since`. The first returns when the run began. */
static inline uint64_t stopwatch_end_wait(const struct counters *counters, uint64_t since)
{
	const uint64_t now = max_u64(since, stopwatch_is_stale() ? stopwatch_read() : self.now);

	counters_time(counters, SPAN_WAIT, now - since);
	return now;
}

static inline void stopwatch_end_run(const struct counters *counters, uint64_t since)
{
	counters_time(counters, SPAN_RUN, stopwatch_read() - since);
}
