/* An operator's calls: looking at jobs, putting them back, and removing them. */
#include "spill/stores/mysql/queue.h"

#include <stdio.h>

#define LIST_JOBS 256
#define LIST_BYTES (4U << 20)

#define EXACT_CENSUS 2000000

/* The part of one of the table's states that belongs to one of a job's. */
struct span {
	const char *state;
	const char *bound; /* how its places compare with `now`, or NULL for all */
	int64_t now, skew; /* a place less the skew is on the wall clock */
};

#define MAX_SPANS 3

static unsigned spans_of(const struct clocks *clocks, enum job_state state, struct span *spans)
{
	static const char *const names[JOB_STATES] = {
		[JOB_DUE] = "due", [JOB_CLAIMED] = "claimed", [JOB_ASIDE] = "aside"};
	const char *const bound = state == JOB_DUE ? "<=" : ">";
	unsigned count = 0;

	if (names[state])
		spans[count++] = (struct span){.state = names[state]};
	if (state == JOB_DUE || state == JOB_DELAYED) {
		spans[count++] = (struct span){"delayed", bound, clocks->queue, clocks->skew};
		spans[count++] = (struct span){"scheduled", bound, clocks->wall, 0};
	}
	return count;
}

struct condition {
	char text[80];
};

static struct condition condition_for(const struct span *span)
{
	struct condition condition;

	if (span->bound)
		snprintf(condition.text, sizeof(condition.text),
			 "state = '%s' AND place %s %" PRId64, span->state, span->bound, span->now);
	else
		snprintf(condition.text, sizeof(condition.text), "state = '%s'", span->state);
	return condition;
}

static int read_clocks(struct queue *queue)
{
	int err = queue_reach(queue);

	if (!err)
		err = link_ask(&queue->link, "SELECT " META_COLUMNS " FROM " META " WHERE id = 1");
	return err ? err : tables_read_meta(queue, link_row(&queue->link, 0));
}

/* Asks for the first jobs of a state after `from`: their place on the wall clock, turn, seq and
 * size. */
static int ask_for_keys(struct queue *queue, enum job_state state, struct key from, unsigned limit)
{
	struct link *const link = &queue->link;
	struct span spans[MAX_SPANS];
	const unsigned count = spans_of(&queue->clocks, state, spans);

	link_add(link, "SELECT * FROM (");
	for (unsigned i = 0; i < count; i++) {
		link_add(link,
			 "%s(SELECT place - %" PRId64 " AS wall, turn, seq, size FROM " JOBS_IN_LINE
			 " WHERE %s AND ",
			 i ? " UNION ALL " : "", spans[i].skew, condition_for(&spans[i]).text);
		add_after(link, (struct key){from.place + spans[i].skew, from.turn, from.seq});
		link_add(link, LINE_ORDER " LIMIT %u)", limit);
	}
	return link_ask(link, ") firsts ORDER BY wall, turn, seq LIMIT %u", limit);
}

/* A key fits a cursor's two words, since a turn is an id and needs no `seq` beside it. */
#define IS_TURN (UINT64_C(1) << 63)

static void cursor_set(uint64_t cursor[2], struct key key)
{
	cursor[0] = (uint64_t)key.place - (uint64_t)FIRST_KEY.place;
	cursor[1] = key.turn ? IS_TURN | (uint64_t)key.turn : (uint64_t)key.seq;
}

static struct key cursor_key(const uint64_t cursor[2])
{
	const int64_t place = (int64_t)(cursor[0] + (uint64_t)FIRST_KEY.place);
	const int64_t number = (int64_t)(cursor[1] & ~IS_TURN);

	return cursor[1] & IS_TURN ? (struct key){place, number, INT64_MAX}
				   : (struct key){place, 0, number};
}

static int fetch(struct queue *queue, const struct batch *batch, struct list *records)
{
	if (!batch->count)
		return 0;
	add_records_query(&queue->link, batch);

	const int err = link_send(&queue->link);

	return err ? err : read_records(queue, batch, records);
}

int queue_list(struct store *store, enum job_state state, uint64_t cursor[2], struct list *records)
{
	struct queue *const queue = queue_of(store);
	struct key key = cursor_key(cursor);
	struct batch batch = {0};
	struct list found;
	uint64_t bytes = 0;
	int err = read_clocks(queue);

	if (!err)
		err = ask_for_keys(queue, state, key, LIST_JOBS);
	if (err)
		return err;
	for (struct row row; batch.count < LIST_JOBS && bytes < LIST_BYTES &&
			     (row = link_row(&queue->link, 0)).values;) {
		key = row_key(row);
		batch.seqs[batch.count++] = key.seq;
		bytes += (uint64_t)row_number(row, 3);
	}
	list_init(&found);
	err = fetch(queue, &batch, &found);

	/* A job may have moved on between the two requests. */
	list_for_each (link, &found) {
		if (err >= 0 && record_of(link)->state == state)
			list_append(records, link);
		else
			record_free(record_of(link));
	}
	if (err < 0)
		return err;
	cursor_set(cursor, key);
	return batch.count == LIST_JOBS || bytes >= LIST_BYTES;
}

