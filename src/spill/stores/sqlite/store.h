/*
 * The SQLite store. Each call is one transaction, and docs/spill-sqlite.md describes the file.
 *
 *   store.c        opening and closing
 *   append.c       new jobs, and their order
 *   claim.c        the consumer's calls
 *   read.c         calls that only look
 *   manage.c       requeue and remove
 *   transaction.c  what all of those begin and end with
 *   file.c         making the file, and knowing it
 *   schema.c       its tables
 *
 * Below these are sql.c, locks.c, room.c and clock.c, which have headers of their own.
 */
#pragma once

#include "spill/stores/sqlite/clock.h"
#include "spill/stores/sqlite/locks.h"
#include "spill/stores/sqlite/sql.h"

/* The most rows that one statement promotes, claims or requeues. */
#define MAX_ROWS 1024

/* How far apart the jobs are that one writer stores in a row. See append.c. */
#define SEQ_STEP 2

/* These numbers are in the file, and in the statements. */
enum state {
	READY,
	CLAIMED,
	DELAYED,
	ASIDE,
	SUSPECT, /* due, and recovered from a consumer that died */
	STATES
};

/* A row with any other state was not written by a spill, and is no job. */
#define KNOWN_STATE "+state BETWEEN 0 AND 4"

/* What would take a scan to find out. It is read when a transaction begins, kept up to date by
 * whatever changes a job, and written at the commit. */
struct summary {
	int64_t jobs[STATES];
	int64_t last_seq;   /* the highest that any job has had */
	int64_t counted_ms; /* when a scan last had to count the jobs */
	bool stale;         /* the file's figures are wrong: see summary_recount() */
	int64_t soonest_ms; /* when the first delayed job is due, or INT64_MAX */
};

enum role {
	ROLE_PRODUCER,
	ROLE_HEIR,     /* it has started, and what is claimed still belongs to a dead consumer */
	ROLE_CONSUMER, /* it has taken those jobs over */
};

struct sqlite_store {
	struct store store;
	unsigned flags;
	enum role role;
	struct sql sql;
	int lock_fd;    /* -1 if it is read-only */
	int ballast_fd; /* the same, or -1 if that file is not the store's to resize */
	struct store_clock clock;

	/* Of the present transaction. */
	struct summary summary;
	int64_t now_ms;
	int changes_before;
	bool blocks_signal; /* from room_block_signal() */

	/* See append.c. */
	int64_t seq_base;
	uint64_t last_turn;
};

static inline struct sqlite_store *sqlite_store_of(struct store *store)
{
	return container_of(store, struct sqlite_store, store);
}

static inline const char *sqlite_path(const struct sqlite_store *store)
{
	return sqlite3_db_filename(store->sql.db, "main");
}

static inline uint64_t summary_backlog(const struct summary *summary)
{
	const int64_t *const jobs = summary->jobs;

	return (uint64_t)(jobs[READY] + jobs[CLAIMED] + jobs[DELAYED] + jobs[SUSPECT]);
}

/* Takes what a statement returned that moved jobs between states, and returns 0 or its failure. */
static inline int summary_move(struct summary *summary, enum state from, enum state to, int moved)
{
	if (moved < 0)
		return moved;
	summary->jobs[from] -= moved;
	summary->jobs[to] += moved;
	return 0;
}

/* 0 if `to_ms` is not later. Times come from the file, so they may be anything. */
static inline uint64_t sqlite_ns_between(int64_t from_ms, int64_t to_ms)
{
	const uint64_t ms = to_ms > from_ms ? (uint64_t)to_ms - (uint64_t)from_ms : 0;

	return min_u64(ms, INT64_MAX / MILLISECOND) * MILLISECOND;
}

/* A row's columns, as a record's fate has them. */
struct outcome {
	enum state state;
	int64_t due_ms;
	uint32_t crashes;
};

/* A delay is stored as up to this much longer, since both it and the clock are rounded. */
#define ROUNDING_MS 2

static inline struct outcome outcome_of(const struct record *record, int64_t now_ms)
{
	switch (record->fate) {
	case FATE_READY:
		return (struct outcome){record->recovered ? SUSPECT : READY, 0, record->crashes};
	case FATE_BEGUN:
		return (struct outcome){CLAIMED, 0, record->crashes};
	case FATE_DELAYED:
		return (struct outcome){
			DELAYED, now_ms + ROUNDING_MS + (int64_t)(record->delay_ns / MILLISECOND),
			0};
	case FATE_ASIDE:
		return (struct outcome){ASIDE, 0, 0};
	default:
		return (struct outcome){READY, 0, 0};
	}
}

