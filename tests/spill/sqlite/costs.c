/* What calls cost, counted in steps of SQLite's virtual machine and in bytes. */
#include "bare.h"

#define PARKED 5000

static int steps, commits;

static int count_step(void *arg UNUSED)
{
	steps++;
	return 0;
}

static int count_commit(void *arg UNUSED)
{
	commits++;
	return 0;
}

static void watch(sqlite3 *db)
{
	sqlite3_progress_handler(db, 1, count_step, NULL);
	sqlite3_commit_hook(db, count_commit, NULL);
}

/* Makes each call about one job, and returns the steps that all of them took. */
static int steps_of_calls(void)
{
	struct census census;

	steps = 0;

	struct store *const bare = bare_consumer(0);

	bare_append(bare, (struct record){.id = 1}, 2);
	bare_append(bare, (struct record){.id = 3, .fate = FATE_ASIDE}, 1);
	bare_append(bare, (struct record){.id = 4, .fate = FATE_DELAYED, .delay_ns = AN_HOUR}, 1);
	require_eq(bare->ops->count(bare, &census), 0);
	require_eq(bare_find(bare, 4).state, JOB_DELAYED);
	require_eq(bare_find(bare, 5).id, 0);
	require_eq(bare->ops->remove(bare, 4), JOB_DELAYED);
	require_eq(bare->ops->remove(bare, 4), JOB_STATES);
	require_eq(bare->ops->requeue(bare, 3), 1);
	require_eq(bare_drain(bare, 1), 3);
	require_eq(bare_drain(bare, 1), 0);
	bare_close(bare);
	return steps;
}

TEST_STORES(no_call_scans_the_jobs_that_are_delayed_or_set_aside)
{
	struct store *const bare = bare_open(0);

	bare_append(bare, (struct record){.id = 10000, .fate = FATE_ASIDE}, PARKED);
	bare_append(bare, (struct record){.id = 20000, .fate = FATE_DELAYED, .delay_ns = AN_HOUR},
		    PARKED);
	bare_close(bare);
	watch_connections(watch);

	/* A scan takes at least two steps for each row. */
	const int taken = steps_of_calls();

	require(taken > 0 && taken < PARKED);
}

TEST_STORES(an_idle_shared_consumer_asks_often_and_commits_nothing)
{
	struct claim claim;

	watch_connections(watch);

	struct store *const bare = bare_consumer(STORE_SHARED);

	bare_append(bare, (struct record){.id = 1, .fate = FATE_DELAYED, .delay_ns = AN_HOUR}, 1);

	sqlite3 *const writer = run_sql("BEGIN IMMEDIATE");

	commits = 0;
	bare_claim(bare, 10, &claim);
	require_eq(commits, 0);
	require_eq(claim.backlog, 1);
	require(!claim.more && claim.again_ns > 0 && claim.again_ns <= RINGPOOL_MS(50));
	sqlite3_close(writer);
	bare_close(bare);
}

static int length_of(const struct list *records)
{
	int length = 0;

	list_for_each (link, records)
		length++;
	return length;
}

TEST_EACH(claims_and_listings_are_bounded_in_rows_and_in_bytes, large, 2)
{
	const int count = large ? 8 : 3000;
	uint64_t cursor[2] = {0};
	struct claim claim;

	use_store();

	struct store *const bare = bare_consumer(0);

	bare_append(bare, (struct record){.id = 1, .size = large ? 600 << 10 : 0}, count);
	bare_claim(bare, 65536, &claim);
	require_eq(length_of(&claim.records), large ? 2 : 1024);
	require(claim.more);
	bare_settle(bare, &claim, FATE_READY);
	require_eq(bare->ops->list(bare, JOB_DUE, cursor, &claim.records), 1);
	require_eq(length_of(&claim.records), large ? 2 : 64);
	records_free(&claim.records);
	require_jobs(bare, count, 0, 0, 0);
	bare_close(bare);
}

TEST_STORES(the_files_shrink_when_a_backlog_of_64_mib_has_run)
{
	struct store *const bare = bare_consumer(0);

	require(size_of_files() < 512 << 10);
	for (uint64_t id = 1; id < 1024; id += 256)
		bare_append(bare, (struct record){.id = id, .size = 64 << 10}, 256);
	require(size_of_files() > 64 << 20);
	require_eq(bare_drain(bare, 1), 1024);
	require(size_of_files() < 4 << 20);
	bare_close(bare);
}

TEST_STORES(a_reader_does_not_count_the_jobs_of_release_1_0_for_each_call)
{
	struct store *bare = bare_open(0);
	uint64_t cursor[2] = {0};
	struct list records;

	bare_append(bare, (struct record){.id = 1}, PARKED);
	bare_close(bare);
	strip_additions();
	watch_connections(watch);
	bare = bare_open(STORE_READ_ONLY);
	list_init(&records);
	require_eq(bare->ops->list(bare, JOB_DUE, cursor, &records), 1);
	require(steps > 0 && steps < PARKED);
	records_free(&records);
	require_jobs(bare, PARKED, 0, 0, 0);
	bare_close(bare);
}

static const sqlite3_io_methods *usual_methods;
static int syncs;

static int count_sync(sqlite3_file *file, int flags)
{
	syncs++;
	return usual_methods->xSync(file, flags);
}

static sqlite3 *connection;

static void keep_connection(sqlite3 *db)
{
	connection = db;
}

static void watch_syncs_of_log(void)
{
	static sqlite3_io_methods methods;
	sqlite3_file *log;

	require_eq(sqlite3_file_control(connection, "main", SQLITE_FCNTL_JOURNAL_POINTER,
					(void *)&log),
		   SQLITE_OK);
	usual_methods = log->pMethods;
	methods = *usual_methods;
	methods.xSync = count_sync;
	log->pMethods = &methods;
}

static void require_a_sync(void)
{
	require(syncs > 0);
	syncs = 0;
}

TEST_STORES(every_write_waits_for_the_disk_but_a_claim)
{
	struct claim claim;

	watch_connections(keep_connection);

	struct store *const bare = bare_consumer(0);

	bare_append(bare, (struct record){.id = 1}, 4);
	watch_syncs_of_log();
	bare_claim(bare, 1, &claim);
	require_eq(syncs, 0);
	bare_settle(bare, &claim, FATE_ASIDE);
	require_a_sync();
	for (int call = 0; call < 3; call++) {
		bare_claim(bare, 1, &claim);
		records_free(&claim.records);
		syncs = 0;
		if (call == 0)
			require_eq(bare->ops->requeue(bare, 1), 1);
		else if (call == 1)
			require_eq(bare->ops->remove(bare, 4), JOB_DUE);
		else
			bare_append(bare, (struct record){.id = 5}, 1);
		require_a_sync();
	}
	bare_close(bare);
}
