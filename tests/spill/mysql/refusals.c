/* What a server may do to a request. Each gets a retry or an error in words, and loses nothing. */
#include "use.h"

#define STORES_CONNECTION \
	"FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID()"

static struct list claimed;

/* Has claimed jobs 0 and 1. */
static struct store *consumer_with_two(void)
{
	struct store *const consumer = consumer_of("note");

	list_init(&claimed);
	for (int i = 0; i < 2; i++)
		require_eq(append_number(consumer, i), 1);
	claim_into(consumer, 2, &claimed);
	require_eq(count_records(&claimed), 2);
	return consumer;
}

static void finish_two(struct store *consumer)
{
	require_eq(sql("SELECT COUNT(*) FROM ringpool_jobs"), 2);
	require_eq(settle_all(consumer, &claimed, FATE_DONE), 0);
	require_eq(sql("SELECT COUNT(*) FROM ringpool_jobs"), 0);
	consumer->ops->close(consumer);
}

static void *set_claimed_aside(void *consumer)
{
	require_eq(settle_all(consumer, &claimed, FATE_ASIDE), 0);
	return NULL;
}

/* The server ends the transaction that has written less, which is the store's. */
TEST_STORES(a_deadlock_is_tried_again)
{
	struct store *const consumer = consumer_with_two();
	MYSQL *const rival = session_open();

	session_do(rival,
		   "CREATE TABLE weight (n SERIAL); START TRANSACTION;"
		   "INSERT INTO weight VALUES (), (), (), (), (), (), (), (), (), (), (), ();"
		   "SELECT 1 FROM ringpool_jobs WHERE seq = 2 FOR UPDATE");

	const int64_t waits = server_status("Innodb_row_lock_waits");
	const pthread_t settler = thread_start(set_claimed_aside, consumer);

	AWAIT(server_status("Innodb_row_lock_waits") > waits);
	session_do(rival, "SELECT 1 FROM ringpool_jobs WHERE seq = 1 FOR UPDATE; COMMIT");
	thread_join(settler);
	require_eq(sql("SELECT COUNT(*) FROM ringpool_jobs WHERE state = 'aside'"), 2);
	mysql_close(rival);
	consumer->ops->close(consumer);
}

TEST_STORES(a_lock_that_is_held_too_long_is_named)
{
	struct store *const consumer = consumer_with_two();
	MYSQL *const rival = session_open();

	session_do(rival,
		   "START TRANSACTION; SELECT 1 FROM ringpool_jobs WHERE seq = 2 FOR UPDATE");
	require_eq(settle_all(consumer, &claimed, FATE_DONE), -EBUSY);
	require_text(ringpool_spill_last_error(), "Lock wait timeout");
	mysql_close(rival);
	finish_two(consumer);
}

TEST(an_idle_disconnect_and_a_restart_go_unnoticed)
{
	use_own_server();

	struct store *const consumer = consumer_with_two();
	MYSQL *const admin = session_open();

	session_do(admin, "SET GLOBAL wait_timeout = 1");
	AWAIT(session_do(admin, "SELECT COUNT(*) " STORES_CONNECTION) == 1);
	session_do(admin, "KILL %" PRId64, session_do(admin, "SELECT id " STORES_CONNECTION));
	for (int i = 0; i < 2; i++) {
		AWAIT(session_do(admin, "SELECT COUNT(*) " STORES_CONNECTION) == 0);
		require_eq(claim_count(consumer, 1), 0);
	}
	mysql_close(admin);
	server_kill();
	server_start();
	finish_two(consumer);
}

TEST(a_read_only_server_is_named)
{
	use_own_server();
	use_user("ALL");

	struct store *const consumer = consumer_with_two();
	struct census census;

	sql("SET GLOBAL read_only = 1");
	require_eq(append_number(consumer, 2), -EROFS);
	require_text(ringpool_spill_last_error(), "read-only");
	require_eq(settle_all(consumer, &claimed, FATE_DONE), -EROFS);
	require_eq(consumer->ops->count(consumer, &census), 0);
	require_eq(census.jobs[JOB_CLAIMED], 2);
	sql("SET GLOBAL read_only = 0");
	finish_two(consumer);
}

static int count_run(const struct ringpool_spill_job *job UNUSED, void *runs)
{
	count_call(runs);
	return 0;
}

