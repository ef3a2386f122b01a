/* What calls cost, by the server's counts of rows, pages and statements. */
#include "use.h"

#define MANY 20000

static int64_t rows_read(void)
{
	return server_status("Handler_read_next") + server_status("Handler_read_prev") +
	       server_status("Handler_read_key");
}

/* The least of a few claims, since now and then one also counts the backlog. */
static int64_t rows_for_a_claim(struct store *consumer)
{
	int64_t least = INT64_MAX;

	for (int i = 0; i < 5; i++) {
		const int64_t before = rows_read();

		require_eq(claim_count(consumer, 10), 10);

		const int64_t rows = rows_read() - before;

		least = rows < least ? rows : least;
	}
	return least;
}

TEST_STORES(a_claim_reads_few_rows_however_many_jobs_there_are)
{
	struct store *const consumer = consumer_of("note");
	struct list none;

	insert_many("note", MANY, 0);
	sql("UPDATE ringpool_jobs SET state = 'aside'");
	insert_many("note", MANY, 3600 * 1000);
	insert_many("note", MANY, 0);
	require(rows_for_a_claim(consumer) < MANY / 10);
	list_init(&none);
	require_eq(claim_into(consumer, 0, &none).backlog, 2 * MANY);
	sql("DELETE FROM ringpool_jobs WHERE state <> 'aside'");
	AWAIT(claim_into(consumer, 0, &none).backlog == 0);
	require_eq(consumer->ops->requeue(consumer, RINGPOOL_SPILL_ALL), MANY);
	consumer->ops->close(consumer);
}

TEST_STORES(jobs_left_for_others_are_passed_in_bounded_steps_and_hide_no_late_commit)
{
	struct store *const other = consumer_of("theirs");
	struct store *const consumer = consumer_of("note");
	MYSQL *const late = session_open();

	/* The other one stays alive without a call of its own. */
	sql("UPDATE ringpool_consumers SET expires = expires + 3600000000");
	insert_many("theirs", MANY / 2, 0);
	session_do(late, "START TRANSACTION;"
			 "INSERT INTO ringpool_jobs (handler, payload) VALUES ('note', '')");
	insert_many("theirs", MANY / 2, 0);
	insert_many("note", 51, 0);
	AWAIT(claim_count(consumer, 1) == 1);
	require(rows_for_a_claim(consumer) < MANY / 4);
	session_do(late, "COMMIT");
	AWAIT(claim_count(consumer, 1) == 1);
	require_eq(sql("SELECT COUNT(*) FROM ringpool_jobs WHERE state = 'due'"), MANY);
	other->ops->close(other);
	AWAIT(claim_count(consumer, 1) == 1);
	mysql_close(late);
	consumer->ops->close(consumer);
}

/* The stalled look earns a rest of ten times its length, but gets at most two seconds. */
TEST_STORES(one_slow_look_does_not_hide_a_late_commit_for_long)
{
	static const char stall[] = "DO SLEEP(0.4); UNLOCK TABLES";
	struct store *const consumer = consumer_of("note");
	MYSQL *const late = session_open(), *const staller = session_open();

	session_do(late, "START TRANSACTION;"
			 "INSERT INTO ringpool_jobs (handler, payload) VALUES ('note', '')");
	insert_many("note", 1, 0);
	session_do(staller, "LOCK TABLES ringpool_meta WRITE");
	require_eq(mysql_send_query(staller, stall, strlen(stall)), 0);
	require_eq(claim_count(consumer, 1), 1);
	session_do(late, "COMMIT");
	pause_ns(RINGPOOL_MS(2000));
	require_eq(claim_count(consumer, 1), 1);
	mysql_close(late);
	mysql_close(staller);
	consumer->ops->close(consumer);
}

TEST_STORES(the_figures_of_a_long_line_are_not_read_again_at_once)
{
	struct store *const consumer = consumer_of("note");
	struct list none;

	insert_many("note", 2000, 0);
	list_init(&none);

	const int64_t before = server_status("Com_select");

	for (int i = 0; i < 500; i++)
		require(claim_into(consumer, 0, &none).more);
	require(server_status("Com_select") - before < 500);
	sql("DELETE FROM ringpool_jobs");
	AWAIT(!claim_into(consumer, 0, &none).more);
	consumer->ops->close(consumer);
}

static int64_t writes(void)
{
	return server_status("Handler_update") + server_status("Com_commit");
}

TEST_STORES(an_idle_claim_writes_only_to_renew_its_lease)
{
	struct store *const consumer = consumer_of("note");
	const int64_t beats = sql("SELECT beat FROM ringpool_consumers"), before = writes();

	for (int i = 0; i < 100; i++)
		require_eq(claim_count(consumer, 10), 0);
	require(writes() - before <= 2 * (sql("SELECT beat FROM ringpool_consumers") - beats));
	consumer->ops->close(consumer);
}

TEST_STORES(many_jobs_share_each_statement)
{
	struct store *const consumer = consumer_of("note");
	const int64_t before = server_status("Questions");
	struct list records;

	list_init(&records);
	for (int i = 0; i < 2000; i++)
		list_append(&records, &numbered_record(i, FATE_READY)->link);
	require_eq(consumer->ops->append(consumer, &records, INT64_MAX), 2000);
	records_free(&records);
	while (claim_into(consumer, 500, &records).more)
		;
	require_eq(count_records(&records), 2000);
	require_eq(settle_all(consumer, &records, FATE_DONE), 0);
	require(server_status("Questions") - before < 200);
	consumer->ops->close(consumer);
}

/* Each needs a statement of its own, and together they are more than one request holds. */
TEST_STORES(jobs_with_different_fates_are_settled_in_one_call)
{
	struct store *const consumer = consumer_of("note");
	struct list records;
	uint32_t attempts = 0;

	insert_many("note", 1000, 0);
	list_init(&records);
	AWAIT((claim_into(consumer, 500, &records), count_records(&records) == 1000));
	list_for_each (link, &records) {
		record_of(link)->attempts = ++attempts;
		record_of(link)->delay_ns = AN_HOUR;
	}
	require_eq(settle_all(consumer, &records, FATE_DELAYED), 0);
	require_eq(sql("SELECT COUNT(*) FROM ringpool_jobs WHERE state = 'delayed' AND attempts = "
		       "seq"),
		   1000);
	consumer->ops->close(consumer);
}

static void *fill_to_limit(void *first)
{
	struct store *const producer = store_opened(0);
	struct list records;
	int stored = 1;

	list_init(&records);
	for (int number = *(int *)first; stored; number++) {
		list_append(&records, &numbered_record(number, FATE_READY)->link);
		stored = producer->ops->append(producer, &records, 50);
		records_free(&records);
		require(stored >= 0);
	}
	require_eq(store_last_failure(), -ENOBUFS);
	producer->ops->close(producer);
	return NULL;
}

TEST_STORES(a_small_max_backlog_is_exact_among_several_producers)
{
	int firsts[] = {0, 100, 200, 300};
	pthread_t threads[LENGTH(firsts)];

	for (int i = 0; i < LENGTH(threads); i++)
		threads[i] = thread_start(fill_to_limit, &firsts[i]);
	for (int i = 0; i < LENGTH(threads); i++)
		thread_join(threads[i]);
	require_eq(sql("SELECT COUNT(*) FROM ringpool_jobs"), 50);
}
