/* The SQLite store: one transaction for each call. */
#include "spill/sqlite_file.h"

#include "os/clock.h"

#include <stdlib.h>

#define LIST_BATCH 16
#define ROW_OVERHEAD 128

/* These numbers are in the file, and in the statements below. */
enum state {
	READY,
	CLAIMED,
	DELAYED,
	ASIDE,
	SUSPECT
};

enum statement {
	BEGIN,
	COMMIT,
	ROLLBACK,
	ACCUSE,
	COUNT,
	LAST_SEQ,
	INSERT,
	INSERT_PAYLOAD,
	PROMOTE,
	SELECT,
	MARK,
	DELETE,
	DELETE_PAYLOAD,
	SOONEST,
	REQUEUE,
	REQUEUE_SOME,
	STATEMENTS
};

static const char *const sql[STATEMENTS] = {
	[BEGIN] = "BEGIN IMMEDIATE",
	[COMMIT] = "COMMIT",
	[ROLLBACK] = "ROLLBACK",
	[ACCUSE] = "UPDATE jobs SET state = 4 WHERE state = 1",
	[COUNT] = "SELECT count(*) FROM jobs WHERE state != 3",
	[LAST_SEQ] = "SELECT coalesce(max(seq), 0) FROM jobs WHERE seq > 0",
	[INSERT] = "REPLACE INTO jobs (state, due_ms, attempts, error, seq, id, handler) VALUES "
		   "(?, ?, ?, ?, ?, ?, ?)",
	[INSERT_PAYLOAD] = "REPLACE INTO payloads VALUES (?, ?)",
	[PROMOTE] = "UPDATE jobs SET state = 0, due_ms = 0 WHERE seq IN (SELECT seq FROM jobs "
		    "WHERE state = 2 AND due_ms <= ? LIMIT 1024)",
	[SELECT] = "SELECT seq, id, attempts, error, handler, payload FROM jobs CROSS JOIN "
		   "payloads USING (seq) WHERE state = ? AND due_ms = 0 AND seq > ? ORDER BY seq",
	[MARK] = "UPDATE jobs SET state = ?, due_ms = ?, attempts = ?, error = ? WHERE seq = ?",
	[DELETE] = "DELETE FROM jobs WHERE seq = ?",
	[DELETE_PAYLOAD] = "DELETE FROM payloads WHERE seq = ?",
	[SOONEST] = "SELECT coalesce(min(due_ms), -1) FROM jobs WHERE state = ?",
	[REQUEUE] = "UPDATE jobs SET state = 0, attempts = 0, error = 0 WHERE state = 3 AND id = ?",
	[REQUEUE_SOME] = "UPDATE jobs SET state = 0, attempts = 0, error = 0 WHERE seq IN (SELECT "
			 "seq FROM jobs WHERE state = 3 LIMIT 1024)",
};

struct sqlite_store {
	struct store store;
	struct sqlite_file file;
	sqlite3_stmt *statements[STATEMENTS];
	uint64_t backlog;
	int64_t seq_base; /* the highest when the file was opened */
};

#define NUMBERS(...) \
	(const int64_t[]){__VA_ARGS__}, (int)ARRAY_SIZE(((const int64_t[]){__VA_ARGS__}))

static sqlite3_stmt *bind_numbers(const struct sqlite_store *store, enum statement which,
				  const int64_t *numbers, int count)
{
	for (int i = 0; i < count; i++)
		sqlite3_bind_int64(store->statements[which], i + 1, numbers[i]);
	return store->statements[which];
}

/* Runs a statement that gives at most one number. */
static int step(const struct sqlite_store *store, sqlite3_stmt *statement, int64_t *number)
{
	const int err = sqlite_check(store->file.db, sqlite3_step(statement));

	if (!err && number)
		*number = sqlite3_column_int64(statement, 0);
	sqlite3_reset(statement);
	return err;
}

static int run(const struct sqlite_store *store, enum statement which)
{
	return step(store, store->statements[which], NULL);
}

/* New jobs go to the log and then to the database, whose pages they do not quite fill. */
static int begin_transaction(const struct sqlite_store *store, const struct list *new_jobs)
{
	uint64_t needed;
	const uint64_t room = sqlite_file_room(&store->file, &needed);

	if (new_jobs) {
		list_for_each (link, new_jobs)
			needed += 3 * (ROW_OVERHEAD + record_of(link)->size);
		if (room < needed)
			return store_fail(-ENOSPC,
					  "the disk is full, but for what stored jobs need to run");
	}
	return run(store, BEGIN);
}

/* Ends the transaction: commits unless `err`, and returns the first failure. */
static int end_transaction(const struct sqlite_store *store, int err)
{
	if (!err)
		err = run(store, COMMIT);
	if (!sqlite3_get_autocommit(store->file.db)) {
		sqlite3_step(store->statements[ROLLBACK]);
		sqlite3_reset(store->statements[ROLLBACK]);
	}
	return err;
}

