/* Histograms, Prometheus's format, slow callbacks, versions and features. */
#include "harness.h"

#include <stdio.h>

static struct ringpool *timed_pool(struct ringpool_options options)
{
	options.flags = RINGPOOL_HISTOGRAMS;
	return pool_from(options);
}

TEST(histograms_are_off_by_default)
{
	struct ringpool *const pool = pool_default();
	struct ringpool_histogram wait;

	require_eq(ringpool_get_histograms(pool, RINGPOOL_TASK_CREW, &wait, NULL), -ENODATA);
	require_eq(ringpool_get_histograms(pool, 7, &wait, NULL), -EINVAL);
	pool_finish(pool);
}

TEST_CREWS(histograms_tell_waiting_from_running, crew)
{
	const uint64_t held = RINGPOOL_MS(20);
	struct ringpool *const pool = timed_pool(sized_options(crew, 1, 1));
	struct ringpool_job slow = {0};
	struct ringpool_job quick = {0};
	struct ringpool_histogram wait;
	struct ringpool_histogram run;
	struct gate gate;
	const uint64_t began = now_ns();

	gate_init(&gate);
	submit_gated(pool, crew, &gate, &slow, 1);
	AWAIT(crew_stats(pool, crew).running == 1);
	prep_quick(&quick, crew);
	require_eq(ringpool_submit(pool, &quick, NULL), 0);
	pause_ns(held);
	gate_open(&gate);
	pool_settle(pool);

	require_eq(ringpool_get_histograms(pool, crew, &wait, &run), 0);
	require(wait.count == 2 && run.count == 2);
	require(ringpool_percentile(&wait, 100) >= held && ringpool_percentile(&run, 100) >= held);
	require(wait.sum_ns >= held && run.sum_ns >= held && run.sum_ns <= now_ns() - began);
	pool_finish(pool);
}

TEST(histograms_count_every_task_from_execute)
{
	struct ringpool *const pool = timed_pool(sized_options(RINGPOOL_TASK_CREW, 2, 5000));
	struct ringpool_histogram wait;
	struct ringpool_histogram run;
	atomic_int calls = 0;
	const uint64_t began = now_ns();

	for (int i = 0; i < 5000; i++)
		require_eq(ringpool_execute(pool, count_call, &calls), 0);
	pool_settle(pool);
	require_eq(ringpool_get_histograms(pool, RINGPOOL_TASK_CREW, &wait, &run), 0);
	require(wait.count == 5000 && run.count == 5000);
	require(ringpool_percentile(&wait, 100) <= (now_ns() - began) * 9 / 8);
	pool_finish(pool);
}

struct stall {
	struct ringpool *pool;
	struct ringpool_job follow_up;
};

static void follow_up_and_stall(struct ringpool_job *job, int64_t result UNUSED)
{
	struct stall *const stall = job->data;

	require(ringpool_in_callback());
	ringpool_prep_nop(&stall->follow_up);
	require_eq(ringpool_submit(stall->pool, &stall->follow_up, NULL), 0);
	pause_ns(RINGPOOL_MS(20));
}

TEST(the_time_behind_a_slow_callback_counts_as_waiting)
{
	struct stall stall = {.pool = timed_pool(homes_options(1))};
	struct ringpool_job job = {.data = &stall};
	struct ringpool_histogram wait;

	require(!ringpool_in_callback());
	ringpool_prep_nop(&job);
	require_eq(ringpool_submit(stall.pool, &job, follow_up_and_stall), 0);
	pool_settle(stall.pool);
	require_eq(ringpool_get_histograms(stall.pool, RINGPOOL_IO_CREW, &wait, NULL), 0);
	require(wait.sum_ns >= RINGPOOL_MS(20));
	pool_finish(stall.pool);
}

TEST(a_flag_in_the_wrong_field_is_refused)
{
	struct ringpool_options options = default_options();
	struct ringpool *pool;

	options.tasks.flags = RINGPOOL_HISTOGRAMS;
	require_eq(ringpool_create(&pool, &options), -EINVAL);
	options.tasks.flags = 0;
	options.flags = RINGPOOL_CORE_TIMEOUT;
	require_eq(ringpool_create(&pool, &options), -EINVAL);
}

TEST(buckets_rise_by_at_most_an_eighth)
{
	for (unsigned i = 1; i < RINGPOOL_BUCKETS - 1; i++) {
		const uint64_t least = ringpool_bucket_limit(i - 1) + 1;

		require(ringpool_bucket_limit(i) >= least &&
			ringpool_bucket_limit(i) <= least * 9 / 8);
	}
	require(ringpool_bucket_limit(RINGPOOL_BUCKETS - 1) == RINGPOOL_FOREVER);
}

