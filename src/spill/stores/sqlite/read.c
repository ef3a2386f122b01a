/* Reading jobs, and the calls that do nothing else. */
#include "spill/stores/sqlite/store.h"

#define LIST_ROWS 64
#define LIST_BYTES (1U << 20)

/* Release 1.0 leaves `crashes` NULL. It counts an attempt when it claims, so a job that it left
 * claimed or suspect has one that never reported back. */
#define SELECT_JOBS                                                                      \
	"SELECT seq, id, attempts, error, coalesce(crashes, state IN (1, 4)), handler, " \
	"payload, state, due_ms FROM jobs CROSS JOIN payloads USING (seq) WHERE "

enum column {
	SEQ,
	ID,
	ATTEMPTS,
	ERROR,
	CRASHES,
	HANDLER,
	PAYLOAD,
	STATE,
	DUE_MS,
};

static bool consumer_lives(const struct sqlite_store *store)
{
	return store->role == ROLE_CONSUMER || locks_held(sqlite_path(store), LOCK_CLAIMS);
}

enum job_state sqlite_job_state(const struct sqlite_store *store, enum state state, int64_t due_ms)
{
	switch (state) {
	case CLAIMED:
		return consumer_lives(store) ? JOB_CLAIMED : JOB_DUE;
	case DELAYED:
		return due_ms > store->now_ms ? JOB_DELAYED : JOB_DUE;
	case ASIDE:
		return JOB_ASIDE;
	default:
		return JOB_DUE;
	}
}

/* NULL if memory has run out. */
static struct record *record_from(const struct sqlite_store *store, sqlite3_stmt *row)
{
	const char *const handler = (const char *)sqlite3_column_text(row, HANDLER);
	const void *const payload = sqlite3_column_blob(row, PAYLOAD);

	if (!handler || (!payload && sqlite3_errcode(store->sql.db) == SQLITE_NOMEM))
		return NULL;

	struct record *const record =
		record_create(handler, (size_t)sqlite3_column_bytes(row, HANDLER), payload,
			      (size_t)sqlite3_column_bytes(row, PAYLOAD));

	if (!record)
		return NULL;
	record->receipt[0] = (uint64_t)sqlite3_column_int64(row, SEQ);
	record->id = (uint64_t)sqlite3_column_int64(row, ID);
	record->attempts = (uint32_t)sqlite3_column_int64(row, ATTEMPTS);
	record->error = sqlite3_column_int(row, ERROR);
	record->crashes = (uint32_t)sqlite3_column_int64(row, CRASHES);
	return record;
}

static void describe(const struct sqlite_store *store, struct record *record, enum state state,
		     int64_t due_ms, enum job_state meaning)
{
	record->state = meaning;
	record->recovered = state == SUSPECT || (state == CLAIMED && meaning == JOB_DUE);
	if (meaning == JOB_DELAYED)
		record->delay_ns =
			max_u64(sqlite_ns_between(store->now_ms + ROUNDING_MS, due_ms), 1);
}

int batch_fill(struct sqlite_store *store, struct batch *batch, enum state state, int64_t due_ms,
	       int64_t *seq)
{
	const enum job_state meaning = sqlite_job_state(store, state, due_ms);
	sqlite3_stmt *rows = NULL;
	int result = sql_prepare(&store->sql,
				 SELECT_JOBS "state = ? AND due_ms = ? AND seq > ? ORDER BY seq",
				 NUMBERS(state, due_ms, *seq), &rows);

	while (result >= 0 && !batch_is_full(batch) && (result = sql_step(&store->sql, rows)) > 0) {
		struct record *const record = record_from(store, rows);

		if (!record) {
			result = store_fail(-ENOMEM, "out of memory");
			break;
		}
		describe(store, record, state, due_ms, meaning);
		list_append(batch->records, &record->link);
		batch->rows--;
		batch->bytes = sub_or_zero(batch->bytes, record->size);
		*seq = (int64_t)record->receipt[0];
	}
	sqlite3_reset(rows);
	return result < 0 ? result : 0;
}

/* A listing goes through the states in the order in which their jobs would be claimed. */
static const enum state list_order[STATES] = {CLAIMED, SUSPECT, READY, DELAYED, ASIDE};

/* How far it has come. A cursor packs `step` and `due_ms` into one word. */
struct place {
	unsigned step;
	int64_t due_ms, seq;
};

#define STEPS (STATES + 1)
#define LATEST_MS (INT64_MAX / STEPS)

