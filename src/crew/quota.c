#include "crew/quota.h"

#include "crew/self.h"

static const enum quota quota_of[CLASSES] = {
	[CLASS_URGENT] = QUOTA_URGENT,
	[CLASS_BACKGROUND] = QUOTA_BACKGROUND,
};

uint32_t quota_background_cap(const struct crew *crew)
{
	const uint32_t given = atomic_load(&crew->limits.background_workers);

	return given ? given : (uint32_t)max_u64(load_relaxed(&crew->pool->cpus) / 2, 1);
}

uint32_t quota_workers_to_spare(const struct crew *crew)
{
	return (uint32_t)sub_or_zero(quota_background_cap(crew), atomic_load(&crew->quotas.capped));
}

static uint64_t background_ready(const struct crew *crew, int64_t used)
{
	return sub_or_zero((uint64_t)used, atomic_load(&crew->quotas.background_behind_keys));
}

bool quota_background_is_at_cap(const struct crew *crew)
{
	return !quota_workers_to_spare(crew) ||
	       background_ready(crew, atomic_load(&crew->quotas.used[QUOTA_BACKGROUND])) >=
		       quota_background_cap(crew);
}

struct background_room {
	int64_t in_queue; /* for tasks that would have to wait */
	int64_t at_once;  /* for those that could start */
};

/* It goes by places and not by what has started, so it does not matter how slowly workers wake.
 * Take 4 workers, a cap of 2, and 3 other tasks: that leaves 1 worker. Of 3 background tasks, 1 has
 * or will have that, and 2 count against their half of the queue. */
static struct background_room background_room(const struct crew *crew, int64_t used)
{
	const uint64_t ready = background_ready(crew, used);
	const uint64_t all_ready =
		sub_or_zero((uint64_t)places_in_use(crew), crew_behind_keys(crew));
	const uint64_t not_for_others =
		sub_or_zero(roster_limit(crew), sub_or_zero(all_ready, ready));
	const uint64_t workers = min_u64(max_u64(atomic_load(&crew->quotas.capped), not_for_others),
					 quota_background_cap(crew));
	const int64_t queued = used - (int64_t)min_u64(ready, workers);

	return (struct background_room){
		atomic_load(&crew->limits.queue_limit) / 2 - queued,
		(int64_t)min_u64(sub_or_zero(workers, ready), quota_workers_to_spare(crew))};
}

/* While some wait for keys the next may too, and so it counts only on the queue. */
int64_t quota_left(const struct crew *crew, enum job_class rank)
{
	const int64_t used = atomic_load(&crew->quotas.used[quota_of[rank]]);

	if (rank != CLASS_BACKGROUND)
		return rank == CLASS_URGENT ? atomic_load(&crew->limits.urgent_places) - used : 0;

	const struct background_room room = background_room(crew, used);

	return room.in_queue +
	       (atomic_load(&crew->quotas.background_behind_keys) ? 0 : room.at_once);
}

int64_t quota_room(const struct crew *crew, enum job_class rank)
{
	const int64_t places = places_free(crew);
	const int64_t left = quota_left(crew, rank);

	if (rank == CLASS_BACKGROUND)
		return places < left ? places : left;
	return (places > 0 ? places : 0) + (left > 0 ? left : 0);
}

static bool fits_quota(struct crew *crew, const struct job *job, int64_t used)
{
	if (job_class(job) == CLASS_URGENT)
		return used < atomic_load(&crew->limits.urgent_places);
	if (used < atomic_load(&crew->limits.queue_limit) / 2)
		return true;

	const struct background_room room = background_room(crew, used);

	return room.in_queue > 0 ||
	       (room.at_once && !(job->pub.key && crew->type->key_is_taken(crew, job->pub.key)));
}

/* It refuses only if the count was the same before and after it looked at the rest. */
bool quota_take(struct crew *crew, struct job *job)
{
	const enum quota quota = quota_of[job_class(job)];

	for (int64_t used = atomic_load(&crew->quotas.used[quota]);;) {
		const bool fits = fits_quota(crew, job, used);

		race_point();
		if (atomic_compare_exchange_strong(&crew->quotas.used[quota], &used, used + fits)) {
			job->is.quota = fits ? quota : QUOTA_NONE;
			return fits;
		}
	}
}

void quota_force(struct crew *crew, struct job *job, enum quota quota)
{
	atomic_fetch_add(&crew->quotas.used[quota], 1);
	job->is.quota = quota;
}

void quota_return(struct crew *crew, struct job *job)
{
	atomic_fetch_sub(&crew->quotas.used[job->is.quota], 1);
	job->is.quota = QUOTA_NONE;
	places_offer(crew);
}

/* Blocked submitters have no part of a quota yet, so a newcomer must not push in ahead of them. */
NOINLINE bool quota_take_place(struct crew *crew, struct job *job)
{
	const enum job_class rank = job_class(job);

	if (job->kind == KIND_SCHEDULED) {
		quota_force(crew, job, QUOTA_SCHEDULED);
		return true;
	}
	if (rank != CLASS_BACKGROUND)
		return places_take(crew) ||
		       (rank == CLASS_URGENT && !line_count(&crew->line, rank) &&
			quota_take(crew, job));
	if (line_count(&crew->line, rank) || !quota_take(crew, job))
		return false;
	if (places_take(crew))
		return true;
	quota_return(crew, job);
	return false;
}

NOINLINE void quota_return_place(struct crew *crew, struct job *job)
{
	if (job->is.quota == QUOTA_BACKGROUND)
		places_return_quietly(crew);
	quota_return(crew, job);
}

void quota_pass_place(struct crew *crew, struct job *from, struct job *to)
{
	if (!from || !from->is.quota)
		return;
	if (job_class(from) != job_class(to)) {
		quota_return(crew, from);
		return;
	}
	to->is.quota = from->is.quota;
	from->is.quota = QUOTA_NONE;
}
