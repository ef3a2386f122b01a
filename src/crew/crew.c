#include "crew/crew.h"

#include <stdlib.h>

void crew_init(struct crew *crew, struct commons *commons, enum ringpool_crew id)
{
	crew->commons = commons;
	crew->phase = commons->phase;
	crew->id = id;
	crew->strike = NO_STRIKE;
	crew->alarm = NEVER;
	crew->shared.shared = true;
	crew->shared.histograms = crew->histograms;
	crew->queue.writer.stamped = crew->queue.reader.stamped = commons_times_jobs(commons);
	queue_init(&crew->queue);
	list_init(&crew->blocked);
	list_init(&crew->room_jobs);
	list_init(&crew->sleepers);
}

static struct seat *seat_create(struct crew *crew, uint32_t number)
{
	const size_t extra =
		commons_times_jobs(crew->commons) ? SPANS * sizeof(struct histogram) : 0;
	const size_t size =
		sizeof(struct seat) + (extra + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
	struct seat *const seat = aligned_alloc(CACHE_LINE, size);

	if (!seat)
		return NULL;
	memset(seat, 0, size);
	seat->crew = crew;
	seat->number = number;
	seat->patrolled = crew->commons->options.on_slow_callback;
	seat->tally.histograms = extra ? seat->histograms : NULL;
	mailbox_init(&seat->mailbox, &crew->commons->supervisor);
	return seat;
}

static void destroy_seats(const struct seat_table *table, uint32_t from)
{
	for (uint32_t i = from; i < table->size; i++)
		free(table->seats[i]);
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
	cells_destroy(&crew->abandoned_in, &crew->abandoned_out);
	queue_destroy(&crew->queue);
}

int crew_provide_seats(struct crew *crew, const struct ringpool_crew_options *options)
{
	struct seat_table *const older = load_relaxed(&crew->table);
	const uint32_t had = older ? older->size : 0;
	const uint32_t needed = options->max_workers + options->policy.extra_workers;

	if (needed <= had)
		return 0;

	/* At least half as many again, so that the tables that are kept stay small in sum. */
	const uint32_t size = (uint32_t)max_u64(needed, had + had / 2);
	struct seat_table *const table = malloc(sizeof(*table) + size * sizeof(struct seat *));

	if (!table)
		return -ENOMEM;
	table->older = older;
	for (table->size = 0; table->size < size; table->size++) {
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

void crew_update_limits(struct crew *crew)
{
	const struct ringpool_crew_options *const options = &crew->options;
	const uint32_t limit = options->max_workers + crew->extra;

	crew->capacity = options->queue_limit == RINGPOOL_UNBOUNDED
				 ? INT64_MAX
				 : (int64_t)limit * options->max_inflight + options->queue_limit;
	crew->watched = false; /* the next job that waits decides anew */
	atomic_store(&crew->limit, limit);
	atomic_store(&crew->max_inflight, options->max_inflight);
	atomic_store(&crew->flags, options->flags);
	atomic_store(&crew->surplus, crew->staffed > limit);
	if (crew->id == RINGPOOL_IO_CREW && options->max_workers > load_relaxed(&crew->seats))
		atomic_store(&crew->seats, options->max_workers);
}

uint64_t crew_count(const struct crew *crew, enum count count)
{
	uint64_t sum =
		atomic_load(&crew->door.count[count]) + atomic_load(&crew->shared.count[count]);

	crew_for_each_seat (seat, crew)
		sum += atomic_load(&seat->tally.count[count]);
	return sum;
}

int64_t crew_count_places(struct crew *crew)
{
	crew->elsewhere = atomic_load(&crew->shared.places);
	crew_for_each_seat (seat, crew)
		crew->elsewhere += atomic_load(&seat->tally.places);
	return crew_places_at_most(crew);
}

uint64_t crew_unended(const struct crew *crew)
{
	uint64_t ended = 0;

	for (enum count outcome = COUNT_RAN; outcome <= COUNT_DISCARDED; outcome++)
		ended += crew_count(crew, outcome);
	return crew_count(crew, COUNT_ACCEPTED) - ended;
}

void crew_ring_workers(const struct crew *crew)
{
	crew_for_each_seat (seat, crew)
		bell_ring(&seat->mailbox.bell);
}
