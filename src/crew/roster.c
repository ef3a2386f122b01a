#include "crew/roster.h"

#include "crew/crew.h"

#define RETRY_PAUSE (20 * MILLISECOND)
#define GRANT_UNDER_WAY (UINT64_C(1) << 32)

ALWAYS_INLINE uint32_t roster_limit(const struct crew *crew)
{
	return atomic_load(&crew->limits.max_workers) + roster_extra(&crew->roster);
}

uint32_t roster_core(const struct crew *crew)
{
	return atomic_load(&crew->limits.flags) & RINGPOOL_CORE_TIMEOUT
		       ? crew->type->permanent_workers
		       : atomic_load(&crew->limits.core_workers);
}

ALWAYS_INLINE struct headcount roster_headcount(const struct crew *crew)
{
	const struct limits *const limits = &crew->limits;
	const uint32_t working = atomic_load(&crew->roster.working);
	struct headcount count = {
		.core_workers = atomic_load(&limits->core_workers),
		.max_workers = atomic_load(&limits->max_workers),
		.max_inflight = atomic_load(&limits->max_inflight),
		.queue_limit = atomic_load(&limits->queue_limit),
		.growth = atomic_load(&limits->growth),
		.multiplexes = crew->type->multiplexes,
		.overloaded = atomic_load(&crew->overloaded),
		.cpus = load_relaxed(&crew->pool->cpus) + atomic_load(&crew->quotas.capped),
		.extra = roster_extra(&crew->roster),
		.staffed = atomic_load(&crew->roster.staffed),
	};

	count.starting = (uint32_t)sub_or_zero(count.staffed, working);
	/* A home above a lowered limit keeps its own jobs, but takes none from the queue. */
	if (crew->type->addressed)
		for (struct seat *seat = crew_seat_after(crew, count.max_workers + count.extra);
		     seat && count.staffed; seat = crew_seat_after(crew, seat->number))
			count.staffed -= seat_is_staffed(seat);
	return count;
}

/* A job counts as held back before it counts among `jobs`, so this can only be too low. Whoever
 * makes it so asks for a worker again afterwards. Even so it is not 0 while a job is ready, since a
 * crew without workers has nobody else to look again. */
static struct demand demand_of(const struct crew *crew, uint64_t jobs)
{
	const uint64_t held_back = crew->type->held_back ? crew->type->held_back(crew) : 0;
	const uint64_t scheduled = (uint64_t)atomic_load(&crew->quotas.used[QUOTA_SCHEDULED]);
	const uint64_t ready = max_u64(sub_or_zero(jobs, held_back), crew->type->has_queued(crew));

	return (struct demand){ready, sub_or_zero(held_back, scheduled)};
}

static uint64_t with_placeless(const struct crew *crew, int64_t places)
{
	return (uint64_t)places + (uint64_t)quota_placeless(&crew->quotas);
}

/* A task that awaits its callback has a place and needs no worker; a nop may be the reverse. */
struct demand roster_demand(const struct crew *crew)
{
	return demand_of(crew,
			 min_u64(with_placeless(crew, places_in_use(crew)), crew_unended(crew)));
}

/* It rings even if someone has asked already, since that one may have lost its CPU. */
void roster_ask(struct crew *crew, enum roster_need need)
{
	if (!(atomic_load(&crew->roster.asked) & need))
		atomic_fetch_or(&crew->roster.asked, need);
	race_point();
	pool_call_supervisor(crew->pool);
}

static bool is_news(const struct crew *crew, enum advice advice)
{
	return advice == ADVICE_HIRE ||
	       (advice == ADVICE_WATCH && !atomic_load(&crew->roster.watched));
}

