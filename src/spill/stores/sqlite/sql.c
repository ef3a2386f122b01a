#include "spill/stores/sqlite/sql.h"

#include <string.h>

/* Turns one of SQLite's results into 0, or into a store_fail(). */
static int sql_check(const struct sql *sql, int result)
{
	static const int errors[] = {
		[SQLITE_BUSY] = EBUSY,     [SQLITE_LOCKED] = EBUSY,    [SQLITE_NOMEM] = ENOMEM,
		[SQLITE_READONLY] = EROFS, [SQLITE_FULL] = ENOSPC,     [SQLITE_NOTADB] = EPROTO,
		[SQLITE_PERM] = EACCES,    [SQLITE_CORRUPT] = EUCLEAN,
	};

	if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
		return 0;

	/* SQLite does not record the cause when it is the commit that fails. */
	const int system = result == SQLITE_IOERR      ? errno
			   : result == SQLITE_CANTOPEN ? sqlite3_system_errno(sql->db)
						       : 0;
	const int own =
		(size_t)result < ARRAY_SIZE(errors) && errors[result] ? errors[result] : EIO;

	return store_fail(-(system ? system : own), "SQLite: %s%s%s",
			  sqlite3_errcode(sql->db) == result ? sqlite3_errmsg(sql->db)
							     : sqlite3_errstr(result),
			  system ? ": " : "", system ? strerror(system) : "");
}

/* SQLite's own handler adds up the sleeps that it asked for, which signals cut short. */
static int wait_for_lock(void *arg, int earlier_calls)
{
	struct sql *const sql = arg;

	if (!earlier_calls)
		sql->give_up = deadline_after(sql->patience_ns);
	if (deadline_passed(sql->give_up))
		return false;
	nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
	return true;
}

int sql_open(struct sql *sql, const char *path)
{
	const int result =
		sqlite3_open_v2(path, &sql->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);

	if (result != SQLITE_OK) {
		const int err = sql_check(sql, result);

		sqlite3_close(sql->db);
		sql->db = NULL;
		return err;
	}
	sql->patience_ns = SQL_PATIENCE;
	sqlite3_busy_handler(sql->db, wait_for_lock, sql);

	/* Or the partial index has statements planned anew for each value that is bound. */
	sqlite3_db_config(sql->db, SQLITE_DBCONFIG_ENABLE_QPSG, 1, NULL);
	return 0;
}

void sql_close(const struct sql *sql)
{
	for (size_t i = 0; i < SQL_MAX_STATEMENTS; i++)
		sqlite3_finalize(sql->cache[i].statement);
	sqlite3_close(sql->db);
}

int sql_script(const struct sql *sql, const char *text)
{
	return sql_check(sql, sqlite3_exec(sql->db, text, NULL, NULL, NULL));
}

int sql_set_durability(struct sql *sql, enum durability durability)
{
	if (durability == sql->durability)
		return 0;

	const int err =
		sql_script(sql, durability == OUTLASTS_POWER ? "PRAGMA synchronous = FULL"
							     : "PRAGMA synchronous = NORMAL");

	/* The pragma acts when it is compiled, so after a failure either may hold. */
	sql->durability = err ? 0 : durability;
	return err;
}

int sql_prepare(struct sql *sql, const char *text, struct numbers numbers, sqlite3_stmt **statement)
{
	size_t slot = 0;

	while (sql->cache[slot].text && sql->cache[slot].text != text) {
		slot++;
		assert(slot < SQL_MAX_STATEMENTS);
	}
	if (!sql->cache[slot].text) {
		const int result = sqlite3_prepare_v3(sql->db, text, -1, SQLITE_PREPARE_PERSISTENT,
						      &sql->cache[slot].statement, NULL);

		if (result != SQLITE_OK)
			return sql_check(sql, result);
		sql->cache[slot].text = text;
	}
	*statement = sql->cache[slot].statement;
	for (int i = 0; i < numbers.count; i++)
		sqlite3_bind_int64(*statement, i + 1, numbers.values[i]);
	return 0;
}

int sql_step(const struct sql *sql, sqlite3_stmt *statement)
{
	const int result = sqlite3_step(statement);

	if (result == SQLITE_ROW)
		return 1;

	const int err = sql_check(sql, result);

	sqlite3_reset(statement);
	return err;
}

int sql_run(struct sql *sql, const char *text, struct numbers numbers)
{
	sqlite3_stmt *statement = NULL;
	int err = sql_prepare(sql, text, numbers, &statement);

	if (!err)
		err = sql_step(sql, statement);
	return err ? err : sqlite3_changes(sql->db);
}

int sql_number(struct sql *sql, const char *text, struct numbers numbers, int64_t *number)
{
	sqlite3_stmt *statement = NULL;
	int found = sql_prepare(sql, text, numbers, &statement);

	if (!found)
		found = sql_step(sql, statement);
	if (found <= 0)
		return found;
	found = sqlite3_column_type(statement, 0) != SQLITE_NULL;
	if (found)
		*number = sqlite3_column_int64(statement, 0);
	sqlite3_reset(statement);
	return found;
}

void sql_roll_back(const struct sql *sql)
{
	if (!sqlite3_get_autocommit(sql->db))
		sqlite3_exec(sql->db, "ROLLBACK", NULL, NULL, NULL);
}
