#include "workloads.h"

#include "harness.h"
#include "meter.h"

#include <semaphore.h>
#include <stdatomic.h>

/* How many submits may be outstanding. */
#define WINDOW 4096

struct ringpool_spill *spill;

static struct ringpool *pool;
static sem_t window, all_ended;

void must_spill(int result)
{
	if (result < 0)
		fail("%s", ringpool_spill_last_error());
}

void open_spill(unsigned workers, uint64_t flags, ringpool_spill_handler_fn *handler)
{
	struct ringpool_options pool_options;
	struct ringpool_spill_options options;

	ringpool_options_init(&pool_options);
	pool_options.tasks.core_workers = pool_options.tasks.max_workers = workers;
	must(ringpool_create(&pool, &pool_options), "ringpool_create");
	ringpool_spill_options_init(&options);
	options.mode = RINGPOOL_SPILL_ALWAYS;
	options.flags = flags;
	must_spill(ringpool_spill_open(&spill, pool, setting_text("store"), &options));
	if (handler) {
		must_spill(ringpool_spill_register(spill, "job", handler, NULL));
		must_spill(ringpool_spill_start(spill));
	}
}

void close_spill(void)
{
	must_spill(ringpool_spill_close(spill, 0));
	must(ringpool_destroy(pool, RINGPOOL_FOREVER), "ringpool_destroy");
}

static void on_stored(int result, void *arg)
{
	(void)arg;
	must_spill(result);
	sem_post(&window);
}

void submit_all(void)
{
	sem_init(&window, 0, WINDOW);
	for (struct payload payload = {.id = 1}; payload.id <= job_count; payload.id++) {
		sem_wait(&window);
		job_begin(payload.id);
		must_spill(ringpool_spill_submit_async(spill, "job", &payload, sizeof(payload),
						       on_stored, NULL));
	}
}

static int handle(const struct ringpool_spill_job *job, void *arg)
{
	static _Atomic uint64_t ended;

	(void)arg;
	job_end(((const struct payload *)job->payload)->id);
	if (++ended == job_count)
		sem_post(&all_ended);
	return 0;
}

/* Each job is stored, run and removed. The store may hold delayed jobs and so never be empty,
 * which leaves the close as the way to wait for the last removal. */
void run_flow(void)
{
	sem_init(&all_ended, 0, 0);
	open_spill(1, 0, handle);
	meter_start();
	submit_all();
	sem_wait(&all_ended);
	close_spill();
	meter_stop();
}

const struct workload workloads[] = {
	{"consumers", run_consumers},
	{"flow", run_flow},
	{"pickup", run_pickup},
	{0},
};
