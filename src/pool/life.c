/* A pool's life: create, shut down, destroy. */
#include "crew/self.h"
#include "homes/loop.h"
#include "io/fiber.h"
#include "observe/trace.h"
#include "os/cpus.h"
#include "os/thread.h"
#include "pool/drivers.h"
#include "pool/error.h"
#include "pool/options.h"
#include "pool/pool.h"
#include "pool/supervisor.h"
#include "tasks/loop.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static _Atomic uint64_t pools_made;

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

static bool has_calls(const struct ringpool *pool, uint64_t at_least)
{
	stripe_set_for_each (number, &pool->used_stripes)
		if (atomic_load(&pool->stripes[number].calls) >= at_least)
			return true;
	return false;
}

static void wait_for_calls(struct ringpool *pool)
{
	for (unsigned round = 0; has_calls(pool, HOLD_MEMORY);)
		back_off(&round);
	happens_after(&pool->stripes);
}

static void pool_free(struct pool *pool)
{
	run_queue_wait_for_writers(&pool->tasks);
	wait_for_calls(&pool->shared);
	run_queue_destroy(&pool->tasks);
	stacks_destroy(&pool->stacks);
	pthread_mutex_destroy(&pool->reporting.lock);
	pthread_mutex_destroy(&pool->reconfigure_lock);
	crew_destroy(&pool->io.crew);
	crew_destroy(&pool->tasks.crew);
	bell_close(&pool->shared.supervisor.bell);
	if (pool->shared.phase)
		munmap((void *)pool->shared.phase, sizeof(*pool->shared.phase));
	free(pool);
}

static struct ringpool *pool_allocate(const struct ringpool_options *options)
{
	struct pool *const whole = aligned_alloc(CACHE_LINE, sizeof(*whole));

	if (!whole)
		return NULL;
	memset(whole, 0, sizeof(*whole));

	struct ringpool *const pool = &whole->shared;

	pool->phase = map_phase();
	pool->tasks = &whole->tasks.crew;
	pool->io = &whole->io.crew;
	pool->reporting = &whole->reporting;
	pool->helpers = &whole->helpers;
	pool->stacks = &whole->stacks;
	pool->process = process_id();
	pool->identity = atomic_fetch_add(&pools_made, 1) + 1;
	atomic_init(&pool->cpus, usable_cpus());
	pool->options = *options;
	pool->options.name = pool->name;
	snprintf(pool->name, sizeof(pool->name), "%s", options->name ? options->name : "ringpool");
	mailbox_init(&pool->supervisor);
	helpers_init(pool->helpers, pool->name, &pool->supervisor.bell);
	stacks_init(pool->stacks, fiber_stack_size(options));
	crew_init(pool->tasks, pool, &task_crew_type);
	crew_init(pool->io, pool, &io_crew_type);
	job_queue_init(&whole->io.queue, &whole->io.deadlines);
	pthread_mutex_init(&whole->reconfigure_lock, NULL);
	pthread_mutex_init(&whole->reporting.lock, NULL);
	if (pool->phase && run_queue_init(&whole->tasks) == 0)
		return pool;
	pool_free(whole);
	return NULL;
}

static int pool_start(struct pool *pool)
{
	const int err = thread_start(&pool->supervisor, 0, supervisor_main, &pool->shared);

	if (err)
		return error_explain(err, pool->shared.driver.kind);
	latch_wait(&pool->ready);
	if (!pool->start_error)
		return 0;
	pool_advance(&pool->shared, PHASE_STOPPING);
	pthread_join(pool->supervisor, NULL);
	return error_explain(pool->start_error, pool->shared.driver.kind);
}

