/* Finding the task that discard-oldest gives up: the oldest of the lowest class, whether it waits
 * for a worker or for its key. */
#pragma once

#include "tasks/run_queue.h"

/* As in struct crew_type. */
int run_queue_evict(struct crew *tasks, const struct arrival *arrival, struct work *oldest)
	SYMBOL(run_queue_evict);