/* The wall clock, since a delay outlasts a reboot. */
static int64_t now_ms(void)
{
	return (int64_t)(clock_read(CLOCK_REALTIME) / MILLISECOND);
}

static sqlite3_stmt *bind_fate(const struct sqlite_store *store, enum statement which,
			       const struct record *record, uint64_t key)
{
	static const enum state states[] = {
		[FATE_READY] = READY,   [FATE_RETRY] = DELAYED,   [FATE_ASIDE] = ASIDE,
		[FATE_IN_TURN] = READY, [FATE_SUSPECT] = SUSPECT,
	};
	const enum state state = states[record->fate];
	const int64_t due_ms =
		state == DELAYED ? now_ms() + 2 + (int64_t)(record->delay_ns / MILLISECOND) : 0;

	return bind_numbers(store, which,
			    NUMBERS(state, due_ms, record->attempts, record->error, (int64_t)key));
}

static int insert_job(const struct sqlite_store *store, const struct record *record)
{
	/* A direct job leaves a gap, which it fills if it comes here after all.
	 */
	const int64_t seq = store->seq_base + (int64_t)record->turn;
	sqlite3_stmt *const job = bind_fate(store, INSERT, record, (uint64_t)seq);
	sqlite3_stmt *const payload = bind_numbers(store, INSERT_PAYLOAD, NUMBERS(seq));

	sqlite3_bind_int64(job, 6, (int64_t)record->id);
	sqlite3_bind_text(job, 7, record->handler, -1, SQLITE_STATIC);
	sqlite3_bind_blob64(payload, 2, record->payload, record->size, SQLITE_STATIC);

	const int err = step(store, job, NULL);

	return err ? err : step(store, payload, NULL);
}

static int delete_job(const struct sqlite_store *store, int64_t seq)
{
	const int err = step(store, bind_numbers(store, DELETE, NUMBERS(seq)), NULL);

	return err ? err : step(store, bind_numbers(store, DELETE_PAYLOAD, NUMBERS(seq)), NULL);
}

static int sqlite_append(struct store *base, const struct list *records, uint64_t limit)
{
	struct sqlite_store *const store = (struct sqlite_store *)base;
	uint64_t backlog = store->backlog;
	int count = 0;
	int err = begin_transaction(store, limit == UINT64_MAX ? NULL : records);

	for (struct list *link = records->next; !err && link != records && backlog < limit;
	     link = link->next, count++) {
		const struct record *const record = record_of(link);

		err = insert_job(store, record);
		backlog += record->fate != FATE_ASIDE;
	}
	err = end_transaction(store, err);
	if (!err)
		store->backlog = backlog;
	return err ? err : count;
}

/* Adds to `records` the oldest in a state, after `*seq` unless that is 0, and moves it on. Returns
 * how many. */
static int select_records(const struct sqlite_store *store, enum state state, uint64_t *seq,
			  unsigned max, size_t bytes, struct list *records)
{
	sqlite3_stmt *const select =
		bind_numbers(store, SELECT, NUMBERS(state, *seq ? (int64_t)*seq : INT64_MIN));
	int result = SQLITE_OK;
	unsigned count = 0;

	for (size_t total = 0;
	     count < max && total < bytes && (result = sqlite3_step(select)) == SQLITE_ROW;
	     count++) {
		const char *const handler = (const char *)sqlite3_column_text(select, 4);
		const void *const payload = sqlite3_column_blob(select, 5);
		const size_t size = (size_t)sqlite3_column_bytes(select, 5);
		struct record *const record =
			handler && (payload || sqlite3_errcode(store->file.db) != SQLITE_NOMEM)
				? record_create(handler, (size_t)sqlite3_column_bytes(select, 4),
						payload, size)
				: NULL;

		if (!record) {
			result = SQLITE_NOMEM;
			break;
		}
		*seq = record->receipt[0] = (uint64_t)sqlite3_column_int64(select, 0);
		record->id = (uint64_t)sqlite3_column_int64(select, 1);
		record->attempts = (uint32_t)sqlite3_column_int64(select, 2);
		record->error = sqlite3_column_int(select, 3);
		list_append(records, &record->link);
		total += size;
	}

	const int err = sqlite_check(store->file.db, result);

	sqlite3_reset(select);
	return err ? err : (int)count;
}

/* The earliest `due_ms` in a state, or -1 if no job is in it. */
static int soonest(const struct sqlite_store *store, enum state state, int64_t *due_ms)
{
	return step(store, bind_numbers(store, SOONEST, NUMBERS(state)), due_ms);
}