/* Moves on to the next jobs that have the same state and time. Only delayed ones have a time. */
static int next_place(struct sqlite_store *store, enum job_state wanted, struct place *place)
{
	int found = 0;

	if (list_order[place->step] == DELAYED && (wanted == JOB_DUE || wanted == JOB_DELAYED)) {
		const bool skips_due = wanted == JOB_DELAYED && place->due_ms < store->now_ms;

		found = sql_number(
			&store->sql,
			"SELECT min(due_ms) FROM jobs WHERE state = 2 AND due_ms > ? AND "
			"due_ms <= ?",
			NUMBERS(skips_due ? store->now_ms : place->due_ms,
				wanted == JOB_DUE ? store->now_ms : LATEST_MS),
			&place->due_ms);
	}
	if (!found)
		*place = (struct place){.step = place->step + 1};
	place->seq = INT64_MIN;
	return found < 0 ? found : 0;
}

int sqlite_list(struct store *base, enum job_state wanted, uint64_t cursor[2], struct list *records)
{
	struct sqlite_store *const store = sqlite_store_of(base);
	struct batch batch = {records, LIST_ROWS, LIST_BYTES};
	struct place place = {
		.step = (unsigned)(cursor[0] % STEPS),
		.due_ms = (int64_t)(cursor[0] / STEPS),
		.seq = (int64_t)(cursor[1] ^ (uint64_t)INT64_MIN),
	};
	int err = reading_begin(store);

	while (!err && place.step < STATES) {
		const enum state state = list_order[place.step];

		if (sqlite_job_state(store, state, place.due_ms) == wanted)
			err = batch_fill(store, &batch, state, place.due_ms, &place.seq);
		if (err || batch_is_full(&batch))
			break;
		err = next_place(store, wanted, &place);
	}
	if (!err) {
		cursor[0] = (uint64_t)place.due_ms * STEPS + place.step;
		cursor[1] = (uint64_t)place.seq ^ (uint64_t)INT64_MIN;
	}
	return reading_end(store, err ? err : place.step < STATES);
}

static int find(struct sqlite_store *store, uint64_t id, struct record **record)
{
	sqlite3_stmt *row = NULL;
	int found = sql_prepare(&store->sql, SELECT_JOBS "id = ? AND " KNOWN_STATE,
				NUMBERS((int64_t)id), &row);

	if (!found)
		found = sql_step(&store->sql, row);
	if (found <= 0)
		return found;

	const enum state state = (enum state)sqlite3_column_int(row, STATE);
	const int64_t due_ms = sqlite3_column_int64(row, DUE_MS);

	*record = record_from(store, row);
	sqlite3_reset(row);
	if (!*record)
		return store_fail(-ENOMEM, "out of memory");
	describe(store, *record, state, due_ms, sqlite_job_state(store, state, due_ms));
	return 1;
}

int sqlite_find(struct store *base, uint64_t id, struct record **record)
{
	struct sqlite_store *const store = sqlite_store_of(base);
	const int err = reading_begin(store);

	return reading_end(store, err ? err : find(store, id, record));
}

/* A job that release 1.0 wrote has been due at least since it was counted. */
static int note_first_due(struct sqlite_store *store, enum state state, struct census *census)
{
	int64_t since_ms = 0;
	const int found = sql_number(&store->sql,
				     "SELECT coalesce(since_ms, ?) FROM jobs WHERE state = ? AND "
				     "due_ms = 0 ORDER BY seq LIMIT 1",
				     NUMBERS(store->summary.counted_ms, state), &since_ms);

	if (found > 0)
		census->oldest_due_ns =
			max_u64(census->oldest_due_ns, sqlite_ns_between(since_ms, store->now_ms));
	return found < 0 ? found : 0;
}

/* The summary cannot know which delays have ended. A consumer keeps those few. */
static int count_overdue(struct sqlite_store *store, struct census *census)
{
	int64_t overdue = 0;
	const int found =
		sql_number(&store->sql, "SELECT count(*) FROM jobs WHERE state = 2 AND due_ms <= ?",
			   NUMBERS(store->now_ms), &overdue);

	census->jobs[JOB_DELAYED] -= (uint64_t)overdue;
	census->jobs[JOB_DUE] += (uint64_t)overdue;
	census->oldest_due_ns = max_u64(
		census->oldest_due_ns, sqlite_ns_between(store->summary.soonest_ms, store->now_ms));
	return found < 0 ? found : 0;
}

int sqlite_count(struct store *base, struct census *census)
{
	struct sqlite_store *const store = sqlite_store_of(base);
	int err = reading_begin(store);

	if (!err)
		err = summary_recount(store);
	*census = (struct census){0};
	for (enum state state = READY; !err && state < STATES; state++) {
		const enum job_state meaning = sqlite_job_state(store, state, INT64_MAX);

		census->jobs[meaning] += (uint64_t)store->summary.jobs[state];
		if (meaning == JOB_DUE)
			err = note_first_due(store, state, census);
	}
	return reading_end(store, err ? err : count_overdue(store, census));
}
