/* The spill's thread. In each round it settles what has run, stores what has come, claims what is
 * due, and feeds the pool. */
#include "spill/clerk.h"

#include "os/clock.h"

#include <stdio.h>

#define AFTER_FAILURE (100 * MILLISECOND)

static void settle(struct clerk *clerk)
{
	struct ringpool_spill *const spill = clerk->spill;

	if (list_is_empty(&clerk->finished))
		return;

	struct record *const first = record_of(clerk->finished.next);

	if (clerk->suspect && first->fate == FATE_READY) /* a suspect is the only one claimed */
		first->fate = FATE_SUSPECT;
	pthread_mutex_lock(&spill->store_lock);
	const int err = spill->store->ops->settle(spill->store, &clerk->finished);

	pthread_mutex_unlock(&spill->store_lock);
	if (clerk_failed(clerk, err))
		return;
	list_for_each (link, &clerk->finished) {
		clerk->claimed--;
		clerk->claimed_bytes -= record_of(link)->size;
	}
	clerk->suspect &= clerk->claimed > 0;
	records_free(&clerk->finished);
}

/* For a claimed job that will not run. Its attempt does not count. */
static void turn_down(struct clerk *clerk, struct record *record, enum fate fate)
{
	record->attempts--;
	record->fate = fate;
	list_append(&clerk->finished, &record->link);
	clerk->next_round = 0;
}

static void take_claimed(struct clerk *clerk, struct record *record)
{
	struct ringpool_spill *const spill = clerk->spill;
	struct entry *const entry = entry_of(record);

	clerk->claimed++;
	clerk->claimed_bytes += record->size;
	entry->spill = spill;
	entry->claimed = true;
	entry->handler = spill_find_handler(spill, record->handler);

	/* A first crash may have been any claimed job's doing, so each gets one attempt by itself.
	 */
	if (entry->handler &&
	    !(clerk->suspect && record->attempts > max_u64(spill->options.max_attempts, 2))) {
		record->error = 0;
		list_append(&clerk->ready, &record->link);
		return;
	}
	record->error = entry->handler ? -EOWNERDEAD : -ENOENT;
	turn_down(clerk, record, FATE_ASIDE);
	pthread_mutex_lock(&spill->lock);
	spill->stats.set_aside++;
	pthread_mutex_unlock(&spill->lock);
}

/* Half of the claimed jobs finish before it claims again, so that batches stay large. */
static unsigned claims_wanted(const struct clerk *clerk)
{
	const uint32_t max = clerk->spill->options.max_running;

	if (!clerk->started || clerk->closing || clerk->halted || clerk->suspect ||
	    !list_is_empty(&clerk->ready) ||
	    (clerk->claimed > 1 && clerk->claimed_bytes > 8 * (size_t)BATCH_BYTES))
		return 0;
	return clerk->claimed <= max / 2 || max <= 64 ? max - clerk->claimed : 0;
}

static void claim(struct clerk *clerk)
{
	struct ringpool_spill *const spill = clerk->spill;
	struct claim claim = {
		.max = claims_wanted(clerk), .bytes = BATCH_BYTES, .may_alone = !clerk->claimed};

	list_init(&claim.records);
	pthread_mutex_lock(&spill->store_lock);
	const int err = spill->store->ops->claim(spill->store, &claim);

	pthread_mutex_unlock(&spill->store_lock);
	if (clerk_failed(clerk, err)) {
		records_free(&claim.records);
		return;
	}

	const bool goes_on = claim.more && !list_is_empty(&claim.records);

	clerk->next_round = goes_on ? 0 : deadline_after(claim.again_ns);
	clerk->more = claim.more;
	clerk->backlog = claim.backlog;
	store_relaxed(&spill->newest, claim.newest);
	clerk->suspect |= claim.suspect;
	list_for_each (link, &claim.records)
		take_claimed(clerk, record_of(link));
}

static void on_room(struct ringpool_job *job, int64_t result)
{
	struct ringpool_spill *const spill = container_of(job, struct ringpool_spill, room);

	(void)result;
	pthread_mutex_lock(&spill->lock);
	spill->awaits_room = false;
	spill_notify(spill);
	pthread_mutex_unlock(&spill->lock);
}

