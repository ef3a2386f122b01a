/* What a key costs: empty futures from one thread, which take `keys` keys in turn, or have none. */
#include "workloads.h"

#include "harness.h"
#include "meter.h"
#include "tasks.h"

#include <stdlib.h>

static uint64_t key_count;

static int64_t end_job(void *id)
{
	task_run(id);
	return 0;
}

/* Those without a key do the same arithmetic, so that only the library's work differs. */
static void submit_keyed(struct ringpool_job *job, uintptr_t id)
{
	const uint64_t key = scramble(1 + id % (key_count ? key_count : 1));

	job->key = key_count ? key : 0;
	ringpool_prep_task(job, end_job, (void *)id);
	job_begin(id);
	must(ringpool_submit(pool, job, NULL), "ringpool_submit");
}

/* Newest first, so that this thread sleeps about once, and not for each job. */
static void await_all(struct ringpool_job *jobs, size_t count)
{
	while (count > 0)
		must(ringpool_wait(&jobs[--count], RINGPOOL_FOREVER), "ringpool_wait");
}

/* The jobs are in two halves. The workers have one while the other is submitted again. */
void run_keys(void)
{
	const size_t half = (tasks_queue() + 1) / 2, slots = 2 * half;
	const struct ringpool_options options = task_options(tasks_workers(), slots);
	struct ringpool_job *jobs = allocate(slots, sizeof(*jobs));

	key_count = setting("keys", 0);
	start_pool(&options);

	meter_start();
	for (uintptr_t id = 1; id <= job_count;) {
		struct ringpool_job *batch = &jobs[(id - 1) % slots];

		if (id > slots)
			await_all(batch, half);
		for (size_t i = 0; i < half && id <= job_count; i++)
			submit_keyed(&batch[i], id++);
	}
	meter_stop();

	stop_pool();
	free(jobs);
}

/* Every task is in the queue before the first one runs, so all the keys are in use at once. */
void run_key_backlog(void)
{
	const unsigned workers = tasks_workers();
	const struct ringpool_options options = task_options(workers, job_count);
	struct ringpool_job *jobs = allocate(job_count, sizeof(*jobs));

	key_count = setting("keys", 0);
	start_pool(&options);
	block_workers(workers);

	meter_start();
	for (uintptr_t id = 1; id <= job_count; id++)
		submit_keyed(&jobs[id - 1], id);
	release_workers();
	meter_stop();

	stop_pool();
	free(jobs);
}
