/*
 * Measures a run of jobs, numbered from 1 to job_count, and proves that they were done.
 *
 * Each thread tallies the jobs that it ends on a cache line of its own, and only a few thousand
 * jobs read the clock, so measuring costs every contestant the same few nanoseconds a job.
 */
#ifndef BENCH_METER_H
#define BENCH_METER_H

#include <stddef.h>
#include <stdint.h>

extern uint64_t job_count;

void meter_init(uint64_t count);
void meter_start(void);

/* Any thread: just before a job is submitted, and when it is done. */
void job_begin(uint64_t id);
void job_end(uint64_t id);

/* Waits until every job has ended, and stops the clocks. */
void meter_stop(void);

struct percentiles {
	uint64_t p50, p99, max;
};

/* Sorts the values. Without any, all are 0. */
struct percentiles percentiles_of(uint64_t *values, size_t count);

/* For a workload that times its jobs itself: the report has these latencies, which it sorts. */
void meter_replace_latencies(uint64_t *values, size_t count);

/* Adds a workload's own figure to the report. `name` is not copied. Main thread only. */
void meter_add_figure(const char *name, uint64_t value);

/* Returns a size from /proc/self/status, such as "VmRSS". */
uint64_t status_bytes(const char *field);

/* Prints the figures; fails if a job was lost or repeated. */
void meter_report(void);

#endif
