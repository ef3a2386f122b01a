/* Which jobs are stored, and in what order they start. */
#include "fixture.h"

static int wait_at_gate(const struct ringpool_spill_job *job, void *arg)
{
	gate_pass(&gate);
	return note(job, arg);
}

TEST_STORES(overflow_stores_only_what_does_not_fit)
{
	struct ringpool *const pool = narrow_pool(2);
	struct ringpool_spill *const spill =
		held_spill(pool, RINGPOOL_SPILL_OVERFLOW, wait_at_gate);

	for (int i = 1; i < 10; i++)
		require_eq(submit_number(spill, "note", i),
			   i < 3 ? RINGPOOL_SPILL_DIRECT : RINGPOOL_SPILL_STORED);
	require_eq(ringpool_spill_wait_empty(spill, 0), -ETIMEDOUT);
	gate_open(&gate);
	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	require_eq(submit_number(spill, "note", 10), RINGPOOL_SPILL_DIRECT);
	require_eq(spill_stats(spill).direct, 4);
	require_eq(spill_stats(spill).stored, 7);
	spill_finish(spill);
	require_noted_in_order(11);
	pool_finish(pool);
}

/* The pool's only worker is held, so each job that reaches the queue waits until it is shed. */
static void require_shed_jobs_to_run(enum ringpool_spill_mode mode)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 16);
	struct ringpool *const pool = pool_from(options);
	struct ringpool_spill *const spill = held_spill(pool, mode, wait_at_gate);

	require_eq(ringpool_get_options(pool, &options), 0);
	options.tasks.target_wait_ns = RINGPOOL_MS(1);
	require_eq(ringpool_reconfigure(pool, &options), 0);

	const uint64_t began = now_ns();

	for (int i = 1; i < 5; i++)
		require(submit_number(spill, "note", i) >= 0);

	/* If being shed used up attempts, this would leave at least one job with none. */
	AWAIT(crew_stats(pool, RINGPOOL_TASK_CREW).shed > 4 * spill_options(mode).max_attempts);

	/* A job that was shed rests for 50 ms, or the store would do nothing else. */
	require(now_ns() - began >= 8 * RINGPOOL_MS(50));
	gate_open(&gate);
	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	require_eq(spill_stats(spill).retried, 0);
	require_eq(spill_stats(spill).set_aside, 0);
	spill_finish(spill);
	require_noted_once(5);
	pool_finish(pool);
}

TEST_STORES(a_direct_job_that_is_shed_is_kept)
{
	require_shed_jobs_to_run(RINGPOOL_SPILL_OVERFLOW);
}

TEST_STORES(a_stored_job_that_is_shed_is_kept)
{
	require_shed_jobs_to_run(RINGPOOL_SPILL_ALWAYS);
}

TEST_STORES(new_jobs_never_overtake_stored_ones)
{
	struct ringpool *const pool = narrow_pool(4);
	struct ringpool_spill *const spill =
		spill_open(pool, spill_options(RINGPOOL_SPILL_OVERFLOW));

	store_numbers(spill, 0, 1000);
	require_eq(noted, 0);
	require_eq(ringpool_spill_start(spill), 0);
	for (int i = 1000; i < 1300; i++)
		require(submit_number(spill, "note", i) >= 0);
	spill_finish(spill);
	require_noted_in_order(1300);
	pool_finish(pool);
}

static void *submit_a_hundred(void *spill)
{
	static atomic_int next;

	for (int i = 0; i < 100; i++)
		require_eq(submit_number(spill, "note", next++), RINGPOOL_SPILL_STORED);
	return NULL;
}

TEST_STORES(always_stores_every_job_of_every_thread)
{
	struct ringpool *const pool = pool_default();
	struct ringpool_spill *const spill =
		spill_started(pool, spill_options(RINGPOOL_SPILL_ALWAYS));
	pthread_t threads[8];

	for (int i = 0; i < LENGTH(threads); i++)
		threads[i] = thread_start(submit_a_hundred, spill);
	for (int i = 0; i < LENGTH(threads); i++)
		thread_join(threads[i]);
	require_eq(spill_stats(spill).stored, 800);
	spill_finish(spill);
	require_noted_once(800);
	pool_finish(pool);
}

TEST_STORES(a_steady_flow_leaves_the_store_once_the_backlog_has_gone)
{
	struct ringpool *const pool = narrow_pool(4096);
	struct ringpool_spill *const spill =
		spill_started(pool, spill_options(RINGPOOL_SPILL_OVERFLOW));

	require_eq(submit_number(spill, "unknown", 0), RINGPOOL_SPILL_STORED);
	for (int i = 0; i < 1000; i++)
		require_eq(submit_number(spill, "note", i), RINGPOOL_SPILL_DIRECT);
	spill_finish(spill);
	require_noted_in_order(1000);
	pool_finish(pool);
}

