/* Changing a pool under load, in either direction. */
#include "harness.h"

static struct full_pool full;
static struct ringpool_options options;
static struct ringpool_job job;

/* Returns the crew's part of `options`, freshly read, to change and then apply(). */
static struct ringpool_crew_options *edit(enum ringpool_crew crew)
{
	require_eq(ringpool_get_options(full.pool, &options), 0);
	return crew_options(&options, crew);
}

static void apply(void)
{
	if (ringpool_reconfigure(full.pool, &options) != 0)
		ck_abort_msg("%s", ringpool_last_error());
}

static int submit_one_more(enum ringpool_crew crew)
{
	prep_quick(&job, crew);
	return ringpool_submit(full.pool, &job, NULL);
}

TEST_CREWS(core_and_max_move_past_each_other_in_one_call, crew)
{
	options = sized_options(crew, 1, 4);
	crew_options(&options, crew)->growth = RINGPOOL_GROW_QUEUE_FIRST;
	crew_options(&options, crew)->idle_timeout_ns = RINGPOOL_MS(5);
	full_pool_start(&full, crew, options);

	struct ringpool_crew_options *sizes = edit(crew);
	sizes->core_workers = 5;
	sizes->max_workers = 8;
	apply();
	AWAIT(crew_stats(full.pool, crew).running == 5);

	sizes->core_workers = 1;
	sizes->max_workers = 2;
	apply();
	require(edit(crew)->core_workers == 1 && edit(crew)->max_workers == 2);
	gate_open(&full.gate);
	AWAIT(crew_stats(full.pool, crew).workers == 1);
	pool_settle(full.pool);
	require_eq(crew_stats(full.pool, crew).ran, 5);
	pool_finish(full.pool);
}

TEST_CREWS(workers_above_a_lowered_max_do_not_wait_for_their_idle_timeout, crew)
{
	options = sized_options(crew, 4, 0);
	crew_options(&options, crew)->core_workers = 4;
	full.pool = pool_from(options);
	edit(crew)->core_workers = 1;
	crew_options(&options, crew)->max_workers = 2;
	apply();
	AWAIT(crew_stats(full.pool, crew).workers == 2);
	pool_finish(full.pool);
}

TEST_CREWS(a_shorter_idle_timeout_reaches_sleeping_workers, crew)
{
	full_pool_start(&full, crew, sized_options(crew, 1, 2));
	edit(crew)->max_workers = 3;
	apply();
	AWAIT(crew_stats(full.pool, crew).running == 3);
	gate_open(&full.gate);
	pool_settle(full.pool);
	edit(crew)->idle_timeout_ns = RINGPOOL_MS(1);
	apply();
	AWAIT(crew_stats(full.pool, crew).workers == 1);
	pool_finish(full.pool);
}

TEST_CREWS(a_queue_shrunk_below_its_contents_drains_and_loses_nothing, crew)
{
	full_pool_start(&full, crew, sized_options(crew, 1, 6));
	edit(crew)->queue_limit = 2;
	apply();
	for (int i = 0; i < 5; i++) {
		require_eq(submit_one_more(crew), -EAGAIN);
		require_eq(ringpool_cancel(&full.queued[i]), 0);
		require_end(&full.queued[i], RINGPOOL_CANCELLED, -ECANCELED);
	}
	require_eq(submit_one_more(crew), 0);
	edit(crew)->queue_limit = 0;
	apply();
	full_pool_finish(&full);
	require(full.queued[5].result == GATE_PASSED && job.outcome == RINGPOOL_RAN);
}

TEST_CREWS(a_longer_queue_admits_a_blocked_submitter, crew)
{
	struct submitter blocked = {0};

	full_pool_start(&full, crew, sized_options(crew, 1, 0));
	require_eq(submit_one_more(crew), -EAGAIN);
	edit(crew)->policy.kind = RINGPOOL_BLOCK;
	apply();
	prep_quick(&blocked.job, crew);
	submitter_start(&blocked, full.pool);
	AWAIT(crew_stats(full.pool, crew).blocked == 1);
	edit(crew)->queue_limit = 1;
	apply();
	require_eq(submitter_join(&blocked), 0);
	full_pool_finish(&full);
}