/* Reads the clocks, and makes a batch of the job with that id, or an empty one. */
static int locate(struct queue *queue, uint64_t id, struct batch *batch)
{
	int err = read_clocks(queue);

	if (!err)
		err = link_ask(&queue->link,
			       "SELECT seq FROM " JOBS " FORCE INDEX (id) WHERE id = %" PRIu64
			       " UNION ALL SELECT seq FROM " JOBS_BY_SEQ " WHERE seq = %" PRIu64
			       " AND id IS NULL",
			       id, id);

	const struct row row = link_row(&queue->link, 0);

	batch->count = row.values != NULL;
	batch->seqs[0] = row_number(row, 0);
	return err;
}

int queue_find(struct store *store, uint64_t id, struct record **record)
{
	struct queue *const queue = queue_of(store);
	struct batch batch;
	struct list found;

	list_init(&found);

	const int err = locate(queue, id, &batch);
	const int count = err ? err : fetch(queue, &batch, &found);

	if (count > 0)
		*record = record_of(list_pop(&found));
	return count;
}

int queue_count(struct store *store, struct census *census)
{
	struct queue *const queue = queue_of(store);
	int err = read_clocks(queue);

	if (!err)
		err = ask_for_keys(queue, JOB_DUE, FIRST_KEY, 1);
	if (err)
		return err;

	const struct row first = link_row(&queue->link, 0);
	const int64_t place = row_number(first, 0);
	const int64_t age = queue->clocks.wall - (place < 0 ? place + RECOVERED : place);

	*census = (struct census){
		.oldest_due_ns = first.values ? (uint64_t)max_i64(age, 1) * MICROSECOND : 0};
	for (enum job_state state = 0; state < JOB_STATES; state++) {
		struct span spans[MAX_SPANS];

		for (unsigned i = spans_of(&queue->clocks, state, spans); i--;) {
			const int64_t count = count_jobs(
				&queue->link, condition_for(&spans[i]).text, EXACT_CENSUS);

			if (count < 0)
				return (int)count;
			census->jobs[state] += (uint64_t)count;
		}
	}
	return 0;
}

/* Returns how many of them were set aside. */
static int64_t requeue_batch(struct queue *queue, const struct batch *batch)
{
	struct link *const link = &queue->link;

	if (!batch->count)
		return 0;

	const int64_t place = queue_next_place(queue);

	link_add(link,
		 "UPDATE " JOBS_BY_SEQ " SET state = 'due', place = %" PRId64
		 ", attempts = 0, crashes = 0, error = 0 WHERE state = 'aside' AND ",
		 place);
	add_seqs(link, batch);
	scan_rewind(&queue->scan, place);
	queue->backlog.next_count = 0;

	const int err = link_send(link);

	return err ? err : (int64_t)link->changed;
}

/* It ends with the last job that is set aside now, since those that it puts back may fail again. */
static int64_t requeue_all(struct queue *queue)
{
	struct link *const link = &queue->link;
	struct key key = FIRST_KEY;
	struct batch batch;
	int64_t total = 0;
	int err = read_clocks(queue);

	if (!err)
		err = link_ask(link, "SELECT place FROM " JOBS_IN_LINE
				     " WHERE state = 'aside' ORDER BY place DESC LIMIT 1");
	if (err)
		return err;

	const int64_t last = row_number(link_row(link, 0), 0);

	do {
		err = lease_keep(queue);
		if (!err)
			err = ask_for_keys(queue, JOB_ASIDE, key, BATCH);
		batch.count = 0;
		for (struct row row; batch.count < BATCH && (row = link_row(link, 0)).values &&
				     row_number(row, 0) <= last;) {
			key = row_key(row);
			batch.seqs[batch.count++] = key.seq;
		}

		const int64_t count = err ? err : requeue_batch(queue, &batch);

		if (count < 0)
			return count;
		total += count;
	} while (batch.count == BATCH);
	return total;
}

int64_t queue_requeue(struct store *store, uint64_t id)
{
	struct queue *const queue = queue_of(store);
	struct batch batch;

	if (id == RINGPOOL_SPILL_ALL)
		return requeue_all(queue);

	const int err = locate(queue, id, &batch);

	return err ? err : requeue_batch(queue, &batch);
}

int queue_remove(struct store *store, uint64_t id)
{
	struct queue *const queue = queue_of(store);
	struct batch batch;
	int err = locate(queue, id, &batch);

	if (err || !batch.count)
		return err ? err : JOB_STATES;
	queue->backlog.next_count = 0;
	err = link_ask(&queue->link,
		       "START TRANSACTION;"
		       "SELECT state, place FROM " JOBS_BY_SEQ " WHERE seq = %" PRId64
		       " FOR UPDATE;"
		       "DELETE " JOBS " FROM " JOBS_BY_SEQ " WHERE seq = %" PRId64
		       " AND state <> 'claimed';"
		       "COMMIT",
		       batch.seqs[0], batch.seqs[0]);

	const struct row row = link_row(&queue->link, 0);

	if (err || !row_has(row, 0))
		return err ? err : JOB_STATES;
	return (int)state_of(&queue->clocks, row.values[0], row_number(row, 1), &(uint64_t){0});
}