TEST(a_full_table_is_named_and_its_jobs_still_run)
{
	static const char payload[256 << 10];
	atomic_int runs = 0;
	int stored = 0, result;

	server_options[0] = "--innodb-file-per-table=0";
	server_options[1] = "--innodb-data-file-path=ibdata1:6M:autoextend:max:20M";
	use_own_server();

	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	require_eq(ringpool_spill_register(spill, "count", count_run, &runs), 0);
	while ((result = ringpool_spill_submit(spill, "count", payload, sizeof(payload))) >= 0)
		require(++stored < 100);
	require_eq(result, -ENOSPC);
	require_text(ringpool_spill_last_error(), "is full");
	require(stored > 0);
	require_eq(ringpool_spill_start(spill), 0);
	spill_finish(spill);
	require_eq(runs, stored);
	pool_finish(pool);
}

static void keep_result(int result, void *place)
{
	if (result == -EMSGSIZE)
		require_text(ringpool_spill_last_error(), "max_allowed_packet of 131072");
	*(atomic_int *)place = result;
}

TEST(a_payload_over_max_allowed_packet_fails_by_itself)
{
	static const char payload[128 << 10];
	static const size_t sizes[] = {1, 100 << 10, sizeof(payload), sizeof(payload) - 384, 0};
	atomic_int results[LENGTH(sizes)] = {0}, runs = 0;

	use_own_server();

	/* An application that connected earlier keeps the larger limit. */
	MYSQL *const application = session_open();

	sql("SET GLOBAL max_allowed_packet = 65536");
	require_no_open(-EINVAL, "max_allowed_packet");
	sql("SET GLOBAL max_allowed_packet = %zu", sizeof(payload));

	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	require_eq(ringpool_spill_register(spill, "count", count_run, &runs), 0);
	for (int i = 0; i < LENGTH(sizes); i++)
		require_eq(ringpool_spill_submit_async(spill, "count", payload, sizes[i],
						       keep_result, &results[i]),
			   RINGPOOL_SPILL_PENDING);
	store_numbers(spill, 0, 2000);
	for (int i = 0; i < LENGTH(sizes); i++)
		require_eq(results[i],
			   sizes[i] == sizeof(payload) ? -EMSGSIZE : RINGPOOL_SPILL_STORED);
	session_do(application, "INSERT INTO ringpool_jobs (handler, payload)"
				" VALUES ('count', REPEAT('p', 1000000))");
	require_eq(ringpool_spill_start(spill), 0);
	spill_finish(spill);
	require_eq(runs, LENGTH(sizes));
	require_noted_in_order(2000);
	mysql_close(application);
	pool_finish(pool);
}

static int append_longest_name(struct store *producer, size_t size)
{
	static const char payload[RINGPOOL_SPILL_MAX_PAYLOAD];
	struct record *const record = record_create("", 0, payload, size);
	struct list records;

	require(record);
	memset(record->handler, 'n', RINGPOOL_SPILL_MAX_NAME);
	record->id = size;
	list_init(&records);
	list_append(&records, &record->link);

	const int result = producer->ops->append(producer, &records, INT64_MAX);

	records_free(&records);
	return result;
}

TEST(mariadb_s_default_packet_is_384_bytes_short_of_the_largest_payload)
{
	server_options[0] = "--max-allowed-packet=16M";
	use_own_server();

	struct store *const producer = store_opened(0);

	require_eq(append_longest_name(producer, RINGPOOL_SPILL_MAX_PAYLOAD), 0);
	require_eq(store_last_failure(), -EMSGSIZE);
	require_text(ringpool_spill_last_error(), "max_allowed_packet of 16777216");
	require_eq(append_longest_name(producer, RINGPOOL_SPILL_MAX_PAYLOAD - 384), 1);
	producer->ops->close(producer);
}

