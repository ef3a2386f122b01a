#include "workloads.h"

#include "harness.h"
#include "meter.h"
#include "tasks.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A producer goes round its `queue` slots, and waits when the next one is still in use. */
struct APART slot {
	struct ringpool_job job;
	atomic_bool in_use;
};

static unsigned slot_count;
static bool use_inbox;

static void measure_tasks(void (*produce)(struct feed *feed), unsigned queue)
{
	const struct ringpool_options options = task_options(tasks_workers(), queue);

	start_pool(&options);
	tasks_measure(produce);
	stop_pool();
}

static void execute_all(struct feed *feed)
{
	for (void *arg; (arg = feed_next(feed));)
		must(ringpool_execute(pool, task_run, arg), "ringpool_execute");
}

void run_execute(void)
{
	measure_tasks(execute_all, tasks_queue());
}

static void take_result(struct ringpool_job *job, int64_t result)
{
	struct slot *slot = job->data;

	job_end(result);
	/* Pairs with the load in await_slot(). */
	atomic_store_explicit(&slot->in_use, false, memory_order_release);
}

static void await_slot(struct slot *slot, struct ringpool_inbox *inbox)
{
	while (atomic_load_explicit(&slot->in_use, memory_order_acquire)) {
		if (inbox) {
			poll(&(struct pollfd){ringpool_inbox_fd(inbox), POLLIN, 0}, 1, -1);
			must(ringpool_inbox_drain(inbox, slot_count), "ringpool_inbox_drain");
		} else {
			sleep_until(now_ns() + 20000);
		}
	}
}

/* Callbacks run on an IO worker or, with `inbox=1`, on the producer's thread as libuv's do. */
static void submit_with_callback(struct feed *feed)
{
	struct slot *const slots = allocate(slot_count, sizeof(*slots)), *slot = slots;
	struct ringpool_inbox *inbox = NULL;

	if (use_inbox)
		must(ringpool_inbox_create(&inbox), "ringpool_inbox_create");
	for (void *arg; (arg = feed_next(feed));) {
		await_slot(slot, inbox);
		atomic_store_explicit(&slot->in_use, true, memory_order_relaxed);
		slot->job.data = slot;
		slot->job.inbox = inbox;
		ringpool_prep_task(&slot->job, task_compute, arg);
		must(ringpool_submit(pool, &slot->job, take_result), "ringpool_submit");
		if (++slot == slots + slot_count)
			slot = slots;
	}
	for (unsigned i = 0; i < slot_count; i++)
		await_slot(&slots[i], inbox);
	if (inbox)
		must(ringpool_inbox_destroy(inbox), "ringpool_inbox_destroy");
	free(slots);
}

void run_callback(void)
{
	slot_count = tasks_queue();
	use_inbox = setting("inbox", 0);
	measure_tasks(submit_with_callback, slot_count * tasks_producers());
}

static void run_each(struct feed *feed)
{
	struct ringpool_job job = {0};

	for (void *arg; (arg = feed_next(feed));) {
		ringpool_prep_task(&job, task_compute, arg);
		job_end(ringpool_run(pool, &job));
	}
}

void run_round_trip(void)
{
	measure_tasks(run_each, tasks_queue());
}

/* Every task is in the queue before the first one runs. */
void run_backlog(void)
{
	const unsigned workers = tasks_workers();
	const struct ringpool_options options = task_options(workers, job_count);

	start_pool(&options);
	block_workers(workers);
	meter_start();
	for (uintptr_t id = 1; id <= job_count; id++) {
		job_begin(id);
		must(ringpool_execute(pool, task_run, (void *)id), "ringpool_execute");
	}
	release_workers();
	meter_stop();
	stop_pool();
}
