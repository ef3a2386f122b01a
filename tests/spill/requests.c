/* Jobs with a delay, their ids, and removing one. */
#include "fixture.h"

#define DELAY RINGPOOL_MS(60)

static _Atomic uint64_t seen_id, seen_at;

static int remember(const struct ringpool_spill_job *job, void *arg)
{
	require_eq(job->attempt, 1);
	seen_id = job->id;
	seen_at = now_ns();
	return note(job, arg);
}

static struct ringpool_spill *remembering_spill(struct ringpool *pool)
{
	struct ringpool_spill *const spill =
		spill_open(pool, spill_options(RINGPOOL_SPILL_OVERFLOW));

	require_eq(ringpool_spill_register(spill, "remember", remember, NULL), 0);
	require_eq(ringpool_spill_start(spill), 0);
	return spill;
}

/* Returns its id. */
static uint64_t enqueue(struct ringpool_spill *spill, const char *handler, int number,
			uint64_t delay_ns, enum ringpool_spill_result expected)
{
	struct ringpool_spill_request request = {.handler = handler,
						 .payload = &number,
						 .size = sizeof(number),
						 .delay_ns = delay_ns};

	require_eq(ringpool_spill_enqueue(spill, &request, NULL, NULL), expected);
	require(request.id != RINGPOOL_SPILL_ALL);
	return request.id;
}

TEST_STORES(a_delayed_job_is_stored_and_starts_no_sooner_with_the_id_that_was_told)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill = remembering_spill(pool);
	const uint64_t direct = enqueue(spill, "remember", 0, 0, RINGPOOL_SPILL_DIRECT);

	AWAIT(seen_id == direct);

	const uint64_t before = now_ns();
	const uint64_t delayed = enqueue(spill, "remember", 1, DELAY, RINGPOOL_SPILL_STORED);

	spill_finish(spill);
	require(delayed != direct);
	require_eq(seen_id, delayed);
	require(seen_at - before >= DELAY);
	require_noted_in_order(2);
	pool_finish(pool);
}

static void keep_result(int result, void *kept)
{
	*(atomic_int *)kept = result;
}

TEST_STORES(a_delay_outlasts_a_close_and_holds_up_no_other_job)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *spill = spill_open(pool, spill_options(RINGPOOL_SPILL_OVERFLOW));
	struct ringpool_spill_request request = {.handler = "remember",
						 .payload = &(int){0},
						 .size = sizeof(int),
						 .delay_ns = DELAY};
	const uint64_t last =
		enqueue(spill, "note", -1, RINGPOOL_SPILL_MAX_DELAY, RINGPOOL_SPILL_STORED);
	const uint64_t before = now_ns();
	atomic_int result = -1;

	require_eq(ringpool_spill_enqueue(spill, &request, keep_result, &result),
		   RINGPOOL_SPILL_PENDING);
	require_eq(ringpool_spill_close(spill, 0), 0);
	require_eq(result, RINGPOOL_SPILL_STORED);

	spill = remembering_spill(pool);
	AWAIT(noted == 1);
	require_eq(seen_id, request.id);
	require(seen_at - before >= DELAY);
	require_eq(ringpool_spill_wait_empty(spill, RINGPOOL_MS(20)), -ETIMEDOUT);
	require(submit_number(spill, "note", 1) >= 0);
	require_eq(ringpool_spill_remove(spill, last), 0);
	spill_finish(spill);
	require_noted_in_order(2);
	pool_finish(pool);
}

static int hold(const struct ringpool_spill_job *job, void *arg)
{
	seen_id = job->id;
	gate_pass(&gate);
	return note(job, arg);
}

TEST_STORES(a_job_can_be_removed_unless_it_is_claimed_or_direct)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *spill = spill_open(pool, spill_options(RINGPOOL_SPILL_OVERFLOW));
	const uint64_t aside = enqueue(spill, "unknown", -1, 0, RINGPOOL_SPILL_STORED);
	const uint64_t due = enqueue(spill, "note", -1, 0, RINGPOOL_SPILL_STORED);
	const uint64_t claimed = enqueue(spill, "hold", 0, 0, RINGPOOL_SPILL_STORED);

	require_eq(ringpool_spill_remove(spill, due), 0);
	require_eq(ringpool_spill_remove(spill, due), -ENOENT);
	require_eq(ringpool_spill_remove(spill, RINGPOOL_SPILL_ALL), -ENOENT);
	require_eq(ringpool_spill_remove(spill, UINT64_MAX), -ENOENT);

	gate_init(&gate);
	require_eq(ringpool_spill_register(spill, "hold", hold, NULL), 0);
	require_eq(ringpool_spill_start(spill), 0);
	AWAIT(gate.arrived == 1 && jobs_in_state(spill, "set_aside") == 1);
	require_eq(
		ringpool_spill_remove(spill, enqueue(spill, "note", 1, 0, RINGPOOL_SPILL_DIRECT)),
		-ENOENT);
	require_eq(ringpool_spill_remove(spill, claimed), -EBUSY);
	require_text(ringpool_spill_last_error(), "claimed");
	require_eq(ringpool_spill_remove(spill, aside), 0);
	require_eq(ringpool_spill_requeue(spill, RINGPOOL_SPILL_ALL), 0);
	gate_open(&gate);
	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	require_eq(ringpool_spill_remove(spill, claimed), -ENOENT);
	spill_finish(spill);
	require_noted_in_order(2);
	pool_finish(pool);
}

TEST_STORES(a_request_that_is_wrong_is_refused_in_words)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill = remembering_spill(pool);
	struct ringpool_spill_request request = {
		.handler = "note", .delay_ns = RINGPOOL_SPILL_MAX_DELAY + 1, .id = 7};

	require_eq(ringpool_spill_enqueue(spill, &request, NULL, NULL), -EINVAL);
	require_text(ringpool_spill_last_error(), "a year");
	require_eq(request.id, 0);
	request.delay_ns = 0;
	request.reserved[LENGTH(request.reserved) - 1] = 1;
	require_eq(ringpool_spill_enqueue(spill, &request, NULL, NULL), -EINVAL);
	require_text(ringpool_spill_last_error(), "reserved");
	require_eq(ringpool_spill_enqueue(spill, NULL, NULL, NULL), -EINVAL);
	require_eq(ringpool_spill_remove(NULL, 1), -EINVAL);
	spill_finish(spill);
	pool_finish(pool);
}
