/* A connection to SQLite. Its calls return -errno through store_fail(). */
#pragma once

#include "spill/store.h"

#include "os/clock.h"

#include <sqlite3.h>

#define SQL_PATIENCE SECOND
#define SQL_MAX_STATEMENTS 32

/* What a commit outlasts. */
enum durability {
	OUTLASTS_PROCESS = 1, /* and a loss of power too, once a commit of the next kind follows */
	OUTLASTS_POWER,
};

struct sql {
	sqlite3 *db;
	enum durability durability;
	uint64_t patience_ns; /* for a lock that another connection holds */
	uint64_t give_up;     /* when the present wait for one ends */

	/* A statement is prepared at its first use, and known by the address of its text. */
	struct {
		const char *text;
		sqlite3_stmt *statement;
	} cache[SQL_MAX_STATEMENTS];
};

/* The values of a statement's first parameters. */
struct numbers {
	const int64_t *values;
	int count;
};

#define NUMBERS(...)                                      \
	((struct numbers){(const int64_t[]){__VA_ARGS__}, \
			  (int)ARRAY_SIZE(((const int64_t[]){__VA_ARGS__}))})
#define NO_NUMBERS ((struct numbers){0})

/* `sql` starts as zeros. After a failure `db` is NULL, and sql_close() does nothing. */
int sql_open(struct sql *sql, const char *path) SYMBOL(sql_open);
void sql_close(const struct sql *sql) SYMBOL(sql_close);

/* Runs statements that are too rare to keep. */
int sql_script(const struct sql *sql, const char *text) SYMBOL(sql_script);

/* For the commits from now on. No transaction may be open. */
int sql_set_durability(struct sql *sql, enum durability durability) SYMBOL(sql_set_durability);

/* Here and below, `text` is a constant. */
int sql_prepare(struct sql *sql, const char *text, struct numbers numbers, sqlite3_stmt **statement)
	SYMBOL(sql_prepare);

/* Returns 1 if there is a row, and then the caller must go on or reset the statement, or 0. */
int sql_step(const struct sql *sql, sqlite3_stmt *statement) SYMBOL(sql_step);

/* Runs a statement that gives no rows. If it is one that changes rows, returns how many. */
int sql_run(struct sql *sql, const char *text, struct numbers numbers) SYMBOL(sql_run);

/* Returns 1 and the query's first value, or 0 if it has none or that is NULL. */
int sql_number(struct sql *sql, const char *text, struct numbers numbers, int64_t *number)
	SYMBOL(sql_number);

/* Ends the transaction, if there is one, and leaves the last failure's words as they are. */
void sql_roll_back(const struct sql *sql) SYMBOL(sql_roll_back);
