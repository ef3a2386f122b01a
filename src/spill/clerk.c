/* The spill's thread. In each round it settles what has run, stores what has come, claims what is
 * due, and feeds the pool. */
#include "spill/spill.h"

#include "os/clock.h"

#include <stdio.h>

#define AFTER_FAILURE (100 * MILLISECOND)
#define CLAIM_BYTES (8U << 20)
#define TRIES_AT_CLOSE 3

struct clerk {
	struct ringpool_spill *spill;
	struct list submitted, rescued, finished; /* taken from the spill */
	struct list ready;                        /* claimed, and waiting for room */
	unsigned claimed;                         /* and not yet settled */
	size_t claimed_bytes;
	bool suspect; /* is among them */
	bool more;    /* jobs in the store are due */
	uint64_t backlog;
	uint64_t next_round;
	bool started, closing, drained, awaits_room, halted; /* as in the spill */
	int error;                                           /* this round's */
	int told;                                            /* the last that on_error heard */
};

static bool failed(struct clerk *clerk, int result)
{
	const struct ringpool_spill_options *const options = &clerk->spill->options;

	if (result >= 0)
		return false;
	clerk->error = result;
	if (result != clerk->told && options->on_error)
		options->on_error(result, ringpool_spill_last_error(), options->arg);
	clerk->told = result;
	return true;
}

static int append(struct ringpool_spill *spill, const struct list *records, uint64_t limit)
{
	pthread_mutex_lock(&spill->store_lock);
	const int result = spill->store->ops->append(spill->store, records, limit);

	pthread_mutex_unlock(&spill->store_lock);
	return result;
}

static void settle(struct clerk *clerk)
{
	struct ringpool_spill *const spill = clerk->spill;

	if (list_is_empty(&clerk->finished))
		return;
	pthread_mutex_lock(&spill->store_lock);
	const int err = spill->store->ops->settle(spill->store, &clerk->finished);

	pthread_mutex_unlock(&spill->store_lock);
	if (failed(clerk, err))
		return;
	list_for_each (link, &clerk->finished) {
		clerk->claimed--;
		clerk->claimed_bytes -= record_of(link)->size;
	}
	clerk->suspect &= clerk->claimed > 0;
	records_free(&clerk->finished);
}

/* These were acknowledged, so they are kept until the store takes them, whatever the backlog. */
static void store_rescued(struct clerk *clerk)
{
	if (!list_is_empty(&clerk->rescued) &&
	    !failed(clerk, append(clerk->spill, &clerk->rescued, UINT64_MAX)))
		records_free(&clerk->rescued);
}

static void store_submitted(struct clerk *clerk)
{
	struct ringpool_spill *const spill = clerk->spill;
	char words[WORDS_SIZE];
	uint64_t bytes = 0;

	if (list_is_empty(&clerk->submitted))
		return;

	int stored = append(spill, &clerk->submitted, spill->options.max_backlog);
	const int err =
		stored < 0 ? stored : store_fail(-ENOBUFS, "the backlog has reached max_backlog");

	snprintf(words, sizeof(words), "%s", ringpool_spill_last_error());
	failed(clerk, stored);
	list_for_each (link, &clerk->submitted)
		bytes += sizeof(struct entry) + record_of(link)->size;
	pthread_mutex_lock(&spill->lock);
	spill->pending_bytes -= bytes;
	spill->stats.stored += stored > 0 ? (unsigned)stored : 0;
	spill->stats.backlog += stored > 0 ? (unsigned)stored : 0;
	pthread_mutex_unlock(&spill->lock);

	list_for_each (link, &clerk->submitted) {
		const struct entry *const entry = entry_of(record_of(link));

		entry->done(stored-- > 0 ? RINGPOOL_SPILL_STORED : store_fail(err, "%s", words),
			    entry->arg);
	}
	records_free(&clerk->submitted);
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
	    (clerk->claimed > 1 && clerk->claimed_bytes > 8 * (size_t)CLAIM_BYTES))
		return 0;
	return clerk->claimed <= max / 2 || max <= 64 ? max - clerk->claimed : 0;
}

static void claim(struct clerk *clerk)
{
	struct ringpool_spill *const spill = clerk->spill;
	struct claim claim = {
		.max = claims_wanted(clerk), .bytes = CLAIM_BYTES, .may_alone = !clerk->claimed};

	list_init(&claim.records);
	pthread_mutex_lock(&spill->store_lock);
	const int err = spill->store->ops->claim(spill->store, &claim);

	pthread_mutex_unlock(&spill->store_lock);
	if (failed(clerk, err)) {
		records_free(&claim.records);
		return;
	}

	const bool goes_on = claim.more && !list_is_empty(&claim.records);

	clerk->next_round = goes_on ? 0 : deadline_after(claim.again_ns);
	clerk->more = claim.more;
	clerk->backlog = claim.backlog;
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
			list_append(clerk->ready.next, &record->link); /* first again */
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
	const bool caught_up = !clerk->error && !clerk->more && !clerk->suspect &&
			       list_is_empty(&clerk->ready) && list_is_empty(&spill->submitted) &&
			       list_is_empty(&spill->rescued);

	/* A store that fails while no job is due need not stop the direct ones. */
	if (caught_up || !clerk->error)
		spill->bypass = caught_up && clerk->started &&
				spill->options.mode == RINGPOOL_SPILL_OVERFLOW;
	spill->empty = caught_up && !clerk->backlog && !spill->news;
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
	struct clerk clerk = {.spill = arg};
	unsigned last_tries = 0;

	list_init(&clerk.submitted);
	list_init(&clerk.rescued);
	list_init(&clerk.finished);
	list_init(&clerk.ready);
	pthread_setname_np(pthread_self(), "ringpool-spill");
	do {
		await_news(&clerk);
		clerk.error = 0;
		store_submitted(&clerk);
		store_rescued(&clerk);
		settle(&clerk);
		clerk.next_round = NEVER;
		if (!clerk.drained)
			claim(&clerk);
		feed_pool(&clerk);
		end_round(&clerk);
		last_tries += clerk.drained && clerk.error;
	} while (!clerk.drained || (owes_store(&clerk) && last_tries < TRIES_AT_CLOSE));

	if (owes_store(&clerk)) {
		clerk.spill->close_error = clerk.error;
		snprintf(clerk.spill->close_words, WORDS_SIZE, "%s", ringpool_spill_last_error());
	}
	records_free(&clerk.rescued);
	records_free(&clerk.finished);
	return NULL;
}
