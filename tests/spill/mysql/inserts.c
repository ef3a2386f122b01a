/* Jobs that an application stores in its own transactions. */
#include "use.h"

#include <stdio.h>

#define INSERT "INSERT INTO ringpool_jobs (handler, payload) VALUES "

/* Stores a job for note(), and returns its id. */
static uint64_t insert_number(MYSQL *session, int number)
{
	return (uint64_t)session_do(session, INSERT "('note', x'%08x'); SELECT LAST_INSERT_ID()",
				    htonl((uint32_t)number));
}

static _Atomic uint64_t last_id;

static int note_id(const struct ringpool_spill_job *job, void *arg UNUSED)
{
	last_id = job->id;
	return 0;
}

TEST_STORES(a_job_runs_if_and_only_if_its_transaction_commits_however_late)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill =
		spill_started(pool, spill_options(RINGPOOL_SPILL_ALWAYS));
	MYSQL *const late = session_open(), *const undone = session_open();

	session_do(late, "START TRANSACTION");
	session_do(undone, "START TRANSACTION");
	insert_number(late, 1001);
	insert_number(undone, -1);
	store_numbers(spill, 0, 1000);
	insert_number(NULL, 1000);
	AWAIT(noted == 1001);
	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	session_do(undone, "ROLLBACK");
	session_do(late, "COMMIT");
	AWAIT(noted == 1002);
	require_eq(spill_stats(spill).store_failures, 0);
	spill_finish(spill);
	require_noted_in_order(1002);
	mysql_close(late);
	mysql_close(undone);
	pool_finish(pool);
}

/* Its rows are on both sides of the others, in the table and in each state of the index. */
TEST_STORES(an_open_transaction_blocks_no_call_of_the_store)
{
	struct store *const consumer = consumer_of("note");
	MYSQL *const application = session_open();
	struct census census;
	struct list records;

	session_do(application, "SET innodb_lock_wait_timeout = 1; START TRANSACTION;"
				"SELECT COUNT(*) FROM ringpool_jobs");
	for (int i = 0; i < 3; i++) {
		session_do(application, "INSERT INTO ringpool_jobs (handler, payload, delay_ms)"
					" VALUES ('note', '', 0), ('note', '', 1)");
		if (i < 2)
			insert_many("note", 2, i);
	}
	list_init(&records);
	for (enum fate fate = FATE_READY; fate <= FATE_ASIDE; fate++) {
		AWAIT((claim_into(consumer, 8, &records), count_records(&records) == 4));
		require_eq(settle_all(consumer, &records, fate), 0);
	}
	require_eq(consumer->ops->requeue(consumer, RINGPOOL_SPILL_ALL), 4);
	require_eq(consumer->ops->count(consumer, &census), 0);
	require_eq(census.jobs[JOB_DUE], 4);
	require_eq(consumer->ops->remove(consumer, 1), JOB_STATES);
	require_eq(consumer->ops->remove(consumer, 3), JOB_DUE);
	require_eq(append_number(consumer, 0), 1);
	claim_into(consumer, 3, &records);
	require_eq(settle_all(consumer, &records, FATE_DONE), 0);
	require_eq(claim_count(consumer, 8), 1);
	consumer->ops->close(consumer);
	require_eq(sql("SELECT COUNT(*) FROM ringpool_consumers"), 0);
	insert_number(application, 0);
	mysql_close(application);
}

TEST_STORES(jobs_that_an_application_has_locked_are_passed_over)
{
	struct store *const consumer = consumer_of("note");
	MYSQL *const application = session_open();
	int claimed = 0;

	insert_many("note", 20, 0);
	session_do(application, "START TRANSACTION");
	for (int seq = 1; seq < 20; seq++)
		session_do(application, "DELETE FROM ringpool_jobs WHERE seq = %d", seq);
	AWAIT(claim_count(consumer, 2) == 1);
	session_do(application, "ROLLBACK");
	AWAIT((claimed += claim_count(consumer, 32)) == 19);
	mysql_close(application);
	consumer->ops->close(consumer);
}

