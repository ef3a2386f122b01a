/*
 * The fork and join workload. A task has a span of jobs. It submits a child for the upper half,
 * does the lower half itself in the same way, and waits for the child. Every task comes down to
 * one job, so there are as many tasks as jobs. Its result is the sum of its span's job numbers.
 */
#ifndef BENCH_FORKS_H
#define BENCH_FORKS_H

#include <stdint.h>

struct span {
	uint64_t first, last;
};

/* Shortens `own`, which has two jobs or more, and returns the rest for a child. */
struct span span_split(struct span *own);

/* Does the one job of a span, and returns its result. */
int64_t span_finish(struct span span);

/* Measures `run_root`, which must run a task for the whole span and return its result. */
void forks_measure(int64_t (*run_root)(struct span all));

#endif
