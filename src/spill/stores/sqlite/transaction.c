/* The beginning and the end of a transaction, and the summary that goes with it. */
#include "spill/stores/sqlite/room.h"
#include "spill/stores/sqlite/store.h"

/* Both statements have the summary's columns in this order, after the five counts. */
enum column {
	LAST_SEQ = STATES,
	COUNTED_MS,
	BOOT_NS,
	SKEW_MS,
	MARKED_MS,
	BOOT,
	STALE,
	SOONEST_MS,
};

#define COLUMNS                                                                             \
	"ready, claimed, delayed, aside, suspect, last_seq, counted_ms, boot_ns, skew_ms, " \
	"marked_ms, boot, stale"

int summary_recount(struct sqlite_store *store)
{
	struct summary *const summary = &store->summary;

	if (!summary->stale)
		return 0;

	int64_t last_seq = 0;
	int found = sql_number(&store->sql, "SELECT max(seq) FROM jobs", NO_NUMBERS, &last_seq);

	for (int state = 0; found >= 0 && state < STATES; state++)
		found = sql_number(&store->sql, "SELECT count(*) FROM jobs WHERE state = ?",
				   NUMBERS(state), &summary->jobs[state]);
	if (last_seq > summary->last_seq)
		summary->last_seq = last_seq;
	summary->counted_ms = store->now_ms;
	return found < 0 ? found : 0;
}

/* After another writer the mark is not trusted, since release 1.0 writes plain Unix times. */
static void follow_clock(struct sqlite_store *store, sqlite3_stmt *row)
{
	struct clock_mark mark = {0};

	if (!store->summary.stale)
		mark = (struct clock_mark){
			.boot = (const char *)sqlite3_column_text(row, BOOT),
			.boot_ns = sqlite3_column_int64(row, BOOT_NS),
			.skew_ms = sqlite3_column_int64(row, SKEW_MS),
			.marked_ms = sqlite3_column_int64(row, MARKED_MS),
		};
	store_clock_follow(&store->clock, &mark);
	store->now_ms = store_clock_now(&store->clock);
}

int summary_read(struct sqlite_store *store)
{
	struct summary *const summary = &store->summary;
	sqlite3_stmt *row = NULL;

	/* The join gives a row even before the first summary is written. */
	int found =
		sql_prepare(&store->sql,
			    "SELECT " COLUMNS " IS NOT 0, coalesce((SELECT min(due_ms) FROM jobs "
			    "WHERE state = 2), ?) FROM (SELECT 1) LEFT JOIN summary",
			    NUMBERS(INT64_MAX), &row);

	if (!found)
		found = sql_step(&store->sql, row);
	if (found <= 0)
		return found;
	for (int state = 0; state < STATES; state++)
		summary->jobs[state] = sqlite3_column_int64(row, state);
	summary->last_seq = sqlite3_column_int64(row, LAST_SEQ);
	summary->counted_ms = sqlite3_column_int64(row, COUNTED_MS);
	summary->stale = sqlite3_column_int(row, STALE);
	summary->soonest_ms = sqlite3_column_int64(row, SOONEST_MS);
	follow_clock(store, row);
	sqlite3_reset(row);
	return 0;
}

static int summary_write(struct sqlite_store *store, const struct clock_mark *mark)
{
	const struct summary *const summary = &store->summary;
	const int64_t *const jobs = summary->jobs;
	sqlite3_stmt *replace = NULL;
	const int err = sql_prepare(&store->sql,
				    "REPLACE INTO summary (" COLUMNS
				    ", rowid) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 1)",
				    NUMBERS(jobs[READY], jobs[CLAIMED], jobs[DELAYED], jobs[ASIDE],
					    jobs[SUSPECT], summary->last_seq, summary->counted_ms,
					    mark->boot_ns, mark->skew_ms, mark->marked_ms),
				    &replace);

	if (err)
		return err;
	sqlite3_bind_text(replace, BOOT + 1, mark->boot, -1, SQLITE_STATIC);
	return sql_step(&store->sql, replace);
}

int reading_begin(struct sqlite_store *store)
{
	const int result = sql_run(&store->sql, "BEGIN", NO_NUMBERS);

	return result < 0 ? result : summary_read(store);
}

int reading_end(struct sqlite_store *store, int result)
{
	sql_roll_back(&store->sql);
	return result;
}

int writing_begin(struct sqlite_store *store, enum durability durability, uint64_t new_bytes)
{
	if (store->flags & STORE_READ_ONLY)
		return store_fail(-EROFS, "the store was opened only for reading");
	store->blocks_signal = room_block_signal();
	if (store->flags & STORE_SHARED)
		locks_join_line(store->lock_fd);
	if (room_make(&store->sql, store->ballast_fd) < new_bytes)
		return store_fail(-ENOSPC,
				  "the disk is full, but for what stored jobs need to run");

	int result = sql_set_durability(&store->sql, durability);

	if (!result)
		result = sql_run(&store->sql, "BEGIN IMMEDIATE", NO_NUMBERS);
	if (result >= 0)
		result = summary_read(store);
	if (!result)
		result = summary_recount(store);
	if (result < 0)
		return result;
	store->changes_before = sqlite3_total_changes(store->sql.db);
	if (!summary_backlog(&store->summary)) {
		store_clock_reset(&store->clock);
		store->now_ms = store_clock_now(&store->clock);
	}
	return 0;
}

/* A transaction that has changed nothing writes nothing. */
static int commit(struct sqlite_store *store)
{
	const bool has_news = sqlite3_total_changes(store->sql.db) != store->changes_before ||
			      summary_is_outdated(store);
	const struct clock_mark mark = store_clock_mark(&store->clock);
	int result = has_news ? summary_write(store, &mark) : 0;

	if (!result)
		result = sql_run(&store->sql, "COMMIT", NO_NUMBERS);
	if (result >= 0 && has_news)
		store_clock_follow(&store->clock, &mark);
	return result;
}

int writing_end(struct sqlite_store *store, int result)
{
	if (store->flags & STORE_READ_ONLY)
		return result;

	const int committed = result < 0 ? result : commit(store);

	sql_roll_back(&store->sql);
	room_tidy(&store->sql, store->ballast_fd);
	if (store->flags & STORE_SHARED)
		locks_leave_line(store->lock_fd);
	room_unblock_signal(store->blocks_signal);
	return committed < 0 ? committed : result;
}
