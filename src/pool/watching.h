/* The waits that need watchers (job/watcher.h): all of a fiber's, and any thread's for several
 * futures. Each returns as its public call, and keeps errno. */
#pragma once

#include "job/job.h"

/* As ringpool_wait_any(), but it runs no task. */
int watch_futures(struct ringpool_job *const *jobs, unsigned count, uint64_t deadline)
	SYMBOL(watch_futures);

/* For a fiber. */
int watch_group(struct ringpool_group *group, uint64_t deadline) SYMBOL(watch_group);
int64_t run_in_fiber(struct ringpool *pool, struct job *job) SYMBOL(run_in_fiber);