TEST_STORES(an_application_learns_the_id_and_may_set_a_delay_in_any_time_zone)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));
	const char *const insert = "INSERT INTO ringpool_jobs (handler, payload, delay_ms) VALUES";

	require_eq(ringpool_spill_register(spill, "id", note_id, NULL), 0);
	require_eq(ringpool_spill_start(spill), 0);

	const int64_t later = sql("SET time_zone = '-11:00'; %s ('id', '', 3600000);"
				  "SELECT LAST_INSERT_ID()",
				  insert);
	const uint64_t began = now_ns();
	const int64_t soon = sql("SET time_zone = '+11:00'; %s ('id', '', 100);"
				 "SELECT LAST_INSERT_ID()",
				 insert);

	AWAIT(last_id);
	require(now_ns() - began >= RINGPOOL_MS(100));
	require_eq(last_id, soon);
	require_eq(jobs_in_state(spill, "delayed"), 1);
	require_eq(ringpool_spill_remove(spill, (uint64_t)later), 0);
	spill_finish(spill);
	pool_finish(pool);
}

static const char *const bad_rows[] = {
	"(REPEAT('n', 64), '')",           "(REPEAT('n', 300), '')",
	"(CONCAT('note', x'00'), '')",     "('', '')",
	"('note', REPEAT('p', 16777217))",
};

TEST_STORES(the_table_refuses_rows_that_break_the_limits_in_a_lax_mode_too)
{
	struct store *const producer = store_opened(0);
	MYSQL *const application = session_open();
	char text[256];

	session_do(application, "SET sql_mode = ''");
	for (int i = 0; i < LENGTH(bad_rows); i++) {
		(void)snprintf(text, sizeof(text), INSERT "%s", bad_rows[i]);
		require(mysql_query(application, text) != 0);
		require_text(mysql_error(application), "_limit");
	}
	require_eq(session_do(application, INSERT "(REPEAT('n', 63), '')"), 1);
	mysql_close(application);
	producer->ops->close(producer);
}

TEST_STORES(rows_that_get_past_the_table_s_checks_are_set_aside)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));
	char longest[RINGPOOL_SPILL_MAX_NAME + 1] = {0};

	memset(longest, 'n', RINGPOOL_SPILL_MAX_NAME);
	require_eq(ringpool_spill_register(spill, longest, note, NULL), 0);
	if (!is_mariadb())
		sql("ALTER TABLE ringpool_jobs DROP CHECK ringpool_name_limit,"
		    " DROP CHECK ringpool_payload_limit");
	for (int i = 0; i < LENGTH(bad_rows); i++)
		sql("SET sql_mode = '' /*M! , check_constraint_checks = 0 */;" INSERT "%s",
		    bad_rows[i]);
	insert_number(NULL, 0);
	require_eq(ringpool_spill_start(spill), 0);
	spill_finish(spill);
	require_noted_in_order(1);
	require_eq(sql("SELECT COUNT(*) FROM ringpool_jobs WHERE state = 'aside'"),
		   LENGTH(bad_rows));
	pool_finish(pool);
}

#define ODD_NAME "a'\\\"`$?; -- \xbf'\xff "

static char every_byte[256];

static int check_bytes(const struct ringpool_spill_job *job, void *runs)
{
	require_eq(job->size, sizeof(every_byte));
	require_eq(memcmp(job->payload, every_byte, job->size), 0);
	count_call(runs);
	return job->attempt == 1;
}

TEST(names_and_payloads_stay_bytes_whatever_the_server_s_defaults)
{
	atomic_int runs = 0;

	use_own_server();
	sql("SET GLOBAL sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH"
	    "%s', GLOBAL time_zone = '+09:00', GLOBAL autocommit = 0,"
	    " GLOBAL completion_type = 'RELEASE', GLOBAL sql_safe_updates = 1,"
	    " GLOBAL sql_select_limit = 1, GLOBAL max_join_size = 1, GLOBAL sql_auto_is_null = 1,"
	    " GLOBAL default_storage_engine = MyISAM, GLOBAL init_connect = 'SET NAMES gbk';"
	    "SET GLOBAL TRANSACTION ISOLATION LEVEL SERIALIZABLE;"
	    "ALTER DATABASE CHARACTER SET utf16",
	    is_mariadb() ? ",ORACLE,EMPTY_STRING_IS_NULL" : "");
	use_user("ALL");
	for (int i = 0; i < LENGTH(every_byte); i++)
		every_byte[i] = (char)(255 - i);

	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	require_eq(ringpool_spill_register(spill, ODD_NAME, check_bytes, &runs), 0);
	for (int i = 0; i < 3; i++)
		require_eq(ringpool_spill_submit(spill, ODD_NAME, every_byte, sizeof(every_byte)),
			   RINGPOOL_SPILL_STORED);
	require_eq(jobs_in_state(spill, "due"), 3);
	require_eq(ringpool_spill_start(spill), 0);
	AWAIT(runs == 6);
	require_eq(spill_stats(spill).store_failures, 0);
	spill_finish(spill);
	pool_finish(pool);
}
