/* The workloads on the mutex and condition variable pool. */
#include "harness.h"
#include "load.h"
#include "meter.h"
#include "reads.h"
#include "tasks.h"
#include "thread_pool.h"

#include <semaphore.h>

struct future {
	void *arg;
	int64_t result;
	sem_t ready;
};

static struct thread_pool *pool;

static void measure_tasks(void (*produce)(struct feed *feed))
{
	pool = thread_pool_create(tasks_workers(), tasks_queue());
	tasks_measure(produce);
	thread_pool_destroy(pool);
}

static void submit_all(struct feed *feed)
{
	for (void *arg; (arg = feed_next(feed));)
		thread_pool_submit(pool, task_run, arg);
}

static void run_execute(void)
{
	measure_tasks(submit_all);
}

static void fulfil(void *arg)
{
	struct future *future = arg;

	future->result = task_compute(future->arg);
	sem_post(&future->ready);
}

static void submit_and_wait(struct feed *feed)
{
	struct future future;

	sem_init(&future.ready, 0, 0);
	while ((future.arg = feed_next(feed))) {
		thread_pool_submit(pool, fulfil, &future);
		while (sem_wait(&future.ready) < 0)
			;
		job_end(future.result);
	}
	sem_destroy(&future.ready);
}

static void run_round_trip(void)
{
	measure_tasks(submit_and_wait);
}

/* A full queue holds up the generator, which counts against the requests that fall due. */
static bool submit_request(void *id)
{
	thread_pool_submit(pool, request_serve, id);
	return true;
}

static void run_load(void)
{
	pool = thread_pool_create(tasks_workers(), tasks_queue());
	load_measure(submit_request);
	thread_pool_destroy(pool);
}

static void read_and_go_on(void *reader)
{
	reader_pread(reader);
	if (reader_next(reader))
		thread_pool_submit(pool, read_and_go_on, reader);
}

static void run_reads(void)
{
	reads_open();
	pool = thread_pool_create(tasks_workers(), reads.depth);
	meter_start();
	for (unsigned i = 0; i < reads.depth; i++) {
		if (reader_next(&reads.readers[i]))
			thread_pool_submit(pool, read_and_go_on, &reads.readers[i]);
	}
	meter_stop();
	thread_pool_destroy(pool);
}

const struct workload workloads[] = {
	{"execute", run_execute},
	{"round-trip", run_round_trip},
	{"load", run_load},
	{"reads", run_reads},
	{0},
};
