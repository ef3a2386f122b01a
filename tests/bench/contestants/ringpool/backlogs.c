/* Long queues of jobs, in the shapes that tempt a scheduler to search them. */
#include "workloads.h"

#include "harness.h"
#include "meter.h"
#include "tasks.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#define LONG_TIMEOUT_NS RINGPOOL_MS(600000)

static struct ringpool_job *jobs;

/* Returns zeroed jobs, each with its number in `data`. */
static struct ringpool_job *numbered_jobs(void)
{
	struct ringpool_job *numbered = allocate(job_count, sizeof(*numbered));

	for (uintptr_t id = 1; id <= job_count; id++)
		numbered[id - 1].data = (void *)id;
	return numbered;
}

static int64_t end_job(void *id)
{
	task_run(id);
	return 0;
}

/* All are queued before the first runs. One in `every` has a timeout, which none reaches. */
void run_timeouts(void)
{
	const unsigned workers = tasks_workers(), every = setting_positive("every", 1);
	const struct ringpool_options options = task_options(workers, job_count);

	start_pool(&options);
	jobs = numbered_jobs();
	block_workers(workers);

	meter_start();
	for (uint64_t i = 0; i < job_count; i++) {
		jobs[i].timeout_ns = i % every == 0 ? LONG_TIMEOUT_NS : 0;
		ringpool_prep_task(&jobs[i], end_job, jobs[i].data);
		job_begin(i + 1);
		must(ringpool_submit(pool, &jobs[i], NULL), "ringpool_submit");
	}
	release_workers();
	meter_stop();

	stop_pool();
	free(jobs);
}

static struct ringpool *waiter_pool;
static _Atomic uint64_t own_tasks_left;

static int64_t end_own_job(void *id)
{
	task_run(id);
	if (atomic_fetch_sub(&own_tasks_left, 1) == 1)
		release_workers();
	return 0;
}

static int64_t submit_and_wait(void *group)
{
	for (uint64_t i = 0; i < job_count; i++) {
		const bool own = i % 2 == 0;

		jobs[i].group = group;
		ringpool_prep_task(&jobs[i], own ? end_own_job : end_job, jobs[i].data);
		job_begin(i + 1);
		must(ringpool_submit(own ? waiter_pool : pool, &jobs[i], NULL), "ringpool_submit");
	}
	return ringpool_group_wait(group, RINGPOOL_FOREVER);
}

/*
 * A pool's only worker waits for a group, so it must run its own pool's half itself. The other
 * pool is held up until then, which leaves its half queued among them.
 */
void run_group(void)
{
	const struct ringpool_options options = task_options(1, job_count);
	struct ringpool_job waiter = {0};
	struct ringpool_group *group;

	start_pool(&options);
	if (ringpool_create(&waiter_pool, &options) < 0)
		fail("%s", ringpool_last_error());
	must(ringpool_group_create(&group), "ringpool_group_create");
	jobs = numbered_jobs();
	atomic_store(&own_tasks_left, (job_count + 1) / 2);
	block_workers(1);

	meter_start();
	ringpool_prep_task(&waiter, submit_and_wait, group);
	must(ringpool_run(waiter_pool, &waiter), "ringpool_group_wait");
	meter_stop();

	must(ringpool_group_destroy(group), "ringpool_group_destroy");
	must(ringpool_destroy(waiter_pool, RINGPOOL_FOREVER), "ringpool_destroy");
	stop_pool();
	free(jobs);
}

static void take_result(struct ringpool_job *job, int64_t result)
{
	(void)job;
	job_end(result);
}

static void submit_or_await_room(struct ringpool_job *job, int64_t result)
{
	must(result, "room");
	ringpool_prep_task(job, task_compute, job->data);

	int error = ringpool_submit(pool, job, take_result);

	if (error == -EAGAIN) {
		ringpool_prep_room(job, RINGPOOL_TASK_CREW);
		error = ringpool_submit(pool, job, submit_or_await_room);
	}
	must(error, "ringpool_submit");
}

/* Each job is a client with one task for a crew of `places`. None runs until all have asked. */
void run_room(void)
{
	const unsigned workers = tasks_workers(), places = setting_positive("places", 16);
	struct ringpool_options options = task_options(workers, places - workers);
	struct ringpool_job last_message = {0};

	if (places < workers)
		fail("places must be at least workers");
	options.tasks.policy.kind = RINGPOOL_REJECT;
	if (options.io.max_inflight < job_count)
		options.io.max_inflight = job_count;
	start_pool(&options);
	jobs = numbered_jobs();
	block_workers(workers);

	meter_start();
	for (uint64_t i = 0; i < job_count; i++) {
		ringpool_prep_nop(&jobs[i]);
		job_begin(i + 1);
		must(ringpool_submit_to(pool, 1, &jobs[i], submit_or_await_room),
		     "ringpool_submit_to");
	}
	ringpool_prep_nop(&last_message);
	must(ringpool_submit_to(pool, 1, &last_message, NULL), "ringpool_submit_to");
	must(ringpool_wait(&last_message, RINGPOOL_FOREVER), "ringpool_wait");
	release_workers();
	meter_stop();

	stop_pool();
	free(jobs);
}
