#include "crew/crew.h"

#include <stdlib.h>

/* Far above any count, and far enough below an overflow. */
#define UNBOUNDED_PLACES (INT64_MAX / 2)

void crew_init(struct crew *crew, struct ringpool *pool, const struct crew_type *type)
{
	crew->pool = pool;
	crew->type = type;
	crew->id = type->id;
	atomic_init(&crew->alarm.set, NEVER);
	atomic_init(&crew->alarm.wanted, NEVER);
	places_init(&crew->places);
	for (enum job_class rank = 0; rank < CLASSES; rank++) {
		list_init(&crew->line.blocked[rank]);
		list_init(&crew->rooms.of[rank].jobs);
	}
	crew->rooms.next_at = NEVER;
	for (unsigned number = 0; number < STRIPES; number++) {
		crew_stripe(crew, number)->counters.shared = true;
		crew_stripe(crew, number)->counters.histograms = crew->histograms;
	}
}

static struct seat *seat_create(struct crew *crew, uint32_t number)
{
	const size_t extra = pool_times_jobs(crew->pool) ? SPANS * sizeof(struct histogram) : 0;
	const size_t size =
		sizeof(struct seat) + (extra + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
	struct seat *const seat = aligned_alloc(CACHE_LINE, size);

	if (!seat)
		return NULL;
	memset(seat, 0, size);
	seat->crew = crew;
	seat->number = number;
	seat->patrolled = crew->pool->options.on_slow_callback;
	seat->counters.histograms = extra ? seat->histograms : NULL;
	mailbox_init(&seat->mailbox);
	list_init(&seat->early_mail);
	return seat;
}

static void destroy_seats(const struct seat_table *table, uint32_t from)
{
	for (uint32_t i = from; i < table->size; i++) {
		bell_close(&table->seats[i]->mailbox.bell);
		free(load_relaxed(&table->seats[i]->activity.fibers));
		free(table->seats[i]);
	}
}

void crew_destroy(struct crew *crew)
{
	struct seat_table *table = load_relaxed(&crew->table);

	if (table)
		destroy_seats(table, 0);
	while (table) {
		struct seat_table *const older = table->older;

		free(table);
		table = older;
	}
}

/* The old limits and the new are in force in turn, one by one, so any mix of them must fit. */
int crew_provide_seats(struct crew *crew, const struct ringpool_crew_options *options)
{
	struct seat_table *const older = load_relaxed(&crew->table);
	const uint32_t had = older ? older->size : 0;
	const uint32_t workers =
		(uint32_t)max_u64(options->max_workers, older ? older->workers : 0);
	const uint32_t extra =
		(uint32_t)max_u64(options->policy.extra_workers, older ? older->extra : 0);
	const uint32_t needed = workers + extra;

	if (older && needed <= had) {
		older->workers = workers;
		older->extra = extra;
		return 0;
	}

	/* At least half as many again, so that the tables that are kept stay small in sum. */
	const uint32_t size = (uint32_t)max_u64(needed, had + had / 2);
	struct seat_table *const table = malloc(sizeof(*table) + size * sizeof(struct seat *));

	if (!table)
		return -ENOMEM;
	*table = (struct seat_table){.older = older, .workers = workers, .extra = extra};
	for (; table->size < size; table->size++) {
		const uint32_t i = table->size;

		table->seats[i] = i < had ? older->seats[i] : seat_create(crew, i + 1);
		if (!table->seats[i]) {
			destroy_seats(table, had);
			free(table);
			return -ENOMEM;
		}
	}
	store_release(&crew->table, table);
	return 0;
}

void crew_configure(struct crew *crew, const struct ringpool_crew_options *options)
{
	struct limits *const limits = &crew->limits;

	if (crew->type->addressed)
		atomic_raise(&crew->seats, options->max_workers);
	atomic_store(&limits->core_workers, options->core_workers);
	atomic_store(&limits->max_workers, options->max_workers);
	atomic_store(&limits->max_inflight, options->max_inflight);
	atomic_store(&limits->queue_limit, options->queue_limit);
	atomic_store(&limits->growth, options->growth);
	atomic_store(&limits->flags, options->flags);
	atomic_store(&limits->idle_timeout_ns, options->idle_timeout_ns);
	atomic_store(&limits->target_wait_ns, options->target_wait_ns);
	atomic_store(&limits->urgent_places, options->urgent_places);
	atomic_store(&limits->background_workers, options->background_workers);
	atomic_store(&limits->places,
		     options->queue_limit == RINGPOOL_UNBOUNDED
			     ? UNBOUNDED_PLACES
			     : (int64_t)options->max_workers * options->max_inflight +
				       options->queue_limit);
	roster_cap_extra(crew, options->policy.extra_workers);
	roster_settle_extra(crew);
	places_resized(crew);
	atomic_store(&crew->roster.watched, false);
	atomic_fetch_add(&crew->generation, 1);
	roster_ask(crew, ASK_SEATS);
	crew_ring_workers(crew); /* to retire, or to take more */
}

uint64_t crew_count(const struct crew *crew, enum count count)
{
	uint64_t sum = 0;

	stripe_set_for_each (number, &crew->pool->used_stripes)
		sum += atomic_load(&crew_stripe(crew, number)->counters.count[count]);
	crew_for_each_seat (seat, crew)
		sum += atomic_load(&seat->counters.count[count]);
	return sum;
}

uint64_t crew_accepted(const struct crew *crew)
{
	return crew_count(crew, COUNT_ACCEPTED) + crew_count(crew, COUNT_QUEUED_CELLS);
}

static uint64_t crew_ended(const struct crew *crew)
{
	uint64_t ended = 0;

	for (enum count outcome = COUNT_RAN; outcome <= COUNT_DISCARDED; outcome++)
		ended += crew_count(crew, outcome);
	return ended;
}

uint64_t crew_unended(const struct crew *crew)
{
	const uint64_t ended = crew_ended(crew);

	return crew_accepted(crew) - ended;
}

uint64_t crew_running(const struct crew *crew)
{
	const uint64_t ended = crew_ended(crew);

	return crew_count(crew, COUNT_STARTED) + crew_count(crew, COUNT_SKIPPED) - ended;
}

uint64_t crew_behind_keys(const struct crew *crew)
{
	const uint64_t turns = crew_count(crew, COUNT_KEY_TURNS);

	return crew_count(crew, COUNT_KEY_WAITS) - turns;
}

void crew_ring_workers(const struct crew *crew)
{
	crew_for_each_seat (seat, crew)
		bell_ring(&seat->mailbox.bell);
}

/* It trusts only an alarm that the supervisor has set, not one that another submitter wants. */
ALWAYS_INLINE void crew_set_alarm(struct crew *crew, uint64_t deadline)
{
	if (likely(deadline == NEVER) || deadline >= atomic_load(&crew->alarm.set))
		return;

	uint64_t wanted = atomic_load(&crew->alarm.wanted);

	while (deadline < wanted &&
	       !atomic_compare_exchange_weak(&crew->alarm.wanted, &wanted, deadline))
		;
	race_point();
	pool_call_supervisor(crew->pool);
}
