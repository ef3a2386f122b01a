/* The spill's thread. In each round it settles what has run, stores what has come, claims what is
 * due, and feeds the pool. */
#include "spill/store_thread.h"

#include "os/clock.h"

#include <stdio.h>

#define AFTER_FAILURE (100 * MILLISECOND)

static void settle(struct store_thread *thread)
{
	struct ringpool_spill *const spill = thread->spill;

	if (list_is_empty(&thread->finished))
		return;

	struct record *const first = record_of(thread->finished.next);

	if (thread->suspect && first->fate == FATE_READY) /* a suspect is the only one claimed */
		first->fate = FATE_SUSPECT;
	pthread_mutex_lock(&spill->store_lock);
	const int err = spill->store->ops->settle(spill->store, &thread->finished);

	pthread_mutex_unlock(&spill->store_lock);
	if (store_failed(thread, err))
		return;
	list_for_each (link, &thread->finished) {
		thread->claimed--;
		thread->claimed_bytes -= record_of(link)->size;
	}
	thread->suspect &= thread->claimed > 0;
	records_free(&thread->finished);
}

/* For a claimed job that will not run. Its attempt does not count. */
static void turn_down(struct store_thread *thread, struct record *record, enum fate fate)
{
	record->attempts--;
	record->fate = fate;
	list_append(&thread->finished, &record->link);
	thread->next_round = 0;
}

static void take_claimed(struct store_thread *thread, struct record *record)
{
	struct ringpool_spill *const spill = thread->spill;
	struct entry *const entry = entry_of(record);

	thread->claimed++;
	thread->claimed_bytes += record->size;
	entry->spill = spill;
	entry->claimed = true;
	entry->handler = spill_find_handler(spill, record->handler);

	/* A first crash may have been any claimed job's doing, so each gets one attempt by itself.
	 */
	if (entry->handler &&
	    !(thread->suspect && record->attempts > max_u64(spill->options.max_attempts, 2))) {
		record->error = 0;
		list_append(&thread->ready, &record->link);
		return;
	}
	record->error = entry->handler ? -EOWNERDEAD : -ENOENT;
	turn_down(thread, record, FATE_ASIDE);
	pthread_mutex_lock(&spill->lock);
	spill->stats.set_aside++;
	pthread_mutex_unlock(&spill->lock);
}

/* Half of the claimed jobs finish before it claims again, so that batches stay large. */
static unsigned claims_wanted(const struct store_thread *thread)
{
	const uint32_t max = thread->spill->options.max_running;

	if (!thread->started || thread->closing || thread->halted || thread->suspect ||
	    !list_is_empty(&thread->ready) ||
	    (thread->claimed > 1 && thread->claimed_bytes > 8 * (size_t)BATCH_BYTES))
		return 0;
	return thread->claimed <= max / 2 || max <= 64 ? max - thread->claimed : 0;
}

static void claim(struct store_thread *thread)
{
	struct ringpool_spill *const spill = thread->spill;
	struct claim claim = {
		.max = claims_wanted(thread), .bytes = BATCH_BYTES, .may_alone = !thread->claimed};

	list_init(&claim.records);
	pthread_mutex_lock(&spill->store_lock);
	const int err = spill->store->ops->claim(spill->store, &claim);

	pthread_mutex_unlock(&spill->store_lock);
	if (store_failed(thread, err)) {
		records_free(&claim.records);
		return;
	}

	const bool goes_on = claim.more && !list_is_empty(&claim.records);

	thread->next_round = goes_on ? 0 : deadline_after(claim.again_ns);
	thread->more = claim.more;
	thread->backlog = claim.backlog;
	store_relaxed(&spill->newest, claim.newest);
	thread->suspect |= claim.suspect;
	list_for_each (link, &claim.records)
		take_claimed(thread, record_of(link));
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

static void feed_pool(struct store_thread *thread)
{
	while (!list_is_empty(&thread->ready) && !thread->awaits_room) {
		struct record *const record = record_of(list_pop(&thread->ready));
		const int err = thread->halted ? -ESHUTDOWN : entry_run(entry_of(record));

		if (err == -EAGAIN && await_room(thread->spill) == 0) {
			list_prepend(&thread->ready, &record->link);
			return;
		}
		if (err) {
			thread->halted = true;
			turn_down(thread, record, FATE_READY);
		}
	}
}

static void await_news(struct store_thread *thread)
{
	struct ringpool_spill *const spill = thread->spill;
	const struct timespec until = to_timespec(min_u64(thread->next_round, INT64_MAX));

	pthread_mutex_lock(&spill->lock);
	while (!spill->news && !deadline_passed(thread->next_round))
		pthread_cond_timedwait(&spill->has_news, &spill->lock, &until);
	spill->news = false;
	list_splice(&thread->submitted, &spill->submitted);
	list_splice(&thread->rescued, &spill->rescued);
	list_splice(&thread->finished, &spill->finished);
	thread->started = spill->started;
	thread->closing = spill->closing;
	thread->drained = spill->drained;
	thread->give_up = spill->give_up;
	thread->awaits_room = spill->awaits_room;
	pthread_mutex_unlock(&spill->lock);
}

static void end_round(struct store_thread *thread)
{
	struct ringpool_spill *const spill = thread->spill;

	if (thread->error)
		thread->next_round = deadline_after(AFTER_FAILURE);
	else
		thread->told = 0;

	pthread_mutex_lock(&spill->lock);
	thread->overdrawn = !list_is_empty(&thread->rescued) &&
			    spill->pending_bytes >= spill->options.max_pending_bytes;
	intake_update_bypass(thread);
	spill->empty = !thread->error && is_caught_up(thread) && !thread->backlog && !spill->news;
	spill->halted = thread->halted;
	spill->rounds += thread->started;
	spill->stats.backlog = thread->backlog;
	spill->stats.store_failures += thread->error != 0;
	pthread_cond_broadcast(&spill->has_round);
	pthread_mutex_unlock(&spill->lock);
}

static bool owes_store(const struct store_thread *thread)
{
	return thread->claimed || !list_is_empty(&thread->rescued);
}

void *store_thread_main(void *arg)
{
	struct store_thread thread = {.spill = arg, .more = true};

	list_init(&thread.submitted);
	list_init(&thread.rescued);
	list_init(&thread.finished);
	list_init(&thread.ready);
	pthread_setname_np(pthread_self(), "ringpool-spill");
	do {
		await_news(&thread);
		thread.error = 0;
		intake_run(&thread);
		settle(&thread);
		thread.next_round = NEVER;
		if (!thread.drained)
			claim(&thread);
		feed_pool(&thread);
		end_round(&thread);
	} while (!thread.drained ||
		 (owes_store(&thread) && !(thread.error && deadline_passed(thread.give_up))));

	if (owes_store(&thread)) {
		thread.spill->close_error = thread.error;
		snprintf(thread.spill->close_words, WORDS_SIZE, "%s", ringpool_spill_last_error());
	}
	records_free(&thread.rescued);
	records_free(&thread.finished);
	return NULL;
}