int pool_create(struct ringpool **pool, const struct ringpool_options *options, bool may_fall_back)
{
	struct ringpool_options defaults;
	struct driver_choice driver;

	error_clear();
	if (!pool)
		return error_say(-EINVAL, "pool must not be NULL");
	*pool = NULL;
	if (!options) {
		ringpool_options_init(&defaults);
		options = &defaults;
	}
	if (options_check(options) || driver_choose(&driver, options, may_fall_back))
		return -EINVAL;

	struct ringpool *const made = pool_allocate(options);

	if (!made)
		return error_say(-ENOMEM, "out of memory");
	made->driver = driver;
	if (options->trace_signal)
		trace_install(options->trace_signal);

	int err = pool_configure(made, options);

	if (!err)
		err = pool_start(pool_of(made));
	if (err)
		pool_free(pool_of(made));
	else
		*pool = made;
	return err;
}

int ringpool_create(struct ringpool **pool, const struct ringpool_options *options)
{
	return pool_create(pool, options, true);
}

void pool_advance(struct ringpool *pool, enum phase phase)
{
	uint32_t now = pool_phase(pool);

	pool_enter(pool, HOLD_MEMORY);
	while (now < phase && !atomic_compare_exchange_weak(pool->phase, &now, phase))
		;
	atomic_fetch_add(&pool->tasks->generation, 1);
	pool_call_supervisor(pool);
	pool_leave(pool, HOLD_MEMORY);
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
	return pool && pool_phase(pool) != PHASE_RUNNING;
}

/* A job is accepted before it finishes, so if the sums agree in this order, there was an instant
 * with no job. */
bool pool_has_finished_all(const struct ringpool *pool)
{
	const uint64_t finished =
		crew_count(pool->tasks, COUNT_FINISHED) + crew_count(pool->io, COUNT_FINISHED);

	race_point();
	return finished == crew_accepted(pool->tasks) + crew_accepted(pool->io);
}

bool pool_is_publishing(const struct ringpool *pool)
{
	return crew_count(pool->tasks, COUNT_PUBLISHING) || crew_count(pool->io, COUNT_PUBLISHING);
}

static bool crew_is_quiet(const struct crew *crew)
{
	return !atomic_load(&crew->line.lengths) && !places_in_use(crew) &&
	       !quota_placeless(&crew->quotas);
}

bool pool_is_quiet(const struct ringpool *pool)
{
	return !has_calls(pool, HOLD_TERMINATION) && crew_is_quiet(pool->tasks) &&
	       crew_is_quiet(pool->io);
}

static bool is_idle(struct waiter *waiter, uint32_t seen)
{
	struct ringpool *const pool = container_of(waiter->event, struct ringpool, idle_event);

	(void)seen;
	if (!pool_has_finished_all(pool))
		return false;
	for (unsigned round = 0; pool_is_publishing(pool);)
		back_off(&round);
	happens_after(pool);
	return true;
}

static bool wait_until_idle(struct ringpool *pool, uint64_t deadline)
{
	return !waiter_wait(&(struct waiter){&pool->idle_event, deadline}, is_idle, waiter_sleep);
}

static bool wait_until_terminated(struct ringpool *pool, uint64_t deadline)
{
	for (enum phase phase; (phase = pool_phase(pool)) != PHASE_TERMINATED;)
		if (!futex_wait(pool->phase, phase, deadline))
			return false;
	happens_after(pool);
	return true;
}

static int check_may_wait(struct ringpool *pool)
{
	const int err = pool_check(pool);

	if (err)
		return err;
	return self.must_not_wait || self_is_inside(pool) ? -EDEADLK : 0;
}

static int wait_for_pool(struct ringpool *pool, uint64_t timeout_ns,
			 bool (*wait)(struct ringpool *, uint64_t))
{
	const int err = check_may_wait(pool);

	if (err)
		return err;
	pool_enter(pool, HOLD_MEMORY);
	const bool reached = wait(pool, deadline_after(timeout_ns));

	pool_leave(pool, HOLD_MEMORY);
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
		if (crew_unended(pool->tasks) || crew_unended(pool->io))
			err = -ETIMEDOUT;
		pool_advance(pool, PHASE_STOPPING);
	}
	pthread_join(pool_of(pool)->supervisor, NULL);
	pool_free(pool_of(pool));
	return err;
}
