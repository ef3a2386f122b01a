#include <ringpool/stats.h>

#include "pool/pool.h"

static bool is_busy(const struct seat *seat)
{
	bool busy = load_relaxed(&seat->activity.doing) != DOING_NOTHING;

	for (unsigned kind = 0; kind < OP_KINDS && !busy; kind++)
		busy = load_relaxed(&seat->activity.in_flight[kind]);
	return busy;
}

/* From a job's last count to its first, so that nothing seems to end before it began. */
static void read_jobs(const struct crew *crew, struct ringpool_crew_stats *stats)
{
	stats->ran = crew_count(crew, COUNT_RAN);
	stats->cancelled = crew_count(crew, COUNT_CANCELLED);
	stats->expired = crew_count(crew, COUNT_EXPIRED);
	stats->discarded = crew_count(crew, COUNT_DISCARDED);

	const uint64_t begun = crew_count(crew, COUNT_STARTED) + crew_count(crew, COUNT_SKIPPED);

	stats->accepted = crew_count(crew, COUNT_ACCEPTED);
	stats->queued = stats->accepted - begun;
	stats->running = begun - stats->ran - stats->cancelled - stats->expired - stats->discarded;
}

static void read_workers(struct crew *crew, struct ringpool_crew_stats *stats)
{
	crew_lock(crew);
	stats->workers = crew->working;
	stats->largest_workers = crew->largest;
	stats->workers_started = crew->started;
	stats->start_failures = crew->start_failures;
	crew_unlock(crew);

	crew_for_each_seat (seat, crew) {
		stats->busy_workers += is_busy(seat);
		stats->wait_ns += load_relaxed(&seat->activity.wait_ns);
		stats->compute_ns += load_relaxed(&seat->activity.compute_ns);
	}
	if (stats->compute_ns) {
		stats->wait_ratio = (double)stats->wait_ns / (double)stats->compute_ns;

		const double workers = crew->commons->cpus * (1 + stats->wait_ratio) + 0.5;

		stats->implied_workers =
			workers < RINGPOOL_MAX_WORKERS ? (uint32_t)workers : RINGPOOL_MAX_WORKERS;
	}
}

static struct ringpool_crew_stats read_crew(struct crew *crew)
{
	const struct policy_counts *const did = &crew->did;
	struct ringpool_crew_stats stats = {
		.refused = load_relaxed(&did->refused),
		.saturated = load_relaxed(&did->saturated),
		.discarded_oldest = load_relaxed(&did->discarded_oldest),
		.caller_ran = load_relaxed(&did->caller_ran),
		.blocked = load_relaxed(&did->blocked),
		.block_timeouts = load_relaxed(&did->block_timeouts),
		.backoff_retries = load_relaxed(&did->backoff_retries),
		.extra_workers = load_relaxed(&did->extra_workers),
	};

	read_jobs(crew, &stats);
	read_workers(crew, &stats);
	return stats;
}

int ringpool_get_stats(struct ringpool *pool, struct ringpool_stats *stats)
{
	const int err = stats ? pool_check(pool) : -EINVAL;

	if (!err)
		*stats = (struct ringpool_stats){.tasks = read_crew(&pool->tasks),
						 .io = read_crew(&pool->io)};
	return err;
}
