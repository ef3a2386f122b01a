/* The spill's thread. In each round it stores what has come, settles what has begun or run, claims
 * what is due, and feeds the pool. */
#include "spill/store_thread.h"

#include <poll.h>
#include <stdio.h>

#define AFTER_FAILURE (100 * MILLISECOND)

/* Counting a large store can be slow, and gets at most one part in this many of the time. */
#define CENSUS_SHARE 50

/* With the lock held. */
static uint64_t marks_due(const struct ringpool_spill *spill)
{
	return time_add(oldest_since(&spill->begun), MARK_DELAY);
}

/* With the lock held. A mark is a copy, since its job may end while the store has it. Without the
 * memory for one, a crash leaves that attempt uncounted. */
static void take_marks(struct store_thread *thread)
{
	struct ringpool_spill *const spill = thread->spill;

	if (spill->marks.awaited <= spill->marks.taken && !deadline_passed(marks_due(spill)))
		return;
	spill->marks.taken++;
	list_for_each (link, &spill->begun) {
		struct record *const record = record_of(link);
		struct record *const mark = record_create("", 0, NULL, 0);

		entry_move(entry_of(record), STAGE_HELD);
		if (!mark)
			continue;
		mark->fate = FATE_BEGUN;
		mark->id = record->id;
		mark->attempts = record->attempts;
		mark->crashes = record->crashes;
		mark->recovered = record->recovered;
		mark->receipt[0] = record->receipt[0];
		mark->receipt[1] = record->receipt[1];
		list_append(&thread->to_settle, &mark->link);
	}
}

/* A failure is an answer too: a process cannot die over and over of a job while the store is down.
 * Only this thread changes these two numbers, so it reads them without the lock. */
static void answer_marks(struct ringpool_spill *spill)
{
	struct marks *const marks = &spill->marks;

	if (marks->answered == marks->taken)
		return;
	pthread_mutex_lock(&spill->lock);
	marks->answered = marks->taken;
	marks->deadline = deadline_after(MARK_PATIENCE);
	pthread_cond_broadcast(&marks->has_answer);
	pthread_mutex_unlock(&spill->lock);
}

static void settle(struct store_thread *thread)
{
	struct ringpool_spill *const spill = thread->spill;
	const int err = list_is_empty(&thread->to_settle)
				? 0
				: CALL_STORE(spill, settle, &thread->to_settle);
	const uint64_t now = clock_now();

	answer_marks(spill);
	if (store_failed(thread, err))
		return;
	list_for_each (link, &thread->to_settle)
		if (record_of(link)->fate != FATE_BEGUN)
			claims_release(thread, entry_of(record_of(link)), now);
	records_free(&thread->to_settle);
}

static void renew_census(struct store_thread *thread)
{
	if (!thread->wants_census || thread->closing)
		return;
	if (deadline_passed(thread->next_census)) {
		const uint64_t began = clock_now();
		const int err = spill_take_census(thread->spill);

		thread->next_census = deadline_after(
			err ? SECOND : max_u64(SECOND, CENSUS_SHARE * (clock_now() - began)));
	}
	thread->next_round = min_u64(thread->next_round, thread->next_census);
}

/* Returns whether it was the store that woke it. */
static bool sleep_until(const struct store_thread *thread, uint64_t deadline)
{
	struct pollfd fds[] = {{.fd = thread->spill->bell, .events = POLLIN},
			       {.fd = thread->wake_fd, .events = POLLIN}};
	const struct timespec timeout = to_timespec(sub_or_zero(deadline, clock_now()));

	ppoll(fds, ARRAY_SIZE(fds), deadline == NEVER ? NULL : &timeout, NULL);
	if (fds[0].revents)
		eventfd_read(fds[0].fd, &(eventfd_t){0});
	return fds[1].revents;
}

/* With the lock held, which it lets go of meanwhile. */
static void await_news(const struct store_thread *thread)
{
	struct ringpool_spill *const spill = thread->spill;

	for (bool woken = false; !woken && !spill->news; spill->asleep_until = 0) {
		const uint64_t deadline = min_u64(thread->next_round, marks_due(spill));

		if (deadline_passed(deadline))
			return;
		spill->asleep_until = deadline;
		pthread_mutex_unlock(&spill->lock);
		woken = sleep_until(thread, deadline);
		pthread_mutex_lock(&spill->lock);
	}
}

static void begin_round(struct store_thread *thread)
{
	struct ringpool_spill *const spill = thread->spill;

	pthread_mutex_lock(&spill->lock);
	await_news(thread);
	spill->news = false;
	list_splice(&thread->submitted, &spill->submitted);
	list_splice(&thread->rescued, &spill->rescued);
	list_splice(&thread->to_settle, &spill->finished);
	take_marks(thread);
	thread->claims.queued = spill->queued_count;
	thread->started = spill->started;
	thread->closing = spill->closing;
	thread->drained = spill->drained;
	thread->give_up = spill->give_up;
	thread->awaits_room = spill->awaits_room;
	thread->wants_census = spill->wants_census;
	pthread_mutex_unlock(&spill->lock);
	thread->error = 0;
	thread->next_round = NEVER;
	thread->wake_fd = -1;
}

static void end_round(struct store_thread *thread)
{
	struct ringpool_spill *const spill = thread->spill;

	if (thread->error) {
		thread->next_round = deadline_after(AFTER_FAILURE);
		thread->wake_fd = -1;
	} else {
		thread->told = 0;
	}

	pthread_mutex_lock(&spill->lock);
	thread->overdrawn = !list_is_empty(&thread->rescued) &&
			    spill->pending_bytes >= spill->options.max_pending_bytes;
	intake_update_bypass(thread);
	spill->empty = !thread->error && is_caught_up(thread) && !thread->backlog &&
		       !thread->claims.count && !spill->news;
	spill->ready_since = oldest_since(&thread->claims.ready);
	spill->halted = thread->halted;
	spill->failing = thread->error;
	spill->rounds += thread->started;
	spill->stats.backlog = thread->backlog;
	spill->stats.store_failures += thread->error != 0;
	pthread_cond_broadcast(&spill->has_round);
	pthread_mutex_unlock(&spill->lock);
}

static bool owes_store(const struct store_thread *thread)
{
	return thread->claims.count || !list_is_empty(&thread->rescued);
}

void *store_thread_main(void *arg)
{
	struct store_thread thread = {.spill = arg, .more = true, .wake_fd = -1};

	list_init(&thread.submitted);
	list_init(&thread.rescued);
	list_init(&thread.to_settle);
	list_init(&thread.claims.ready);
	pthread_setname_np(pthread_self(), "ringpool-spill");
	do {
		begin_round(&thread);
		intake_run(&thread);
		settle(&thread);
		claims_run(&thread);
		renew_census(&thread);
		end_round(&thread);
	} while (!thread.drained ||
		 (owes_store(&thread) && !(thread.error && deadline_passed(thread.give_up))));

	if (owes_store(&thread)) {
		thread.spill->close_error = thread.error;
		snprintf(thread.spill->close_words, WORDS_SIZE, "%s", ringpool_spill_last_error());
	}
	records_free(&thread.rescued);
	records_free(&thread.to_settle);
	return NULL;
}
