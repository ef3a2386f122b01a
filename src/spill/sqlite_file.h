/* A SQLite store's file: making it, knowing it, and having it to ourselves. */
#pragma once

#include "spill/store.h"

#include <sqlite3.h>

struct sqlite_file {
	sqlite3 *db;
	int lock_fd;
};

/* On failure too, sqlite_file_close() follows. */
int sqlite_file_open(struct sqlite_file *file, const char *path) SYMBOL(sqlite_file_open);
void sqlite_file_close(const struct sqlite_file *file) SYMBOL(sqlite_file_close);

/* Turns one of SQLite's results into 0, or into a store_fail(). */
int sqlite_check(sqlite3 *db, int result) SYMBOL(sqlite_check);

/* Returns the disk's free bytes, after giving back what it can if they are few. Running a job takes
 * space too, so new jobs must leave `*reserve`, or the store would be stuck. */
uint64_t sqlite_file_room(const struct sqlite_file *file, uint64_t *reserve)
	SYMBOL(sqlite_file_room);
