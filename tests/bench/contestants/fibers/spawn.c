/*
 * A fiber starts `batch` empty fibers, waits for them, and does so again. It has the only home, so
 * a whole batch exists before any of it runs.
 *
 * They are spawned, and counted by a group's holds as with Go's WaitGroup. With `jobs=1` each is a
 * job in that group, which could also be cancelled and has a result.
 */
#include "workloads.h"

#include "harness.h"
#include "meter.h"

#include <stdlib.h>

static uint64_t batch;
static struct ringpool_group *group;
static struct ringpool_job *jobs;

static void end_spawned(void *id)
{
	job_end((uintptr_t)id);
	must(ringpool_group_release(group), "ringpool_group_release");
}

static void spawn_batch(uintptr_t first, unsigned count)
{
	must(ringpool_group_hold(group, count), "ringpool_group_hold");
	for (uintptr_t id = first; id < first + count; id++) {
		job_begin(id);
		must(ringpool_spawn(pool, RINGPOOL_ANY_HOME, end_spawned, (void *)id), "spawn");
	}
}

static int64_t end_submitted(void *id)
{
	job_end((uintptr_t)id);
	return 0;
}

static void submit_batch(uintptr_t first, unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		jobs[i].group = group;
		ringpool_prep_fiber(&jobs[i], end_submitted, (void *)(first + i));
		job_begin(first + i);
		must(ringpool_submit(pool, &jobs[i], NULL), "ringpool_submit");
	}
}

static int64_t run_batches(void *arg)
{
	(void)arg;
	meter_start();
	for (uint64_t done = 0; done < job_count; done += batch) {
		const unsigned count = job_count - done < batch ? job_count - done : batch;

		if (jobs)
			submit_batch(done + 1, count);
		else
			spawn_batch(done + 1, count);
		must(ringpool_group_wait(group, RINGPOOL_FOREVER), "ringpool_group_wait");
	}
	meter_stop();
	return 0;
}

void run_spawn(void)
{
	batch = setting_positive("batch", 100);
	if (setting("jobs", 0))
		jobs = allocate(batch, sizeof(*jobs));
	must(ringpool_group_create(&group), "ringpool_group_create");
	start_pool(batch + 1);
	run_fiber(run_batches);
	stop_pool();
	must(ringpool_group_destroy(group), "ringpool_group_destroy");
	free(jobs);
}
