#include "workloads.h"

#include "harness.h"
#include "meter.h"
#include "reads.h"
#include "tasks.h"

#include <stdlib.h>

static struct ringpool_job *jobs;

static uint64_t id_of(const struct ringpool_job *job)
{
	return (uintptr_t)job->data;
}

static void begin(struct ringpool_job *job, uint64_t id)
{
	job->data = (void *)(uintptr_t)id;
	job_begin(id);
}

void measure_follow_ups(unsigned count, unsigned homes, unsigned in_flight, ringpool_done_fn *start)
{
	struct ringpool_options options;

	ringpool_options_init(&options);
	options.io.core_workers = options.io.max_workers = homes;
	if (options.io.max_inflight < in_flight)
		options.io.max_inflight = in_flight;
	start_pool(&options);
	jobs = allocate(in_flight, sizeof(*jobs));

	meter_start();
	for (unsigned i = 0; i < count; i++) {
		ringpool_prep_nop(&jobs[i]);
		must(ringpool_submit_to(pool, i % homes + 1, &jobs[i], start),
		     "ringpool_submit_to");
	}
	must(ringpool_wait_idle(pool, RINGPOOL_FOREVER), "ringpool_wait_idle");
	meter_stop();

	stop_pool();
	free(jobs);
}

static void next_link(struct ringpool_job *job, int64_t result)
{
	const uint64_t id = id_of(job);

	must(result, "nop");
	if (id > 0)
		job_end(id);
	if (id == job_count)
		return;
	begin(job, id + 1);
	ringpool_prep_nop(job);
	must(ringpool_submit(pool, job, next_link), "ringpool_submit");
}

void run_chain(void)
{
	measure_follow_ups(1, 1, 1, next_link);
}

static void next_read(struct ringpool_job *job, int64_t result)
{
	struct reader *reader = &reads.readers[job - jobs];

	if (reader->id > 0)
		reader_done(reader, result);
	if (!reader_next(reader))
		return;
	ringpool_prep_read(job, reads.fd, reader->buffer, READ_SIZE, reader->offset);
	must(ringpool_submit(pool, job, next_read), "ringpool_submit");
}

void run_reads(void)
{
	reads_open();
	measure_follow_ups(reads.depth, tasks_workers(), reads.depth, next_read);
}

static void end_timer(struct ringpool_job *job, int64_t result)
{
	must(result, "sleep");
	job_end(id_of(job));
}

/*
 * One callback starts them all, so all are in flight together. They fall due in random order, at a
 * rate that does not depend on their number.
 */
static void start_timers(struct ringpool_job *first, int64_t result)
{
	must(result, "nop");
	for (uint64_t id = 1; id <= job_count; id++) {
		struct ringpool_job *job = &first[id - 1];

		begin(job, id);
		ringpool_prep_sleep(job, (job_count + scramble(id) % job_count) * 200);
		must(ringpool_submit(pool, job, end_timer), "ringpool_submit");
	}
}

void run_timers(void)
{
	measure_follow_ups(1, 1, job_count, start_timers);
}

static void do_nothing(void *arg)
{
	(void)arg;
}

/* One read at a time from outside. With `blocked=1` the task crew is stuck, and tasks wait. */
void run_read_latency(void)
{
	const unsigned workers = tasks_workers(), blocked = setting("blocked", 0) ? workers : 0;
	const struct ringpool_options options = task_options(workers, workers);
	struct ringpool_job job = {0};

	reads_open();
	start_pool(&options);
	block_workers(blocked);
	for (unsigned i = 0; i < blocked; i++)
		must(ringpool_execute(pool, do_nothing, NULL), "ringpool_execute");

	meter_start();
	for (struct reader *reader = reads.readers; reader < reads.readers + reads.depth;
	     reader++) {
		while (reader_next(reader)) {
			ringpool_prep_read(&job, reads.fd, reader->buffer, READ_SIZE,
					   reader->offset);
			reader_done(reader, ringpool_run(pool, &job));
		}
	}
	meter_stop();

	release_workers();
	stop_pool();
}
