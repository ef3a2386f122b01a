#include <ringpool/stats.h>

#include "tasks/run_queue.h"

static bool is_busy(const struct seat *seat)
{
	bool busy = load_relaxed(&seat->activity.doing) != DOING_NOTHING;

	for (unsigned name = 0; name < OP_NAMES && !busy; name++)
		busy = load_relaxed(&seat->activity.in_flight[name]);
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

	stats->accepted = crew_accepted(crew);
	stats->queued = stats->accepted - begun;
	stats->running = begun - stats->ran - stats->cancelled - stats->expired - stats->discarded;
}

static void read_workers(const struct crew *crew, struct ringpool_crew_stats *stats)
{
	const struct roster *const roster = &crew->roster;

	stats->workers = atomic_load(&roster->working);
	stats->largest_workers = (uint32_t)max_u64(stats->workers, atomic_load(&roster->largest));
	stats->workers_started = atomic_load(&roster->started);
	stats->start_failures = atomic_load(&roster->start_failures);
	crew_for_each_seat (seat, crew) {
		stats->busy_workers += is_busy(seat);
		stats->fibers += load_relaxed(&seat->activity.in_flight[OP_FIBER]);
		stats->wait_ns += load_relaxed(&seat->activity.wait_ns);
		stats->compute_ns += load_relaxed(&seat->activity.compute_ns);
	}
	if (stats->compute_ns) {
		stats->wait_ratio = (double)stats->wait_ns / (double)stats->compute_ns;

		const double workers =
			load_relaxed(&crew->pool->cpus) * (1 + stats->wait_ratio) + 0.5;

		stats->implied_workers =
			workers < RINGPOOL_MAX_WORKERS ? (uint32_t)workers : RINGPOOL_MAX_WORKERS;
	}
}

static struct ringpool_crew_stats read_crew(const struct crew *crew)
{
	struct ringpool_crew_stats stats = {
		.refused = crew_count(crew, COUNT_REFUSED),
		.saturated = crew_count(crew, COUNT_SATURATED),
		.discarded_oldest = crew_count(crew, COUNT_DISCARDED_OLDEST),
		.shed = crew_count(crew, COUNT_SHED),
		.caller_ran = crew_count(crew, COUNT_CALLER_RAN),
		.blocked = crew_count(crew, COUNT_BLOCKED),
		.block_timeouts = crew_count(crew, COUNT_BLOCK_TIMEOUTS),
		.backoff_retries = crew_count(crew, COUNT_BACKOFF_RETRIES),
		.extra_workers = crew_count(crew, COUNT_EXTRA_WORKERS),
	};

	read_jobs(crew, &stats);
	read_workers(crew, &stats);
	return stats;
}

static struct ringpool_crew_stats read_tasks(struct run_queue *queue)
{
	const struct crew *const crew = &queue->crew;
	struct ringpool_crew_stats stats = read_crew(crew);

	stats.scheduled = min_u64(job_queue_length(&queue->timetable), stats.queued);
	stats.queued -= stats.scheduled;
	stats.queued_urgent = job_queue_length(&queue->classes.urgent);
	stats.queued_background = job_queue_length(&queue->classes.background);
	stats.running_background = atomic_load(&crew->quotas.capped);
	stats.behind_keys = crew_behind_keys(crew);
	stats.overloaded = atomic_load(&crew->overloaded);
	if (stats.behind_keys)
		keys_find_longest(queue, &stats);
	return stats;
}

int ringpool_get_stats(struct ringpool *pool, struct ringpool_stats *stats)
{
	const int err = stats ? pool_check(pool) : -EINVAL;

	if (!err)
		*stats = (struct ringpool_stats){.tasks = read_tasks(run_queue_of(pool->tasks)),
						 .io = read_crew(pool->io)};
	return err;
}
