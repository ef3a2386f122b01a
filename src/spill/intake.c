/* The store thread's first duty in a round: the jobs that are not in the store yet. */
#include "spill/store_thread.h"

#include <limits.h>
#include <stdio.h>

/* Moves the first of `records` to `batch`, and gives them to the store. Returns as `append` does.
 */
static int append_some(struct store_thread *thread, struct list *records, struct list *batch,
		       uint64_t limit)
{
	struct ringpool_spill *const spill = thread->spill;

	for (uint64_t bytes = 0; bytes < BATCH_BYTES && !list_is_empty(records);) {
		struct list *const link = list_pop(records);

		bytes += record_cost(record_of(link));
		list_append(batch, link);
	}

	const int result = CALL_STORE(spill, append, batch, limit);

	thread->more |= result > 0;
	return result;
}

/* Moves the first `count` of `from`, or as many as it has, to the end of `to`. */
static void move_first(struct list *to, struct list *from, int count)
{
	for (; count > 0 && !list_is_empty(from); count--)
		list_append(to, list_pop(from));
}

/* Moves all of `batch` back to the front of `records`. */
static void put_back(struct list *records, struct list *batch)
{
	list_splice(batch, records);
	list_splice(records, batch);
}

/* The records no longer await a commit. `stored` of them were submits that got one. */
static void discharge(struct ringpool_spill *spill, const struct list *records, unsigned stored)
{
	uint64_t bytes = 0;

	list_for_each (link, records)
		bytes += record_cost(record_of(link));
	pthread_mutex_lock(&spill->lock);
	spill->pending_bytes -= bytes;
	spill->stats.stored += stored;
	spill->stats.backlog += stored;
	pthread_mutex_unlock(&spill->lock);
}

/* These were acknowledged, so they are kept until the store takes them, whatever the backlog. One
 * that it refuses, as too large for its server, does not hold up the others. */
static void store_rescued(struct store_thread *thread)
{
	struct list batch;
	struct list stored;
	struct list refused;

	list_init(&batch);
	list_init(&stored);
	list_init(&refused);
	for (int count = 0; count >= 0 && !list_is_empty(&thread->rescued);) {
		count = append_some(thread, &thread->rescued, &batch, UINT64_MAX);
		move_first(&stored, &batch, count);
		discharge(thread->spill, &stored, 0);
		records_free(&stored);
		if (!list_is_empty(&batch))
			store_failed(thread, count < 0 ? count : store_last_failure());
		move_first(&refused, &batch, 1);
		put_back(&thread->rescued, &batch);
	}
	put_back(&thread->rescued, &refused);
}

/* Whether a new job may skip the store. One that fails while nothing is due need not stop them. */
static bool may_skip_store(const struct store_thread *thread)
{
	return thread->spill->options.mode == RINGPOOL_SPILL_OVERFLOW && thread->started &&
	       !thread->closing && is_caught_up(thread) && !thread->overdrawn;
}

void intake_update_bypass(const struct store_thread *thread)
{
	struct ringpool_spill *const spill = thread->spill;

	spill->bypass = may_skip_store(thread) && list_is_empty(&thread->submitted) &&
			list_is_empty(&spill->submitted) &&
			spill->pending_bytes < spill->options.max_pending_bytes;
}

/* Jobs that came while a backlog ended. Were they stored, a steady flow would never catch up. */
static void run_submitted(struct store_thread *thread)
{
	struct ringpool_spill *const spill = thread->spill;

	while (!list_is_empty(&thread->submitted) && may_skip_store(thread)) {
		struct entry *const entry = entry_of(record_of(list_pop(&thread->submitted)));
		const struct entry copy = *entry;

		if (!entry_run_directly(entry)) {
			list_prepend(&thread->submitted, &entry->record.link);
			return;
		}
		pthread_mutex_lock(&spill->lock);
		spill->pending_bytes -= record_cost(&copy.record);
		intake_update_bypass(thread);
		pthread_mutex_unlock(&spill->lock);
		copy.done(RINGPOOL_SPILL_DIRECT, copy.arg);
	}
}

static void store_submitted(struct store_thread *thread)
{
	char words[WORDS_SIZE];
	struct list batch;
	struct list answered;

	list_init(&batch);
	list_init(&answered);

	int stored =
		append_some(thread, &thread->submitted, &batch, thread->spill->options.max_backlog);
	const int err = stored < 0 ? stored : store_last_failure();

	snprintf(words, sizeof(words), "%s", ringpool_spill_last_error());
	if (store_failed(thread, stored))
		list_splice(&batch, &thread->submitted); /* rather than have each wait to fail */

	/* Short of a failure or a full backlog, the store has refused just one job. */
	move_first(&answered, &batch, stored < 0 || err == -ENOBUFS ? INT_MAX : stored + 1);
	put_back(&thread->submitted, &batch);
	discharge(thread->spill, &answered, stored > 0 ? (unsigned)stored : 0);
	list_for_each (link, &answered) {
		const struct entry *const entry = entry_of(record_of(link));

		entry->done(stored-- > 0 ? RINGPOOL_SPILL_STORED : store_fail(err, "%s", words),
			    entry->arg);
	}
	records_free(&answered);
}

void intake_run(struct store_thread *thread)
{
	store_rescued(thread);
	run_submitted(thread);
	while (!list_is_empty(&thread->submitted))
		store_submitted(thread);
}
