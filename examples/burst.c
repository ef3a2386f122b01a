/*
 * Bursts into a small queue: core 1, max 20, queue 2.
 *
 * A pool that decides by its queue's length rejects some of the second wave, because the queue
 * fills before its idle workers wake. ringpool counts places, so it takes 22 and refuses the 23rd.
 */
#include "demo.h"

#include <errno.h>

enum {
	MAX_WORKERS = 20,
	QUEUE = 2,
	WAVES = 2,
	TASK_MS = 10
};

static const char *const growth_names[] = {
	[RINGPOOL_GROW_ADAPTIVE] = "adaptive",
	[RINGPOOL_GROW_EAGER] = "eager",
	[RINGPOOL_GROW_QUEUE_FIRST] = "queue-first",
};

static void short_task(void *unused)
{
	(void)unused;
	sleep_ms(TASK_MS);
}

static void held_task(void *gate)
{
	must(ringpool_group_wait(gate, RINGPOOL_FOREVER), "wait");
}

static bool is_rejected(int result)
{
	if (result != -EAGAIN)
		must(result, "submit");
	return result == -EAGAIN;
}

static int rejected_in_waves(struct ringpool *pool)
{
	int rejected = 0;

	for (int wave = 0; wave < WAVES; wave++) {
		for (int i = 0; i < MAX_WORKERS; i++)
			rejected += is_rejected(ringpool_execute(pool, short_task, NULL));
		must(ringpool_wait_idle(pool, RINGPOOL_FOREVER), "wait");
	}
	return rejected;
}

static int first_rejected_while_held(struct ringpool *pool)
{
	struct ringpool_group *gate;
	int number = 1;

	must(ringpool_group_create(&gate), "group");
	ringpool_group_hold(gate, 1);
	while (!is_rejected(ringpool_execute(pool, held_task, gate)))
		number++;
	ringpool_group_release(gate);
	must(ringpool_wait_idle(pool, RINGPOOL_FOREVER), "wait");
	ringpool_group_destroy(gate);
	return number;
}

int main(void)
{
	bool exact = true;

	say("core 1, max %d, queue %d; %d waves of %d tasks of %d ms, then tasks that are "
	    "held\n\n",
	    MAX_WORKERS, QUEUE, WAVES, MAX_WORKERS, TASK_MS);
	say("%-12s %18s %20s %8s\n", "growth", "rejected in waves", "first held rejected",
	    "workers");

	for (uint32_t growth = 0; growth <= RINGPOOL_GROW_QUEUE_FIRST; growth++) {
		struct ringpool_options options;

		ringpool_options_init(&options);
		options.tasks.max_workers = MAX_WORKERS;
		options.tasks.queue_limit = QUEUE;
		options.tasks.growth = growth;

		struct ringpool *const pool = must_create(&options);
		const int rejected = rejected_in_waves(pool);
		const int first = first_rejected_while_held(pool);

		say("%-12s %18d %20d %8u\n", growth_names[growth], rejected, first,
		    finish(pool).tasks.largest_workers);
		exact &= rejected == 0 && first == MAX_WORKERS + QUEUE + 1;
	}
	if (!exact)
		errx(EXIT_FAILURE, "each pool should reject no wave's task, and held task %d first",
		     MAX_WORKERS + QUEUE + 1);
	return EXIT_SUCCESS;
}
