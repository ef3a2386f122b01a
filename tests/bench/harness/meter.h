/*
 * Measures a run of jobs, numbered from 1 to job_count, and proves that they were done.
 *
 * Each thread tallies the jobs that it ends on a cache line of its own, and only a few thousand
 * jobs read the clock, so measuring costs every contestant the same few nanoseconds a job.
 */
#ifndef BENCH_METER_H
#define BENCH_METER_H

#include <stdint.h>

extern uint64_t job_count;

void meter_init(uint64_t count);
void meter_start(void);

/* Any thread: just before a job is submitted, and when it is done. */
void job_begin(uint64_t id);
void job_end(uint64_t id);

/* Waits until every job has ended, and stops the clocks. */
void meter_stop(void);

/* Prints the figures; fails if a job was lost or repeated. */
void meter_report(void);

#endif