NOINLINE void roster_grow(struct crew *crew)
{
	const struct headcount count = roster_headcount(crew);
	const struct demand at_most = {.jobs = with_placeless(crew, places_in_use_at_most(crew))};

	/* Counting reads every stripe. Mostly, an upper bound settles the matter. */
	if (atomic_load(&crew->roster.retry_at) || !is_news(crew, growth_advice(&count, at_most)))
		return;

	const enum advice advice =
		growth_advice(&count, demand_of(crew, with_placeless(crew, places_in_use(crew))));

	if (is_news(crew, advice))
		roster_ask(crew, advice == ADVICE_HIRE ? ASK_HIRE : ASK_WATCH);
}

bool roster_begin_grant(struct crew *crew, uint32_t most)
{
	uint64_t extra = atomic_load(&crew->roster.extra);

	while ((uint32_t)extra < most)
		if (atomic_compare_exchange_weak(&crew->roster.extra, &extra,
						 extra + GRANT_UNDER_WAY + 1))
			return true;
	return false;
}

void roster_end_grant(struct crew *crew)
{
	atomic_fetch_sub(&crew->roster.extra, GRANT_UNDER_WAY);
	places_resized(crew);
	roster_ask(crew, ASK_HIRE);
	roster_settle_extra(crew);
}

static bool last_grant_is_filled(const struct crew *crew, uint32_t extra)
{
	const uint32_t limit = atomic_load(&crew->limits.max_workers) + extra;

	if (!crew->type->addressed)
		return atomic_load(&crew->roster.staffed) >= limit;
	return limit <= atomic_load(&crew->seats) && seat_is_staffed(crew_seat(crew, limit));
}

void roster_settle_extra(struct crew *crew)
{
	uint64_t extra = atomic_load(&crew->roster.extra);

	while (unlikely(extra) && extra < GRANT_UNDER_WAY && !crew->type->has_queued(crew) &&
	       !last_grant_is_filled(crew, (uint32_t)extra)) {
		if (atomic_compare_exchange_strong(&crew->roster.extra, &extra, extra - 1)) {
			places_resized(crew);
			extra--;
		}
	}
}

void roster_cap_extra(struct crew *crew, uint32_t most)
{
	uint64_t extra = atomic_load(&crew->roster.extra);

	while ((uint32_t)extra > most &&
	       !atomic_compare_exchange_weak(&crew->roster.extra, &extra,
					     extra - (uint32_t)extra + most))
		;
}

void roster_begin_work(struct seat *seat)
{
	struct roster *const roster = &seat->crew->roster;

	atomic_store(&seat->tid, gettid());
	atomic_store(&seat->state, SEAT_WORKING);
	atomic_fetch_add(&roster->started, 1);
	atomic_raise(&roster->largest, atomic_fetch_add(&roster->working, 1) + 1);
	pool_call_supervisor(seat->crew->pool); /* create may be waiting for it */
}

void roster_fail(struct seat *seat, int err)
{
	struct roster *const roster = &seat->crew->roster;

	atomic_store(&roster->start_error, err);
	atomic_store(&roster->retry_at, deadline_after(RETRY_PAUSE));
	atomic_store(&seat->state, SEAT_LEAVING);
	atomic_fetch_sub(&roster->staffed, 1);
	atomic_fetch_add(&roster->start_failures, 1);
	pool_call_supervisor(seat->crew->pool); /* to set its timer for the retry */
}

/* Leave, then look at the queue. Pairs with push-then-look in a submit. */
bool roster_leave(struct seat *seat, uint32_t keep)
{
	struct crew *const crew = seat->crew;
	uint32_t staffed = atomic_load(&crew->roster.staffed);

	do {
		if (staffed <= keep)
			return false;
	} while (!atomic_compare_exchange_weak(&crew->roster.staffed, &staffed, staffed - 1));
	atomic_store(&seat->state, SEAT_LEAVING);
	atomic_store(&crew->roster.watched, false); /* the next job that waits decides anew */
	roster_settle_extra(crew);
	atomic_fetch_sub(&crew->roster.working, 1);
	crew_summon(crew);
	return true;
}

void roster_gone(struct seat *seat)
{
	struct crew *const crew = seat->crew;

	intake_push(&crew->roster.gone, &seat->gone);
	pool_call_supervisor(crew->pool);
}
