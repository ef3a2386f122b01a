/* The waits that need watchers (job/watcher.h): all of a fiber's, and any thread's for several
 * futures. Each returns as its public call, and keeps errno. */
#pragma once

#include "job/job.h"

/* Until one of the jobs that are not NULL is anything but a live future. */
int watch_futures(struct ringpool_job *const *jobs, unsigned count, uint64_t deadline)
	SYMBOL(watch_futures);

/* For a fiber. */
int watch_group(struct ringpool_group *group, uint64_t deadline) SYMBOL(watch_group);
int64_t run_in_fiber(struct ringpool *pool, struct job *job) SYMBOL(run_in_fiber);
