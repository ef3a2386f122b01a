/* The consumer's calls. There is one consumer at a time, so a claimed job needs no owner's name. */
#include "spill/stores/sqlite/store.h"

/* Nothing tells a process of another's commit, so those that share a store ask. */
#define CONSUMER_POLL (25 * MILLISECOND)
#define PRODUCER_POLL (100 * MILLISECOND)

/* A sleep does not count the time that the machine is suspended, and a delay does. */
#define DELAY_POLL (10 * SECOND)

/* With no other consumer to leave a job to, the handlers do not matter. */
int sqlite_start(struct store *base, const struct handler *handlers, size_t count)
{
	struct sqlite_store *const store = sqlite_store_of(base);
	const int err = locks_take(store->lock_fd, LOCK_CONSUMER);

	(void)handlers;
	(void)count;
	if (!err && store->role == ROLE_PRODUCER)
		store->role = ROLE_HEIR;
	return err;
}

/* This commits before any claim of its own, so others never take a live claim for a dead one. */
static int take_over(struct sqlite_store *store)
{
	int err = 0;

	if (store->summary.jobs[CLAIMED] || store->summary.stale) {
		err = writing_begin(store, OUTLASTS_POWER, 0);
		if (!err)
			err = summary_move(
				&store->summary, CLAIMED, SUSPECT,
				sql_run(&store->sql,
					"UPDATE OR FAIL jobs SET state = 4 WHERE state = 1",
					NO_NUMBERS));
		err = writing_end(store, err);
	}
	if (!err)
		err = locks_take(store->lock_fd, LOCK_CLAIMS);
	if (!err)
		store->role = ROLE_CONSUMER;
	return err;
}

/* Makes the delayed jobs ready whose time has come. */
static int promote(struct sqlite_store *store)
{
	struct summary *const summary = &store->summary;

	if (summary->soonest_ms > store->now_ms)
		return 0;

	int err = summary_move(
		summary, DELAYED, READY,
		sql_run(&store->sql,
			"UPDATE OR FAIL jobs SET state = 0, since_ms = due_ms, due_ms = 0 WHERE "
			"seq IN "
			"(SELECT seq FROM jobs WHERE state = 2 AND due_ms <= ? LIMIT ?)",
			NUMBERS(store->now_ms, MAX_ROWS)));

	summary->soonest_ms = INT64_MAX;
	if (!err)
		err = sql_number(&store->sql, "SELECT min(due_ms) FROM jobs WHERE state = 2",
				 NO_NUMBERS, &summary->soonest_ms);
	return err < 0 ? err : 0;
}

/* Claims the oldest jobs in a state, with one update for all of them. */
static int take(struct sqlite_store *store, struct batch *batch, enum state state)
{
	int64_t last = INT64_MIN;

	if (!store->summary.jobs[state] || batch_is_full(batch))
		return 0;

	const int err = batch_fill(store, batch, state, 0, &last);

	if (err)
		return err;
	return summary_move(
		&store->summary, state, CLAIMED,
		sql_run(&store->sql,
			"UPDATE OR FAIL jobs SET state = 1, crashes = coalesce(crashes, "
			"state = 4) WHERE state = ? AND due_ms = 0 AND seq <= ?",
			NUMBERS(state, last)));
}

static int take_due(struct sqlite_store *store, struct claim *claim)
{
	struct batch batch = {&claim->records, (unsigned)min_u64(claim->max, MAX_ROWS),
			      max_u64(claim->bytes, 1)};
	int err = promote(store);

	if (!err)
		err = take(store, &batch, SUSPECT);
	return err ? err : take(store, &batch, READY);
}

static bool has_due(const struct sqlite_store *store)
{
	const struct summary *const summary = &store->summary;

	return summary->jobs[READY] || summary->jobs[SUSPECT] ||
	       summary->soonest_ms <= store->now_ms;
}

static uint64_t next_claim_ns(const struct sqlite_store *store, bool wants_jobs)
{
	const uint64_t poll_ns = !(store->flags & STORE_SHARED) ? NEVER
				 : store->role == ROLE_PRODUCER ? PRODUCER_POLL
								: CONSUMER_POLL;
	const int64_t soonest_ms = store->summary.soonest_ms;

	if (!wants_jobs || soonest_ms == INT64_MAX)
		return poll_ns;
	return min_u64(min_u64(poll_ns, DELAY_POLL), sqlite_ns_between(store->now_ms, soonest_ms));
}

/* A claim that finds nothing reads one row, and holds up no writer. One that takes jobs does not
 * wait for the disk: it counts no attempt, so a loss of power that undoes it only leaves them due.
 */
int sqlite_claim(struct store *base, struct claim *claim)
{
	struct sqlite_store *const store = sqlite_store_of(base);
	int err = summary_read(store);

	if (!err && store->role == ROLE_HEIR)
		err = take_over(store);
	if (err)
		return err;

	const bool wants_jobs = claim->max && store->role == ROLE_CONSUMER;
	const bool is_outdated = summary_is_outdated(store);

	if (is_outdated || (wants_jobs && has_due(store))) {
		err = writing_begin(store, is_outdated ? OUTLASTS_POWER : OUTLASTS_PROCESS, 0);
		if (!err && wants_jobs)
			err = take_due(store, claim);
		err = writing_end(store, err);
	}
	claim->more = has_due(store);
	claim->backlog = summary_backlog(&store->summary);
	claim->newest = sqlite_newest(store);
	claim->again_ns = next_claim_ns(store, wants_jobs);
	return err;
}

static int mark(struct sqlite_store *store, const struct record *record)
{
	const struct outcome outcome = outcome_of(record, store->now_ms);

	return summary_move(
		&store->summary, CLAIMED, outcome.state,
		sql_run(&store->sql,
			"UPDATE OR FAIL jobs SET state = ?, due_ms = ?, crashes = ?, "
			"attempts = ?, error = ? WHERE seq = ? AND state = 1",
			NUMBERS(outcome.state, outcome.due_ms, outcome.crashes, record->attempts,
				record->error, (int64_t)record->receipt[0])));
}

/* How many records from `link` on are done, and follow each other in the store. */
static int count_done_in_a_row(struct list *link, const struct list *end)
{
	uint64_t seq = record_of(link)->receipt[0];
	int count = 0;

	for (; link != end; link = link->next, seq += SEQ_STEP, count++)
		if (record_of(link)->fate != FATE_DONE || record_of(link)->receipt[0] != seq)
			break;
	return count;
}

/* Jobs mostly end in the order in which they were stored, so they are deleted in runs. */
int sqlite_settle(struct store *base, const struct list *records)
{
	struct sqlite_store *const store = sqlite_store_of(base);
	int err = writing_begin(store, OUTLASTS_POWER, 0);

	for (struct list *link = records->next; !err && link != records; link = link->next) {
		const struct record *const record = record_of(link);
		int done = count_done_in_a_row(link, records);

		err = done ? sqlite_delete(store, (int64_t)record->receipt[0], done, CLAIMED)
			   : mark(store, record);
		for (; done > 1; done--)
			link = link->next;
	}
	return writing_end(store, err);
}
