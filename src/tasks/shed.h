/* Shedding by queue delay: CoDel's test for a standing queue, and then a limit on every wait.
 *
 * A full queue is no sign of overload, since a burst fills it too. A queue that has not been short
 * once in a whole interval is. The supervisor watches for that, by the age of the oldest task that
 * may be shed. It does not go by the waits of those that start, since a lane with few tasks has
 * short ones however long the other lanes are.
 *
 * While the crew is overloaded, a task that has waited too long is discarded by whoever finds it
 * first: a worker or the supervisor. The queue is then short because of the shedding, so only a
 * whole interval without any ends that state. Ending it sooner makes the queue swing. */
#pragma once

#include "job/job.h"

struct run_queue;

struct shedder {
	_Atomic bool watched; /* by the supervisor */

	alignas(CACHE_LINE) uint64_t next_at; /* the supervisor's, like the rest */
	uint64_t target;                      /* as of its last look */
	uint64_t looked_at;
	uint64_t changed_at; /* when the queue was last short; if overloaded, a task last shed */
	uint64_t shed;       /* the crew's count, as of its last look */
};

/* After the push of a task that may be shed. */
void shed_watch(struct run_queue *queue) SYMBOL(shed_watch);

/* For a `sheddable` task that is about to start. If it returns true, it has counted the task. */
bool shed_instead(struct crew *tasks, const struct job *job) SYMBOL(shed_instead);

/* The supervisor's turn. Returns when the next one is due. */
uint64_t shed_supervise(struct run_queue *queue) SYMBOL(shed_supervise);
