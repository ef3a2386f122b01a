/* The store in jobs.db, called without a spill, so that a test decides what happens when. */
#ifndef BARE_H
#define BARE_H

#include "fixture.h"

#include "spill/store.h"

#include <sqlite3.h>

struct store *bare_open(unsigned flags);

/* Opens it and starts it. */
struct store *bare_consumer(unsigned flags);
void bare_close(struct store *bare);

/* Appends `count` jobs for note() like `model`, whose ids, turns and numbers count up from its own.
 * A job's number is its id less one. Returns what the store does. */
int bare_try_append(struct store *bare, struct record model, int count);
void bare_append(struct store *bare, struct record model, int count);

/* The caller passes the records to bare_settle(), or frees them. */
void bare_claim(struct store *bare, unsigned max, struct claim *claim);
void bare_settle(struct store *bare, struct claim *claim, enum fate fate);

/* Claims and finishes every due job, and requires that their ids count up from `first`. Returns how
 * many there were. */
int bare_drain(struct store *bare, uint64_t first);

/* Returns the job without its payload. Its id is 0 if there is none. */
struct record bare_find(struct store *bare, uint64_t id);

/* Requires these figures of both `count` and `list`. */
void require_jobs(struct store *bare, int due, int claimed, int delayed, int aside);

/* Runs statements as another program would. Returns the connection, still open. */
sqlite3 *run_sql(const char *sql);

/* Leaves only what release 1.0 makes. */
void strip_additions(void);

/* Has `fn` see each connection that this process opens from now on. */
void watch_connections(void (*fn)(sqlite3 *db));

/* Of the files in the present directory. */
int count_files(void);
int64_t size_of_files(void);

#endif
