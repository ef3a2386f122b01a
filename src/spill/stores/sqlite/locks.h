/*
 * The processes that use a store agree through locks on bytes of PATH-lock. The kernel drops them
 * when a process dies, and the sqlite3 shell can still look inside the database.
 *
 * Release 1.0 locks the whole file, so it counts as holding every one of these.
 */
#pragma once

#include "spill/store.h"

enum lock {
	LOCK_OPEN,     /* by every writer: together if they share the store, and otherwise alone */
	LOCK_CONSUMER, /* by the one that has started */
	LOCK_CLAIMS,   /* by the same, once the jobs that are marked as claimed are its own */
	LOCK_LINE,     /* from here on, the places of those that wait to write */
};

/* Opens the lock file of the database at `path`, with open()'s flags. Returns as open() does. */
int locks_open(const char *path, int flags) SYMBOL(locks_open);
void locks_close(int fd) SYMBOL(locks_close);

/* Each returns 0, or fails with -EBUSY and the reason. */
int locks_enter(int fd, bool shared) SYMBOL(locks_enter);
int locks_take(int fd, enum lock lock) SYMBOL(locks_take);

/* Whether another user of the database at `path` holds the lock. It makes no file. */
bool locks_held(const char *path, enum lock lock) SYMBOL(locks_held);

/* Waits, for a few seconds at most, until the writers that came earlier have left the line. */
void locks_join_line(int fd) SYMBOL(locks_join_line);
void locks_leave_line(int fd) SYMBOL(locks_leave_line);