TEST(a_job_that_could_not_be_stored_does_not_run_directly_either)
{
	static const char payload[128 << 10];
	atomic_int runs = 0;

	server_options[0] = "--max-allowed-packet=128K";
	use_own_server();

	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill =
		spill_open(pool, spill_options(RINGPOOL_SPILL_OVERFLOW));

	require_eq(ringpool_spill_register(spill, "count", count_run, &runs), 0);
	require_eq(ringpool_spill_start(spill), 0);
	require_eq(ringpool_spill_submit(spill, "count", payload, sizeof(payload) - 384),
		   RINGPOOL_SPILL_DIRECT);
	require_eq(ringpool_spill_submit(spill, "count", payload, sizeof(payload) - 383),
		   -EMSGSIZE);
	require_text(ringpool_spill_last_error(), "max_allowed_packet");
	spill_finish(spill);
	require_eq(runs, 1);
	pool_finish(pool);
}

TEST_STORES(an_append_whose_reply_was_lost_stores_its_job_once)
{
	static const int number = 0x5a5a5a5a;

	use_relay();

	struct store *const producer = store_opened(0);

	relay_cut_at("ZZZZ", LOSE_REPLY);
	require_eq(append_number(producer, number), -ECONNRESET);
	require_eq(sql("SELECT COUNT(*) FROM ringpool_jobs"), 1);
	require_eq(append_number(producer, number), 1);
	require_eq(sql("SELECT COUNT(*) FROM ringpool_jobs"), 1);
	producer->ops->close(producer);
}

static int64_t claimed_rows(void)
{
	return sql("SELECT COUNT(*) FROM ringpool_jobs WHERE state = 'claimed'");
}

TEST_EACH(a_claim_that_was_cut_off_holds_no_job, mishap, 2)
{
	struct claim claim = {.max = 8, .bytes = 1 << 20};

	use_store();
	use_relay();

	struct store *const consumer = consumer_with_two();

	insert_many("note", 3, 0);
	relay_cut_at("SET state = 'claimed'", mishap);
	list_init(&claim.records);
	require_eq(consumer->ops->claim(consumer, &claim), -ECONNRESET);
	require_eq(claimed_rows(), mishap == LOSE_REPLY ? 5 : 2);
	claim_count(consumer, 0);
	if (mishap == DELAY_REQUEST)
		relay_deliver();
	require_eq(claimed_rows(), 2);
	claim_into(consumer, 8, &claimed);
	require_eq(count_records(&claimed), 5);
	list_for_each (link, &claimed)
		require(!record_of(link)->recovered);
	require_eq(settle_all(consumer, &claimed, FATE_DONE), 0);
	consumer->ops->close(consumer);
}

TEST_STORES(a_claim_that_was_cut_off_is_undone_beside_a_job_that_an_application_has_locked)
{
	struct claim claim = {.max = 8, .bytes = 1 << 20};

	use_relay();

	struct store *const consumer = consumer_of("note");
	MYSQL *const application = session_open();

	insert_many("note", 3, 0);
	session_do(application, "START TRANSACTION; DELETE FROM ringpool_jobs WHERE seq = 2");
	relay_cut_at("SET state = 'claimed'", LOSE_REPLY);
	list_init(&claim.records);
	require_eq(consumer->ops->claim(consumer, &claim), -ECONNRESET);
	require_eq(claim_count(consumer, 8), 2);
	mysql_close(application);
	consumer->ops->close(consumer);
}

/* The relay leaves the first connection open at the server, as a host that loses power does. */
TEST_STORES(a_producer_that_vanishes_in_its_turn_holds_up_the_others_for_a_while_only)
{
	use_relay();

	struct store *const producer = store_opened(0);
	struct list records;

	list_init(&records);
	list_append(&records, &numbered_record(0x5a5a5a5a, FATE_READY)->link);
	relay_cut_at("ZZZZ", DELAY_REQUEST);
	require_eq(producer->ops->append(producer, &records, 50), -ECONNRESET);
	AWAIT(producer->ops->append(producer, &records, 50) == 1);
	records_free(&records);
	producer->ops->close(producer);
}

TEST_STORES(a_settle_that_is_repeated_does_not_undo_a_later_claim)
{
	use_relay();

	struct store *const consumer = consumer_with_two();

	relay_cut_at("COMMIT", LOSE_REPLY);
	require_eq(settle_all(consumer, &claimed, FATE_READY), -ECONNRESET);
	AWAIT(claim_count(consumer, 2) == 2);
	require_eq(settle_all(consumer, &claimed, FATE_READY), 0);
	require_eq(claimed_rows(), 2);
	consumer->ops->close(consumer);
}
