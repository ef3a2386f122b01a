/* How soon a crew grows to start tasks that block. */
#include "workloads.h"

#include "harness.h"
#include "meter.h"
#include "spin.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#define SPINS_BETWEEN_LOOKS 10000

static pthread_rwlock_t until_all_started = PTHREAD_RWLOCK_INITIALIZER;
static atomic_bool all_started;
static sem_t computing;

static void compute(void *arg)
{
	(void)arg;
	sem_post(&computing);
	while (!atomic_load(&all_started))
		spin(SPINS_BETWEEN_LOOKS);
}

static void start_and_block(void *id)
{
	job_end((uintptr_t)id);
	pthread_rwlock_rdlock(&until_all_started);
	pthread_rwlock_unlock(&until_all_started);
}

/* A job ends when its task starts. With `computing=1`, another task computes all the while. */
void run_growth(void)
{
	struct ringpool_options options;

	ringpool_options_init(&options);
	options.tasks.max_workers = job_count + 1;
	start_pool(&options);
	pthread_rwlock_wrlock(&until_all_started);
	sem_init(&computing, 0, 0);
	if (setting("computing", 0)) {
		must(ringpool_execute(pool, compute, NULL), "ringpool_execute");
		while (sem_wait(&computing) < 0)
			;
	}

	meter_start();
	for (uintptr_t id = 1; id <= job_count; id++) {
		job_begin(id);
		must(ringpool_execute(pool, start_and_block, (void *)id), "ringpool_execute");
	}
	meter_stop();

	atomic_store(&all_started, true);
	pthread_rwlock_unlock(&until_all_started);
	stop_pool();
}
