/* The tables. Release 1.0 must be able to use the file, so what it lacks is added beside its own.
 */
#include "spill/stores/sqlite/store.h"

#define APPLICATION_ID 0x7270736c /* "rpsl" */
#define FORMAT 1

/* What a job adds to the index of ids, in the log and then in the database, with some to spare. */
#define INDEX_BYTES 64

/* Payloads are apart, since SQLite writes a whole row anew to change its state. */
static const char tables[] =
	"CREATE TABLE jobs (seq INTEGER PRIMARY KEY, id INTEGER NOT NULL, handler TEXT NOT NULL,"
	" state INTEGER NOT NULL, due_ms INTEGER NOT NULL, attempts INTEGER NOT NULL,"
	" error INTEGER NOT NULL);"
	"CREATE TABLE payloads (seq INTEGER PRIMARY KEY, payload BLOB NOT NULL);"
	"CREATE INDEX jobs_by_state ON jobs (state, due_ms);"
	"CREATE INDEX jobs_aside ON jobs (id) WHERE state = 3;"
	"PRAGMA application_id = 1919972204;"
	"PRAGMA user_version = 1";

static_assert(APPLICATION_ID == 1919972204, "as in the tables");

#define SUMMARY                                                                             \
	"summary (ready INTEGER, claimed INTEGER, delayed INTEGER, aside INTEGER,"          \
	" suspect INTEGER, last_seq INTEGER, counted_ms INTEGER, stale INTEGER, boot TEXT," \
	" boot_ns INTEGER, skew_ms INTEGER, marked_ms INTEGER)"
#define MARK_STALE " ON jobs BEGIN UPDATE summary SET stale = 1 WHERE NOT stale; END;"

/* This library turns triggers off. They fire for the writers that do not keep the additions up to
 * date, release 1.0 and the sqlite3 shell, and say what can no longer be trusted. */
static const char additions[] =
	"ALTER TABLE jobs ADD COLUMN crashes INTEGER;"
	"ALTER TABLE jobs ADD COLUMN since_ms INTEGER;"
	"CREATE TABLE " SUMMARY ";"
	"CREATE TRIGGER jobs_inserted AFTER INSERT" MARK_STALE
	"CREATE TRIGGER jobs_updated AFTER UPDATE" MARK_STALE
	"CREATE TRIGGER jobs_deleted AFTER DELETE" MARK_STALE
	"CREATE TRIGGER jobs_attempted AFTER UPDATE OF attempts ON jobs WHEN new.crashes NOT NULL"
	" BEGIN UPDATE jobs SET crashes = NULL, since_ms = NULL WHERE seq = new.seq; END";

/* A name is looked up among the temporary ones first. */
static const char stand_ins[] =
	"CREATE TEMP VIEW jobs AS SELECT seq, id, handler, state, due_ms, attempts, error,"
	" NULL AS crashes, NULL AS since_ms FROM main.jobs;"
	"CREATE TEMP TABLE " SUMMARY;

/* How far a database has come. Each has all that the one before it has. */
enum stage {
	STAGE_EMPTY,
	STAGE_TABLES,
	STAGE_ADDITIONS,
	STAGE_INDEXED,
};

static int read_stage(struct sql *sql)
{
	int64_t stage = STAGE_EMPTY;
	const int found = sql_number(sql,
				     "SELECT count(*) FROM sqlite_master WHERE name IN "
				     "('jobs', 'summary', 'jobs_by_id')",
				     NO_NUMBERS, &stage);

	return found < 0 ? found : (int)stage;
}

int schema_recognise(struct sql *sql)
{
	sqlite3_stmt *query = NULL;
	int found = sql_prepare(sql,
				"SELECT application_id, user_version, (SELECT count(*) FROM "
				"sqlite_master) FROM pragma_application_id, pragma_user_version",
				NO_NUMBERS, &query);

	if (!found)
		found = sql_step(sql, query);
	if (found <= 0)
		return found == -EPROTO ? sqlite_fail_foreign() : found;

	const int id = sqlite3_column_int(query, 0);
	const int format = sqlite3_column_int(query, 1);
	const bool empty = !id && !format && !sqlite3_column_int(query, 2);

	sqlite3_reset(query);
	if (empty)
		return 0;
	if (id != APPLICATION_ID || format < 1)
		return sqlite_fail_foreign();
	if (format > FORMAT)
		return store_fail(-EPROTONOSUPPORT,
				  "the store has format %d, which is newer than this library's, %d",
				  format, FORMAT);
	return 1;
}

/* Another process may have done some of it, so the stage is read again under the lock. */
static int advance(struct sql *sql, enum stage goal)
{
	static const char *const steps[] = {
		[STAGE_EMPTY] = tables,
		[STAGE_TABLES] = additions,
		[STAGE_ADDITIONS] = "CREATE INDEX jobs_by_id ON jobs (id)",
	};
	int err = sql_script(sql, "BEGIN IMMEDIATE");
	int stage = err ? err : read_stage(sql);

	for (err = stage < 0 ? stage : 0; !err && stage < (int)goal; stage++)
		err = sql_script(sql, steps[stage]);
	if (!err)
		err = sql_script(sql, "COMMIT");
	sql_roll_back(sql);
	return err;
}

/* The index of ids is the only addition that grows with the backlog, and a store can drain without
 * it. So if it does not fit, it is left to a later open. */
int schema_complete(struct sql *sql, uint64_t room)
{
	const int stage = read_stage(sql);
	int64_t jobs = 0;

	if (stage < 0 || stage >= STAGE_INDEXED)
		return stage < 0 ? stage : 0;

	/* With auto_vacuum a file can shrink. It can only be chosen before the first table. */
	int err = stage == STAGE_EMPTY
			  ? sql_script(sql, "PRAGMA auto_vacuum = INCREMENTAL")
			  : sql_number(sql, "SELECT count(*) FROM jobs", NO_NUMBERS, &jobs);

	if (err < 0)
		return err;
	if ((uint64_t)jobs * INDEX_BYTES <= room) {
		err = advance(sql, STAGE_INDEXED);
		if (!err || err == -EBUSY)
			return err;
	}
	return stage < STAGE_ADDITIONS ? advance(sql, STAGE_ADDITIONS) : 0;
}

int schema_pretend(struct sql *sql)
{
	const int stage = read_stage(sql);

	if (stage < 0)
		return stage;
	return stage < STAGE_ADDITIONS ? sql_script(sql, stand_ins) : 0;
}
