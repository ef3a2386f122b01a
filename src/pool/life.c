/* A pool's life: create, shut down, destroy. */
#include "crew/self.h"
#include "os/cpus.h"
#include "os/thread.h"
#include "pool/error.h"
#include "pool/options.h"
#include "pool/pool.h"
#include "pool/supervisor.h"
#include "pool/trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* A forked child finds this page zeroed. That costs a submit one load, where getpid() would cost
 * more than the job. */
static _Atomic uint32_t *map_phase(void)
{
	_Atomic uint32_t *const phase = mmap(NULL, sizeof(*phase), PROT_READ | PROT_WRITE,
					     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (phase == MAP_FAILED)
		return NULL;
	madvise((void *)phase, sizeof(*phase), MADV_WIPEONFORK);
	atomic_init(phase, PHASE_RUNNING);
	return phase;
}

static struct ringpool *pool_allocate(const struct ringpool_options *options)
{
	struct ringpool *const pool = aligned_alloc(CACHE_LINE, sizeof(*pool));

	if (!pool)
		return NULL;
	memset(pool, 0, sizeof(*pool));

	struct commons *const commons = &pool->commons;

	commons->phase = map_phase();
	if (!commons->phase) {
		free(pool);
		return NULL;
	}
	commons->tasks = &pool->tasks;
	commons->io = &pool->io;
	commons->cpus = usable_cpus();
	commons->options = *options;
	commons->options.name = commons->name;
	snprintf(commons->name, sizeof(commons->name), "%s",
		 options->name ? options->name : "ringpool");
	crew_init(&pool->tasks, commons, RINGPOOL_TASK_CREW);
	crew_init(&pool->io, commons, RINGPOOL_IO_CREW);
	pthread_mutex_init(&pool->reconfigure_lock, NULL);
	pthread_mutex_init(&pool->reporting.lock, NULL);
	return pool;
}

static void pool_free(struct ringpool *pool)
{
	for (unsigned round = 0; atomic_load(&pool->commons.visitors);)
		back_off(&round);
	happens_after(&pool->commons.visitors);
	pthread_mutex_destroy(&pool->reporting.lock);
	pthread_mutex_destroy(&pool->reconfigure_lock);
	crew_destroy(&pool->io);
	crew_destroy(&pool->tasks);
	munmap((void *)pool->commons.phase, sizeof(*pool->commons.phase));
	free(pool);
}

static int pool_start(struct ringpool *pool)
{
	const int err = thread_start(&pool->supervisor, 0, supervisor_main, pool);

	if (err)
		return error_explain(err);
	latch_wait(&pool->ready, NEVER);
	if (!pool->start_error)
		return 0;
	pool_advance(pool, PHASE_STOPPING);
	pthread_join(pool->supervisor, NULL);
	return error_explain(pool->start_error);
}

int ringpool_create(struct ringpool **pool, const struct ringpool_options *options)
{
	struct ringpool_options defaults;

	error_clear();
	if (!pool)
		return error_say(-EINVAL, "pool must not be NULL");
	*pool = NULL;
	if (!options) {
		ringpool_options_init(&defaults);
		options = &defaults;
	}
	if (options_check(options))
		return -EINVAL;

	struct ringpool *const new = pool_allocate(options);

	if (!new)
		return error_say(-ENOMEM, "out of memory");
	if (options->trace_signal)
		trace_install(options->trace_signal);

	int err = pool_configure(new, options);

	if (!err)
		err = pool_start(new);
	if (err)
		pool_free(new);
	else
		*pool = new;
	return err;
}

void pool_advance(struct ringpool *pool, enum phase phase)
{
	struct commons *const commons = &pool->commons;
	uint32_t now = commons_phase(commons);

	commons_enter(commons);
	while (now < phase && !atomic_compare_exchange_weak(commons->phase, &now, phase))
		;
	bell_ring(&commons->supervisor);
	commons_leave(commons);
}

void ringpool_shutdown(struct ringpool *pool)
{
	if (!pool_check(pool))
		pool_advance(pool, PHASE_DRAINING);
}

void ringpool_shutdown_now(struct ringpool *pool)
{
	if (!pool_check(pool))
		pool_advance(pool, PHASE_STOPPING);
}

bool ringpool_is_shutdown(const struct ringpool *pool)
{
	return pool && commons_phase(&pool->commons) != PHASE_RUNNING;
}

/* A job is accepted before it finishes, so if the sums agree in this order, there was an instant
 * with no job. */
bool pool_is_idle(struct ringpool *pool)
{
	const uint64_t finished =
		crew_count(&pool->tasks, COUNT_FINISHED) + crew_count(&pool->io, COUNT_FINISHED);

	race_point();
	if (finished !=
	    crew_count(&pool->tasks, COUNT_ACCEPTED) + crew_count(&pool->io, COUNT_ACCEPTED))
		return false;
	for (unsigned round = 0;
	     crew_count(&pool->tasks, COUNT_PUBLISHING) || crew_count(&pool->io, COUNT_PUBLISHING);)
		back_off(&round);
	happens_after(&pool->commons);
	return true;
}

static bool wait_until_idle(struct ringpool *pool, uint64_t deadline)
{
	struct commons *const commons = &pool->commons;
	bool idle;
	uint32_t hints;

	/* Watch, then count. Pairs with count-then-look in commons_hint_idle(). */
	atomic_fetch_add(&commons->idle_watchers, 1);
	do {
		hints = atomic_load(&commons->idle_hints);
		idle = pool_is_idle(pool);
	} while (!idle && futex_wait(&commons->idle_hints, hints, deadline));
	atomic_fetch_sub(&commons->idle_watchers, 1);
	return idle;
}

static bool wait_until_terminated(struct ringpool *pool, uint64_t deadline)
{
	for (enum phase phase; (phase = commons_phase(&pool->commons)) != PHASE_TERMINATED;)
		if (!futex_wait(pool->commons.phase, phase, deadline))
			return false;
	happens_after(&pool->commons);
	return true;
}

static int check_may_wait(struct ringpool *pool)
{
	const int err = pool_check(pool);

	if (err)
		return err;
	return self.must_not_wait || self_is_inside(&pool->commons) ? -EDEADLK : 0;
}

static int wait_for_pool(struct ringpool *pool, uint64_t timeout_ns,
			 bool (*wait)(struct ringpool *, uint64_t))
{
	const int err = check_may_wait(pool);

	if (err)
		return err;
	commons_enter(&pool->commons);
	const bool reached = wait(pool, deadline_after(timeout_ns));

	commons_leave(&pool->commons);
	return reached ? 0 : -ETIMEDOUT;
}

int ringpool_wait_idle(struct ringpool *pool, uint64_t timeout_ns)
{
	return wait_for_pool(pool, timeout_ns, wait_until_idle);
}

int ringpool_await_termination(struct ringpool *pool, uint64_t timeout_ns)
{
	return wait_for_pool(pool, timeout_ns, wait_until_terminated);
}

int ringpool_destroy(struct ringpool *pool, uint64_t grace_ns)
{
	int err = check_may_wait(pool);

	if (err)
		return err;
	pool_advance(pool, PHASE_DRAINING);
	if (!wait_until_terminated(pool, deadline_after(grace_ns))) {
		if (crew_unended(&pool->tasks) || crew_unended(&pool->io))
			err = -ETIMEDOUT;
		pool_advance(pool, PHASE_STOPPING);
	}
	pthread_join(pool->supervisor, NULL);
	pool_free(pool);
	return err;
}
