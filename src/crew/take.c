#include "crew/take.h"

#include "crew/roster.h"

/* A home above the maximum stays just long enough not to start a thread for each message. */
#define SURPLUS_LINGER (20 * MILLISECOND)

/* Other workers are swift if they have taken a run of tasks at this many nanoseconds each. */
#define SWIFT_TASK 120
#define SWIFT_RUN 16

static uint64_t idle_deadline(const struct crew *crew, uint64_t since)
{
	return crew->options.idle_timeout_ns ? time_add(since, crew->options.idle_timeout_ns)
					     : NEVER;
}

static enum verdict park(struct seat *seat, struct visit *visit)
{
	struct crew *const crew = seat->crew;

	visit->deadline =
		crew->staffed > crew_core(crew) ? idle_deadline(crew, visit->idle_since) : NEVER;
	if (visit->at >= visit->deadline)
		return VERDICT_LEAVE;
	seat->parked = true;
	crew->parked++;
	list_append(&crew->sleepers, &seat->sleeper);
	return VERDICT_PARK;
}

/* `looking` is the verdict for a worker that may be the one who looks. */
static enum verdict without_work(struct seat *seat, struct visit *visit, enum verdict looking)
{
	if (!visit->idle_since)
		visit->idle_since = visit->at;
	if (looking == VERDICT_PARK || seat->crew->looking)
		return park(seat, visit);
	crew_start_looking(seat);
	return looking;
}

/* Tasks that take less time than a cache line needs to change cores go fastest through one worker.
 * The others stay out of its way, while one of them checks that it keeps going. */
static bool is_in_the_way(const struct crew *crew, struct visit *visit)
{
	const uint64_t now = clock_now();
	const uint64_t by_others =
		sub_or_zero(queue_popped(&crew->queue) - visit->popped, visit->taken);
	const bool swift = by_others >= SWIFT_RUN && by_others * SWIFT_TASK > now - visit->at;

	visit->at = now;
	visit->popped = queue_popped(&crew->queue);
	visit->taken = 0;
	return swift && crew->working - crew->parked - crew->looking > 1;
}

static enum verdict decide(struct seat *seat, struct visit *visit, struct work *work)
{
	struct crew *const crew = seat->crew;
	const enum phase phase = commons_phase(crew->commons);

	if (phase >= PHASE_CLOSING || load_relaxed(&crew->surplus))
		return VERDICT_LEAVE;
	if (is_in_the_way(crew, visit))
		return without_work(seat, visit, VERDICT_STAND_BY);
	if (phase != PHASE_STOPPING && queue_pop(&crew->queue, work)) {
		if (queue_gather(&crew->queue))
			crew_summon(crew);
		return VERDICT_WORK;
	}
	if (crew->staffed > crew->options.max_workers)
		return VERDICT_LEAVE;
	crew_settle_extra(crew);
	return without_work(seat, visit, visit->may_look ? VERDICT_LOOK : VERDICT_PARK);
}

enum verdict crew_next_task(struct seat *seat, struct visit *visit, struct work *work)
{
	crew_lock_both(seat->crew);
	crew_stop_looking(seat);

	const enum verdict verdict = decide(seat, visit, work);

	if (verdict == VERDICT_LEAVE)
		crew_seat_leaving(seat);
	crew_unlock_both(seat->crew);
	return verdict;
}

void crew_take_io(struct seat *home, struct list *jobs)
{
	struct crew *const crew = home->crew;
	struct work work;
	int64_t taken = 0;

	crew_lock_both(crew);
	crew_stop_looking(home);
	for (const int64_t room = jobs ? home_room(home) : 0;
	     taken < room && queue_pop(&crew->queue, &work); taken++) {
		store_relaxed(&work.job->home, home);
		work.job->place = &home->tally.places;
		list_append(jobs, &work.job->link);
	}
	if (taken) {
		add_alone(&crew->door.places, -taken);
		atomic_fetch_add(&home->tally.places, taken);
		crew->elsewhere += taken;
	}
	if (queue_gather(&crew->queue))
		crew_summon(crew);
	else
		crew_settle_extra(crew);
	crew_unlock_both(crew);
}

static uint64_t retirement(const struct seat *home, uint64_t idle_since)
{
	const struct crew *const crew = home->crew;
	const uint64_t deadline = idle_deadline(crew, idle_since);

	if (home->number > crew->options.max_workers)
		return min_u64(deadline, idle_since + SURPLUS_LINGER);
	return home->number > crew_core(crew) ? deadline : NEVER;
}

uint64_t crew_retirement(const struct seat *home, uint64_t idle_since)
{
	crew_lock(home->crew);
	const uint64_t deadline = retirement(home, idle_since);

	crew_unlock(home->crew);
	return deadline;
}

bool crew_retire(struct seat *home, uint64_t idle_since)
{
	struct crew *const crew = home->crew;

	crew_lock_both(crew);
	const bool due = commons_phase(crew->commons) >= PHASE_CLOSING ||
			 deadline_passed(retirement(home, idle_since));
	const bool needed = home_room(home) > 0 && queue_gather(&crew->queue);
	const bool leaves = due && !needed && mailbox_leave(&home->mailbox);

	if (leaves)
		crew_seat_leaving(home);
	crew_unlock_both(crew);
	return leaves;
}

struct job *crew_unqueue(struct job *job)
{
	struct crew *const crew = job->crew;

	crew_lock_both(crew);
	struct job *const first = job->is.queued ? queue_remove(&crew->queue, job) : NULL;

	crew_unlock_both(crew);
	return first;
}

bool crew_take_abandoned(struct crew *crew, struct cell *cell, bool *cancelled)
{
	struct cell_reader *reader = &crew->abandoned_out;

	crew_lock_both(crew);
	cells_sync(&crew->abandoned_in, reader);
	*cancelled = !cells_ready(reader) && commons_phase(crew->commons) == PHASE_STOPPING;
	if (*cancelled) {
		queue_gather(&crew->queue);
		reader = &crew->queue.reader;
	}

	const bool took = cells_ready(reader);

	if (took)
		*cell = cells_pop(reader);
	crew_unlock_both(crew);
	return took;
}
