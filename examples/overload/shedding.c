/*
 * Twice the capacity, from clients that give up, with health checks beside them.
 *
 * The load is open loop: requests come on a schedule, however the pool is doing. Each is timed from
 * when it was due, so a submitter that falls behind hides nothing.
 */
#include "demo.h"
#include "overload.h"

#include <errno.h>

enum {
	WORKERS = 4,
	QUEUE = 400,
	TASK_MS = 4,
	CAPACITY = WORKERS * 1000 / TASK_MS, /* a second */
	REQUESTS = 2 * CAPACITY,             /* in one second */
	PATIENCE_MS = 100,
	CHECKS = 50
};

static const struct setup {
	const char *name;
	bool sheds;
	uint64_t timeout_ns;
	uint32_t check_flags;
} setups[] = {
	{.name = "a bounded queue"},
	{.name = "with timeouts", .timeout_ns = RINGPOOL_MS(PATIENCE_MS)},
	{.name = "with shedding", .sheds = true},
	{.name = "and urgent checks", .sheds = true, .check_flags = RINGPOOL_URGENT},
};

static struct request {
	struct ringpool_job job;
	uint64_t due;
} requests[REQUESTS], checks[CHECKS];

/* The result of either task is how long its client has waited. */
static int64_t answer(void *arg)
{
	const struct request *const request = arg;

	return (int64_t)(ringpool_now() - request->due);
}

static int64_t work_and_answer(void *request)
{
	sleep_ms(TASK_MS);
	return answer(request);
}

static void submit_when_due(struct ringpool *pool, struct request *request, ringpool_task_fn *task)
{
	const struct timespec due = {.tv_sec = (time_t)(request->due / 1000000000),
				     .tv_nsec = (long)(request->due % 1000000000)};

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	ringpool_prep_task(&request->job, task, request);

	const int result = ringpool_submit(pool, &request->job, NULL);

	if (result != -EAGAIN)
		must(result, "submit");
}

static void offer_load(const struct setup *setup)
{
	struct ringpool_options options;

	ringpool_options_init(&options);
	if (setup->sheds)
		ringpool_preset_server(&options);
	options.tasks.core_workers = options.tasks.max_workers = WORKERS;
	options.tasks.queue_limit = QUEUE;

	struct ringpool *const pool = must_create(&options);
	const uint64_t start = ringpool_now();

	for (int i = 0; i < REQUESTS; i++) {
		const uint64_t due = start + RINGPOOL_MS(1000) * i / REQUESTS;

		if (i % (REQUESTS / CHECKS) == 0) {
			struct request *const check = &checks[i / (REQUESTS / CHECKS)];

			*check = (struct request){{.flags = setup->check_flags}, due};
			submit_when_due(pool, check, answer);
		}
		requests[i] = (struct request){{.timeout_ns = setup->timeout_ns}, due};
		submit_when_due(pool, &requests[i], work_and_answer);
	}
	must(ringpool_destroy(pool, RINGPOOL_FOREVER), "destroy");
}

static void print_row(const char *name)
{
	int outcomes[RINGPOOL_DISCARDED + 1] = {0}; /* a refused job's outcome is 0 */
	int in_time = 0;
	int answered = 0;
	int64_t slowest = 0;

	for (int i = 0; i < REQUESTS; i++) {
		const struct ringpool_job *const job = &requests[i].job;

		outcomes[job->outcome]++;
		in_time += job->outcome == RINGPOOL_RAN &&
			   (uint64_t)job->result <= RINGPOOL_MS(PATIENCE_MS);
	}
	for (int i = 0; i < CHECKS; i++) {
		const struct ringpool_job *const job = &checks[i].job;

		answered += job->outcome == RINGPOOL_RAN;
		slowest = job->result > slowest ? job->result : slowest;
	}
	say("%-20s %7d %5d %8d %8d %5d %6d of %d %5.0f ms\n", name, in_time,
	    outcomes[RINGPOOL_RAN] - in_time, outcomes[0], outcomes[RINGPOOL_EXPIRED],
	    outcomes[RINGPOOL_DISCARDED], answered, CHECKS, (double)slowest / 1e6);
}

void show_shedding(void)
{
	say("%d requests in a second, into %d workers that can do %d and a queue of %d.\n"
	    "Their clients give up after %d ms.\n\n",
	    REQUESTS, WORKERS, CAPACITY, QUEUE, PATIENCE_MS);
	say("%29s %44s\n", "requests", "health checks");
	say("%-20s %7s %5s %8s %8s %5s %12s %8s\n", "", "in time", "late", "refused", "expired",
	    "shed", "answered", "slowest");
	for (size_t i = 0; i < sizeof(setups) / sizeof(setups[0]); i++) {
		offer_load(&setups[i]);
		print_row(setups[i].name);
	}
}
