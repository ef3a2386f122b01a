/*
 * ringpool-cp: copies files through a pool.
 *
 * Tasks do what blocks: operands.c reads the arguments, tree.c lists directories, and batch.c opens
 * and publishes files. Callbacks move the data, in transfer.c. The main thread only watches.
 */
#include "batch.h"
#include "operands.h"
#include "options.h"
#include "progress.h"
#include "report.h"
#include "stop.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_WORKERS 16

/* Descriptors: the process's own; a task worker's and an IO worker's, with a directory in hand. */
#define FIXED_FDS 16
#define WORKER_FDS 10

/* How many progress intervals a stop waits for tasks, which may be stuck in a system call. */
#define STOP_PATIENCE 12

static unsigned clamp(uint64_t value, unsigned min, unsigned max)
{
	if (value < min)
		return min;
	return value < max ? (unsigned)value : max;
}

/* Returns how many descriptors the workers may use. A quarter is left for inherited ones. */
static uint64_t descriptor_budget(void)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);

	const uint64_t usable = limit.rlim_cur - limit.rlim_cur / 4;

	return usable > FIXED_FDS + WORKER_FDS ? usable - FIXED_FDS : WORKER_FDS;
}

static void on_worker_stop(enum ringpool_crew crew, uint32_t number, void *arg)
{
	(void)crew;
	(void)number;
	(void)arg;
	batch_free();
}

static int create_pool(struct ringpool **pool, bool with_progress)
{
	struct ringpool_options config;

	ringpool_options_init(&config);

	/* Two workers to a CPU: one opens files while the other's data is on a ring. */
	const unsigned cpus = config.io.max_workers;
	const uint64_t budget = descriptor_budget();
	const unsigned affordable = clamp(budget / (UINT64_C(2) * WORKER_FDS), 1, MAX_WORKERS);
	const unsigned workers = clamp(UINT64_C(2) * cpus, 1, affordable);

	config.name = "cp";
	config.on_worker_stop = on_worker_stop;
	config.io.max_workers = clamp(cpus, 1, workers);
	config.tasks.max_workers = workers + with_progress;
	config.tasks.growth = RINGPOOL_GROW_EAGER;
	config.tasks.queue_limit = RINGPOOL_UNBOUNDED; /* directories found and not yet entered */

	const uint64_t share = budget / config.tasks.max_workers;
	const uint64_t for_files = share > WORKER_FDS ? share - WORKER_FDS : 0;

	batch_configure(clamp(for_files / BATCH_FDS_PER_FILE, 1, BATCH_MAX_FILES));
	return ringpool_create(pool, &config);
}

static int copy(struct ringpool *pool, bool with_progress)
{
	struct ringpool_job job = {0};
	int error = stop_watch(pool);

	if (error)
		return error;
	if (with_progress)
		progress_start(pool);

	ringpool_prep_task(&job, operands_copy, pool);
	error = ringpool_submit(pool, &job, NULL);
	if (error)
		return error;

	for (int patience = STOP_PATIENCE; ringpool_wait(&job, PROGRESS_INTERVAL) == -ETIMEDOUT;) {
		if (stop_signal() && --patience == 0)
			stop_deliver();
		if (with_progress)
			progress_draw();
	}
	return 0;
}

int main(int argc, char **argv)
{
	const bool with_progress = isatty(STDERR_FILENO);
	struct ringpool *pool;

	setlocale(LC_CTYPE, "");
	setvbuf(stderr, NULL, _IOLBF, 0);
	options_parse(argc, argv);

	if (create_pool(&pool, with_progress) < 0) {
		fprintf(stderr, "ringpool-cp: %s\n", ringpool_last_error());
		return EXIT_FAILURE;
	}

	const int error = copy(pool, with_progress);

	ringpool_destroy(pool, RINGPOOL_FOREVER);
	if (error)
		report_error(error, "cannot start");
	if (stop_signal())
		report_stop(stop_signal());

	const int status = report_finish();

	stop_deliver();
	return status;
}
