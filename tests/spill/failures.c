/* Jobs that fail or have no handler. */
#include "fixture.h"

#define FIRST_DELAY RINGPOOL_MS(20)

static int succeed_at_the_fourth_try(const struct ringpool_spill_job *job, void *arg UNUSED)
{
	static uint64_t id;
	static uint64_t failed_at;

	require_eq(job->attempt, ++noted);
	if (job->attempt > 1) {
		require_eq(job->id, id);
		require(now_ns() - failed_at >= FIRST_DELAY << (job->attempt - 2));
	}
	id = job->id;
	failed_at = now_ns();
	return job->attempt < 4 ? -EIO : 0;
}

TEST_STORES(a_failure_is_retried_after_delays_that_double)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_OVERFLOW);

	options.retry_ns = FIRST_DELAY;

	struct ringpool_spill *const spill = spill_open(pool, options);

	require_eq(ringpool_spill_register(spill, "flaky", succeed_at_the_fourth_try, NULL), 0);
	require_eq(ringpool_spill_start(spill), 0);
	require_eq(submit_number(spill, "flaky", 0), RINGPOOL_SPILL_DIRECT);
	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	require_eq(noted, 4);
	require_eq(spill_stats(spill).retried, 3);
	require_eq(spill_stats(spill).succeeded, 1);
	spill_finish(spill);
	pool_finish(pool);
}

static atomic_bool mended;

static int fail_until_mended(const struct ringpool_spill_job *job, void *arg)
{
	if (mended)
		require_eq(job->attempt, 1);
	else if (number_of(job) % 2)
		pthread_exit(NULL);
	return mended ? note(job, arg) : -EOWNERDEAD;
}

/* Checks each job against `expected`, and leaves the last one's id there. */
static bool check_listed(const struct ringpool_spill_job *job, void *arg)
{
	struct ringpool_spill_job *const expected = arg;

	require_eq(strcmp(job->handler, expected->handler), 0);
	require_eq(job->attempt, expected->attempt);
	require_eq(job->error, expected->error);
	expected->id = job->id;
	return true;
}

static bool stop_at_once(const struct ringpool_spill_job *job UNUSED, void *arg UNUSED)
{
	return false;
}

TEST_STORES(jobs_that_keep_failing_are_set_aside_listed_and_requeued)
{
	struct ringpool *const pool = pool_default();
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_OVERFLOW);
	struct ringpool_spill_job listed = {
		.handler = "broken", .attempt = 3, .error = -EOWNERDEAD};

	options.max_attempts = 3;

	struct ringpool_spill *const spill = spill_open(pool, options);

	require_eq(ringpool_spill_register(spill, "broken", fail_until_mended, NULL), 0);
	require_eq(ringpool_spill_start(spill), 0);
	for (int i = 0; i < 40; i++)
		require(submit_number(spill, "broken", i) >= 0);
	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	require_eq(spill_stats(spill).set_aside, 40);
	require_eq(ringpool_spill_list(spill, check_listed, &listed), 40);
	require_eq(ringpool_spill_list(spill, stop_at_once, NULL), 1);

	mended = true;
	require_eq(ringpool_spill_requeue(spill, listed.id), 1);
	require_eq(ringpool_spill_requeue(spill, listed.id), -ENOENT);
	require_eq(ringpool_spill_requeue(spill, RINGPOOL_SPILL_ALL), 39);
	require_eq(ringpool_spill_requeue(spill, RINGPOOL_SPILL_ALL), 0);
	spill_finish(spill);
	require_noted_once(40);
	pool_finish(pool);
}

