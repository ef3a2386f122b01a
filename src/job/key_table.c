#include "job/key_table.h"

#include <stdlib.h>

#define MOST_BUCKETS (1U << 30)

static inline union key_link *link_of(struct job *job)
{
	return job->op.name == OP_TASK ? &job->task.by_key : &job->by_key;
}

static inline uint32_t bucket_number(const struct key_table *table, uint64_t key)
{
	return (uint32_t)key_hash(key, table->seed) & (table->size - 1);
}

/* The pointer to the key's holder, or the NULL at the end of its chain. */
static inline struct job **slot_of(const struct key_table *table, uint64_t key)
{
	struct job **slot = &table->buckets[bucket_number(table, key)];

	while (*slot && (*slot)->pub.key != key)
		slot = &link_of(*slot)->chain;
	return slot;
}

void key_table_init(struct key_table *table, struct job **buckets, uint32_t size, uint64_t seed)
{
	*table = (struct key_table){.buckets = buckets,
				    .size = size,
				    .seed = seed,
				    .first_buckets = buckets,
				    .first_size = size};
}

void key_table_destroy(struct key_table *table)
{
	if (table->buckets != table->first_buckets)
		free(table->buckets);
}

ALWAYS_INLINE struct job *key_table_holder(const struct key_table *table, uint64_t key)
{
	return *slot_of(table, key);
}

static inline void wait_before(struct job *job, struct job *newer)
{
	struct job *const older = link_of(newer)->older;

	*link_of(job) = (union key_link){.older = older, .newer = newer};
	link_of(older)->newer = link_of(newer)->older = job;
}

static inline void stop_waiting(struct job *holder, struct job *waiter)
{
	const union key_link link = *link_of(waiter);

	if (link_of(holder)->oldest_waiter == waiter)
		link_of(holder)->oldest_waiter = link.newer == waiter ? NULL : link.newer;
	link_of(link.older)->newer = link.newer;
	link_of(link.newer)->older = link.older;
}

ALWAYS_INLINE struct job *key_table_join(struct key_table *table, struct job *job)
{
	struct job **const slot = slot_of(table, job->pub.key);

	if (!*slot) {
		*link_of(job) = (union key_link){0};
		*slot = job;
		table->count++;
	} else if (link_of(*slot)->oldest_waiter) {
		wait_before(job, link_of(*slot)->oldest_waiter);
	} else {
		*link_of(job) = (union key_link){.older = job, .newer = job};
		link_of(*slot)->oldest_waiter = job;
	}
	return *slot;
}

ALWAYS_INLINE struct job *key_table_leave(struct key_table *table, struct job *job)
{
	struct job **const slot = slot_of(table, job->pub.key);

	assert(*slot);
	if (*slot != job) {
		stop_waiting(*slot, job);
		return *slot;
	}

	struct job *const heir = link_of(job)->oldest_waiter;

	if (heir) {
		stop_waiting(job, heir);
		*link_of(heir) = *link_of(job);
		*slot = heir;
	} else {
		*slot = link_of(job)->chain;
		table->count--;
	}
	return heir;
}

struct job *key_table_replace(struct key_table *table, struct job *job, struct job *heir)
{
	struct job **const slot = slot_of(table, job->pub.key);

	assert(*slot);
	if (*slot == job) {
		*link_of(heir) = *link_of(job);
		*slot = heir;
	} else {
		wait_before(heir, link_of(job)->newer);
		stop_waiting(*slot, job);
	}
	return *slot;
}

struct job *key_table_next(const struct key_table *table, struct job *job)
{
	struct job *next = job ? link_of(job)->chain : NULL;

	for (uint32_t i = job ? bucket_number(table, job->pub.key) + 1 : 0;
	     !next && i < table->size; i++)
		next = table->buckets[i];
	return next;
}

struct key_buckets key_table_plan(const struct key_table *table)
{
	uint32_t size = table->first_size;

	while (size < 4 * table->count && size < MOST_BUCKETS)
		size *= 2;
	return (struct key_buckets){.size = size > table->first_size ? size : 0};
}

void key_buckets_allocate(struct key_buckets *planned)
{
	if (planned->size)
		planned->buckets = calloc(planned->size, sizeof(struct job *));
}

void *key_table_resize(struct key_table *table, struct key_buckets planned)
{
	const struct key_buckets old = {table->buckets, table->size};

	if (!planned.size)
		planned = (struct key_buckets){table->first_buckets, table->first_size};
	if (!planned.buckets || planned.buckets == old.buckets)
		return NULL;
	table->buckets = planned.buckets;
	table->size = planned.size;
	for (uint32_t i = 0; i < old.size; i++) {
		for (struct job *job; (job = old.buckets[i]);) {
			struct job **const bucket =
				&table->buckets[bucket_number(table, job->pub.key)];

			old.buckets[i] = link_of(job)->chain;
			link_of(job)->chain = *bucket;
			*bucket = job;
		}
	}
	return old.buckets == table->first_buckets ? NULL : old.buckets;
}
