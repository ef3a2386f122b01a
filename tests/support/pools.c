/* Making, filling and ending pools. */
#include "harness.h"

bool on_uring(void)
{
	const char *const driver = getenv("RINGPOOL_DRIVER");

	return !driver || strcmp(driver, "epoll") != 0;
}

struct ringpool_options default_options(void)
{
	struct ringpool_options options;

	ringpool_options_init(&options);
	return options;
}

struct ringpool_crew_options *crew_options(struct ringpool_options *options,
					   enum ringpool_crew crew)
{
	return crew == RINGPOOL_TASK_CREW ? &options->tasks : &options->io;
}

struct ringpool_options sized_options(enum ringpool_crew crew, uint32_t workers, uint32_t queue)
{
	struct ringpool_options options = default_options();
	struct ringpool_crew_options *sizes = crew_options(&options, crew);

	sizes->max_workers = workers;
	sizes->max_inflight = 1;
	sizes->queue_limit = queue;
	sizes->growth = RINGPOOL_GROW_EAGER;
	return options;
}

struct ringpool_options homes_options(uint32_t homes)
{
	struct ringpool_options options = default_options();

	options.io.core_workers = homes;
	options.io.max_workers = homes;
	return options;
}

struct ringpool *pool_from(struct ringpool_options options)
{
	struct ringpool *pool;

	if (ringpool_create(&pool, &options) != 0)
		fail_at(__FILE__, __LINE__, "create failed: %s", ringpool_last_error());
	return pool;
}

struct ringpool *pool_default(void)
{
	return pool_from(default_options());
}

struct ringpool_crew_stats crew_stats(struct ringpool *pool, enum ringpool_crew crew)
{
	struct ringpool_stats stats;

	require_eq(ringpool_get_stats(pool, &stats), 0);
	return crew == RINGPOOL_TASK_CREW ? stats.tasks : stats.io;
}

void pool_settle(struct ringpool *pool)
{
	require_eq(ringpool_wait_idle(pool, hang_ns()), 0);
}

void pool_finish(struct ringpool *pool)
{
	pool_settle(pool);
	for (int crew = RINGPOOL_TASK_CREW; crew <= RINGPOOL_IO_CREW; crew++) {
		const struct ringpool_crew_stats stats = crew_stats(pool, crew);

		require_eq(stats.ran + stats.cancelled + stats.expired + stats.discarded,
			   stats.accepted);
		require_eq(stats.queued, 0);
		require_eq(stats.running, 0);
	}
	require_eq(ringpool_destroy(pool, hang_ns()), 0);
}

void with_default_pool(void (*fn)(struct ringpool *), bool as_task)
{
	struct ringpool *pool = pool_default();

	if (as_task)
		in_task(pool, fn);
	else
		fn(pool);
	pool_finish(pool);
}

uint32_t usable_cpus(void)
{
	return default_options().io.max_workers;
}

struct ringpool_group *group_new(void)
{
	struct ringpool_group *group;

	require_eq(ringpool_group_create(&group), 0);
	return group;
}

void full_pool_start(struct full_pool *full, enum ringpool_crew crew,
		     struct ringpool_options options)
{
	const int queue = (int)crew_options(&options, crew)->queue_limit;

	require(queue <= LENGTH(full->queued));
	*full = (struct full_pool){.pool = pool_from(options)};
	gate_init(&full->gate);
	submit_gated(full->pool, crew, &full->gate, &full->running, 1);
	AWAIT(crew == RINGPOOL_TASK_CREW ? full->gate.arrived == 1
					 : crew_stats(full->pool, crew).running == 1);
	submit_gated(full->pool, crew, &full->gate, full->queued, queue);
}

void full_pool_finish(struct full_pool *full)
{
	gate_open(&full->gate);
	pool_finish(full->pool);
}
