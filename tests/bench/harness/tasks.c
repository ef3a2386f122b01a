#include "tasks.h"

#include "harness.h"
#include "meter.h"
#include "spin.h"

struct feed {
	uint64_t next, last;
	uint64_t due_ns;
};

static uint64_t spins, interval_ns;
static unsigned producers;
static void (*producer_fn)(struct feed *feed);

void *feed_next(struct feed *feed)
{
	if (feed->next > feed->last)
		return NULL;
	if (interval_ns) {
		feed->due_ns += interval_ns;
		sleep_until(feed->due_ns);
	}
	job_begin(feed->next);
	return (void *)(uintptr_t)feed->next++;
}

/* Aligned, because its loop is a third slower in a program where it straddles two cache lines. */
__attribute__((aligned(64))) int64_t task_compute(void *arg)
{
	spin(spins);
	return (intptr_t)arg;
}

void task_run(void *arg)
{
	job_end(task_compute(arg));
}

unsigned tasks_producers(void)
{
	return setting_positive("producers", 1);
}

unsigned tasks_workers(void)
{
	return setting_positive("workers", 2);
}

unsigned tasks_queue(void)
{
	return setting_positive("queue", 4096);
}

static void run_producer(unsigned index)
{
	struct feed feed = {
		.next = job_count * index / producers + 1,
		.last = job_count * (index + 1) / producers,
		.due_ns = now_ns(),
	};

	producer_fn(&feed);
}

void tasks_measure(void (*produce)(struct feed *feed))
{
	spins = setting("spins", 0);
	interval_ns = setting("interval_ns", 0);
	producers = tasks_producers();
	producer_fn = produce;

	meter_start();
	run_threads(producers, run_producer);
	meter_stop();
}
