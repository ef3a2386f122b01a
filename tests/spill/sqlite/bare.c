#include "bare.h"

#include <glob.h>
#include <sys/stat.h>

#define require_ok(result) require_ok_at(result, __LINE__)

static int require_ok_at(int result, int line)
{
	if (result < 0)
		fail_at(__FILE__, line, "error %d: %s", result, ringpool_spill_last_error());
	return result;
}

struct store *bare_open(unsigned flags)
{
	struct store *bare = NULL;

	require_ok(store_open(&bare, store, flags));
	return bare;
}

struct store *bare_consumer(unsigned flags)
{
	struct store *const bare = bare_open(flags);

	require_ok(bare->ops->start(bare, NULL, 0));
	return bare;
}

void bare_close(struct store *bare)
{
	bare->ops->close(bare);
}

int bare_try_append(struct store *bare, struct record model, int count)
{
	const size_t size = max_u64(model.size, sizeof(int));
	int *const payload = calloc(1, size);
	struct list records;

	list_init(&records);
	for (int i = 0; i < count; i++) {
		*payload = (int)model.id + i - 1;

		struct record *const record = record_create("note", 4, payload, size);

		record->id = model.id + (unsigned)i;
		record->turn = model.turn + (unsigned)i;
		record->after = model.after;
		record->fate = model.fate;
		record->delay_ns = model.delay_ns;
		list_append(&records, &record->link);
	}

	const int result = bare->ops->append(bare, &records, INT64_MAX);

	records_free(&records);
	free(payload);
	return result;
}

void bare_append(struct store *bare, struct record model, int count)
{
	require_eq(require_ok(bare_try_append(bare, model, count)), count);
}

void bare_claim(struct store *bare, unsigned max, struct claim *claim)
{
	*claim = (struct claim){.max = max, .bytes = 1 << 20, .wake_fd = -1};
	list_init(&claim->records);
	require_ok(bare->ops->claim(bare, claim));
}

void bare_settle(struct store *bare, struct claim *claim, enum fate fate)
{
	list_for_each (link, &claim->records)
		record_of(link)->fate = fate;
	require_ok(bare->ops->settle(bare, &claim->records));
	records_free(&claim->records);
}

int bare_drain(struct store *bare, uint64_t first)
{
	struct claim claim;
	uint64_t next = first;

	do {
		bare_claim(bare, 256, &claim);
		list_for_each (link, &claim.records)
			require_eq(record_of(link)->id, next++);
		bare_settle(bare, &claim, FATE_DONE);
	} while (claim.more);
	return (int)(next - first);
}

struct record bare_find(struct store *bare, uint64_t id)
{
	struct record *record;

	if (!require_ok(bare->ops->find(bare, id, &record)))
		return (struct record){0};

	struct record copy = *record;

	copy.payload = NULL;
	record_free(record);
	return copy;
}

static int count_listed(struct store *bare, enum job_state state)
{
	uint64_t cursor[2] = {0};
	struct list records;
	int count = 0;

	list_init(&records);
	while (require_ok(bare->ops->list(bare, state, cursor, &records)))
		;
	list_for_each (link, &records) {
		require_eq(record_of(link)->state, state);
		count++;
	}
	records_free(&records);
	return count;
}

void require_jobs(struct store *bare, int due, int claimed, int delayed, int aside)
{
	const int expected[JOB_STATES] = {due, claimed, delayed, aside};
	struct census census;

	require_ok(bare->ops->count(bare, &census));
	for (enum job_state state = JOB_DUE; state < JOB_STATES; state++) {
		require_eq(census.jobs[state], expected[state]);
		require_eq(count_listed(bare, state), expected[state]);
	}
}

sqlite3 *run_sql(const char *sql)
{
	sqlite3 *db;

	require_eq(sqlite3_open("jobs.db", &db), SQLITE_OK);
	sqlite3_busy_timeout(db, (int)(hang_ns() / RINGPOOL_MS(1)));
	require_eq(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
	return db;
}

void strip_additions(void)
{
	sqlite3_close(run_sql(
		"CREATE TEMP TABLE kept AS SELECT seq, id, handler, state, due_ms, attempts, error"
		" FROM jobs; DROP TABLE jobs; DROP TABLE summary;"
		"CREATE TABLE jobs (seq INTEGER PRIMARY KEY, id INTEGER NOT NULL,"
		" handler TEXT NOT NULL, state INTEGER NOT NULL, due_ms INTEGER NOT NULL,"
		" attempts INTEGER NOT NULL, error INTEGER NOT NULL);"
		"CREATE INDEX jobs_by_state ON jobs (state, due_ms);"
		"CREATE INDEX jobs_aside ON jobs (id) WHERE state = 3;"
		"INSERT INTO jobs SELECT * FROM kept; PRAGMA incremental_vacuum"));
	require_eq(truncate("jobs.db-lock", 0), 0);
}

static void (*watcher)(sqlite3 *db);

static int on_connection(sqlite3 *db, char **error UNUSED, const void *api UNUSED)
{
	watcher(db);
	return SQLITE_OK;
}

void watch_connections(void (*fn)(sqlite3 *db))
{
	watcher = fn;
	require_eq(sqlite3_auto_extension((void (*)(void))on_connection), SQLITE_OK);
}

int count_files(void)
{
	glob_t files = {0};
	const int count = glob("*", 0, NULL, &files) ? 0 : (int)files.gl_pathc;

	globfree(&files);
	return count;
}

int64_t size_of_files(void)
{
	struct stat status;
	int64_t size = 0;
	glob_t files = {0};

	require(glob("*", 0, NULL, &files) != GLOB_ABORTED);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		require_eq(stat(files.gl_pathv[i], &status), 0);
		size += status.st_size;
	}
	globfree(&files);
	return size;
}