TEST_CREWS(a_new_growth_mode_applies_to_jobs_that_already_wait, crew)
{
	options = sized_options(crew, 3, 2);
	crew_options(&options, crew)->growth = RINGPOOL_GROW_QUEUE_FIRST;
	full_pool_start(&full, crew, options);
	edit(crew)->growth = RINGPOOL_GROW_EAGER;
	apply();
	AWAIT(crew_stats(full.pool, crew).running == 3);
	full_pool_finish(&full);
}

TEST(a_higher_max_inflight_starts_queued_io)
{
	full_pool_start(&full, RINGPOOL_IO_CREW, sized_options(RINGPOOL_IO_CREW, 1, 3));
	edit(RINGPOOL_IO_CREW)->max_inflight = 4;
	apply();
	AWAIT(crew_stats(full.pool, RINGPOOL_IO_CREW).running == 4);
	full_pool_finish(&full);
}

TEST(homes_appear_with_a_higher_max_and_stay_with_a_lower)
{
	struct probe probe = {0};

	full.pool = pool_from(homes_options(1));
	ringpool_prep_nop(&probe.job);
	require_eq(ringpool_submit_to(full.pool, 100, &probe.job, probe_done), -EINVAL);
	require_eq(ringpool_home_count(full.pool), 1);
	for (uint32_t max = 100; max > 0; max /= 10) {
		edit(RINGPOOL_IO_CREW)->max_workers = max;
		apply();
		require_eq(ringpool_home_count(full.pool), 100);
		probe.calls = 0;
		require_eq(ringpool_submit_to(full.pool, 100, &probe.job, probe_done), 0);
		require_probe(&probe, RINGPOOL_RAN, 0);
		require_eq(probe.home, 100);
	}
	pool_finish(full.pool);
}

static void require_no_change(int error, const char *words)
{
	options.tasks.queue_limit = 100;
	require_eq(ringpool_reconfigure(full.pool, &options), error);
	require_text(ringpool_last_error(), words);
	require_eq(edit(RINGPOOL_TASK_CREW)->queue_limit, 0);
}

TEST(a_refused_change_alters_nothing)
{
	full_pool_start(&full, RINGPOOL_TASK_CREW, sized_options(RINGPOOL_TASK_CREW, 1, 0));
	edit(RINGPOOL_IO_CREW)->max_inflight = 0;
	require_no_change(-EINVAL, "io.max_inflight");
	options.stack_size = 1 << 20;
	require_no_change(-EINVAL, "fixed");
	options.name = "another";
	require_no_change(-EINVAL, "fixed");
	require_eq(submit_one_more(RINGPOOL_TASK_CREW), -EAGAIN);
	ringpool_shutdown(full.pool);
	require_no_change(-ESHUTDOWN, "shut down");
	full_pool_finish(&full);
}

static struct probe flood[6000];
static int errors[LENGTH(flood)];
static atomic_bool flooded;

static void *submit_flood(void *arg UNUSED)
{
	for (int i = 0; i < LENGTH(flood); i++) {
		prep_quick(&flood[i].job, i % 2);
		errors[i] = ringpool_submit(full.pool, &flood[i].job, probe_done);
		if (i % 16 == 0)
			pause_ns(1000);
	}
	flooded = true;
	return NULL;
}

TEST_EACH(no_job_is_lost_while_everything_changes, run, 3)
{
	uint32_t seed = run + 1;

	full.pool = pool_default();
	const pthread_t thread = thread_start(submit_flood, NULL);

	while (!flooded) {
		const enum ringpool_crew crew = next_random(&seed) % 2;
		struct ringpool_crew_options *next = edit(crew);

		next->core_workers = (crew == RINGPOOL_IO_CREW) + next_random(&seed) % 3;
		next->max_workers = 3 + next_random(&seed) % 4;
		next->max_inflight = crew == RINGPOOL_IO_CREW ? 1 + next_random(&seed) % 4 : 1;
		next->queue_limit = next_random(&seed) % 16;
		next->growth = next_random(&seed) % 3;
		next->flags = next_random(&seed) % 2 ? RINGPOOL_CORE_TIMEOUT : 0;
		next->idle_timeout_ns = 1 + next_random(&seed) % RINGPOOL_MS(1);
		next->policy.kind = next_random(&seed) % RINGPOOL_CUSTOM;
		apply();
		pause_ns(next_random(&seed) % 200000);
	}
	thread_join(thread);
	pool_finish(full.pool);
	for (int i = 0; i < LENGTH(flood); i++) {
		require(errors[i] == 0 || errors[i] == -EAGAIN);
		require_eq(flood[i].calls, errors[i] == 0);
	}
}
