/*
 * One attempt at a job: running its handler in the pool, and what its result means for the job.
 *
 * A job that kills its process must use up its attempts, and one that was only waiting its turn
 * must not. So it is not the claim that counts an attempt, but a mark that goes to the store when
 * the handler begins. A commit before every handler would cost a fast flow most of its speed:
 * - Jobs wait for their marks as far as that takes a small share of the time. In a slow flow, all
 *   of them do.
 * - The others go ahead, and are marked if they still run after MARK_DELAY. A crash before then
 *   leaves that attempt uncounted.
 * - A job that was recovered from a dead process waits regardless, so that does not happen again.
 */
#include "spill/spill.h"

/* So many jobs may wait in a row. Then none does for this many times as long as they waited. */
#define MARK_WAITS 8
#define MARK_REST 50

static _Thread_local const struct ringpool_spill *handling;

bool spill_in_handler(const struct ringpool_spill *spill)
{
	return handling == spill;
}

void entry_move(struct entry *entry, enum stage stage)
{
	struct ringpool_spill *const spill = entry->spill;
	struct list *const link = &entry->record.link;

	spill->queued_count += (stage == STAGE_QUEUED) - (entry->stage == STAGE_QUEUED);
	if (entry->stage == STAGE_QUEUED || entry->stage == STAGE_BEGUN)
		list_remove(link);
	if (stage == STAGE_QUEUED || stage == STAGE_BEGUN)
		list_append(stage == STAGE_QUEUED ? &spill->queued : &spill->begun, link);
	entry->stage = stage;
}

/* With the lock held. */
static bool take_wait(struct marks *marks, uint64_t now)
{
	if (now >= marks->rested_at) {
		marks->rested_at = now;
		marks->waits_left = MARK_WAITS;
	}
	if (!marks->waits_left)
		return false;
	marks->waits_left--;
	marks->rested_at += MARK_DELAY; /* or jobs that begin meanwhile would find it rested */
	return true;
}

/* With the lock held: has the store thread take the marks now. */
static void ask_for_marks(struct ringpool_spill *spill, uint64_t now)
{
	struct marks *const marks = &spill->marks;

	if (marks->answered >= marks->awaited)
		marks->deadline = now + MARK_PATIENCE;
	marks->awaited = marks->taken + 1;
	spill_notify(spill);
}

/* With the lock held, which it lets go of meanwhile. A job that has not asked for its own mark
 * still waits with those that have, or it would overtake them. */
static void await_marks(struct ringpool_spill *spill)
{
	struct marks *const marks = &spill->marks;
	const uint64_t batch = marks->awaited;

	while (marks->answered < batch && !deadline_passed(marks->deadline)) {
		const struct timespec until = to_timespec(marks->deadline);

		pthread_cond_timedwait(&marks->has_answer, &spill->lock, &until);
	}
}

/* Returns false if the job has been withdrawn. */
static bool begin_claimed(struct entry *entry)
{
	struct ringpool_spill *const spill = entry->spill;
	const uint64_t now = clock_now();

	pthread_mutex_lock(&spill->lock);
	const bool begins = entry->stage == STAGE_QUEUED;

	if (begins) {
		const bool is_charged = !entry->record.recovered && take_wait(&spill->marks, now);

		entry->since = now;
		entry_move(entry, STAGE_BEGUN);
		if ((is_charged || entry->record.recovered) && !spill->failing)
			ask_for_marks(spill, now);
		spill_wake(spill, now + MARK_DELAY);
		await_marks(spill);
		if (is_charged)
			spill->marks.rested_at += MARK_REST * (clock_now() - now);
	}
	pthread_mutex_unlock(&spill->lock);
	return begins;
}

/* The record's fate is READY until the handler asks for another. */
static int64_t call_handler(void *arg)
{
	struct entry *const entry = arg;
	const struct ringpool_spill *const outer = handling;
	struct ringpool_spill_job job = record_view(&entry->record);

	/* A close cancels one job at a time, and one that it has yet to reach must not overtake. */
	entry->gave_way = entry->spill->closing ||
			  (entry->claimed && (!begin_claimed(entry) || entry->spill->closing));
	if (entry->gave_way)
		return -ECANCELED;

	const uint64_t began = entry->claimed ? clock_now() : 0;

	job.internal = (uintptr_t)&entry->record;
	handling = entry->spill;
	const int result = entry->handler->fn(&job, entry->handler->arg);

	handling = outer;
	entry->ran_ns = entry->claimed ? clock_now() - began : 0;
	entry->gave_way = result == -ECANCELED && entry->record.fate == FATE_READY &&
			  ringpool_stop_requested();
	return result;
}

/* NULL for a job in a listing. */
static struct record *record_in_handler(const struct ringpool_spill_job *job)
{
	return job ? (struct record *)(uintptr_t)job->internal : NULL;
}

void ringpool_spill_retry_after(const struct ringpool_spill_job *job, uint64_t ns)
{
	struct record *const record = record_in_handler(job);

	if (!record || record->fate == FATE_ASIDE)
		return;
	record->fate = FATE_DELAYED;
	record->delay_ns = min_u64(ns, RINGPOOL_SPILL_MAX_DELAY);
}

