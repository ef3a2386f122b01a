/* What an operator does to jobs. */
#include "spill/stores/sqlite/store.h"

#define REQUEUE                                                                                  \
	"UPDATE OR FAIL jobs SET state = 0, attempts = 0, error = 0, crashes = 0, since_ms = ? " \
	"WHERE "

#define IN_RUN "seq BETWEEN ?1 AND ?2 AND (seq - ?1) % 2 = 0"

static_assert(SEQ_STEP == 2, "as in IN_RUN");

/* Only if some job was in another state must each payload be checked. */
int sqlite_delete(struct sqlite_store *store, int64_t first, int count, enum state state)
{
	const int64_t last = first + SEQ_STEP * (count - INT64_C(1));
	int deleted = sql_run(&store->sql, "DELETE FROM jobs WHERE " IN_RUN " AND +state = ?3",
			      NUMBERS(first, last, state));

	if (deleted > 0) {
		store->summary.jobs[state] -= deleted;
		deleted = sql_run(&store->sql,
				  "DELETE FROM payloads WHERE " IN_RUN " AND (?3 OR NOT EXISTS "
				  "(SELECT 1 FROM jobs WHERE seq = payloads.seq))",
				  NUMBERS(first, last, deleted == count));
	}
	return deleted < 0 ? deleted : 0;
}

static int remove_job(struct sqlite_store *store, uint64_t id)
{
	sqlite3_stmt *row = NULL;
	int found = sql_prepare(&store->sql,
				"SELECT seq, state, due_ms FROM jobs WHERE id = ? AND " KNOWN_STATE,
				NUMBERS((int64_t)id), &row);

	if (!found)
		found = sql_step(&store->sql, row);
	if (found <= 0)
		return found ? found : JOB_STATES;

	const int64_t seq = sqlite3_column_int64(row, 0);
	const enum state state = (enum state)sqlite3_column_int(row, 1);
	const enum job_state was = sqlite_job_state(store, state, sqlite3_column_int64(row, 2));

	sqlite3_reset(row);

	const int err = was == JOB_CLAIMED ? 0 : sqlite_delete(store, seq, 1, state);

	return err ? err : (int)was;
}

int sqlite_remove(struct store *base, uint64_t id)
{
	struct sqlite_store *const store = sqlite_store_of(base);
	const int err = writing_begin(store, OUTLASTS_POWER, 0);

	return writing_end(store, err ? err : remove_job(store, id));
}

/* The plus sign has SQLite use the index of ids, and not that of states. */
static int requeue_one(struct sqlite_store *store, uint64_t id)
{
	return sql_run(&store->sql, REQUEUE "id = ? AND +state = 3",
		       NUMBERS(store->now_ms, (int64_t)id));
}

/* Requeues some of the jobs after `*seq`, and moves that on. */
static int requeue_some(struct sqlite_store *store, int64_t *seq)
{
	const int64_t after = *seq;
	const int found =
		sql_number(&store->sql,
			   "SELECT max(seq) FROM (SELECT seq FROM jobs WHERE state = 3 AND "
			   "due_ms = 0 AND seq > ? ORDER BY seq LIMIT ?)",
			   NUMBERS(after, MAX_ROWS), seq);

	if (found <= 0)
		return found;
	return sql_run(&store->sql, REQUEUE "state = 3 AND due_ms = 0 AND seq > ? AND seq <= ?",
		       NUMBERS(store->now_ms, after, *seq));
}

/* It works in batches, since the disk may be nearly full and other writers may wait. It makes one
 * pass, since a consumer may be setting the same jobs aside again. */
int64_t sqlite_requeue(struct store *base, uint64_t id)
{
	struct sqlite_store *const store = sqlite_store_of(base);
	int64_t seq = INT64_MIN;
	int64_t total = 0;
	int moved;

	do {
		moved = writing_begin(store, OUTLASTS_POWER, 0);
		if (!moved)
			moved = id == RINGPOOL_SPILL_ALL ? requeue_some(store, &seq)
							 : requeue_one(store, id);
		summary_move(&store->summary, ASIDE, READY, moved);
		moved = writing_end(store, moved);
		total += moved;
	} while (moved == MAX_ROWS);
	return moved < 0 ? moved : total;
}
