/* A program apart from bench-ringpool and bench-http, which must run with a library of any age. */
#include "workloads.h"

#include "harness.h"

struct ringpool *pool;

void start_pool(uint32_t fibers)
{
	struct ringpool_options options;

	ringpool_options_init(&options);
	options.io.max_workers = 1;
	if (options.io.max_inflight < fibers)
		options.io.max_inflight = fibers;
	if (ringpool_create(&pool, &options) < 0)
		fail("%s", ringpool_last_error());
}

void stop_pool(void)
{
	must(ringpool_destroy(pool, RINGPOOL_FOREVER), "ringpool_destroy");
}

void run_fiber(ringpool_task_fn *fn)
{
	struct ringpool_job job = {0};

	ringpool_prep_fiber(&job, fn, NULL);
	must(ringpool_run(pool, &job), "the first fiber");
}

const struct workload workloads[] = {
	{"http", run_server},         {"spawn", run_spawn},     {"yield", run_yield},
	{"hand-over", run_hand_over}, {"waiting", run_waiting}, {0},
};
