/*
 * The task workloads: `producers` threads submit tasks that each compute for `spins` turns, as
 * fast as they can or one every `interval_ns`. A task's argument is its job's number.
 */
#ifndef BENCH_TASKS_H
#define BENCH_TASKS_H

#include <stdint.h>

/* One producer's share of the jobs. */
struct feed;

/* Returns the argument of the next task when it is due, or NULL after the last. */
void *feed_next(struct feed *feed);

/* A task that ends its job. */
void task_run(void *arg);

/* A task whose result is its job's number, for whoever receives it to end the job. */
int64_t task_compute(void *arg);

unsigned tasks_producers(void);
unsigned tasks_workers(void);

/* How many tasks may wait, for the executors that bound them. */
unsigned tasks_queue(void);

/* Measures `produce` on each producer's thread, until every job has ended. */
void tasks_measure(void (*produce)(struct feed *feed));

#endif
