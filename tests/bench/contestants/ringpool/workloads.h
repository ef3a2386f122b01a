#ifndef BENCH_RINGPOOL_WORKLOADS_H
#define BENCH_RINGPOOL_WORKLOADS_H

#include <ringpool.h>

extern struct ringpool *pool;

/* Like the other contestants, the pool has its task workers from the start, and blocks when full.
 */
struct ringpool_options task_options(unsigned workers, unsigned queue);

void start_pool(const struct ringpool_options *options);
void stop_pool(void);

/* Returns once each of the pool's `workers` is stuck in a task. */
void block_workers(unsigned workers);

/* Any thread. */
void release_workers(void);

/* Measures `count` jobs and their follow-ups. `start` gets each first, as a callback at home. */
void measure_follow_ups(unsigned count, unsigned homes, unsigned in_flight,
			ringpool_done_fn *start);

/* tasks.c */
void run_execute(void);
void run_callback(void);
void run_round_trip(void);
void run_backlog(void);

/* backlogs.c */
void run_timeouts(void);
void run_group(void);
void run_room(void);

/* keys.c */
void run_keys(void);
void run_key_backlog(void);

/* Each in a file of its own. */
void run_fork_join(void);
void run_growth(void);
void run_homes(void);
void run_stall(void);

/* io.c */
void run_chain(void);
void run_reads(void);
void run_read_latency(void);
void run_timers(void);

/* positions.c */
void run_records(void);
void run_scan(void);
void run_pipe(void);

/* receives.c */
void run_cancel_receives(void);
void run_expire_receives(void);
void run_shutdown_receives(void);

#endif