/* ---- file.c and schema.c ---- */

static inline int sqlite_fail_foreign(void)
{
	return store_fail(-EPROTO, "the file is not a ringpool store");
}

/* On failure too, sqlite_file_close() follows. */
int sqlite_file_open(struct sqlite_store *store, const char *path) SYMBOL(sqlite_file_open);
void sqlite_file_close(const struct sqlite_store *store) SYMBOL(sqlite_file_close);

/* Returns 1 for a store, 0 for an empty database, or why it is neither. It only reads. */
int schema_recognise(struct sql *sql) SYMBOL(schema_recognise);

/* Adds whatever the database lacks, in one transaction. `room` is what room_make() returned. */
int schema_complete(struct sql *sql, uint64_t room) SYMBOL(schema_complete);

/* For a reader: stands in for whatever the database lacks, in memory. */
int schema_pretend(struct sql *sql) SYMBOL(schema_pretend);

/* ---- transaction.c ---- */

/* Fills in `summary` and `now_ms`. By itself it takes no lock that would hold up a writer. */
int summary_read(struct sqlite_store *store) SYMBOL(summary_read);

/* If the summary is stale, makes its figures right with a scan. A write begins with this. */
int summary_recount(struct sqlite_store *store) SYMBOL(summary_recount);

/* Whether a write would change the file's summary, though it changed no job. */
static inline bool summary_is_outdated(const struct sqlite_store *store)
{
	return store->summary.stale || store_clock_needs_mark(&store->clock);
}

/* Each begin reads the summary, and is followed by its end even if it fails. An end takes the
 * result so far, and returns that or its own failure. */
int reading_begin(struct sqlite_store *store) SYMBOL(reading_begin);
int reading_end(struct sqlite_store *store, int result) SYMBOL(reading_end);

/* `new_bytes` is the room that new jobs will take, which must not come out of the reserve. */
int writing_begin(struct sqlite_store *store, enum durability durability, uint64_t new_bytes)
	SYMBOL(writing_begin);
int writing_end(struct sqlite_store *store, int result) SYMBOL(writing_end);

/* ---- read.c ---- */

/* Records that are being read, and how many more there is room for. */
struct batch {
	struct list *records;
	unsigned rows;
	uint64_t bytes;
};

static inline bool batch_is_full(const struct batch *batch)
{
	return !batch->rows || !batch->bytes;
}

/* Adds the jobs with this state and time that come after `*seq`, and moves that on. */
int batch_fill(struct sqlite_store *store, struct batch *batch, enum state state, int64_t due_ms,
	       int64_t *seq) SYMBOL(batch_fill);

/* What a row's state means at present. */
enum job_state sqlite_job_state(const struct sqlite_store *store, enum state state, int64_t due_ms)
	SYMBOL(sqlite_job_state);

/* ---- append.c and manage.c ---- */

/* Returns the `newest` of a claim, which comes back as a direct job's `after`. */
uint64_t sqlite_newest(struct sqlite_store *store) SYMBOL(sqlite_newest);

/* Deletes `count` jobs that are SEQ_STEP apart, but only those that are in that state. */
int sqlite_delete(struct sqlite_store *store, int64_t first, int count, enum state state)
	SYMBOL(sqlite_delete);

/* ---- The operations ---- */

int sqlite_start(struct store *base, const struct handler *handlers, size_t count)
	SYMBOL(sqlite_start);
int sqlite_append(struct store *base, const struct list *records, uint64_t limit)
	SYMBOL(sqlite_append);
int sqlite_claim(struct store *base, struct claim *claim) SYMBOL(sqlite_claim);
int sqlite_settle(struct store *base, const struct list *records) SYMBOL(sqlite_settle);
int sqlite_list(struct store *base, enum job_state wanted, uint64_t cursor[2], struct list *records)
	SYMBOL(sqlite_list);
int sqlite_find(struct store *base, uint64_t id, struct record **record) SYMBOL(sqlite_find);
int sqlite_count(struct store *base, struct census *census) SYMBOL(sqlite_count);
int64_t sqlite_requeue(struct store *base, uint64_t id) SYMBOL(sqlite_requeue);
int sqlite_remove(struct store *base, uint64_t id) SYMBOL(sqlite_remove);
