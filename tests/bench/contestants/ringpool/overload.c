/*
 * An open-loop load on ringpool. This is a program of its own because it needs calls that older
 * libraries lack, and bench-ringpool must still load those.
 */
#include "workloads.h"

#include "harness.h"
#include "load.h"
#include "meter.h"
#include "tasks.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

static struct ringpool_job *requests;
static uint32_t check_flags;
static _Atomic uint64_t requests_shed;

static uint64_t chore_spins;
static _Atomic uint64_t chores_done;
static atomic_bool stopping;

static int64_t serve(void *id)
{
	request_serve(id);
	return 0;
}

static void take_outcome(struct ringpool_job *job, int64_t result)
{
	if (job->outcome == RINGPOOL_DISCARDED) {
		atomic_fetch_add(&requests_shed, 1);
		request_shed(job->data);
	} else {
		must(result, "a request");
	}
}

static bool submit_request(void *id)
{
	struct ringpool_job *job = &requests[(uintptr_t)id - 1];

	job->data = id;
	job->flags = request_is_check(id) ? check_flags : 0;
	ringpool_prep_task(job, serve, id);

	const int error = ringpool_submit(pool, job, take_outcome);

	if (error != -EAGAIN)
		must(error, "ringpool_submit");
	return error == 0;
}

static int64_t do_chore(void *arg)
{
	(void)arg;
	if (!atomic_load(&stopping)) {
		load_compute(chore_spins);
		atomic_fetch_add(&chores_done, 1);
	}
	return 0;
}

static void repeat_chore(struct ringpool_job *job, int64_t result)
{
	must(result, "a chore");
	if (!atomic_load(&stopping))
		must(ringpool_submit(pool, job, repeat_chore), "ringpool_submit");
}

/* The endless load: `chores` tasks that compute, each submitted again when it completes. */
static struct ringpool_job *start_chores(void)
{
	const uint64_t count = setting("chores", 0);
	const uint32_t flags = setting("background", 0) ? RINGPOOL_BACKGROUND : 0;
	struct ringpool_job *chores = count ? allocate(count, sizeof(*chores)) : NULL;

	chore_spins = setting("chore_spins", 0);
	for (uint64_t i = 0; i < count; i++) {
		chores[i].flags = flags;
		ringpool_prep_task(&chores[i], do_chore, NULL);
		repeat_chore(&chores[i], 0);
	}
	return chores;
}

/* The crew has as many workers as the peers have or, with `grow=1`, the default sizes. */
static struct ringpool_options server_options(void)
{
	const unsigned workers = tasks_workers();
	struct ringpool_options options;

	ringpool_options_init(&options);
	if (setting("shed", 0))
		ringpool_preset_server(&options);
	if (!setting("grow", 0))
		options.tasks.core_workers = options.tasks.max_workers = workers;
	options.tasks.queue_limit = tasks_queue();
	return options;
}

static void check_shed_count(void)
{
	const uint64_t seen = atomic_load(&requests_shed);
	struct ringpool_stats stats;

	ringpool_get_stats(pool, &stats);
	if (stats.tasks.shed != seen)
		fail("%" PRIu64 " requests were discarded, but the pool shed %" PRIu64, seen,
		     stats.tasks.shed);
}

static void run_load(void)
{
	const struct ringpool_options options = server_options();

	check_flags = setting("urgent", 0) ? RINGPOOL_URGENT : 0;
	requests = allocate(job_count, sizeof(*requests));
	start_pool(&options);

	struct ringpool_job *chores = start_chores();

	load_measure(submit_request);
	meter_add_figure("chores", atomic_load(&chores_done));
	atomic_store(&stopping, true);

	check_shed_count();
	stop_pool();
	free(chores);
	free(requests);
}

const struct workload workloads[] = {
	{"load", run_load},
	{0},
};