TEST(a_percentile_is_the_limit_of_the_bucket_that_reaches_it)
{
	const struct ringpool_histogram histogram = {.count = 100,
						     .buckets = {[5] = 50, [40] = 49, [90] = 1}};

	require_eq(ringpool_percentile(&histogram, 0), 5);
	require_eq(ringpool_percentile(&histogram, 50), 5);
	require_eq(ringpool_percentile(&histogram, 99), ringpool_bucket_limit(40));
	require_eq(ringpool_percentile(&histogram, 99.9), ringpool_bucket_limit(90));
	require_eq(ringpool_percentile(&histogram, 101), 0);
	require_eq(ringpool_percentile(&(struct ringpool_histogram){0}, 50), 0);
}

TEST(metrics_cover_several_pools_and_keep_names_as_text)
{
	struct ringpool_options options = default_options();
	struct ringpool_job job = {0};
	char *text;

	options.name = "a\"b\\\n\xff\xc3\xa9";

	struct ringpool *const pools[] = {timed_pool(options), pool_default()};

	prep_quick(&job, RINGPOOL_IO_CREW);
	require_eq(ringpool_run(pools[0], &job), 0);

	const int len = ringpool_format_metrics(pools, 2, &text);

	require_eq(len, strlen(text));
	require_text(text,
		     "ringpool_ran_total{pool=\"a\\\"b\\\\\\n\\\\xff\xc3\xa9\",crew=\"io\"} 1\n");
	require_text(text, "ringpool_queue_limit{pool=\"ringpool\",crew=\"tasks\"} 4096\n");
	require_text(text, "crew=\"io\",le=\"68.719476736\"} 1\n");
	require_eq(count_text(text, "# TYPE ringpool_ran_total counter\n"), 1);
	require_eq(count_text(text, "ringpool_run_seconds_count{"), 2);
	free(text);

	require_eq(ringpool_format_metrics((struct ringpool *[]){pools[1], pools[1]}, 2, &text),
		   -EINVAL);
	require_eq(ringpool_format_metrics((struct ringpool *[]){NULL}, 1, &text), -EINVAL);
	pool_finish(pools[0]);
	pool_finish(pools[1]);
}

struct warnings {
	struct gate gate;
	atomic_int count;
};

static void open_gate_when_warned(uint32_t home, const char *label, uint64_t held_ns, void *arg)
{
	struct warnings *const warnings = arg;

	if (strcmp(label, "stuck") != 0)
		return;
	require(home == 1 && held_ns >= RINGPOOL_MS(5));
	warnings->count++;
	gate_open(&warnings->gate);
}

static void hold_home(struct ringpool_job *job, int64_t result UNUSED)
{
	gate_pass(job->data);
}

TEST_CREWS(a_callback_that_never_returns_is_reported_once, crew)
{
	struct ringpool_options options = homes_options(1);
	struct warnings warnings = {0};

	options.on_slow_callback = open_gate_when_warned;
	options.slow_callback_ns = RINGPOOL_MS(5);
	options.hook_arg = &warnings;

	struct ringpool *const pool = pool_from(options);

	for (int round = 1; round <= 3; round++) {
		struct ringpool_job job = {.label = "stuck", .data = &warnings.gate};

		gate_init(&warnings.gate);
		prep_quick(&job, crew);
		require_eq(ringpool_submit(pool, &job, hold_home), 0);
		pool_settle(pool);
		require_eq(warnings.count, round);
	}
	pool_finish(pool);
}

TEST(the_version_is_the_headers)
{
	char text[32];

	snprintf(text, sizeof(text), "%d.%d.%d", RINGPOOL_VERSION_MAJOR, RINGPOOL_VERSION_MINOR,
		 RINGPOOL_VERSION_PATCH);
	require_eq(ringpool_version(), RINGPOOL_VERSION);
	ck_assert_str_eq(ringpool_version_string(), text);
}

TEST(features_in_use_were_found_and_have_names)
{
	struct ringpool *const pool = pool_default();
	uint64_t found;
	uint64_t in_use;

	require_eq(ringpool_get_features(pool, &found, &in_use), 0);
	/* Every ring from Linux 6.1 on has it. Epoll has none. */
	require(on_uring() ? in_use & RINGPOOL_FEATURE_SEND_ZC : !found);
	require(!(in_use & ~found));
	for (uint64_t bit = 1; bit; bit <<= 1)
		require(!(found & bit) || ringpool_feature_name(bit));
	require(!ringpool_feature_name(UINT64_C(1) << 63));
	pool_finish(pool);
}
