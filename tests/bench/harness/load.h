/*
 * An open-loop load: a request is due every `interval_ns`, whatever became of the earlier ones, and
 * is timed from when it was due. So a generator that is held up makes the figures worse.
 *
 * A request computes for `spins` turns, and then blocks for `block_ns`. It is in time if its task
 * ends within `deadline_ns`, where 0 is no limit. With an interval of 0 all are due at once, and
 * each worker takes its next as it ends the last: a closed loop, which measures the capacity.
 *
 * With `check_every=N`, every Nth request is a health check, which does no work. The figures are
 * then those of the checks alone.
 *
 * A request's argument is its job's number.
 */
#ifndef BENCH_LOAD_H
#define BENCH_LOAD_H

#include <stdbool.h>
#include <stdint.h>

/* Offers each request on this thread, and waits for all. `submit` says whether it was accepted. */
void load_measure(bool (*submit)(void *id));

/* One of these two ends an accepted request: its task, or the news that it will never run. */
void request_serve(void *id);
void request_shed(void *id);

bool request_is_check(const void *id);

/* Computes as a request does. */
void load_compute(uint64_t turns);

#endif
