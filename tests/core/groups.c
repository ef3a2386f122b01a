/* Groups, and groups as latches. */
#include "harness.h"

static struct ringpool_group *group;
static struct probe probes[200];

TEST(an_empty_group_is_not_waited_for)
{
	group = group_new();
	require_eq(ringpool_group_wait(group, 0), 0);
	require_eq(ringpool_group_wait(group, RINGPOOL_FOREVER), 0);
	require_eq(ringpool_group_destroy(group), 0);
}

TEST(a_group_spans_crews_and_pools_and_can_be_used_again)
{
	struct ringpool *pools[] = {pool_default(), pool_default()};

	group = group_new();
	for (int round = 1; round <= 10; round++) {
		for (int i = 0; i < LENGTH(probes); i++) {
			probes[i].job.group = group;
			prep_quick(&probes[i].job, i % 2);
			require_eq(ringpool_submit(pools[i / 2 % 2], &probes[i].job, probe_done),
				   0);
		}
		require_eq(ringpool_group_wait(group, hang_ns()), 0);
		for (int i = 0; i < LENGTH(probes); i++)
			require_eq(probes[i].calls, round);
	}
	require_eq(ringpool_group_destroy(group), 0);
	pool_finish(pools[0]);
	pool_finish(pools[1]);
}

static int laps;

static void follow_up(struct ringpool_job *job, int64_t result UNUSED)
{
	if (++laps < 500)
		require_eq(ringpool_submit(job->data, job, follow_up), 0);
}

TEST_CREWS(a_chain_of_follow_ups_never_leaves_the_group_empty, crew)
{
	struct ringpool *pool = pool_default();
	struct ringpool_job job = {.data = pool, .group = group = group_new()};

	prep_quick(&job, crew);
	require_eq(ringpool_submit(pool, &job, follow_up), 0);
	require_eq(ringpool_group_wait(group, hang_ns()), 0);
	require_eq(laps, 500);
	require_eq(ringpool_group_destroy(group), 0);
	pool_finish(pool);
}

TEST_CREWS(a_group_may_be_destroyed_as_soon_as_its_wait_returns, crew)
{
	struct ringpool *pool = pool_default();

	for (int i = 0; i < 1000; i++) {
		probes[0].job.group = group = group_new();
		prep_quick(&probes[0].job, crew);
		require_eq(ringpool_submit(pool, &probes[0].job, i % 2 ? probe_done : NULL), 0);
		require_eq(ringpool_group_wait(group, hang_ns()), 0);
		require_eq(ringpool_group_destroy(group), 0);
	}
	pool_finish(pool);
}

TEST_CREWS(a_refused_job_does_not_join, crew)
{
	struct full_pool full;

	full_pool_start(&full, crew, sized_options(crew, 1, 0));
	probes[0].job.group = group = group_new();
	prep_quick(&probes[0].job, crew);
	require_eq(ringpool_submit(full.pool, &probes[0].job, NULL), -EAGAIN);
	require_eq(ringpool_group_destroy(group), 0);
	full_pool_finish(&full);
}

TEST_CREWS(a_cancel_ends_the_members_only_and_lasts, crew)
{
	struct ringpool *pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 1, LENGTH(probes)));
	struct ringpool_job outsider = {0};
	struct gate gate;

	gate_init(&gate);
	group = group_new();
	submit_gated(pool, crew, &gate, &outsider, 1);
	for (int i = 0; i < LENGTH(probes); i++) {
		probes[i].job.group = group;
		prep_gated(&probes[i].job, crew, &gate);
		require_eq(ringpool_submit(pool, &probes[i].job, probe_done), 0);
	}
	require_eq(ringpool_group_wait(group, RINGPOOL_MS(2)), -ETIMEDOUT);
	require_eq(ringpool_group_destroy(group), -EBUSY);

	ringpool_group_cancel(group);
	require_eq(ringpool_group_wait(group, hang_ns()), 0);
	for (int i = 0; i < LENGTH(probes); i++)
		require_probe(&probes[i], RINGPOOL_CANCELLED, -ECANCELED);
	require_eq(ringpool_submit(pool, &probes[0].job, probe_done), -ECANCELED);
	require_eq(crew_stats(pool, crew).refused, 1);

	gate_open(&gate);
	require_end(&outsider, RINGPOOL_RAN, GATE_PASSED);
	require_eq(ringpool_group_destroy(group), 0);
	pool_finish(pool);
}

static void resubmit_until_refused(struct ringpool_job *job, int64_t result UNUSED)
{
	const int error = ringpool_submit(job->data, job, resubmit_until_refused);

	require(error == 0 || error == -ECANCELED);
}

TEST(a_cancel_stops_members_that_keep_coming_back)
{
	struct ringpool *pool = pool_from(homes_options(2));

	group = group_new();
	for (int i = 0; i < 16; i++) {
		probes[i].job = (struct ringpool_job){.data = pool, .group = group};
		prep_quick(&probes[i].job, i % 2);
		require_eq(ringpool_submit(pool, &probes[i].job, resubmit_until_refused), 0);
	}
	AWAIT(crew_stats(pool, RINGPOOL_TASK_CREW).ran > 200);
	ringpool_group_cancel(group);
	require_eq(ringpool_group_wait(group, hang_ns()), 0);
	require_eq(ringpool_group_destroy(group), 0);
	pool_finish(pool);
}

TEST(holds_count_like_jobs_and_outlast_a_cancel)
{
	group = group_new();
	require_eq(ringpool_group_release(group), -EINVAL);
	require_eq(ringpool_group_hold(group, 2), 0);
	ringpool_group_cancel(group);
	for (int i = 0; i < 2; i++) {
		require_eq(ringpool_group_wait(group, 0), -ETIMEDOUT);
		require_eq(ringpool_group_destroy(group), -EBUSY);
		require_eq(ringpool_group_release(group), 0);
	}
	require_eq(ringpool_group_release(group), -EINVAL);
	require_eq(ringpool_group_wait(group, 0), 0);
	require_eq(ringpool_group_destroy(group), 0);
}

TEST(a_job_is_not_a_hold)
{
	struct ringpool *pool = pool_default();
	struct ringpool_job job = {.group = group = group_new()};

	ringpool_prep_sleep(&job, AN_HOUR);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	require_eq(ringpool_group_release(group), -EINVAL);
	ringpool_group_cancel(group);
	pool_finish(pool);
	require_eq(ringpool_group_destroy(group), 0);
}

static void count_down_and_wait(void *passed)
{
	require_eq(ringpool_group_release(group), 0);
	require_eq(ringpool_group_wait(group, RINGPOOL_FOREVER), 0);
	count_call(passed);
}

TEST(a_latch_wakes_every_waiter_at_its_last_release)
{
	struct ringpool *pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 8, 0));
	atomic_int passed = 0;

	group = group_new();
	require_eq(ringpool_group_hold(group, 8 + 1), 0);
	for (int i = 0; i < 8; i++)
		require_eq(ringpool_execute(pool, count_down_and_wait, &passed), 0);
	AWAIT(crew_stats(pool, RINGPOOL_TASK_CREW).running == 8);
	require_eq(passed, 0);
	require_eq(ringpool_group_release(group), 0);
	pool_finish(pool);
	require_eq(passed, 8);
	require_eq(ringpool_group_destroy(group), 0);
}
