#include "crew/roster.h"

#define RETRY_PAUSE (20 * MILLISECOND)

void crew_start_looking(struct seat *seat)
{
	atomic_store(&seat->looking, true);
	seat->crew->looking++;
}

void crew_stop_looking(struct seat *seat)
{
	if (load_relaxed(&seat->looking)) {
		store_relaxed(&seat->looking, false);
		seat->crew->looking--;
	}
	if (seat->parked) {
		seat->parked = false;
		seat->crew->parked--;
		list_remove(&seat->sleeper);
	}
}

/* The most recent sleeper: its cache is warm, and the others get to their idle timeout. */
static bool wake_task_worker(struct crew *crew)
{
	if (list_is_empty(&crew->sleepers))
		return false;

	struct seat *const seat = container_of(crew->sleepers.prev, struct seat, sleeper);

	crew_stop_looking(seat);
	crew_start_looking(seat);
	crew_strike_later(crew, bell_claim(&seat->mailbox.bell));
	return true;
}

/* The lowest home, for the same reasons. An IO worker sleeps between any two batches, too often to
 * take the lock for it. So push, then look at the bells. Pairs with announce-then-look in
 * ring_sleep(): a worker that is awake here will see the queue before it sleeps. */
static bool wake_io_worker(struct crew *crew)
{
	crew_for_each_seat (home, crew) {
		if (home->state != SEAT_WORKING || home_room(home) <= 0)
			continue;
		crew_start_looking(home);

		const int claim = bell_claim_sleeper(&home->mailbox.bell);

		if (claim != NO_STRIKE) {
			crew_strike_later(crew, claim);
			return true;
		}
		crew_stop_looking(home);
	}
	return false;
}

struct headcount crew_headcount(const struct crew *crew)
{
	struct headcount count = {
		.options = &crew->options,
		.id = crew->id,
		.cpus = crew->commons->cpus,
		.extra = crew->extra,
		.staffed = crew->staffed,
		.starting = crew->staffed - crew->working,
	};

	/* A home above a lowered limit keeps its own jobs, but takes none from the queue. */
	if (crew->id == RINGPOOL_IO_CREW)
		for (struct seat *home = crew_seat_after(crew, load_relaxed(&crew->limit)); home;
		     home = crew_seat_after(crew, home->number))
			count.staffed -= seat_is_staffed(home);
	return count;
}

/* A task that awaits its callback has a place and needs no worker; a nop may be the reverse. */
uint64_t crew_demand(struct crew *crew)
{
	return min_u64((uint64_t)crew_count_places(crew), crew_unended(crew));
}

static void grow(struct crew *crew)
{
	struct headcount count = crew_headcount(crew);

	/* Counting reads every worker's cache line. Mostly, an upper bound settles the matter. */
	enum advice advice = growth_advice(&count, (uint64_t)crew_places_at_most(crew));

	if (advice == ADVICE_STAY || (advice == ADVICE_WATCH && crew->watched) || crew->retry_at)
		return;

	const uint64_t demand = crew_demand(crew);

	while ((advice = growth_advice(&count, demand)) == ADVICE_HIRE && crew_hire(crew, NULL))
		count = crew_headcount(crew);
	if (advice == ADVICE_WATCH && !crew->watched) {
		crew->watched = true;
		crew_strike_later(crew, bell_claim(&crew->commons->supervisor));
	}
}

void crew_find_worker(struct crew *crew)
{
	if (!(crew->id == RINGPOOL_TASK_CREW ? wake_task_worker(crew) : wake_io_worker(crew)))
		grow(crew);
}

uint32_t crew_core(const struct crew *crew)
{
	if (crew->options.flags & RINGPOOL_CORE_TIMEOUT)
		return crew->id == RINGPOOL_IO_CREW; /* callbacks always have somewhere to go */
	return crew->options.core_workers;
}

static void call_supervisor(struct crew *crew)
{
	crew->unsettled = true;
	crew_strike_later(crew, bell_claim(&crew->commons->supervisor));
}

static struct seat *first_vacancy(const struct crew *crew)
{
	const uint32_t limit = load_relaxed(&crew->limit);

	if (crew->id == RINGPOOL_TASK_CREW && crew->staffed >= limit)
		return NULL;
	for (uint32_t number = 1; number <= limit; number++)
		if (crew_seat(crew, number)->state == SEAT_VACANT)
			return crew_seat(crew, number);
	return NULL;
}

bool crew_hire(struct crew *crew, struct seat *seat)
{
	if (crew->retry_at || commons_phase(crew->commons) >= PHASE_CLOSING)
		return false;
	if (!seat)
		seat = first_vacancy(crew);
	if (!seat || seat->state != SEAT_VACANT)
		return false;
	if (seat->number > load_relaxed(&crew->seats))
		atomic_store(&crew->seats, seat->number);
	seat->state = SEAT_HIRED;
	crew->staffed++;
	call_supervisor(crew);
	return true;
}

void crew_restaff(struct crew *crew)
{
	/* The IO crew's core is its first homes, and the task crew's any of its workers. */
	for (uint32_t number = 1; number <= crew_core(crew); number++)
		if (crew->id == RINGPOOL_IO_CREW || crew->staffed < crew_core(crew))
			crew_hire(crew, crew_seat(crew, number));
	if (queue_gather(&crew->queue))
		crew_summon(crew);
}

void crew_settle_extra(struct crew *crew)
{
	const uint32_t max = crew->options.max_workers;
	const uint32_t had = crew->extra;

	if (crew->id == RINGPOOL_TASK_CREW)
		crew->extra = (uint32_t)min_u64(had, sub_or_zero(crew->staffed, max));
	else
		while (crew->extra && !seat_is_staffed(crew_seat(crew, max + crew->extra)))
			crew->extra--;
	if (crew->extra != had)
		crew_update_limits(crew);
}

void crew_seat_working(struct seat *seat)
{
	struct crew *const crew = seat->crew;

	seat->state = SEAT_WORKING;
	crew->working++;
	crew->started++;
	crew->largest = (uint32_t)max_u64(crew->largest, crew->working);
	call_supervisor(crew); /* create may be waiting for it */
}

static void unstaff(struct seat *seat)
{
	seat->state = SEAT_LEAVING;
	seat->crew->staffed--;
	crew_update_limits(seat->crew);
}

void crew_seat_failed(struct seat *seat, int err)
{
	struct crew *const crew = seat->crew;

	crew->start_failures++;
	crew->start_error = err;
	crew->retry_at = deadline_after(RETRY_PAUSE);
	unstaff(seat);
}

void crew_seat_leaving(struct seat *seat)
{
	struct crew *const crew = seat->crew;

	crew_stop_looking(seat);
	crew->working--;
	unstaff(seat);
	if (queue_gather(&crew->queue))
		crew_summon(crew);
	else
		crew_settle_extra(crew);
}

void crew_seat_gone(struct seat *seat)
{
	seat->state = SEAT_GONE;
	call_supervisor(seat->crew);
}