void ringpool_spill_give_up(const struct ringpool_spill_job *job)
{
	struct record *const record = record_in_handler(job);

	if (record)
		record->fate = FATE_ASIDE;
}

static uint64_t usual_delay(const struct ringpool_spill_options *options, uint32_t attempts)
{
	uint64_t ns = options->retry_ns;

	for (uint32_t i = 1; i < min_u64(attempts, 64) && ns < options->max_retry_ns; i++)
		ns = min_u64(2 * ns, options->max_retry_ns);
	return ns;
}

/* Until it reports back, an attempt is taken for one that crashed. */
static void count_attempt(struct record *record, int change)
{
	record->attempts += change;
	record->crashes += change;
}

static void set_fate(struct entry *entry)
{
	const struct ringpool_spill_options *const options = &entry->spill->options;
	const struct ringpool_job *const job = &entry->job;
	struct record *const record = &entry->record;

	if (job->outcome != RINGPOOL_RAN || entry->gave_way) {
		record->fate = entry->claimed ? FATE_READY : FATE_IN_TURN;
		count_attempt(record, -1);
		return;
	}
	record->error = (int32_t)job->result;
	record->crashes = 0;
	if (!job->result) {
		record->fate = FATE_DONE;
	} else if (record->attempts >= options->max_attempts) {
		record->fate = FATE_ASIDE;
	} else if (record->fate == FATE_READY) {
		record->fate = FATE_DELAYED;
		record->delay_ns = usual_delay(options, record->attempts);
	}
}

static void on_handled(struct ringpool_job *job, int64_t result)
{
	struct entry *const entry = container_of(job, struct entry, job);
	struct ringpool_spill *const spill = entry->spill;
	struct record *const record = &entry->record;

	if (!entry->claimed && pool_cost(record))
		atomic_fetch_add(&spill->bytes_out, pool_cost(record));
	if (!result) {
		atomic_fetch_add(&spill->succeeded, 1);
		if (!entry->claimed) {
			spares_give(&spill->spares, entry);
			return;
		}
	}
	pthread_mutex_lock(&spill->lock);
	if (entry->stage != STAGE_WITHDRAWN)
		entry_move(entry, STAGE_HELD);
	set_fate(entry);
	spill->stats.retried += record->fate == FATE_DELAYED;
	spill->stats.set_aside += record->fate == FATE_ASIDE;
	list_append(entry->claimed ? &spill->finished : &spill->rescued, &record->link);
	spill->pending_bytes += entry->claimed ? 0 : record_cost(record);
	if (record->fate == FATE_READY || record->fate == FATE_IN_TURN ||
	    spill->pending_bytes >= spill->options.max_pending_bytes)
		spill->bypass = false;
	spill_notify(spill);
	pthread_mutex_unlock(&spill->lock);
}

static int entry_run(struct entry *entry)
{
	count_attempt(&entry->record, 1);
	entry->job.label = entry->record.handler;
	entry->job.flags = RINGPOOL_TRY | RINGPOOL_CANCEL_ON_SHUTDOWN;
	entry->job.group = entry->spill->running;
	ringpool_prep_task(&entry->job, call_handler, entry);

	const int err = ringpool_submit(entry->spill->pool, &entry->job, on_handled);

	if (err)
		count_attempt(&entry->record, -1);
	return err;
}

static void lock_and_move(struct entry *entry, enum stage stage)
{
	pthread_mutex_lock(&entry->spill->lock);
	entry_move(entry, stage);
	pthread_mutex_unlock(&entry->spill->lock);
}

int entry_run_claimed(struct entry *entry)
{
	lock_and_move(entry, STAGE_QUEUED);

	const int err = entry_run(entry);

	if (err)
		lock_and_move(entry, STAGE_HELD);
	return err;
}

/* Adds `bytes` to those in the pool, and returns whether they fit. A job by itself always does. */
static bool add_pool_bytes(struct ringpool_spill *spill, uint64_t bytes)
{
	const uint64_t before =
		atomic_fetch_add_explicit(&spill->bytes_in, bytes, memory_order_relaxed);
	const uint64_t room = sub_or_zero(spill->options.max_pool_bytes, bytes);

	if (sub_or_zero(before, load_relaxed(&spill->bytes_out_seen)) <= room)
		return true;

	const uint64_t out = load_relaxed(&spill->bytes_out);

	store_relaxed(&spill->bytes_out_seen, out);
	return sub_or_zero(before, out) <= room;
}

bool entry_run_directly(struct entry *entry)
{
	struct ringpool_spill *const spill = entry->spill;
	const uint64_t bytes = pool_cost(&entry->record);

	entry->handler = spill_find_handler(spill, entry->record.handler);
	if (!entry->handler || entry->record.fate != FATE_READY ||
	    entry->record.size > load_relaxed(&spill->max_payload))
		return false;
	entry->record.after = load_relaxed(&spill->newest);
	if ((!bytes || add_pool_bytes(spill, bytes)) && entry_run(entry) == 0) {
		atomic_fetch_add_explicit(&spill->direct, 1, memory_order_relaxed);
		return true;
	}
	atomic_fetch_add(&spill->bytes_out, bytes);
	return false;
}