static int fail_then_follow_up(const struct ringpool_spill_job *job, void *spill)
{
	return job->attempt == 1 ? -EIO : submit_number(spill, "hold", 0) < 0;
}

TEST_STORES(a_spill_is_not_empty_while_a_stored_jobs_follow_up_runs)
{
	struct ringpool *const pool = pool_default();
	struct ringpool_spill *const spill =
		spill_open(pool, spill_options(RINGPOOL_SPILL_OVERFLOW));

	gate_init(&gate);
	require_eq(ringpool_spill_register(spill, "hold", wait_at_gate, NULL), 0);
	require_eq(ringpool_spill_register(spill, "lead", fail_then_follow_up, spill), 0);
	require_eq(ringpool_spill_start(spill), 0);
	require_eq(submit_number(spill, "lead", 0), RINGPOOL_SPILL_DIRECT);
	require_eq(ringpool_spill_wait_empty(spill, RINGPOOL_MS(200)), -ETIMEDOUT);
	gate_open(&gate);
	spill_finish(spill);
	require_noted_in_order(1);
	pool_finish(pool);
}

static int compare_payload(const struct ringpool_spill_job *job, void *bytes)
{
	require_eq(job->size, noted ? RINGPOOL_SPILL_MAX_PAYLOAD : 0);
	require_eq(memcmp(job->payload, bytes, job->size), 0);
	noted++;
	return 0;
}

TEST_STORES(the_smallest_and_the_largest_job_come_back_whole)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));
	char *const bytes = random_bytes(RINGPOOL_SPILL_MAX_PAYLOAD + 1);
	char name[RINGPOOL_SPILL_MAX_NAME + 1] = "'; DROP TABLE jobs;\r\n%s\xff";

	memset(name + strlen(name), 'x', RINGPOOL_SPILL_MAX_NAME - strlen(name));
	require_eq(ringpool_spill_register(spill, name, compare_payload, bytes), 0);
	require_eq(ringpool_spill_submit(spill, name, NULL, 0), RINGPOOL_SPILL_STORED);
	require_eq(ringpool_spill_submit(spill, name, bytes, RINGPOOL_SPILL_MAX_PAYLOAD),
		   RINGPOOL_SPILL_STORED);
	require_eq(ringpool_spill_submit(spill, name, bytes, RINGPOOL_SPILL_MAX_PAYLOAD + 1),
		   -EMSGSIZE);
	require_eq(ringpool_spill_start(spill), 0);
	spill_finish(spill);
	require_eq(noted, 2);
	free(bytes);
	pool_finish(pool);
}

TEST_STORES(a_backlog_at_its_limit_refuses_until_it_drains)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_ALWAYS);

	options.max_backlog = 5;

	struct ringpool_spill *const spill = spill_open(pool, options);

	store_numbers(spill, 0, 5);
	require_eq(submit_number(spill, "note", -1), -ENOBUFS);
	require_text(ringpool_spill_last_error(), "max_backlog");
	require_eq(ringpool_spill_start(spill), 0);
	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	store_numbers(spill, 5, 5);
	spill_finish(spill);
	require_noted_in_order(10);
	pool_finish(pool);
}

static void stall(int result UNUSED, void *stalled)
{
	gate_pass(stalled);
}

/* The first jobs wait for the store to hear that they have begun. There are more workers than that.
 * The spill's thread is held as a store that hangs would hold it. */
TEST_STORES(no_job_overtakes_those_that_wait_for_the_store_and_none_waits_for_long)
{
	struct ringpool_job holders[12] = {0};
	struct ringpool *const pool =
		pool_from(sized_options(RINGPOOL_TASK_CREW, LENGTH(holders), 4096));
	struct ringpool_spill *const spill =
		spill_started(pool, spill_options(RINGPOOL_SPILL_ALWAYS));
	struct gate stalled;

	gate_init(&gate);
	gate_init(&stalled);
	submit_gated(pool, RINGPOOL_TASK_CREW, &gate, holders, LENGTH(holders));
	AWAIT(gate.arrived == LENGTH(holders));
	store_numbers(spill, 0, 100);
	AWAIT(crew_stats(pool, RINGPOOL_TASK_CREW).queued == 100);
	require_eq(ringpool_spill_submit_async(spill, "unknown", NULL, 0, stall, &stalled),
		   RINGPOOL_SPILL_PENDING);
	AWAIT(stalled.arrived == 1);

	const uint64_t released = now_ns();

	gate_open(&gate);
	AWAIT(noted > 0);
	require(now_ns() - released >= RINGPOOL_MS(1000));
	AWAIT(noted == 100);
	gate_open(&stalled);
	spill_finish(spill);
	require_noted_once(100);
	pool_finish(pool);
}
