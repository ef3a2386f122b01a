/* Takeovers, and steps of the server's clock. */
#include "use.h"

#define HOUR_US INT64_C(3600000000)
#define LEASE RINGPOOL_MS(4000)

/* Moving the times that the tables hold on the wall clock is the same as moving that clock. */
static void step_clock(int64_t us)
{
	sql("START TRANSACTION;"
	    "UPDATE ringpool_meta SET skew = skew + %1$" PRId64 ";"
	    "UPDATE ringpool_jobs SET place = place - %1$" PRId64 " WHERE state <> 'delayed';"
	    "COMMIT",
	    us);
}

static struct store *consumer_with_job(int number)
{
	struct store *const consumer = consumer_of("note");

	require_eq(append_number(consumer, number), 1);
	require_eq(claim_count(consumer, 1), 1);
	return consumer;
}

static int64_t beats(void)
{
	return sql("SELECT SUM(beat) FROM ringpool_consumers");
}

TEST_STORES(a_step_back_delays_neither_a_retry_nor_a_takeover)
{
	struct store *const dead = consumer_of("note");
	struct list stale, records;

	list_init(&stale);
	list_init(&records);
	require_eq(append_number(dead, 0), 1);
	claim_into(dead, 1, &stale);
	require_eq(append_number(dead, 1), 1);
	claim_into(dead, 1, &records);
	record_of(records.next)->delay_ns = RINGPOOL_MS(500);
	require_eq(settle_all(dead, &records, FATE_DELAYED), 0);
	insert_many("note", 1, 500);
	step_clock(-HOUR_US);

	struct store *const heir = consumer_of("note");

	AWAIT((claim_into(heir, 8, &records), count_records(&records) == 3));
	list_for_each (link, &records)
		require_eq(record_of(link)->recovered,
			   record_of(link)->id == record_of(stale.next)->id);
	records_free(&records);

	/* Of what the one that was taken for dead has to say, only a success counts. */
	record_of(stale.next)->fate = FATE_ASIDE;
	require_eq(dead->ops->settle(dead, &stale), 0);
	require_eq(sql("SELECT COUNT(*) FROM ringpool_jobs WHERE state = 'claimed'"), 3);
	require_eq(settle_all(dead, &stale, FATE_DONE), 0);
	require_eq(sql("SELECT COUNT(*) FROM ringpool_jobs"), 2);
	require(claim_into(dead, 0, &stale).has_peers);
	dead->ops->close(dead);
	heir->ops->close(heir);
}

TEST_STORES(a_step_back_keeps_the_order_from_one_spill_to_the_next)
{
	struct ringpool *const pool = narrow_pool(8);

	for (int i = 0; i < 2; i++) {
		struct ringpool_spill *const spill =
			spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

		store_numbers(spill, 5 * i, 5);
		require_eq(ringpool_spill_close(spill, 0), 0);
		step_clock(-HOUR_US);
	}
	spill_finish(spill_started(pool, spill_options(RINGPOOL_SPILL_ALWAYS)));
	require_noted_in_order(10);
	pool_finish(pool);
}

/* Has one consumer claim until it has renewed its lease, and so has judged the others, and once
 * more to act on that. It must get no job. */
static void watch(struct store *watcher)
{
	const int64_t before = beats();

	AWAIT((require_eq(claim_count(watcher, 1), 0), beats() > before));
	require_eq(claim_count(watcher, 1), 0);
}

TEST_STORES(a_step_forward_takes_no_job_from_the_living)
{
	struct store *const living = consumer_with_job(0);
	struct store *const watcher = consumer_of("note");

	step_clock(HOUR_US);
	watch(watcher);
	watch(living);
	watch(watcher);
	living->ops->close(living);
	watcher->ops->close(watcher);
}

TEST(the_living_keep_their_jobs_through_an_outage_longer_than_a_lease)
{
	use_own_server();

	struct store *const living = consumer_with_job(0);
	struct store *const watcher = consumer_of("note");

	server_kill();
	pause_ns(LEASE);
	server_start();

	struct store *const newcomer = consumer_of("note");

	watch(watcher);
	require_eq(claim_count(newcomer, 1), 0);
	watch(living);
	require_eq(sql("SELECT COUNT(*) FROM ringpool_consumers"), 3);
	living->ops->close(living);
	watcher->ops->close(watcher);
	newcomer->ops->close(newcomer);
}

TEST_STORES(a_close_hands_over_at_once_what_it_could_not_settle)
{
	struct store *const leaving = consumer_of("note");
	struct store *const heir = consumer_of("note");
	struct list records;

	insert_many("note", 600, 0);
	require_eq(claim_count(leaving, 300) + claim_count(leaving, 300), 600);
	leaving->ops->close(leaving);
	list_init(&records);
	require(!claim_into(heir, 0, &records).has_peers);
	AWAIT((claim_into(heir, 300, &records), count_records(&records) == 600));
	records_free(&records);
	heir->ops->close(heir);
}
