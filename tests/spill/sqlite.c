/* What only the SQLite store meets: its file. */
#include "fixture.h"

#include <fcntl.h>
#include <glob.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* Returns the connection, still open. */
static sqlite3 *run_sql(const char *sql)
{
	sqlite3 *db;

	require_eq(sqlite3_open("jobs.db", &db), SQLITE_OK);
	sqlite3_busy_timeout(db, (int)(hang_ns() / RINGPOOL_MS(1)));
	require_eq(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
	return db;
}

static void require_refused_and_unharmed(int error, const char *words)
{
	const int fd = open("jobs.db", O_RDONLY | O_CLOEXEC);
	const size_t size = (size_t)lseek(fd, 0, SEEK_END);
	char *const before = malloc(size);

	memcpy(before, file_text(fd), size);
	require_no_open(error, words);
	require_eq(lseek(fd, 0, SEEK_END), size);
	require_eq(memcmp(before, file_text(fd), size), 0);
	free(before);
}

TEST_EACH(a_file_of_another_kind_is_left_alone, i, 3)
{
	static const size_t sizes[] = {1, 100, 8192};
	char *const bytes = random_bytes(sizes[i]);

	use_sqlite();
	write_all(creat("jobs.db", 0600), bytes, sizes[i]);
	require_refused_and_unharmed(-EPROTO, "not a ringpool store");
	free(bytes);
}

TEST(the_database_of_another_program_is_left_alone)
{
	use_sqlite();
	sqlite3_close(run_sql("CREATE TABLE jobs (name); INSERT INTO jobs VALUES ('baker')"));
	require_refused_and_unharmed(-EPROTO, "not a ringpool store");
}

/* As the first release wrote it: ready, claimed, delayed, set aside and suspect. Never edit this.
 */
static const char format_1[] =
	"PRAGMA application_id = 1919972204; PRAGMA user_version = 1; PRAGMA journal_mode = WAL;"
	"CREATE TABLE jobs (seq INTEGER PRIMARY KEY, id INTEGER NOT NULL, handler TEXT NOT NULL,"
	" state INTEGER NOT NULL, due_ms INTEGER NOT NULL, attempts INTEGER NOT NULL,"
	" error INTEGER NOT NULL);"
	"CREATE TABLE payloads (seq INTEGER PRIMARY KEY, payload BLOB NOT NULL);"
	"CREATE INDEX jobs_by_state ON jobs (state, due_ms);"
	"CREATE INDEX jobs_aside ON jobs (id) WHERE state = 3;"
	"INSERT INTO jobs VALUES (-9, 71, 'note', 0, 0, 0, 0), (2, 72, 'note', 1, 0, 1, 0),"
	" (3, 73, 'note', 2, 1000, 1, -5), (4, 74, 'note', 3, 0, 10, -5),"
	" (5, 75, 'note', 4, 0, 1, 0);"
	"INSERT INTO payloads VALUES (-9, x'02000000'), (2, x'00000000'), (3, x'03000000'),"
	" (4, x'04000000'), (5, x'01000000')";

TEST(a_store_in_format_1_opens_whole)
{
	struct ringpool *const pool = narrow_pool(8);

	use_sqlite();
	sqlite3_close(run_sql(format_1));

	struct ringpool_spill *const spill =
		spill_started(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	require_noted_in_order(4);
	require_eq(ringpool_spill_requeue(spill, 74), 1);
	spill_finish(spill);
	require_noted_in_order(5);
	pool_finish(pool);
}

TEST(a_newer_format_is_left_alone)
{
	use_sqlite();
	sqlite3_close(run_sql(format_1));
	sqlite3_close(run_sql("PRAGMA user_version = 1000"));
	require_refused_and_unharmed(-EPROTONOSUPPORT, "format 1000");
}

TEST(the_files_are_private_and_have_one_user_at_a_time)
{
	struct ringpool *const pool = pool_default();
	glob_t files;

	umask(0);
	use_sqlite();

	struct ringpool_spill *const spill =
		spill_started(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	store_numbers(spill, 0, 1);
	require_no_open(-EBUSY, "locked");
	require_eq(glob("*", 0, NULL, &files), 0);
	require_eq(files.gl_pathc, 4);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		struct stat status;

		require_eq(stat(files.gl_pathv[i], &status), 0);
		require_eq(status.st_mode & 0777, 0600);
	}
	globfree(&files);
	spill_finish(spill);
	pool_finish(pool);
}

/* A container may have no temporary directory that it can write to. */
TEST(a_large_batch_needs_no_temporary_file)
{
	struct stat status;

	use_sqlite();
	require_eq(mkdir("temp", 0700), 0);
	require_eq(setenv("SQLITE_TMPDIR", "temp", 1), 0);
	sqlite3_close(run_sql(format_1));
	sqlite3_close(
		run_sql("WITH RECURSIVE n(i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n LIMIT "
			"2000) INSERT INTO jobs SELECT i, i << 40, 'note', 3, 0, 1, -5 FROM n"));
	require_eq(utimensat(AT_FDCWD, "temp", (struct timespec[2]){0}, 0), 0);

	struct ringpool *const pool = pool_default();
	struct ringpool_spill *const spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	require_eq(ringpool_spill_requeue(spill, RINGPOOL_SPILL_ALL), 2001);
	require_eq(ringpool_spill_close(spill, hang_ns()), 0);
	require_eq(stat("temp", &status), 0);
	require_eq(status.st_mtime, 0);
	pool_finish(pool);
}

TEST(a_missing_directory_is_named_as_the_cause)
{
	use_sqlite();
	(void)snprintf(store, sizeof(store), "sqlite:nowhere/jobs.db");
	require_no_open(-ENOENT, "No such file");
}

static void keep_error(int error, const char *words UNUSED, void *last)
{
	*(atomic_int *)last = error;
}

TEST(a_locked_file_refuses_jobs_until_it_is_free)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_ALWAYS);
	atomic_int heard = 0;

	options.on_error = keep_error;
	options.arg = &heard;
	use_sqlite();

	struct ringpool_spill *const spill = spill_started(pool, options);
	sqlite3 *const holder = run_sql("BEGIN IMMEDIATE");

	require_eq(submit_number(spill, "note", -1), -EBUSY);
	require_text(ringpool_spill_last_error(), "locked");
	require_eq(heard, -EBUSY);
	sqlite3_close(holder);
	store_numbers(spill, 0, 3);
	spill_finish(spill);
	require_noted_in_order(3);
	pool_finish(pool);
}

TEST(a_full_disk_refuses_jobs_and_harms_none)
{
	struct ringpool *const pool = narrow_pool(8);
	struct rlimit usual;
	int count = 0;

	use_sqlite();

	struct ringpool_spill *const spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	require_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
	require_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){256 << 10, usual.rlim_max}), 0);
	while (submit_number(spill, "note", count) == RINGPOOL_SPILL_STORED)
		require(++count < 1000);
	require_eq(submit_number(spill, "note", -1), -EFBIG);
	require_text(ringpool_spill_last_error(), "File too large");
	require_eq(ringpool_spill_start(spill), 0);
	require(spill_stats(spill).store_failures > 0);

	require_eq(setrlimit(RLIMIT_FSIZE, &usual), 0);
	AWAIT(noted == count);
	store_numbers(spill, count, 1);
	spill_finish(spill);
	require_noted_in_order(count + 1);
	pool_finish(pool);
}
