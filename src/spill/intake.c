/* The clerk's first duty in a round: the jobs that are not in the store yet. */
#include "spill/clerk.h"

#include <stdio.h>

/* Moves the first of `records` to `batch`, and gives them to the store. Returns as `append` does.
 */
static int append_some(struct clerk *clerk, struct list *records, struct list *batch,
		       uint64_t limit)
{
	struct ringpool_spill *const spill = clerk->spill;

	for (uint64_t bytes = 0; bytes < BATCH_BYTES && !list_is_empty(records);) {
		struct list *const link = list_pop(records);

		bytes += record_cost(record_of(link));
		list_append(batch, link);
	}
	pthread_mutex_lock(&spill->store_lock);
	const int result = spill->store->ops->append(spill->store, batch, limit);

	pthread_mutex_unlock(&spill->store_lock);
	clerk->more |= result > 0;
	return result;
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

/* These were acknowledged, so they are kept until the store takes them, whatever the backlog. */
static void store_rescued(struct clerk *clerk)
{
	struct list batch;

	list_init(&batch);
	while (!list_is_empty(&clerk->rescued) &&
	       !clerk_failed(clerk, append_some(clerk, &clerk->rescued, &batch, UINT64_MAX))) {
		discharge(clerk->spill, &batch, 0);
		records_free(&batch);
	}
	list_splice(&batch, &clerk->rescued);
	list_splice(&clerk->rescued, &batch);
}

/* Whether a new job may skip the store. One that fails while nothing is due need not stop them. */
static bool may_skip_store(const struct clerk *clerk)
{
	return clerk->spill->options.mode == RINGPOOL_SPILL_OVERFLOW && clerk->started &&
	       !clerk->closing && is_caught_up(clerk) && !clerk->overdrawn;
}

void intake_update_bypass(const struct clerk *clerk)
{
	struct ringpool_spill *const spill = clerk->spill;

	spill->bypass = may_skip_store(clerk) && list_is_empty(&clerk->submitted) &&
			list_is_empty(&spill->submitted) &&
			spill->pending_bytes < spill->options.max_pending_bytes;
}

/* Jobs that came while a backlog ended. Were they stored, a steady flow would never catch up. */
static void run_submitted(struct clerk *clerk)
{
	struct ringpool_spill *const spill = clerk->spill;

	while (!list_is_empty(&clerk->submitted) && may_skip_store(clerk)) {
		struct entry *const entry = entry_of(record_of(list_pop(&clerk->submitted)));
		const struct entry copy = *entry;

		if (!entry_run_directly(entry)) {
			list_prepend(&clerk->submitted, &entry->record.link);
			return;
		}
		pthread_mutex_lock(&spill->lock);
		spill->pending_bytes -= record_cost(&copy.record);
		intake_update_bypass(clerk);
		pthread_mutex_unlock(&spill->lock);
		copy.done(RINGPOOL_SPILL_DIRECT, copy.arg);
	}
}

static void store_submitted(struct clerk *clerk)
{
	char words[WORDS_SIZE];
	struct list batch;

	list_init(&batch);

	int stored =
		append_some(clerk, &clerk->submitted, &batch, clerk->spill->options.max_backlog);
	const int err =
		stored < 0 ? stored : store_fail(-ENOBUFS, "the backlog has reached max_backlog");

	snprintf(words, sizeof(words), "%s", ringpool_spill_last_error());
	if (clerk_failed(clerk, stored))
		list_splice(&batch, &clerk->submitted); /* rather than have each wait to fail */
	discharge(clerk->spill, &batch, stored > 0 ? (unsigned)stored : 0);
	list_for_each (link, &batch) {
		const struct entry *const entry = entry_of(record_of(link));

		entry->done(stored-- > 0 ? RINGPOOL_SPILL_STORED : store_fail(err, "%s", words),
			    entry->arg);
	}
	records_free(&batch);
}

void intake_run(struct clerk *clerk)
{
	store_rescued(clerk);
	run_submitted(clerk);
	while (!list_is_empty(&clerk->submitted))
		store_submitted(clerk);
}
