/* Misuse of jobs and handles gets an error, and does no harm. */
#include "harness.h"

static struct ringpool_job job;

TEST(a_null_pool_is_invalid_or_ignored)
{
	struct ringpool_options options = default_options();
	struct ringpool_stats stats;

	ringpool_prep_nop(&job);
	require_eq(ringpool_create(NULL, NULL), -EINVAL);
	require_eq(ringpool_submit(NULL, &job, NULL), -EINVAL);
	require_eq(ringpool_submit_to(NULL, 1, &job, NULL), -EINVAL);
	require_eq(ringpool_run(NULL, &job), -EINVAL);
	require_eq(ringpool_execute(NULL, count_call, NULL), -EINVAL);
	require_eq(ringpool_wait_idle(NULL, 0), -EINVAL);
	require_eq(ringpool_await_termination(NULL, 0), -EINVAL);
	require_eq(ringpool_destroy(NULL, 0), -EINVAL);
	require_eq(ringpool_get_stats(NULL, &stats), -EINVAL);
	require_eq(ringpool_get_options(NULL, &options), -EINVAL);
	require_eq(ringpool_reconfigure(NULL, &options), -EINVAL);
	require_eq(ringpool_report(NULL, STDERR_FILENO), -EINVAL);
	ringpool_is_shutdown(NULL);
	ringpool_request_report(NULL);
	ringpool_shutdown(NULL);
	ringpool_shutdown_now(NULL);
}

TEST(a_null_group_is_invalid_or_ignored)
{
	require_eq(ringpool_group_create(NULL), -EINVAL);
	require_eq(ringpool_group_hold(NULL, 1), -EINVAL);
	require_eq(ringpool_group_release(NULL), -EINVAL);
	require_eq(ringpool_group_wait(NULL, 0), -EINVAL);
	require_eq(ringpool_group_destroy(NULL), -EINVAL);
	ringpool_group_cancel(NULL);
}

TEST(other_null_arguments_are_invalid_or_ignored)
{
	struct ringpool *pool = pool_default();

	require_eq(ringpool_submit(pool, NULL, NULL), -EINVAL);
	require_eq(ringpool_submit_to(pool, 1, NULL, NULL), -EINVAL);
	require_eq(ringpool_run(pool, NULL), -EINVAL);
	require_eq(ringpool_execute(pool, NULL, NULL), -EINVAL);
	require_eq(ringpool_wait(NULL, 0), -EINVAL);
	require_eq(ringpool_cancel(NULL), -EINVAL);
	require_eq(ringpool_get_task(NULL, NULL, NULL), -EINVAL);
	require_eq(ringpool_get_stats(pool, NULL), -EINVAL);
	require_eq(ringpool_get_options(pool, NULL), -EINVAL);
	require_eq(ringpool_reconfigure(pool, NULL), -EINVAL);
	require_eq(ringpool_preset_ratio(NULL, 1), -EINVAL);
	ringpool_options_init(NULL);
	ringpool_preset_cpu(NULL);
	ringpool_preset_blocking(NULL);
	ringpool_prep_task(NULL, empty_task, NULL);
	ringpool_prep_nop(NULL);
	ringpool_prep_read(NULL, 0, NULL, 0, 0);
	ringpool_prep_task(&job, NULL, NULL);
	require_eq(ringpool_submit(pool, &job, NULL), -EINVAL);
	pool_finish(pool);
}

TEST_EACH(a_job_that_was_never_prepared_is_invalid, garbage, 2)
{
	struct ringpool *pool = pool_default();

	memset(job.private_, garbage ? 0xa5 : 0, sizeof(job.private_));
	require_eq(ringpool_submit(pool, &job, NULL), -EINVAL);
	require_eq(ringpool_run(pool, &job), -EINVAL);
	require_eq(ringpool_wait(&job, 0), -EINVAL);
	require_eq(ringpool_get_task(&job, NULL, NULL), -EINVAL);
	require_eq(ringpool_cancel(&job), -ENOENT);
	pool_finish(pool);
}

TEST_CREWS(unknown_flags_and_reserved_fields_are_invalid, crew)
{
	struct ringpool *pool = pool_default();

	prep_quick(&job, crew);
	job.flags = 1U << 31;
	require_eq(ringpool_submit(pool, &job, NULL), -EINVAL);
	job.flags = 0;
	job.reserved[0] = 1;
	require_eq(ringpool_submit(pool, &job, NULL), -EINVAL);
	job.reserved[0] = 0;
	require_eq(ringpool_run(pool, &job), 0);
	pool_finish(pool);
}

TEST_CREWS(a_home_must_exist, crew)
{
	struct ringpool *pool = pool_from(homes_options(2));

	prep_quick(&job, crew);
	require_eq(ringpool_submit_to(pool, 0, &job, NULL), -EINVAL);
	require_eq(ringpool_submit_to(pool, 3, &job, NULL), -EINVAL);
	require_eq(ringpool_submit_to(pool, RINGPOOL_ANY_HOME - 1, &job, NULL), -EINVAL);
	require_eq(ringpool_submit_to(pool, 2, &job, NULL), 0);
	pool_finish(pool);
}

TEST_CREWS(a_live_job_is_busy_and_cannot_be_prepared, crew)
{
	struct ringpool *other = pool_default();
	struct full_pool full;

	full_pool_start(&full, crew, sized_options(crew, 1, 1));
	struct ringpool_job *const live[] = {&full.running, &full.queued[0]};

	for (int i = 0; i < LENGTH(live); i++) {
		ringpool_prep_sleep(live[i], AN_HOUR);
		require_eq(ringpool_submit(full.pool, live[i], probe_done), -EBUSY);
		require_eq(ringpool_submit_to(other, 1, live[i], NULL), -EBUSY);
		require_eq(ringpool_run(other, live[i]), -EBUSY);
	}
	gate_open(&full.gate);
	for (int i = 0; i < LENGTH(live); i++)
		require_end(live[i], RINGPOOL_RAN, GATE_PASSED);
	pool_finish(full.pool);
	pool_finish(other);
}

TEST(only_an_accepted_future_can_be_awaited)
{
	struct ringpool *pool = pool_default();
	struct probe probe = {0};

	ringpool_prep_sleep(&probe.job, AN_HOUR);
	require_eq(ringpool_get_task(&probe.job, NULL, NULL), -EINVAL);
	require_eq(ringpool_wait(&probe.job, RINGPOOL_FOREVER), -EINVAL);
	require_eq(ringpool_cancel(&probe.job), -ENOENT);
	require_eq(ringpool_submit(pool, &probe.job, probe_done), 0);
	require_eq(ringpool_wait(&probe.job, RINGPOOL_FOREVER), -EINVAL);

	ringpool_shutdown_now(pool);
	require_probe(&probe, RINGPOOL_CANCELLED, -ECANCELED);
	require_eq(ringpool_submit(pool, &probe.job, NULL), -ESHUTDOWN);
	require_eq(ringpool_wait(&probe.job, RINGPOOL_FOREVER), -EINVAL);
	pool_finish(pool);
}

TEST_EACH(a_bad_vector_gives_an_error, waitall, 2)
{
	struct ringpool *pool = pool_default();
	const int fd = scratch_file();
	const struct iovec part = {"x", 1};

	job.flags = waitall ? RINGPOOL_WAITALL : 0;
	ringpool_prep_writev(&job, fd, &part, -1, 0);
	require_eq(ringpool_run(pool, &job), -EINVAL);
	ringpool_prep_writev(&job, fd, NULL, 1, 0);
	require(ringpool_run(pool, &job) < 0);
	pool_finish(pool);
}
