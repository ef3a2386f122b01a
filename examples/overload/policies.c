/* One flood under each policy: what runs, what is lost, and what it costs the submitter. */
#include "demo.h"
#include "overload.h"

#include <errno.h>

enum {
	WORKERS = 2,
	QUEUE = 8,
	FLOOD = 200,
	TASK_MS = 2,
	URGENT_EVERY = 10
};

/* A task's argument is its number. Every tenth is worth waiting for. */
static enum ringpool_policy_kind by_urgency(const struct ringpool_job *job, void *unused)
{
	void *number = NULL;

	(void)unused;
	ringpool_get_task(job, NULL, &number);
	return (uintptr_t)number % URGENT_EVERY ? RINGPOOL_DISCARD : RINGPOOL_BLOCK;
}

static const struct {
	const char *name;
	struct ringpool_policy policy;
} policies[] = {
	{"reject", {.kind = RINGPOOL_REJECT}},
	{"discard", {.kind = RINGPOOL_DISCARD}},
	{"discard-oldest", {.kind = RINGPOOL_DISCARD_OLDEST}},
	{"caller-runs", {.kind = RINGPOOL_CALLER_RUNS}},
	{"block", {.kind = RINGPOOL_BLOCK}},
	{"block, 0.5 ms", {.kind = RINGPOOL_BLOCK, .timeout_ns = 500000}},
	{"backoff, 2 x 0.3 ms", {.kind = RINGPOOL_BACKOFF, .retries = 2, .backoff_ns = 300000}},
	{"new-thread, 16", {.kind = RINGPOOL_NEW_THREAD, .extra_workers = 16}},
	{"custom", {.kind = RINGPOOL_CUSTOM, .choose = by_urgency}},
};

static void task(void *number)
{
	(void)number;
	sleep_ms(TASK_MS);
}

static void flood(const char *name, const struct ringpool_policy *policy)
{
	struct ringpool_options options;
	double total = 0;
	double longest = 0;

	ringpool_options_init(&options);
	options.tasks.core_workers = options.tasks.max_workers = WORKERS;
	options.tasks.queue_limit = QUEUE;
	options.tasks.policy = *policy;

	struct ringpool *const pool = must_create(&options);

	for (uintptr_t number = 0; number < FLOOD; number++) {
		const double started = seconds_now();
		const int result = ringpool_execute(pool, task, (void *)number);
		const double delay = seconds_now() - started;

		if (result != -EAGAIN && result != -ETIMEDOUT)
			must(result, "submit");
		total += delay;
		longest = delay > longest ? delay : longest;
	}

	const struct ringpool_crew_stats tasks = finish(pool).tasks;

	say("%-20s %5ju %8ju %10ju %9.2f %9.2f\n", name, (uintmax_t)tasks.ran,
	    (uintmax_t)tasks.refused, (uintmax_t)tasks.discarded, total * 1e3, longest * 1e3);
}

void show_policies(void)
{
	say("%d tasks of %d ms at once, into %d workers and a queue of %d\n\n", FLOOD, TASK_MS,
	    WORKERS, QUEUE);
	say("%66s\n", "submitter's delay, ms");
	say("%-20s %5s %8s %10s %9s %9s\n", "policy", "ran", "refused", "discarded", "total",
	    "longest");
	for (size_t i = 0; i < sizeof(policies) / sizeof(policies[0]); i++)
		flood(policies[i].name, &policies[i].policy);
}
