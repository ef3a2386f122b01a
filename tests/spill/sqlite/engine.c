/* What a spill asks of a store that is slow, or that loses a reply. Any store would do here. */
#include "fixture.h"

#include "spill/spill.h"

static const struct store_ops *real;
static struct store_ops changed;

/* A spill that is not started. Its store has the `settle` of `changes`, and any `claim`. */
static struct ringpool_spill *spill_with_changes(struct ringpool *pool,
						 ringpool_spill_handler_fn *handler,
						 struct store_ops changes)
{
	struct ringpool_spill *const spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	require_eq(ringpool_spill_register(spill, "job", handler, NULL), 0);
	pthread_mutex_lock(&spill->store_lock);
	real = spill->store->ops;
	changed = *real;
	changed.claim = changes.claim ? changes.claim : real->claim;
	changed.settle = changes.settle;
	spill->store->ops = &changed;
	pthread_mutex_unlock(&spill->store_lock);
	return spill;
}

static bool is_unsure;
static int lost_replies, claims_while_unsure;

static int settle_and_lose_a_reply(struct store *base, const struct list *records)
{
	require_eq(real->settle(base, records), 0);
	is_unsure = !lost_replies && record_of(records->prev)->fate == FATE_DELAYED;
	lost_replies += is_unsure;
	return is_unsure ? store_fail(-ECONNRESET, "the reply was lost") : 0;
}

static int claim_unless_unsure(struct store *base, struct claim *claim)
{
	require(!is_unsure || !claim->max);
	claims_while_unsure += is_unsure;
	return real->claim(base, claim);
}

static int fail_once(const struct ringpool_spill_job *job, void *arg)
{
	return job->attempt == 1 ? -EIO : note(job, arg);
}

/* The settle is made again, which would take back a job that had been claimed meanwhile. */
TEST_STORES(no_job_is_claimed_while_a_failed_settle_may_have_taken_effect)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill =
		spill_with_changes(pool, fail_once,
				   (struct store_ops){.claim = claim_unless_unsure,
						      .settle = settle_and_lose_a_reply});

	store_numbers_for(spill, "job", 0, 1);
	require_eq(ringpool_spill_start(spill), 0);
	spill_finish(spill);
	require_eq(lost_replies, 1);
	require(claims_while_unsure > 0);
	require_noted_in_order(1);
	pool_finish(pool);
}

#define JOBS 40

static _Atomic uint64_t last_marked;
static atomic_int waited;

/* Slower than MARK_DELAY, or the waits would be few for that reason alone. */
static int settle_marks_slowly(struct store *base, const struct list *records)
{
	const struct record *const last = record_of(records->prev);

	if (last->fate == FATE_BEGUN) {
		pause_ns(MARK_DELAY * 3 / 2);
		last_marked = last->id;
	}
	return real->settle(base, records);
}

static int note_if_marked(const struct ringpool_spill_job *job, void *arg)
{
	waited += job->id == last_marked;
	return note(job, arg);
}

/* The first eight wait, and then none does for over ten seconds. */
TEST_STORES(few_quick_jobs_wait_for_a_slow_store_to_count_their_attempt)
{
	struct ringpool *const pool = narrow_pool(JOBS);
	struct ringpool_spill *const spill = spill_with_changes(
		pool, note_if_marked, (struct store_ops){.settle = settle_marks_slowly});

	store_numbers_for(spill, "job", 0, JOBS);
	require_eq(ringpool_spill_start(spill), 0);
	spill_finish(spill);
	require_noted_in_order(JOBS);
	require(waited > 0 && waited < JOBS / 2);
	pool_finish(pool);
}