static int await_room(struct ringpool_spill *spill)
{
	spill->room.flags = RINGPOOL_CANCEL_ON_SHUTDOWN;
	spill->room.group = spill->running;
	ringpool_prep_room(&spill->room, RINGPOOL_TASK_CREW);
	pthread_mutex_lock(&spill->lock);
	const int err = ringpool_submit(spill->pool, &spill->room, on_room);

	spill->awaits_room = !err;
	pthread_mutex_unlock(&spill->lock);
	return err;
}

static void feed_pool(struct clerk *clerk)
{
	while (!list_is_empty(&clerk->ready) && !clerk->awaits_room) {
		struct record *const record = record_of(list_pop(&clerk->ready));
		const int err = clerk->halted ? -ESHUTDOWN : entry_run(entry_of(record));

		if (err == -EAGAIN && await_room(clerk->spill) == 0) {
			list_prepend(&clerk->ready, &record->link);
			return;
		}
		if (err) {
			clerk->halted = true;
			turn_down(clerk, record, FATE_READY);
		}
	}
}

static void await_news(struct clerk *clerk)
{
	struct ringpool_spill *const spill = clerk->spill;
	const struct timespec until = to_timespec(min_u64(clerk->next_round, INT64_MAX));

	pthread_mutex_lock(&spill->lock);
	while (!spill->news && !deadline_passed(clerk->next_round))
		pthread_cond_timedwait(&spill->has_news, &spill->lock, &until);
	spill->news = false;
	list_splice(&clerk->submitted, &spill->submitted);
	list_splice(&clerk->rescued, &spill->rescued);
	list_splice(&clerk->finished, &spill->finished);
	clerk->started = spill->started;
	clerk->closing = spill->closing;
	clerk->drained = spill->drained;
	clerk->give_up = spill->give_up;
	clerk->awaits_room = spill->awaits_room;
	pthread_mutex_unlock(&spill->lock);
}

static void end_round(struct clerk *clerk)
{
	struct ringpool_spill *const spill = clerk->spill;

	if (clerk->error)
		clerk->next_round = deadline_after(AFTER_FAILURE);
	else
		clerk->told = 0;

	pthread_mutex_lock(&spill->lock);
	clerk->overdrawn = !list_is_empty(&clerk->rescued) &&
			   spill->pending_bytes >= spill->options.max_pending_bytes;
	intake_update_bypass(clerk);
	spill->empty = !clerk->error && is_caught_up(clerk) && !clerk->backlog && !spill->news;
	spill->halted = clerk->halted;
	spill->rounds += clerk->started;
	spill->stats.backlog = clerk->backlog;
	spill->stats.store_failures += clerk->error != 0;
	pthread_cond_broadcast(&spill->has_round);
	pthread_mutex_unlock(&spill->lock);
}

static bool owes_store(const struct clerk *clerk)
{
	return clerk->claimed || !list_is_empty(&clerk->rescued);
}

void *clerk_main(void *arg)
{
	struct clerk clerk = {.spill = arg, .more = true};

	list_init(&clerk.submitted);
	list_init(&clerk.rescued);
	list_init(&clerk.finished);
	list_init(&clerk.ready);
	pthread_setname_np(pthread_self(), "ringpool-spill");
	do {
		await_news(&clerk);
		clerk.error = 0;
		intake_run(&clerk);
		settle(&clerk);
		clerk.next_round = NEVER;
		if (!clerk.drained)
			claim(&clerk);
		feed_pool(&clerk);
		end_round(&clerk);
	} while (!clerk.drained ||
		 (owes_store(&clerk) && !(clerk.error && deadline_passed(clerk.give_up))));

	if (owes_store(&clerk)) {
		clerk.spill->close_error = clerk.error;
		snprintf(clerk.spill->close_words, WORDS_SIZE, "%s", ringpool_spill_last_error());
	}
	records_free(&clerk.rescued);
	records_free(&clerk.finished);
	return NULL;
}
