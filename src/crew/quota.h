/* Places for the jobs that are not ordinary. Each sort has a count of its own, beside the crew's:
 *
 * - An urgent job that finds the crew saturated takes one of the reserve instead.
 * - A background task takes a place of the crew's, and also one of its class's share.
 * - A scheduled task takes none. It is only counted, and never refused.
 *
 * No call here takes a lock. Those that give something back offer it to those who wait, as
 * places_return() does. */
#pragma once

#include "job/job.h"

struct quotas {
	alignas(CACHE_LINE) _Atomic int64_t used[QUOTAS];
	_Atomic uint64_t background_behind_keys;
	_Atomic uint32_t capped; /* workers that run a background task: see tasks/classes.h */
};

/* How many workers may run background tasks at once. */
uint32_t quota_background_cap(const struct crew *crew) SYMBOL(quota_background_cap);

/* How many of those do not. */
uint32_t quota_workers_to_spare(const struct crew *crew) SYMBOL(quota_workers_to_spare);

/* Whether as many are running, or ready to. */
bool quota_background_is_at_cap(const struct crew *crew) SYMBOL(quota_background_is_at_cap);

/* As places_take(), for any job. */
bool quota_take_place(struct crew *crew, struct job *job) SYMBOL(quota_take_place);

/* As places_return(), for a job that has a quota. */
void quota_return_place(struct crew *crew, struct job *job) SYMBOL(quota_return_place);

/* Takes only from the quota of the job's class, whoever else waits for it. */
bool quota_take(struct crew *crew, struct job *job) SYMBOL(quota_take);

/* Gives back only that. */
void quota_return(struct crew *crew, struct job *job) SYMBOL(quota_return);

/* Takes from a quota, even above its size. */
void quota_force(struct crew *crew, struct job *job, enum quota quota) SYMBOL(quota_force);

/* Gives a discarded job's place to one of the same class or a higher. NULL is a cell. */
void quota_pass_place(struct crew *crew, struct job *from, struct job *to) SYMBOL(quota_pass_place);

/* How much is left of a class's quota. The ordinary class has none. */
int64_t quota_left(const struct crew *crew, enum job_class rank) SYMBOL(quota_left);

/* How many more jobs of a class the crew would take. It may be negative. */
int64_t quota_room(const struct crew *crew, enum job_class rank) SYMBOL(quota_room);

/* The jobs that places_in_use() does not count. */
static inline int64_t quota_placeless(const struct quotas *quotas)
{
	return atomic_load(&quotas->used[QUOTA_URGENT]) +
	       atomic_load(&quotas->used[QUOTA_SCHEDULED]);
}
