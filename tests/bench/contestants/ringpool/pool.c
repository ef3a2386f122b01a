/* The pool that the workloads on ringpool share. */
#include "workloads.h"

#include "harness.h"

#include <semaphore.h>

struct ringpool *pool;

static sem_t gate, arrivals;

struct ringpool_options task_options(unsigned workers, unsigned queue)
{
	struct ringpool_options options;

	ringpool_options_init(&options);
	options.tasks.core_workers = options.tasks.max_workers = workers;
	options.tasks.queue_limit = queue;
	options.tasks.policy.kind = RINGPOOL_BLOCK;
	return options;
}

void start_pool(const struct ringpool_options *options)
{
	struct ringpool_options chosen = *options;

	if (setting("histograms", 0))
		chosen.flags |= RINGPOOL_HISTOGRAMS;
	if (ringpool_create(&pool, &chosen) < 0)
		fail("%s", ringpool_last_error());
}

void stop_pool(void)
{
	must(ringpool_destroy(pool, RINGPOOL_FOREVER), "ringpool_destroy");
}

static void wait_at_gate(void *arg)
{
	(void)arg;
	sem_post(&arrivals);
	while (sem_wait(&gate) < 0)
		;
	sem_post(&gate); /* for the next worker */
}

void block_workers(unsigned workers)
{
	sem_init(&arrivals, 0, 0);
	sem_init(&gate, 0, 0);
	for (unsigned i = 0; i < workers; i++)
		must(ringpool_execute(pool, wait_at_gate, NULL), "ringpool_execute");
	while (workers > 0)
		workers -= sem_wait(&arrivals) == 0;
}

void release_workers(void)
{
	sem_post(&gate);
}
