/* What a close or a shutdown does with the jobs that are in the pool. */
#include "fixture.h"

#include <signal.h>

static int submit_when_stopped(const struct ringpool_spill_job *job, void *spill)
{
	gate.arrived++;
	AWAIT(ringpool_stop_requested());
	require_eq(submit_number(spill, "note", 8), RINGPOOL_SPILL_STORED);
	return note(job, NULL);
}

static void stop_and_resume(enum ringpool_spill_mode mode, void (*stop)(struct ringpool *))
{
	struct ringpool *pool = narrow_pool(3);
	struct ringpool_spill *const spill = held_spill(pool, mode, submit_when_stopped);

	for (int i = 1; i < 8; i++)
		require(submit_number(spill, "note", i) >= 0);
	if (stop)
		stop(pool);
	require_eq(ringpool_spill_close(spill, 0), 0);
	pool_finish(pool);
	require_noted_in_order(1);

	pool = narrow_pool(8);
	spill_finish(spill_started(pool, spill_options(mode)));
	require_noted_in_order(9);
	pool_finish(pool);
	noted = 0;
}

TEST_STORES(jobs_that_have_not_started_keep_their_order_through_any_kind_of_stop)
{
	for (int mode = RINGPOOL_SPILL_OVERFLOW; mode <= RINGPOOL_SPILL_ALWAYS; mode++) {
		stop_and_resume(mode, NULL);
		stop_and_resume(mode, ringpool_shutdown);
		stop_and_resume(mode, ringpool_shutdown_now);
	}
}

static int give_way_once(const struct ringpool_spill_job *job, void *arg UNUSED)
{
	require_eq(job->attempt, 1);
	if (gate.arrived++)
		return note(job, NULL);
	AWAIT(ringpool_stop_requested());
	return -ECANCELED;
}

TEST_STORES(a_handler_that_stops_when_asked_loses_no_attempt)
{
	struct ringpool *const pool = narrow_pool(0);
	struct ringpool_spill *spill = held_spill(pool, RINGPOOL_SPILL_OVERFLOW, give_way_once);

	require_eq(submit_number(spill, "note", 1), RINGPOOL_SPILL_STORED);
	require_eq(ringpool_spill_close(spill, 0), 0);
	spill = spill_open(pool, spill_options(RINGPOOL_SPILL_OVERFLOW));
	require_eq(ringpool_spill_register(spill, "hold", give_way_once, NULL), 0);
	require_eq(ringpool_spill_start(spill), 0);
	spill_finish(spill);
	require_noted_in_order(2);
	pool_finish(pool);
}

static int give_way_last(const struct ringpool_spill_job *job, void *spill)
{
	if (gate.arrived++)
		return note(job, NULL);
	AWAIT(spill_stats(spill).backlog == 3);
	AWAIT(ringpool_stop_requested());
	return -ECANCELED;
}

TEST_STORES(a_job_that_leaves_the_pool_last_keeps_its_turn)
{
	struct ringpool *const pool = narrow_pool(3);
	struct ringpool_spill *spill = held_spill(pool, RINGPOOL_SPILL_OVERFLOW, give_way_last);

	for (int i = 1; i < 4; i++)
		require_eq(submit_number(spill, "note", i), RINGPOOL_SPILL_DIRECT);
	require_eq(ringpool_spill_close(spill, 0), 0);
	spill = spill_open(pool, spill_options(RINGPOOL_SPILL_OVERFLOW));
	require_eq(ringpool_spill_register(spill, "hold", note, NULL), 0);
	require_eq(ringpool_spill_start(spill), 0);
	spill_finish(spill);
	require_noted_in_order(4);
	pool_finish(pool);
}

/* It spins, to free its worker while the close is still cancelling the others. */
static int end_when_stopped(const struct ringpool_spill_job *job, void *arg)
{
	gate.arrived++;
	while (!ringpool_stop_requested())
		sched_yield();
	return note(job, arg);
}

