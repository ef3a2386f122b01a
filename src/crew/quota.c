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

/* Half of the queue, and the workers that the `used` tasks have or could have at once. Going by
 * places and not by what has started, it does not matter how slowly idle workers wake. */
static int64_t background_share(const struct crew *crew, int64_t used)
{
	const uint32_t queue_limit = atomic_load(&crew->limits.queue_limit);
	const uint64_t others = sub_or_zero((uint64_t)places_in_use(crew), (uint64_t)used);
	const uint64_t workers =
		max_u64(atomic_load(&crew->quotas.capped), sub_or_zero(roster_limit(crew), others));

	return (int64_t)(queue_limit / 2 + min_u64(workers, quota_background_cap(crew)));
}

static int64_t quota_size(const struct crew *crew, enum job_class rank, int64_t used)
{
	if (rank == CLASS_BACKGROUND)
		return background_share(crew, used);
	return rank == CLASS_URGENT ? atomic_load(&crew->limits.urgent_places) : 0;
}

int64_t quota_left(const struct crew *crew, enum job_class rank)
{
	const int64_t used = atomic_load(&crew->quotas.used[quota_of[rank]]);

	return quota_size(crew, rank, used) - used;
}

int64_t quota_room(const struct crew *crew, enum job_class rank)
{
	const int64_t places = places_free(crew);
	const int64_t left = quota_left(crew, rank);

	if (rank == CLASS_BACKGROUND)
		return places < left ? places : left;
	return (places > 0 ? places : 0) + (left > 0 ? left : 0);
}

/* It refuses only if the count was the same before and after the size was worked out. */
bool quota_take(struct crew *crew, struct job *job)
{
	const enum job_class rank = job_class(job);
	_Atomic int64_t *const count = &crew->quotas.used[quota_of[rank]];

	for (int64_t used = atomic_load(count);;) {
		const bool fits = used < quota_size(crew, rank, used);

		race_point();
		if (atomic_compare_exchange_strong(count, &used, used + fits)) {
			job->is.quota = fits ? quota_of[rank] : QUOTA_NONE;
			return fits;
		}
	}
}

void quota_force(struct crew *crew, struct job *job, enum quota quota)
{
	atomic_fetch_add(&crew->quotas.used[quota], 1);
	job->is.quota = quota;
}

static void return_quota(struct crew *crew, struct job *job)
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
	return_quota(crew, job);
	return false;
}

NOINLINE void quota_return_place(struct crew *crew, struct job *job)
{
	if (job->is.quota == QUOTA_BACKGROUND)
		places_return_quietly(crew);
	return_quota(crew, job);
}

void quota_pass_place(struct crew *crew, struct job *from, struct job *to)
{
	if (!from || !from->is.quota)
		return;
	if (job_class(from) != job_class(to)) {
		return_quota(crew, from);
		return;
	}
	to->is.quota = from->is.quota;
	from->is.quota = QUOTA_NONE;
}