TEST_STORES(a_job_without_a_handler_waits_for_a_program_that_has_one)
{
	struct ringpool *const pool = pool_default();
	struct ringpool_spill *spill = spill_started(pool, spill_options(RINGPOOL_SPILL_OVERFLOW));
	struct ringpool_spill_job listed = {.handler = "later", .error = -ENOENT};

	require_eq(submit_number(spill, "later", 0), RINGPOOL_SPILL_STORED);
	spill_finish(spill);

	spill = spill_open(pool, spill_options(RINGPOOL_SPILL_OVERFLOW));
	require_eq(ringpool_spill_list(spill, check_listed, &listed), 1);
	require_eq(ringpool_spill_register(spill, "later", note, NULL), 0);
	require_eq(ringpool_spill_requeue(spill, listed.id), 1);
	require_eq(ringpool_spill_start(spill), 0);
	spill_finish(spill);
	require_noted_in_order(1);
	pool_finish(pool);
}

static int retry_in_a_year(const struct ringpool_spill_job *job, void *arg UNUSED)
{
	ringpool_spill_retry_after(job, RINGPOOL_FOREVER);
	return -EAGAIN;
}

static int retry_soon(const struct ringpool_spill_job *job, void *arg UNUSED)
{
	static uint64_t failed_at;

	require_eq(job->attempt, ++noted);
	require(now_ns() - failed_at >= FIRST_DELAY);
	failed_at = now_ns();
	ringpool_spill_retry_after(job, FIRST_DELAY);
	return -EAGAIN;
}

TEST_STORES(a_handler_may_choose_its_delay_and_the_attempt_counts)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_OVERFLOW);
	struct ringpool_spill_job listed = {.handler = "soon", .attempt = 3, .error = -EAGAIN};

	options.max_attempts = 3;
	options.retry_ns = options.max_retry_ns = AN_HOUR;

	struct ringpool_spill *spill = spill_open(pool, options);

	require_eq(ringpool_spill_register(spill, "soon", retry_soon, NULL), 0);
	require_eq(ringpool_spill_start(spill), 0);
	require_eq(submit_number(spill, "soon", 0), RINGPOOL_SPILL_DIRECT);
	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	require_eq(ringpool_spill_list(spill, check_listed, &listed), 1);
	spill_finish(spill);

	spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));
	require_eq(ringpool_spill_register(spill, "late", retry_in_a_year, NULL), 0);
	require_eq(ringpool_spill_start(spill), 0);
	require_eq(submit_number(spill, "late", 0), RINGPOOL_SPILL_STORED);
	AWAIT(jobs_in_state(spill, "delayed") == 1);
	require_eq(ringpool_spill_wait_empty(spill, RINGPOOL_MS(50)), -ETIMEDOUT);
	require_eq(spill_stats(spill).retried, 1);
	require_eq(ringpool_spill_close(spill, 0), 0);
	pool_finish(pool);
}

/* Only the odd ones fail. */
static int give_up(const struct ringpool_spill_job *job, void *arg UNUSED)
{
	ringpool_spill_give_up(job);
	ringpool_spill_retry_after(job, 0);
	return number_of(job) % 2 ? -EINVAL : 0;
}

/* A listing shows no attempt that these calls could apply to. */
static bool give_up_in_vain(const struct ringpool_spill_job *job, void *expected)
{
	give_up(job, NULL);
	return check_listed(job, expected);
}

TEST_STORES(a_handler_may_give_up_unless_it_succeeds)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill_job listed = {.handler = "quit", .attempt = 1, .error = -EINVAL};

	for (int mode = RINGPOOL_SPILL_OVERFLOW; mode <= RINGPOOL_SPILL_ALWAYS; mode++) {
		struct ringpool_spill *const spill = spill_open(pool, spill_options(mode));

		require_eq(ringpool_spill_register(spill, "quit", give_up, NULL), 0);
		require_eq(ringpool_spill_start(spill), 0);
		for (int i = 0; i < 4; i++)
			require(submit_number(spill, "quit", i) >= 0);
		require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
		require_eq(spill_stats(spill).succeeded, 2);
		require_eq(spill_stats(spill).retried, 0);
		require_eq(ringpool_spill_list(spill, give_up_in_vain, &listed), 2 + 2 * mode);
		spill_finish(spill);
	}
	pool_finish(pool);
}
