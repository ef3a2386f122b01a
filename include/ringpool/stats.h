/**
 * Statistics and reports: what a pool is doing.
 */
#ifndef RINGPOOL_STATS_H
#define RINGPOOL_STATS_H

#include <ringpool/base.h>

/** One crew's figures. A job's outcome is counted before its completion can be seen. */
struct ringpool_crew_stats {
	uint32_t workers, largest_workers;
	uint64_t queued, running; /* not yet started; started and not ended */
	uint64_t accepted;
	uint64_t refused; /* for lack of room, or by a shutdown, a cancelled group or an
			     interruption */
	uint64_t ran, cancelled, expired, discarded; /* in the end these add up to accepted */

	uint64_t workers_started, start_failures;

	/* what the policy did */
	uint64_t saturated;        /* submits that found the crew full */
	uint64_t discarded_oldest; /* of the discarded, those that made way for a newer job */
	uint64_t caller_ran;
	uint64_t blocked, block_timeouts;
	uint64_t backoff_retries;
	uint64_t extra_workers; /* granted by new-thread */

	/* the task crew, with RINGPOOL_TIMING */
	uint64_t wait_ns, compute_ns; /* inside tasks: off the CPU, and on it */
	double wait_ratio;            /* wait_ns / compute_ns */
	uint32_t implied_workers;     /* CPUs * (1 + wait_ratio) */

	uint32_t busy_workers; /* running a task, or with IO in flight */

	/* the task crew: see <ringpool/overload.h> */
	uint64_t shed; /* of the discarded, those that waited too long */
	uint64_t queued_urgent, queued_background; /* of the queued, those that wait for a worker */
	uint64_t behind_keys;                    /* of the queued, those that wait for their key */
	uint64_t longest_key, longest_key_queue; /* the key that most wait for, and how many */
	uint64_t scheduled;          /* waiting for their time, and neither queued nor running */
	uint32_t running_background; /* on workers that count against `background_workers` */
	uint32_t overloaded;         /* 1 while it sheds, else 0 */

	uint64_t fibers; /* the IO crew: of the running, those that are fibers */
	uint64_t reserved[7];
};

/** A pool's figures. */
struct ringpool_stats {
	struct ringpool_crew_stats tasks, io;
	uint64_t reserved[8];
};

/** Reads the statistics. They are exact when the pool is still. Returns 0. */
RINGPOOL_API int ringpool_get_stats(struct ringpool *pool, struct ringpool_stats *stats);

/**
 * Writes a report to `fd`: both crews, and what each worker is doing.
 *
 * It is safe while workers are stuck, and waits up to 100 ms for their answers. It has no rate
 * limit and is not async-signal-safe.
 *
 * Returns 0, -EDEADLK in a callback, -ENOMEM, -ETIMEDOUT if `fd` takes nothing for a second, or the
 * write's error.
 */
RINGPOOL_API int ringpool_report(struct ringpool *pool, int fd);

/**
 * Asks for a report to the `report_fd` option, from another thread. It does not wait, and is
 * async-signal-safe. Requests within `report_interval_ns` of the last report are skipped, and the
 * next report says how many were.
 */
RINGPOOL_API void ringpool_request_report(struct ringpool *pool);

#endif
