/* Presets, the CPU count behind them, and measuring waiting against computing. */
#include "harness.h"

#include <math.h>
#include <time.h>

TEST(the_cpu_count_follows_the_affinity_mask)
{
	cpu_set_t cpus;

	require_eq(sched_getaffinity(0, sizeof(cpus), &cpus), 0);
	require(usable_cpus() >= 1 && usable_cpus() <= (uint32_t)CPU_COUNT(&cpus));
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	require_eq(sched_setaffinity(0, sizeof(cpus), &cpus), 0);
	require_eq(usable_cpus(), 1);
}

TEST(the_cpu_preset_has_one_worker_more_than_cpus)
{
	struct ringpool_options options = default_options();

	ringpool_preset_cpu(&options);
	require_eq(options.tasks.max_workers, usable_cpus() + 1);
	require(options.tasks.queue_limit == 500 && options.tasks.policy.kind == RINGPOOL_BLOCK);

	struct ringpool *pool = pool_from(options);
	atomic_int runs = 0;

	for (int i = 0; i < 50000; i++)
		require_eq(ringpool_execute(pool, count_call, &runs), 0);
	pool_finish(pool);
	require_eq(runs, 50000);
}

TEST(the_blocking_preset_has_multiples_of_cpus)
{
	struct ringpool_options options = default_options();
	const uint32_t cpus = usable_cpus();

	ringpool_preset_blocking(&options);
	require(options.tasks.core_workers == 2 * cpus && options.tasks.max_workers == 4 * cpus);
	require_eq(options.tasks.queue_limit, 4 * cpus);
	require_eq(options.tasks.growth, RINGPOOL_GROW_EAGER);
	require_eq(options.tasks.policy.kind, RINGPOOL_BLOCK);
	pool_finish(pool_from(options));
}

TEST(the_ratio_preset_follows_the_formula)
{
	struct ringpool_options options = default_options();
	const uint32_t cpus = usable_cpus();

	for (uint32_t ratio = 0; ratio < 10; ratio += 3) {
		require_eq(ringpool_preset_ratio(&options, ratio), 0);
		require_eq(options.tasks.core_workers, cpus);
		require_eq(options.tasks.max_workers, cpus * (1 + ratio));
	}
	require_eq(options.tasks.growth, RINGPOOL_GROW_EAGER);
	require_eq(options.tasks.policy.kind, RINGPOOL_BLOCK);
	pool_finish(pool_from(options));
}

TEST(an_impossible_ratio_changes_nothing)
{
	const double ratios[] = {-0.5, NAN, INFINITY, RINGPOOL_MAX_WORKERS, 1e300};
	struct ringpool_options options = default_options();

	for (int i = 0; i < LENGTH(ratios); i++)
		require_eq(ringpool_preset_ratio(&options, ratios[i]), -EINVAL);
	require_eq(options.tasks.max_workers, default_options().tasks.max_workers);
	require_eq(options.tasks.policy.kind, RINGPOOL_REJECT);
}

static uint64_t thread_cpu_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return (uint64_t)used.tv_sec * RINGPOOL_MS(1000) + (uint64_t)used.tv_nsec;
}

static int64_t compute_5_ms_and_wait_20(void *arg UNUSED)
{
	for (const uint64_t start = thread_cpu_ns(); thread_cpu_ns() - start < RINGPOOL_MS(5);)
		continue;
	pause_ns(RINGPOOL_MS(20));
	return 0;
}

/* Runs two such tasks, with a pause between them that must not count. */
static struct ringpool_crew_stats measure(uint32_t flags, uint64_t *elapsed)
{
	struct ringpool_options options = default_options();
	struct ringpool_job job = {0};

	options.tasks.flags = flags;
	struct ringpool *pool = pool_from(options);

	ringpool_prep_task(&job, compute_5_ms_and_wait_20, NULL);
	*elapsed = 0;
	for (int i = 0; i < 2; i++) {
		const uint64_t start = now_ns();

		require_eq(ringpool_run(pool, &job), 0);
		*elapsed += now_ns() - start;
		pause_ns(RINGPOOL_MS(10));
	}
	pool_settle(pool);

	const struct ringpool_crew_stats stats = crew_stats(pool, RINGPOOL_TASK_CREW);
	pool_finish(pool);
	return stats;
}

TEST(timing_splits_the_time_in_tasks_and_implies_a_size)
{
	uint64_t elapsed;
	const struct ringpool_crew_stats stats = measure(RINGPOOL_TIMING, &elapsed);
	const double ratio = (double)stats.wait_ns / (double)stats.compute_ns;

	ck_assert_uint_ge(stats.compute_ns, RINGPOOL_MS(10));
	ck_assert_uint_ge(stats.wait_ns, RINGPOOL_MS(30));
	ck_assert_uint_le(stats.wait_ns + stats.compute_ns, elapsed);
	ck_assert_double_eq_tol(stats.wait_ratio, ratio, 1e-6);
	ck_assert_double_eq_tol(stats.implied_workers, usable_cpus() * (1 + ratio), 1);
}

TEST(timing_is_off_by_default)
{
	uint64_t elapsed;
	const struct ringpool_crew_stats stats = measure(0, &elapsed);

	require(stats.compute_ns == 0 && stats.wait_ns == 0 && stats.wait_ratio == 0);
}
