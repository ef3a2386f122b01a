/* Statistics: exact when the pool is still, and counted before a completion can be seen. */
#include "harness.h"

static struct ringpool_job job;

TEST_CREWS(a_new_pool_has_only_its_core_worker, crew)
{
	struct ringpool *pool = pool_default();
	const struct ringpool_crew_stats stats = crew_stats(pool, crew);

	require(stats.workers == 1 && stats.largest_workers == 1 && stats.workers_started == 1);
	require(stats.accepted == 0 && stats.refused == 0 && stats.saturated == 0);
	require(stats.busy_workers == 0 && stats.start_failures == 0);
	pool_finish(pool);
}

TEST_CREWS(each_fate_of_a_job_has_its_counter, crew)
{
	struct full_pool full;

	full_pool_start(&full, crew, sized_options(crew, 1, 3));
	prep_quick(&job, crew);
	require_eq(ringpool_submit(full.pool, &job, NULL), -EAGAIN);

	struct ringpool_crew_stats stats = crew_stats(full.pool, crew);
	require(stats.accepted == 4 && stats.queued == 3 && stats.running == 1 && stats.ran == 0);
	require(stats.refused == 1 && stats.saturated == 1 && stats.busy_workers == 1);

	for (int i = 0; i < 2; i++) {
		require_eq(ringpool_cancel(&full.queued[i]), 0);
		require_end(&full.queued[i], RINGPOOL_CANCELLED, -ECANCELED);
	}
	job.timeout_ns = RINGPOOL_MS(1);
	require_eq(ringpool_run(full.pool, &job), -ETIMEDOUT);
	gate_open(&full.gate);
	pool_settle(full.pool);
	AWAIT(crew_stats(full.pool, crew).busy_workers == 0);
	ringpool_shutdown(full.pool);
	require_eq(ringpool_submit(full.pool, &job, NULL), -ESHUTDOWN);

	stats = crew_stats(full.pool, crew);
	require(stats.accepted == 5 && stats.ran == 2 && stats.cancelled == 2 &&
		stats.expired == 1);
	require(stats.refused == 2 && stats.saturated == 1 && stats.discarded == 0);
	require_eq(crew_stats(full.pool, !crew).accepted, 0);
	pool_finish(full.pool);
}

static enum ringpool_crew counted_crew;
static uint64_t completions;

static void check_the_count(struct ringpool_job *done, int64_t result UNUSED)
{
	require_eq(crew_stats(done->data, counted_crew).ran, ++completions);
	if (completions < 1000)
		require_eq(ringpool_submit(done->data, done, check_the_count), 0);
}

TEST_CREWS(an_outcome_is_counted_before_it_can_be_seen, crew)
{
	struct ringpool *pool = pool_default();

	prep_quick(&job, crew);
	while (completions < 500) {
		require_eq(ringpool_run(pool, &job), 0);
		require_eq(crew_stats(pool, crew).ran, ++completions);
	}
	counted_crew = crew;
	job.data = pool;
	require_eq(ringpool_submit(pool, &job, check_the_count), 0);
	pool_finish(pool);
	require_eq(completions, 1000);
}

TEST_CREWS(totals_outlive_the_workers_that_made_them, crew)
{
	struct ringpool_options options = sized_options(crew, 4, 0);
	struct ringpool_job jobs[4] = {0};
	struct gate gate;

	crew_options(&options, crew)->idle_timeout_ns = RINGPOOL_MS(1);
	struct ringpool *pool = pool_from(options);

	for (int round = 0; round < 3; round++) {
		gate_init(&gate);
		submit_gated(pool, crew, &gate, jobs, 4);
		AWAIT(crew_stats(pool, crew).busy_workers == 4);
		gate_open(&gate);
		pool_settle(pool);
		AWAIT(crew_stats(pool, crew).workers == 1);
	}

	const struct ringpool_crew_stats stats = crew_stats(pool, crew);
	require(stats.ran == 12 && stats.largest_workers == 4 && stats.workers_started >= 10);
	pool_finish(pool);
}

static void run_a_nop(struct ringpool *pool)
{
	ringpool_prep_nop(&job);
	require_eq(ringpool_run(pool, &job), 0);
}

TEST(io_that_a_task_runs_counts_as_io)
{
	struct ringpool *pool = pool_default();

	in_task(pool, run_a_nop);
	require_eq(crew_stats(pool, RINGPOOL_TASK_CREW).ran, 1);
	require_eq(crew_stats(pool, RINGPOOL_IO_CREW).ran, 1);
	pool_finish(pool);
}
