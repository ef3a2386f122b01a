/*
 * How many stored jobs a spill holds, and when each goes to the pool.
 *
 * A lone consumer claims up to max_running, so that batches are large and workers never wait for a
 * claim. Beside other consumers that would be hoarding. There it holds only its share: what its
 * workers can start now, and what they will reach within HORIZON at their recent pace. The guess
 * can be wrong, as when slow jobs follow quick ones or a peer arrives, so it also gives jobs back.
 */
#include "spill/store_thread.h"

#define HORIZON (50 * MILLISECOND)

/* How long a job beyond the share may wait here. */
#define HOARD_LIMIT (2 * HORIZON)

/* With so few jobs, keeping every place filled matters more than large batches. */
#define SMALL_SHARE 64

static unsigned fed_count(const struct claims *claims)
{
	return claims->count - claims->ready_count;
}

/* The pool grows only for tasks that wait, so this is beyond the workers that it has. Where other
 * tasks take them all, one job still waits in line. */
static uint64_t startable(const struct store_thread *thread, const struct ringpool_crew_stats *crew)
{
	const uint64_t ours = sub_or_zero(fed_count(&thread->claims), thread->claims.queued);
	const uint64_t others = sub_or_zero(crew->running, ours);
	struct ringpool_options options;

	ringpool_get_options(thread->spill->pool, &options);

	const uint64_t workers = min_u64(options.tasks.max_workers, 2 * max_u64(crew->workers, 1));

	return max_u64(sub_or_zero(workers, others), others ? ours + 1 : 0);
}

/* How many jobs it should hold. */
static unsigned share(const struct store_thread *thread)
{
	const struct claims *const claims = &thread->claims;
	const uint32_t max = thread->spill->options.max_running;
	struct ringpool_stats stats;

	if (!claims->has_peers)
		return max;
	if (claims->isolates)
		return fed_count(claims) + 1;
	ringpool_get_stats(thread->spill->pool, &stats);

	/* Jobs that have stopped ending are slow, whatever the last ones were. */
	const uint64_t pace = max_u64(claims->mean_run_ns, clock_now() - claims->last_end) + 1;

	return (unsigned)min_u64(max, startable(thread, &stats.tasks) +
					      stats.tasks.workers * HORIZON / pace);
}

/* Whether the pool has its fill of bytes, or has just shed jobs and run none since. Nothing tells
 * this thread when either ends. */
static bool pool_needs_time(const struct store_thread *thread)
{
	const struct claims *const claims = &thread->claims;
	struct ringpool_spill *const spill = thread->spill;

	return (claims->count > 1 && spill_pool_bytes(spill) >= spill->options.max_pool_bytes) ||
	       (claims->last_shed > claims->last_end &&
		!deadline_passed(claims->last_shed + HORIZON));
}

static unsigned claims_wanted(struct store_thread *thread)
{
	const struct claims *const claims = &thread->claims;

	/* A settle that failed may have taken effect, and its repeat would undo a new claim. */
	if (!claims->has_answer || thread->closing || thread->halted || claims->isolates ||
	    claims->ready_count || claims->withdrawn || !list_is_empty(&thread->to_settle))
		return 0;
	if (pool_needs_time(thread)) {
		next_round_within(thread, HORIZON);
		return 0;
	}

	const unsigned limit = share(thread);
	const unsigned room = (unsigned)sub_or_zero(limit, claims->count);

	/* While more jobs wait in the pool than it could claim, the batch may as well grow. */
	return claims->queued <= room || limit <= SMALL_SHARE ? room : 0;
}

/* For a claimed job that will not run here. */
static void turn_down(struct store_thread *thread, struct record *record, enum fate fate)
{
	record->fate = fate;
	list_append(&thread->to_settle, &record->link);
	thread->next_round = 0;
}

/* A crash may have been any running job's doing, so only one that ran alone is blamed for it. A job
 * runs alone after two crashes in a row, or after one if it has at most one attempt left. */
static bool must_run_alone(const struct ringpool_spill *spill, const struct record *record)
{
	return record->crashes >= 2 ||
	       (record->crashes && record->attempts + 1 >= spill->options.max_attempts);
}

static bool is_poison(const struct ringpool_spill *spill, const struct record *record)
{
	return record->crashes >= 2 && record->attempts >= spill->options.max_attempts;
}

static void take_claimed(struct store_thread *thread, struct record *record, uint64_t now)
{
	struct ringpool_spill *const spill = thread->spill;
	struct entry *const entry = entry_of(record);

	thread->claims.count++;
	atomic_fetch_add(&spill->bytes_in, pool_cost(record));
	entry->spill = spill;
	entry->claimed = true;
	entry->since = now;
	entry->handler = spill_find_handler(spill, record->handler);
	if (entry->handler && !is_poison(spill, record)) {
		record->error = 0;
		record->fate = FATE_READY;
		list_append(&thread->claims.ready, &record->link);
		thread->claims.ready_count++;
		return;
	}
	record->error = entry->handler ? -EOWNERDEAD : -ENOENT;
	turn_down(thread, record, FATE_ASIDE);
	pthread_mutex_lock(&spill->lock);
	spill->stats.set_aside++;
	pthread_mutex_unlock(&spill->lock);
}