TEST_STORES(no_job_starts_once_a_close_has_begun)
{
	struct ringpool *const pool = narrow_pool(4000);
	struct ringpool_spill *const spill =
		held_spill(pool, RINGPOOL_SPILL_OVERFLOW, end_when_stopped);

	for (int i = 1; i < 4000; i++)
		require_eq(submit_number(spill, "note", i), RINGPOOL_SPILL_DIRECT);
	require_eq(ringpool_spill_close(spill, 0), 0);
	require_noted_in_order(1);
	spill_finish(spill_started(pool, spill_options(RINGPOOL_SPILL_OVERFLOW)));
	require_noted_in_order(4000);
	pool_finish(pool);
}

static atomic_int allowed;

static int note_when_allowed(const struct ringpool_spill_job *job, void *arg)
{
	gate.arrived++;
	AWAIT(noted < allowed || ringpool_stop_requested());
	return noted < allowed ? note(job, arg) : -ECANCELED;
}

static struct ringpool_spill *paced_spill(struct ringpool *pool)
{
	struct ringpool_spill *const spill =
		spill_open(pool, spill_options(RINGPOOL_SPILL_OVERFLOW));

	require_eq(ringpool_spill_register(spill, "paced", note_when_allowed, NULL), 0);
	require_eq(ringpool_spill_start(spill), 0);
	return spill;
}

TEST_STORES(a_direct_job_stays_behind_the_stored_ones_that_share_the_pool)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *spill = spill_open(pool, spill_options(RINGPOOL_SPILL_OVERFLOW));

	require_eq(submit_number(spill, "paced", 0), RINGPOOL_SPILL_STORED);
	require_eq(ringpool_spill_close(spill, 0), 0);
	for (int i = 1; i < 4; i++) {
		spill = paced_spill(pool);
		require_eq(submit_number(spill, "paced", i), RINGPOOL_SPILL_DIRECT);
		require_eq(ringpool_spill_close(spill, 0), 0);
	}
	allowed = 4;
	spill_finish(paced_spill(pool));
	require_noted_in_order(4);
	pool_finish(pool);
}

static void die_with_four_claimed(void)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	require_eq(ringpool_spill_register(spill, "paced", note_when_allowed, NULL), 0);
	for (int i = 0; i < 4; i++)
		require_eq(submit_number(spill, "paced", i), RINGPOOL_SPILL_STORED);
	require_eq(ringpool_spill_start(spill), 0);
	(void)raise(SIGKILL);
}

TEST_STORES(a_suspect_that_gives_way_is_still_the_first_of_them)
{
	require(dies_in_child(die_with_four_claimed));

	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill = paced_spill(pool);

	AWAIT(gate.arrived == 1);
	require_eq(ringpool_spill_close(spill, 0), 0);
	allowed = 4;
	spill_finish(paced_spill(pool));
	require_noted_in_order(4);
	pool_finish(pool);
}

/* The backlog stays near the pool's size, so that direct and stored jobs alternate in it. */
TEST_STORES(order_holds_through_random_submits_and_stops)
{
	uint32_t seed = 1;
	int submitted = 0;

	for (int life = 0; life < 30; life++) {
		struct ringpool *const pool = narrow_pool(4);
		struct ringpool_spill *const spill = paced_spill(pool);

		for (uint32_t steps = next_random(&seed) % 16; steps; steps--) {
			if ((int)(next_random(&seed) % 8) >= submitted - allowed) {
				require(submit_number(spill, "paced", submitted++) >= 0);
			} else {
				allowed++;
				AWAIT(noted == allowed);
			}
		}
		if (life % 3)
			(life % 3 == 1 ? ringpool_shutdown : ringpool_shutdown_now)(pool);
		require_eq(ringpool_spill_close(spill, 0), 0);
		pool_finish(pool);
	}

	struct ringpool *const pool = narrow_pool(4);

	allowed = submitted;
	spill_finish(paced_spill(pool));
	require_noted_in_order(submitted);
	pool_finish(pool);
}
