/* A server that goes away, and comes back. */
#include "fixture.h"

TEST(work_resumes_when_the_server_is_back)
{
	use_own_server();

	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	store_numbers(spill, 0, 100);
	server_kill();
	require(submit_number(spill, "note", -1) < 0);
	require_eq(submit_number(spill, "note", -1), -ECONNREFUSED);
	require_eq(ringpool_spill_start(spill), 0);
	server_start();
	AWAIT(noted == 100);
	store_numbers(spill, 100, 100);
	spill_finish(spill);
	require_noted_in_order(200);
	pool_finish(pool);
}

static int fail_at_first(const struct ringpool_spill_job *job, void *arg)
{
	return job->attempt == 1 ? -EIO : note(job, arg);
}

static void *close_patiently(void *spill)
{
	require_eq(ringpool_spill_close(spill, hang_ns()), 0);
	return NULL;
}

TEST(an_outage_keeps_direct_jobs_in_bounded_memory_until_it_ends)
{
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_OVERFLOW);
	struct ringpool_spill *spills[2];
	int count = 0;

	use_own_server();
	options.max_pending_bytes = 64 << 10;

	struct ringpool *const pool = pool_default();

	for (int i = 0; i < 2; i++) {
		spills[i] = spill_open(pool, options);
		require_eq(ringpool_spill_register(spills[i], "flaky", fail_at_first, NULL), 0);
	}
	require_eq(ringpool_spill_start(spills[0]), 0);
	server_kill();
	for (; submit_number(spills[0], "flaky", count) == RINGPOOL_SPILL_DIRECT; pool_settle(pool))
		require(++count < 1000);
	require(count > 10);

	const pthread_t closer = thread_start(close_patiently, spills[0]);

	server_start();
	thread_join(closer);
	require_eq(ringpool_spill_start(spills[1]), 0);
	spill_finish(spills[1]);
	require_noted_once(count);
	pool_finish(pool);
}

TEST(repeated_kills_of_the_server_and_its_consumers_lose_no_job)
{
	struct ledger *const ledger = ledger_new();
	uint32_t seed = 11;
	pid_t consumers[2];

	use_own_server();
	for (int i = 0; i < LENGTH(consumers); i++)
		consumers[i] = start_consumer(ledger);
	for (int life = 0; life < 4; life++) {
		await_progress(ledger, &seed);
		server_kill();
		kill_consumer(consumers[life % 2]);
		server_start();
		consumers[life % 2] = start_consumer(ledger);
	}
	for (int i = 0; i < LENGTH(consumers); i++)
		kill_consumer(consumers[i]);
	require_nothing_lost(ledger);
}

TEST(metrics_leave_out_a_store_that_does_not_answer)
{
	use_own_server();

	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	store_numbers(spill, 0, 2);
	require_eq(jobs_in_state(spill, "due"), 2);
	server_kill();
	require_eq(jobs_in_state(spill, "due"), -1);
	require_eq(metric_of(spill, "stored_total{pool=\"ringpool\"}"), 2);
	require_eq(ringpool_spill_close(spill, 0), 0);
	pool_finish(pool);
}
