#include "workloads.h"

#include "forks.h"
#include "harness.h"
#include "tasks.h"

static int64_t sum_task(void *span);

static int64_t sum(struct span own)
{
	if (own.first == own.last)
		return span_finish(own);

	struct span rest = span_split(&own);
	struct ringpool_job child = {0};

	ringpool_prep_task(&child, sum_task, &rest);
	must(ringpool_submit(pool, &child, NULL), "ringpool_submit");
	const int64_t own_sum = sum(own);
	must(ringpool_wait(&child, RINGPOOL_FOREVER), "ringpool_wait");
	return own_sum + child.result;
}

static int64_t sum_task(void *span)
{
	return sum(*(struct span *)span);
}

static int64_t run_root(struct span all)
{
	struct ringpool_job root = {0};

	ringpool_prep_task(&root, sum_task, &all);
	return ringpool_run(pool, &root);
}

void run_fork_join(void)
{
	const struct ringpool_options options = task_options(tasks_workers(), tasks_queue());

	start_pool(&options);
	forks_measure(run_root);
	stop_pool();
}
