#include "crew/take.h"

#include "crew/roster.h"

/* A home above the maximum stays just long enough not to start a thread for each message. */
#define SURPLUS_LINGER (20 * MILLISECOND)

static uint64_t idle_deadline(const struct crew *crew, uint64_t since)
{
	return crew->options.idle_timeout_ns ? time_add(since, crew->options.idle_timeout_ns)
					     : NEVER;
}

static enum verdict when_idle(struct seat *seat, struct idleness *idleness)
{
	struct crew *const crew = seat->crew;

	if (crew->staffed > crew->options.max_workers)
		return VERDICT_LEAVE;
	crew_settle_extra(crew);

	if (!idleness->since)
		idleness->since = clock_now();
	idleness->deadline =
		crew->staffed > crew_core(crew) ? idle_deadline(crew, idleness->since) : NEVER;
	if (idleness->may_look && !crew->looking) {
		crew_start_looking(seat);
		return VERDICT_LOOK;
	}
	if (deadline_passed(idleness->deadline))
		return VERDICT_LEAVE;
	seat->parked = true;
	list_append(&crew->sleepers, &seat->sleeper);
	return VERDICT_PARK;
}

enum verdict crew_next_task(struct seat *seat, struct idleness *idleness, struct work *work)
{
	struct crew *const crew = seat->crew;
	enum verdict verdict = VERDICT_WORK;

	crew_lock_both(crew);
	const enum phase phase = commons_phase(crew->commons);

	crew_stop_looking(seat);
	if (phase >= PHASE_CLOSING || load_relaxed(&crew->surplus))
		verdict = VERDICT_LEAVE;
	else if (phase == PHASE_STOPPING || !queue_pop(&crew->queue, work))
		verdict = when_idle(seat, idleness);
	else if (queue_gather(&crew->queue))
		crew_summon(crew);
	if (verdict == VERDICT_LEAVE)
		crew_seat_leaving(seat);
	crew_unlock_both(crew);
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

bool crew_unqueue(struct job *job)
{
	struct crew *const crew = job->crew;

	crew_lock_both(crew);
	const bool queued = job->is.queued;

	if (queued)
		queue_remove(&crew->queue, job);
	crew_unlock_both(crew);
	return queued;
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