static int take_due(const struct sqlite_store *store, struct claim *claim)
{
	uint64_t seq = 0;
	int64_t suspects = -1;
	int err = step(store, bind_numbers(store, PROMOTE, NUMBERS(now_ms())), NULL);

	if (!err)
		err = soonest(store, SUSPECT, &suspects);
	if (err || (suspects >= 0 && !claim->may_alone))
		return err;
	claim->suspect = suspects >= 0;

	const int count =
		select_records(store, claim->suspect ? SUSPECT : READY, &seq,
			       claim->suspect ? 1 : claim->max, claim->bytes, &claim->records);

	err = count < 0 ? count : 0;
	for (struct list *link = claim->records.next; !err && link != &claim->records;
	     link = link->next) {
		struct record *const record = record_of(link);

		record->attempts++;
		err = step(store,
			   bind_numbers(store, MARK,
					NUMBERS(CLAIMED, 0, record->attempts, record->error,
						(int64_t)record->receipt[0])),
			   NULL);
	}
	return err;
}

/* Only reads, so an idle store takes no lock. */
static int look_ahead(const struct sqlite_store *store, struct claim *claim)
{
	int64_t ready = -1;
	int64_t suspect = -1;
	int64_t delayed = -1;
	int err = soonest(store, READY, &ready);

	if (!err)
		err = soonest(store, SUSPECT, &suspect);
	if (!err)
		err = soonest(store, DELAYED, &delayed);
	claim->more = ready >= 0 || suspect >= 0;
	claim->backlog = store->backlog;
	claim->again_ns =
		delayed < 0 || !claim->max
			? NEVER
			: sub_or_zero((uint64_t)delayed, (uint64_t)now_ms()) * MILLISECOND;
	return err;
}

static int sqlite_claim(struct store *base, struct claim *claim)
{
	const struct sqlite_store *const store = (struct sqlite_store *)base;
	int err = look_ahead(store, claim);

	if (err || !claim->max || (!claim->more && claim->again_ns))
		return err;
	err = begin_transaction(store, NULL);
	if (!err)
		err = take_due(store, claim);
	return end_transaction(store, err ? err : look_ahead(store, claim));
}

static int sqlite_settle(struct store *base, const struct list *records)
{
	struct sqlite_store *const store = (struct sqlite_store *)base;
	uint64_t gone = 0;
	int err = begin_transaction(store, NULL);

	for (struct list *link = records->next; !err && link != records; link = link->next) {
		const struct record *const record = record_of(link);

		err = record->fate == FATE_DONE
			      ? delete_job(store, (int64_t)record->receipt[0])
			      : step(store, bind_fate(store, MARK, record, record->receipt[0]),
				     NULL);
		gone += record->fate == FATE_DONE || record->fate == FATE_ASIDE;
	}
	err = end_transaction(store, err);
	if (!err)
		store->backlog = sub_or_zero(store->backlog, gone);
	return err;
}

static int sqlite_list(struct store *base, uint64_t cursor[2], struct list *records)
{
	const int count = select_records((struct sqlite_store *)base, ASIDE, &cursor[0], LIST_BATCH,
					 RINGPOOL_SPILL_MAX_PAYLOAD, records);

	return count > 0 ? 1 : count;
}

/* In batches, since the disk may be nearly full. */
static int64_t sqlite_requeue(struct store *base, uint64_t id)
{
	struct sqlite_store *const store = (struct sqlite_store *)base;
	sqlite3_stmt *const update = id == RINGPOOL_SPILL_ALL
					     ? store->statements[REQUEUE_SOME]
					     : bind_numbers(store, REQUEUE, NUMBERS((int64_t)id));

	for (int64_t total = 0;;) {
		int err = begin_transaction(store, NULL);

		err = end_transaction(store, err ? err : step(store, update, NULL));

		const int count = sqlite3_changes(store->file.db);

		if (err || !count)
			return err ? err : total;
		store->backlog += (unsigned)count;
		total += count;
	}
}

static void sqlite_close(struct store *base)
{
	struct sqlite_store *const store = (struct sqlite_store *)base;

	for (size_t i = 0; i < STATEMENTS; i++)
		sqlite3_finalize(store->statements[i]);
	sqlite_file_close(&store->file);
	free(store);
}

int sqlite_store_open(struct store **out, const char *where)
{
	static const struct store_ops ops = {sqlite_append, sqlite_claim,   sqlite_settle,
					     sqlite_list,   sqlite_requeue, sqlite_close};
	struct sqlite_store *const store = calloc(1, sizeof(*store));
	int64_t backlog = 0;

	if (!store)
		return store_fail(-ENOMEM, "out of memory");
	store->store.ops = &ops;

	int err = sqlite_file_open(&store->file, where);

	for (size_t i = 0; !err && i < STATEMENTS; i++)
		err = sqlite_check(store->file.db, sqlite3_prepare_v3(store->file.db, sql[i], -1,
								      SQLITE_PREPARE_PERSISTENT,
								      &store->statements[i], NULL));
	/* Nobody else has the file, so whoever claimed these has died. */
	if (!err)
		err = run(store, ACCUSE);
	if (!err)
		err = step(store, store->statements[COUNT], &backlog);
	if (!err)
		err = step(store, store->statements[LAST_SEQ], &store->seq_base);
	store->backlog = (uint64_t)backlog;
	if (err)
		sqlite_close(&store->store);
	else
		*out = &store->store;
	return err;
}
