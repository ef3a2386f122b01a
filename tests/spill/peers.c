/* Several consumers of one backlog. */
#include "fixture.h"

#include <signal.h>

static int hold(const struct ringpool_spill_job *job, void *arg)
{
	gate_pass(&gate);
	return note(job, arg);
}

static int die(const struct ringpool_spill_job *job UNUSED, void *arg UNUSED)
{
	return raise(SIGKILL);
}

static void claim_and_die(void)
{
	struct ringpool_spill *const spill =
		spill_open(narrow_pool(8), spill_options(RINGPOOL_SPILL_ALWAYS));

	require_eq(ringpool_spill_register(spill, "work", die, NULL), 0);
	require_eq(submit_number(spill, "work", 0), RINGPOOL_SPILL_STORED);
	ringpool_spill_start(spill);
	pause_ns(hang_ns());
}

/* The living one holds its job for as long as the dead one's lease lasts, and keeps it. */
TEST_STORES(the_jobs_of_the_dead_are_taken_over_and_those_of_the_living_are_not)
{
	struct ringpool_spill *spills[2];

	require(dies_in_child(claim_and_die));

	struct ringpool *const pool = pool_default();

	gate_init(&gate);
	for (int i = 0; i < 2; i++) {
		spills[i] = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));
		require_eq(ringpool_spill_register(spills[i], "work", note, NULL), 0);
		require_eq(ringpool_spill_register(spills[i], "hold", hold, NULL), 0);
	}
	require_eq(submit_number(spills[0], "hold", 1), RINGPOOL_SPILL_STORED);
	for (int i = 0; i < 2; i++)
		require_eq(ringpool_spill_start(spills[i]), 0);
	AWAIT(noted == 1);
	require_eq(ringpool_spill_wait_empty(spills[1], RINGPOOL_MS(1000)), -ETIMEDOUT);
	gate_open(&gate);
	for (int i = 0; i < 2; i++)
		spill_finish(spills[i]);
	require_noted_once(2);
	require_eq(gate.arrived, 1);
	pool_finish(pool);
}

#define SLOW_JOBS 20

/* One worker, whose slow jobs each end when the test lets them. */
struct consumer {
	struct ringpool *pool;
	struct ringpool_spill *spill;
	atomic_int begun;
};

static atomic_int allowed;

static int run_slowly(const struct ringpool_spill_job *job, void *arg)
{
	struct consumer *const consumer = arg;
	const int turn = ++consumer->begun;

	require_eq(job->attempt, 1);
	AWAIT(allowed >= turn);
	return note(job, NULL);
}

static int run_quickly(const struct ringpool_spill_job *job UNUSED, void *arg UNUSED)
{
	return 0;
}

static void consumer_start(struct consumer *consumer)
{
	consumer->pool = narrow_pool(4096);
	consumer->spill = spill_open(consumer->pool, spill_options(RINGPOOL_SPILL_ALWAYS));
	require_eq(ringpool_spill_register(consumer->spill, "slow", run_slowly, consumer), 0);
	require_eq(ringpool_spill_register(consumer->spill, "quick", run_quickly, NULL), 0);
	require_eq(ringpool_spill_start(consumer->spill), 0);
}

/* Neither goes on until both have begun another, so one that hoarded would stop them. The last few
 * may be either's. */
static void require_even_shares(struct consumer consumers[2])
{
	for (int turn = 1; turn < SLOW_JOBS / 2 - 1; turn++) {
		AWAIT(consumers[0].begun == turn && consumers[1].begun == turn);
		allowed++;
	}
	allowed = SLOW_JOBS;
	for (int i = 0; i < 2; i++) {
		spill_finish(consumers[i].spill);
		pool_finish(consumers[i].pool);
	}
	require_noted_once(SLOW_JOBS);
}

TEST_STORES(slow_jobs_are_shared_evenly)
{
	struct consumer consumers[2] = {0};

	consumer_start(&consumers[0]);
	consumer_start(&consumers[1]);
	store_numbers_for(consumers[0].spill, "slow", 0, SLOW_JOBS);
	require_even_shares(consumers);
}

TEST_STORES(a_consumer_that_was_alone_gives_jobs_to_a_newcomer)
{
	struct consumer consumers[2] = {0};

	consumer_start(&consumers[0]);
	store_numbers_for(consumers[0].spill, "slow", 0, SLOW_JOBS);
	AWAIT(jobs_in_state(consumers[0].spill, "claimed") == SLOW_JOBS);
	consumer_start(&consumers[1]);
	require_even_shares(consumers);
}

TEST_STORES(slow_jobs_that_follow_quick_ones_are_shared_too)
{
	struct consumer consumers[2] = {0};

	consumer_start(&consumers[0]);
	consumer_start(&consumers[1]);
	store_numbers_for(consumers[0].spill, "quick", 0, 500);
	store_numbers_for(consumers[0].spill, "slow", 0, SLOW_JOBS);
	require_even_shares(consumers);
}

static bool is_for_nobody(const struct ringpool_spill_job *job, void *name)
{
	require_eq(strcmp(job->handler, name), 0);
	require_eq(job->attempt, 0);
	require_eq(job->error, -ENOENT);
	return true;
}

/* The new consumer is busy, so the old one meets its jobs first. */
TEST_STORES(a_job_is_set_aside_only_when_no_live_consumer_has_its_handler)
{
	struct ringpool *const pool = narrow_pool(4096);
	struct ringpool_spill *const old =
		spill_started(pool, spill_options(RINGPOOL_SPILL_ALWAYS));
	struct consumer new = {0};

	consumer_start(&new);
	store_numbers_for(old, "slow", 1, 40);
	store_numbers_for(old, "unknown", 0, 1);
	store_numbers(old, 0, 1);
	AWAIT(noted == 1 && jobs_in_state(old, "set_aside") > 0);
	allowed = 40;
	require_eq(ringpool_spill_wait_empty(old, hang_ns()), 0);
	require_noted_once(41);
	require_eq(ringpool_spill_list(old, is_for_nobody, "unknown"), 1);
	spill_finish(new.spill);
	pool_finish(new.pool);

	store_numbers_for(old, "slow", 0, 1);
	require_eq(ringpool_spill_wait_empty(old, hang_ns()), 0);
	require_eq(jobs_in_state(old, "set_aside"), 2);
	spill_finish(old);
	pool_finish(pool);
}

static int wait_for_a_stop(const struct ringpool_spill_job *job UNUSED, void *arg UNUSED)
{
	gate.arrived++;
	AWAIT(ringpool_stop_requested());
	return -ECANCELED;
}

TEST_STORES(jobs_that_were_left_for_a_consumer_are_set_aside_when_it_goes)
{
	struct ringpool *const pools[] = {narrow_pool(8), narrow_pool(8)};
	struct ringpool_spill *const old =
		spill_started(pools[0], spill_options(RINGPOOL_SPILL_ALWAYS));
	struct ringpool_spill *const new =
		held_spill(pools[1], RINGPOOL_SPILL_ALWAYS, wait_for_a_stop);

	store_numbers_for(old, "hold", 1, 9);
	store_numbers(old, 0, 1);
	AWAIT(noted == 1);
	require_eq(jobs_in_state(old, "set_aside"), 0);
	require_eq(ringpool_spill_close(new, 0), 0);
	require_eq(ringpool_spill_wait_empty(old, hang_ns()), 0);
	require_eq(ringpool_spill_list(old, is_for_nobody, "hold"), 10);
	spill_finish(old);
	pool_finish(pools[0]);
	pool_finish(pools[1]);
}
