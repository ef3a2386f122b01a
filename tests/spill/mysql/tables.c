/* Making a queue's tables, and leaving alone those that are not ours. */
#include "use.h"

static int64_t table_count(void)
{
	return sql(
		"SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE()");
}

static void *open_and_close(void *arg UNUSED)
{
	struct store *const opened = store_opened(0);

	opened->ops->close(opened);
	return NULL;
}

static void require_missing(void)
{
	struct store *never;

	require_eq(store_open(&never, store, STORE_EXISTING), -ENOENT);
	require_text(ringpool_spill_last_error(), "no queue ringpool");
}

TEST_STORES(many_may_make_the_tables_at_once)
{
	pthread_t threads[8];

	require_missing();
	require_eq(table_count(), 0);
	for (int i = 0; i < LENGTH(threads); i++)
		threads[i] = thread_start(open_and_close, NULL);
	for (int i = 0; i < LENGTH(threads); i++)
		thread_join(threads[i]);
	require_eq(table_count(), 3);
	require_eq(sql("SELECT SUM(format) FROM ringpool_meta"), 1);
}

/* These are what a kill between any two of the steps leaves. */
TEST_STORES(a_queue_that_is_half_made_is_completed)
{
	static const char *const undoings[] = {
		"DROP TABLE ringpool_jobs",
		"DROP TABLE ringpool_jobs, ringpool_consumers",
		"DROP TABLE ringpool_jobs, ringpool_consumers; DELETE FROM ringpool_meta",
	};

	open_and_close(NULL);
	for (int i = 0; i < LENGTH(undoings); i++) {
		sql("%s", undoings[i]);
		require_missing();

		struct store *const consumer = consumer_of("note");

		require_eq(append_number(consumer, 0), 1);
		require_eq(claim_count(consumer, 1), 1);
		consumer->ops->close(consumer);
	}
}

TEST_STORES(foreign_tables_are_left_alone)
{
	static const char *const suffixes[] = {"jobs", "consumers", "meta"};

	for (int i = 0; i < LENGTH(suffixes); i++) {
		sql("CREATE TABLE ringpool_%s (id INT, format INT)", suffixes[i]);
		require_no_open(-EPROTO, suffixes[i]);
		require_eq(table_count(), 1);
		require_eq(sql("SELECT COUNT(*) FROM ringpool_%s", suffixes[i]), 0);
		sql("DROP TABLE ringpool_%s", suffixes[i]);
	}
}

TEST_STORES(a_newer_format_is_left_alone)
{
	struct store *const producer = store_opened(0);

	sql("UPDATE ringpool_meta SET format = 2; DROP TABLE ringpool_consumers");
	require_eq(append_number(producer, 0), -EPROTONOSUPPORT);
	producer->ops->close(producer);
	require_no_open(-EPROTONOSUPPORT, "format 2");
	require_eq(table_count(), 2);
	require_eq(sql("SELECT COUNT(*) FROM ringpool_jobs"), 0);
}

TEST_STORES(a_queue_that_is_dropped_is_made_again)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill =
		spill_started(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	sql("DROP TABLE ringpool_jobs, ringpool_consumers, ringpool_meta");
	AWAIT(table_count() == 3);
	store_numbers(spill, 0, 10);
	spill_finish(spill);
	require_noted_in_order(10);
	pool_finish(pool);
}

TEST_STORES(queues_share_a_database_and_nothing_else)
{
	struct store *const first = consumer_of("note");

	set_store("root", "127.0.0.1", "/Mail-2.0:_____________________________________48");

	struct store *const second = consumer_of("note");

	require_eq(append_number(second, 0), 1);
	require_eq(claim_count(first, 1), 0);
	require_eq(claim_count(second, 1), 1);
	first->ops->close(first);
	second->ops->close(second);
}

TEST_STORES(once_the_tables_exist_it_needs_only_rights_to_their_rows)
{
	struct ringpool *const pool = narrow_pool(8);

	use_user("SELECT, INSERT, UPDATE, DELETE");
	require_no_open(-EACCES, "CREATE command denied");
	set_store("root", "127.0.0.1", "");
	open_and_close(NULL);
	sql("DROP USER %s", database);
	use_user("SELECT, INSERT, UPDATE, DELETE");

	struct ringpool_spill *const spill =
		spill_started(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	store_numbers(spill, 0, 10);
	spill_finish(spill);
	require_noted_in_order(10);
	pool_finish(pool);
}

/* Returns how many jobs it lists, having checked that none comes twice. */
static int count_listed(struct store *reader, enum job_state state)
{
	uint64_t cursor[2] = {0};
	struct list records;
	int more;

	list_init(&records);
	while ((more = reader->ops->list(reader, state, cursor, &records)))
		require_eq(more, 1);
	list_for_each (link, &records) {
		require_eq(record_of(link)->state, state);
		require_eq(record_of(link)->delay_ns > 0, state == JOB_DELAYED);
		for (struct list *other = records.next; other != link; other = other->next)
			require(record_of(other)->id != record_of(link)->id);
	}

	const int count = count_records(&records);

	records_free(&records);
	return count;
}

TEST_STORES(a_user_who_may_only_read_sees_every_kind_of_job)
{
	static const enum fate fates[] = {FATE_READY, FATE_IN_TURN, FATE_DELAYED, FATE_DELAYED,
					  FATE_ASIDE};
	struct store *const writer = consumer_of("note");
	struct census census;
	struct record *found;
	struct list records;

	insert_many("note", 300, 0);
	require_eq(claim_count(writer, 7), 7);
	insert_many("note", 300, 1);
	insert_many("note", 300, 3600 * 1000);
	list_init(&records);
	for (int i = 0; i < 300 * LENGTH(fates); i++) {
		struct record *const record = numbered_record(i, fates[i % LENGTH(fates)]);

		record->after = 1;
		record->delay_ns = i % LENGTH(fates) == 2 ? AN_HOUR : 0;
		list_append(&records, &record->link);
	}
	require_eq(writer->ops->append(writer, &records, UINT64_MAX), 300 * LENGTH(fates));
	records_free(&records);

	use_user("SELECT");

	struct store *const reader = store_opened(STORE_EXISTING | STORE_READ_ONLY);
	const int expected[JOB_STATES] = {[JOB_DUE] = 5 * 300 - 7,
					  [JOB_CLAIMED] = 7,
					  [JOB_DELAYED] = 2 * 300,
					  [JOB_ASIDE] = 300};

	require_eq(reader->ops->count(reader, &census), 0);
	for (enum job_state state = 0; state < JOB_STATES; state++) {
		require_eq(census.jobs[state], expected[state]);
		require_eq(count_listed(reader, state), expected[state]);
	}
	require_eq(reader->ops->find(reader, 1, &found), 1);
	require_eq(found->state, JOB_CLAIMED);
	record_free(found);
	reader->ops->close(reader);
	writer->ops->close(writer);
}