void claims_release(struct store_thread *thread, const struct entry *entry, uint64_t now)
{
	struct claims *const claims = &thread->claims;

	claims->count--;
	claims->withdrawn -= entry->stage == STAGE_WITHDRAWN;
	claims->isolates &= fed_count(claims) > 0;
	atomic_fetch_add(&thread->spill->bytes_out, pool_cost(&entry->record));
	if (entry->job.outcome == RINGPOOL_DISCARDED)
		claims->last_shed = now;
	if (!entry->ran_ns)
		return;
	claims->mean_run_ns =
		claims->last_end ? (7 * claims->mean_run_ns + entry->ran_ns) / 8 : entry->ran_ns;
	claims->last_end = now;
}

/* Returns whether the store answered. */
static bool claim(struct store_thread *thread)
{
	struct ringpool_spill *const spill = thread->spill;
	struct claim claim = {.max = claims_wanted(thread),
			      .bytes = BATCH_BYTES,
			      .max_payload = RINGPOOL_SPILL_MAX_PAYLOAD,
			      .wake_fd = -1};
	unsigned count = 0;

	list_init(&claim.records);
	if (store_failed(thread, CALL_STORE(spill, claim, &claim))) {
		records_free(&claim.records);
		return false;
	}

	const uint64_t now = clock_now();

	list_for_each (link, &claim.records) {
		take_claimed(thread, record_of(link), now);
		count++;
	}

	/* It claims again at once if it got less than it asked for, or may now ask for more. */
	const bool goes_on = claim.more && ((count && count < claim.max) ||
					    (thread->claims.has_peers && !claim.has_peers));

	next_round_within(thread, goes_on ? 0 : claim.again_ns);
	thread->wake_fd = claim.wake_fd;
	thread->more = claim.more;
	thread->backlog = claim.backlog;
	thread->claims.has_answer = thread->started;
	thread->claims.has_peers = claim.has_peers;
	store_relaxed(&spill->newest, claim.newest);
	store_relaxed(&spill->max_payload, claim.max_payload);
	return true;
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
	struct claims *const claims = &thread->claims;

	while (claims->ready_count && !thread->awaits_room) {
		struct record *const record = record_of(claims->ready.next);
		const bool stops = thread->halted || thread->closing;

		claims->isolates |= must_run_alone(thread->spill, record);
		if (claims->isolates && fed_count(claims) && !stops)
			return;
		list_remove(&record->link);

		const int err = stops ? -ESHUTDOWN : entry_run_claimed(entry_of(record));

		if (err == -EAGAIN && await_room(thread->spill) == 0) {
			list_prepend(&claims->ready, &record->link);
			return;
		}
		claims->ready_count--;
		claims->queued += !err;
		if (err) {
			thread->halted = true;
			turn_down(thread, record, FATE_READY);
		}
	}
}

/* Takes back the newest job that has not begun, if it was claimed by that time. */
static bool withdraw_newest(struct store_thread *thread, uint64_t claimed_by)
{
	struct ringpool_spill *const spill = thread->spill;
	struct claims *const claims = &thread->claims;
	const struct list *const waiting = claims->ready_count ? &claims->ready : &spill->queued;

	pthread_mutex_lock(&spill->lock);
	struct entry *const entry =
		list_is_empty(waiting) ? NULL : entry_of(record_of(waiting->prev));
	const bool withdraws = entry && entry->since <= claimed_by;

	if (withdraws)
		entry_move(entry, STAGE_WITHDRAWN);
	pthread_mutex_unlock(&spill->lock);
	if (!withdraws)
		return false;

	claims->withdrawn++;
	if (claims->ready_count) {
		claims->ready_count--;
		list_remove(&entry->record.link);
		turn_down(thread, &entry->record, FATE_READY);
	} else {
		ringpool_cancel(&entry->job); /* only this thread frees a claimed entry */
	}
	return true;
}

static void give_back_excess(struct store_thread *thread)
{
	const struct claims *const claims = &thread->claims;

	if (!claims->has_peers || thread->error || !(claims->ready_count + claims->queued))
		return;

	const unsigned limit = share(thread);
	const uint64_t claimed_by = sub_or_zero(clock_now(), HOARD_LIMIT);

	while (claims->count - claims->withdrawn > limit && withdraw_newest(thread, claimed_by))
		;
	next_round_within(thread, HOARD_LIMIT); /* the share shrinks if no job ends */
}

void claims_run(struct store_thread *thread)
{
	const bool is_first = thread->started && !thread->claims.has_answer;

	/* The first claim takes nothing, and learns whether there are peers. */
	if (!thread->drained && claim(thread) && is_first)
		claim(thread);
	feed_pool(thread);
	give_back_excess(thread);
}
