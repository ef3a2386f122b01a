/*
 * New jobs, and their place in the order, which is `seq`.
 *
 * A job's seq is its writer's base plus twice its turn. So a direct job leaves a gap, which it
 * fills if it comes here after all. A writer raises its base whenever that is needed to get behind
 * the jobs of others, and a direct job remembers the base of its time as `after`.
 *
 * No other process can know where the gaps are, so one may be taken. That is why turns are two
 * apart: the odd number after a gap is the direct job's second choice, and only the consumer has
 * such jobs.
 */
#include "spill/stores/sqlite/store.h"

#define ROW_OVERHEAD 128

/* Much of a statement's cost is the same for any number of rows. */
#define GROUP 16
#define FOUR(row) row "," row "," row "," row
#define GROUP_OF(row) FOUR(FOUR(row))

/* OR FAIL spares SQLite a journal for the statement. A failure undoes the whole transaction. */
#define INSERT_JOBS                                                                             \
	"INSERT OR FAIL INTO jobs (seq, id, state, due_ms, attempts, error, crashes, since_ms," \
	" handler) VALUES "
#define JOB "(?, ?, ?, ?, ?, ?, ?, ?, ?)"

/* An operator who deletes from `jobs` may leave a payload behind. */
#define INSERT_PAYLOADS "REPLACE INTO payloads VALUES "
#define PAYLOAD "(?, ?)"

static bool was_direct(const struct record *record)
{
	return record->fate == FATE_IN_TURN || record->after;
}

static int64_t seq_of(int64_t base, uint64_t turn)
{
	return base + SEQ_STEP * (int64_t)turn;
}

/* Raises the base until this turn comes after every job so far. Returns the turn's seq. */
static int64_t seq_at_end(struct sqlite_store *store, uint64_t turn)
{
	const int64_t behind = store->summary.last_seq - seq_of(store->seq_base, turn);

	if (behind >= 0)
		store->seq_base += (behind / SEQ_STEP + 1) * SEQ_STEP;
	return seq_of(store->seq_base, turn);
}

uint64_t sqlite_newest(struct sqlite_store *store)
{
	seq_at_end(store, store->last_turn + 1);
	return (uint64_t)store->seq_base;
}

/* `*seq` becomes 0 if the job is there already. With both its choices taken, it goes to the end. */
static int find_gap(struct sqlite_store *store, const struct record *record, int64_t *seq)
{
	const int64_t base = record->after ? (int64_t)record->after : store->seq_base;
	const int64_t gap = seq_of(base, record->turn);

	for (*seq = gap; *seq <= gap + 1; ++*seq) {
		int64_t id = 0;
		const int taken = sql_number(&store->sql, "SELECT id FROM jobs WHERE seq = ?",
					     NUMBERS(*seq), &id);

		if (taken <= 0)
			return taken;
		if ((uint64_t)id == record->id) {
			*seq = 0;
			return 0;
		}
	}
	*seq = seq_at_end(store, record->turn);
	return 0;
}

/* Binds the record as row number `row` of both statements, and counts it. */
static void bind_row(struct sqlite_store *store, sqlite3_stmt *jobs, sqlite3_stmt *payloads,
		     int row, const struct record *record, int64_t seq)
{
	const struct outcome outcome = outcome_of(record, store->now_ms);
	const int64_t numbers[] = {
		seq,           (int64_t)record->id, outcome.state, outcome.due_ms, record->attempts,
		record->error, outcome.crashes,     store->now_ms,
	};
	int parameter = row * (int)(ARRAY_SIZE(numbers) + 1);

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sqlite3_bind_int64(jobs, ++parameter, numbers[i]);
	sqlite3_bind_text(jobs, ++parameter, record->handler, -1, SQLITE_STATIC);
	sqlite3_bind_int64(payloads, 2 * row + 1, seq);
	sqlite3_bind_blob64(payloads, 2 * row + 2, record->payload, record->size, SQLITE_STATIC);

	store->summary.jobs[outcome.state]++;
	if (seq > store->summary.last_seq)
		store->summary.last_seq = seq;
	store->last_turn = max_u64(store->last_turn, record->turn);
}

/* Inserts 1 or GROUP records, and moves `*link` past them. */
static int insert(struct sqlite_store *store, struct list **link, int rows)
{
	struct sql *const sql = &store->sql;
	sqlite3_stmt *jobs = NULL;
	sqlite3_stmt *payloads = NULL;
	int err = sql_prepare(sql, rows == 1 ? INSERT_JOBS JOB : INSERT_JOBS GROUP_OF(JOB),
			      NO_NUMBERS, &jobs);

	if (!err)
		err = sql_prepare(sql,
				  rows == 1 ? INSERT_PAYLOADS PAYLOAD
					    : INSERT_PAYLOADS GROUP_OF(PAYLOAD),
				  NO_NUMBERS, &payloads);
	for (int row = 0; !err && row < rows; row++) {
		const struct record *const record = record_of(*link);
		int64_t seq = 0;

		*link = (*link)->next;
		if (was_direct(record))
			err = find_gap(store, record, &seq);
		else
			seq = seq_at_end(store, record->turn);
		if (err || !seq)
			return err;
		bind_row(store, jobs, payloads, row, record, seq);
	}
	if (!err)
		err = sql_step(sql, jobs);
	return err ? err : sql_step(sql, payloads);
}

/* A direct job goes in by itself, since it must see which places are taken. */
static bool begins_group(struct list *link, const struct list *end)
{
	for (int i = 0; i < GROUP; i++, link = link->next)
		if (link == end || was_direct(record_of(link)))
			return false;
	return true;
}

/* New jobs go to the log and then to the database, whose pages they do not quite fill. */
static uint64_t room_needed(const struct list *records)
{
	uint64_t bytes = 0;

	list_for_each (link, records)
		bytes += 3 * (ROW_OVERHEAD + record_of(link)->size);
	return bytes;
}

int sqlite_append(struct store *base, const struct list *records, uint64_t limit)
{
	struct sqlite_store *const store = sqlite_store_of(base);
	struct list *link = records->next;
	int count = 0;
	int err = writing_begin(store, OUTLASTS_POWER,
				limit == UINT64_MAX ? 0 : room_needed(records));

	while (!err && link != records) {
		const uint64_t places = sub_or_zero(limit, summary_backlog(&store->summary));
		const int rows = places >= GROUP && begins_group(link, records) ? GROUP : 1;

		if (!places)
			break;
		err = insert(store, &link, rows);
		count += rows;
	}
	err = writing_end(store, err);
	if (!err && link != records)
		store_fail_at_limit();
	return err ? err : count;
}
