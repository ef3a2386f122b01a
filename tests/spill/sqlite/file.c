/* What only the SQLite store meets: its file. */
#include "bare.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>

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

	use_store();
	write_all(creat("jobs.db", 0600), bytes, sizes[i]);
	require_refused_and_unharmed(-EPROTO, "not a ringpool store");
	free(bytes);
}

TEST(the_database_of_another_program_is_left_alone)
{
	use_store();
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

	use_store();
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

TEST_STORES(jobs_that_release_1_0_left_claimed_or_suspect_have_crashed_once)
{
	struct claim claim;

	sqlite3_close(run_sql(format_1));

	struct store *const bare = bare_consumer(0);

	bare_claim(bare, 10, &claim);
	require_jobs(bare, 0, 4, 0, 1);
	list_for_each (link, &claim.records) {
		const struct record *const record = record_of(link);
		const bool was_held = record->id == 72 || record->id == 75;

		require_eq(record->recovered, was_held);
		require_eq(record->crashes, was_held);
		require_eq(bare_find(bare, record->id).crashes, was_held);
	}
	records_free(&claim.records);
	bare_close(bare);
}

/* These are the changes that release 1.0 makes, or an operator in the sqlite3 shell. */
TEST_EACH(what_another_program_does_to_jobs_is_noticed, while_open, 2)
{
	use_store();

	struct store *bare = bare_open(0);

	bare_append(bare, (struct record){.id = 1}, 3);
	if (!while_open)
		bare_close(bare);
	sqlite3_close(run_sql("UPDATE jobs SET state = 1, attempts = 1 WHERE id = 1"));
	if (!while_open)
		bare = bare_open(0);
	require_eq(bare_find(bare, 1).crashes, 1);
	require_eq(bare->ops->remove(bare, 2), JOB_DUE);

	sqlite3_close(run_sql("DELETE FROM jobs WHERE id = 3"));
	require_jobs(bare, 1, 0, 0, 0);
	bare_append(bare, (struct record){.id = 2}, 1);

	sqlite3_close(run_sql("INSERT INTO jobs (seq, id, handler, state, due_ms, attempts, error)"
			      " VALUES (1000, 3, 'note', 0, 0, 0, 0);"
			      "INSERT INTO payloads VALUES (1000, '')"));
	bare_append(bare, (struct record){.id = 4}, 1);
	require_jobs(bare, 4, 0, 0, 0);
	require_eq(bare->ops->start(bare, NULL, 0), 0);
	require_eq(bare_drain(bare, 1), 4);
	bare_close(bare);
}

TEST_STORES(payloads_that_an_operator_left_behind_are_in_no_jobs_way)
{
	struct store *bare = bare_open(0);

	bare_append(bare, (struct record){.id = 1, .turn = 1}, 20);
	bare_close(bare);
	strip_additions();
	sqlite3_close(run_sql("DELETE FROM jobs"));
	bare = bare_consumer(0);
	bare_append(bare, (struct record){.id = 1, .turn = 1}, 20);
	require_eq(bare_drain(bare, 1), 20);
	bare_close(bare);
}

TEST_STORES(a_lock_file_that_is_a_link_locks_and_is_left_as_it_is)
{
	const int precious = open("precious", O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	write_all(precious, "text", 4);
	require_eq(symlink("precious", "jobs.db-lock"), 0);

	struct store *const bare = bare_consumer(0);

	require_no_open(-EBUSY, "locked");
	bare_append(bare, (struct record){.id = 1, .turn = 1}, 20);
	require_eq(bare_drain(bare, 1), 20);
	bare_close(bare);
	require_eq(lseek(precious, 0, SEEK_END), 4);
	require_text(file_text(precious), "text");
}

/* The open builds an index, and the close moves the log to the end of the database. */
TEST_STORES(the_limit_on_a_files_size_raises_no_signal_on_the_callers_thread)
{
	struct store *bare = bare_open(0);
	sigset_t blocked;

	bare_append(bare, (struct record){.id = 1, .fate = FATE_ASIDE}, 10000);
	bare_close(bare);
	strip_additions();

	const rlim_t usual = set_limit(RLIMIT_FSIZE, 64 << 10);

	bare = bare_open(0);
	require_eq(bare->ops->requeue(bare, RINGPOOL_SPILL_ALL), -EFBIG);
	bare_close(bare);
	set_limit(RLIMIT_FSIZE, usual);
	require_eq(pthread_sigmask(SIG_BLOCK, NULL, &blocked), 0);
	require(!sigismember(&blocked, SIGXFSZ));
}

TEST_STORES(a_store_that_must_exist_is_not_made)
{
	struct store *bare;

	for (int files = 0; files < 2; files++) {
		require_eq(store_open(&bare, store, STORE_EXISTING | STORE_SHARED), -ENOENT);
		require_eq(store_open(&bare, store, STORE_EXISTING | STORE_READ_ONLY), -ENOENT);
		require_eq(count_files(), files);
		require_eq(size_of_files(), 0);
		close(creat("jobs.db", 0600));
	}
}

TEST(a_newer_format_is_left_alone)
{
	use_store();
	sqlite3_close(run_sql(format_1));
	sqlite3_close(run_sql("PRAGMA user_version = 1000"));
	require_refused_and_unharmed(-EPROTONOSUPPORT, "format 1000");
}

TEST(the_files_are_private_and_have_one_user_at_a_time)
{
	struct ringpool *const pool = pool_default();
	glob_t files;

	umask(0);
	use_store();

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

TEST_STORES(a_new_lock_file_belongs_to_the_owner_of_the_store)
{
	struct stat database;
	struct stat lock;

	sqlite3_close(run_sql(format_1));
	/* Only root can give a file away, and in a container not always. */
	require(chown("jobs.db", 1, 1) == 0 || errno == EPERM || errno == EINVAL);
	bare_close(bare_open(STORE_EXISTING));
	require(stat("jobs.db", &database) == 0 && stat("jobs.db-lock", &lock) == 0);
	require_eq(lock.st_uid, database.st_uid);
}

/* A container may have no temporary directory that it can write to. */
TEST(a_large_batch_needs_no_temporary_file)
{
	struct stat status;

	use_store();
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
	use_store();
	(void)snprintf(store, sizeof(store), "sqlite:nowhere/jobs.db");
	require_no_open(-ENOENT, "No such file");
}

TEST_STORES(a_path_that_is_too_long_for_sqlite_is_named_as_the_cause)
{
	char folder[256];

	(void)snprintf(store, sizeof(store), "sqlite:%0250d", 0);
	require_no_open(-ENAMETOOLONG, "file name is too long");

	/* SQLite counts from the root, so even a short name can be too long. */
	(void)snprintf(folder, sizeof(folder), "%0200d", 0);
	for (int depth = 0; depth < 2; depth++)
		require(mkdir(folder, 0700) == 0 && chdir(folder) == 0);

	char *const here = getcwd(NULL, 0);
	const int longest = 504 - (int)strlen(here) - 1;

	(void)snprintf(store, sizeof(store), "sqlite:%0*d", longest + 1, 0);
	require_no_open(-ENAMETOOLONG, "SQLite allows 504");
	require_eq(count_files(), 0);

	/* An old SQLite counts the "./" of a relative path too. */
	(void)snprintf(store, sizeof(store), "sqlite:%s/%0*d", here, longest, 0);
	free(here);
	bare_close(bare_open(0));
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
	use_store();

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

static atomic_int signals;

static void count_signal(int number UNUSED)
{
	signals++;
}

TEST_STORES(the_wait_for_a_lock_is_neither_cut_short_nor_drawn_out_by_signals)
{
	struct store *const bare = bare_open(0);
	sqlite3 *const holder = run_sql("BEGIN IMMEDIATE");
	const struct itimerval often = {.it_interval.tv_usec = 300, .it_value.tv_usec = 300};
	const uint64_t start = now_ns();

	require_eq(sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL), 0);
	require_eq(setitimer(ITIMER_REAL, &often, NULL), 0);
	require_eq(bare_try_append(bare, (struct record){.id = 1}, 1), -EBUSY);
	require_eq(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL), 0);
	require(signals > 0 && now_ns() - start >= RINGPOOL_MS(1000));
	sqlite3_close(holder);
	bare_close(bare);
}

TEST(a_full_disk_refuses_jobs_and_harms_none)
{
	struct ringpool *const pool = narrow_pool(8);
	struct rlimit usual;
	int count = 0;

	use_store();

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
