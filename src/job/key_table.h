/* Who has each key, and who waits for it: a chained hash table of the holders, with a ring of
 * waiters for each. Its entries are the jobs themselves, so only a resize needs memory. It has no
 * lock of its own. */
#pragma once

#include "job/job.h"

struct key_table {
	struct job **buckets;
	uint32_t size; /* a power of two */
	uint32_t first_size;
	uint64_t count; /* of holders */
	uint64_t seed;  /* keys may be a client's choice */
	struct job **first_buckets;
};

/* A table uses the low half. */
static inline uint64_t key_hash(uint64_t key, uint64_t seed)
{
	const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t hash = (key ^ seed) * odd;

	hash = (hash ^ hash >> 32) * odd;
	return hash ^ hash >> 32;
}

/* `buckets` are zeroed, and stay the caller's. The table never has fewer. */
void key_table_init(struct key_table *table, struct job **buckets, uint32_t size, uint64_t seed)
	SYMBOL(key_table_init);
void key_table_destroy(struct key_table *table) SYMBOL(key_table_destroy);

/* NULL if the key is free. */
struct job *key_table_holder(const struct key_table *table, uint64_t key) SYMBOL(key_table_holder);

/* Each returns the holder of the job's key afterwards, which after a leave may be NULL. */
struct job *key_table_join(struct key_table *table, struct job *job) SYMBOL(key_table_join);
struct job *key_table_leave(struct key_table *table, struct job *job) SYMBOL(key_table_leave);

/* Gives a job's position to another with the same key. */
struct job *key_table_replace(struct key_table *table, struct job *job, struct job *heir)
	SYMBOL(key_table_replace);

/* The holder after `job`, or with NULL the first, in no order. */
struct job *key_table_next(const struct key_table *table, struct job *job) SYMBOL(key_table_next);

/* Each step along a chain misses the cache, and so a table is kept sparse. */
static inline bool key_table_fits(const struct key_table *table)
{
	return table->count <= table->size / 2 &&
	       (table->size == table->first_size || table->count >= table->size / 32);
}

/* A resize has three steps, so that a lock need be held only for the first and the last. Without
 * the memory, the chains just get longer. */
struct key_buckets {
	struct job **buckets; /* NULL if there is no memory */
	uint32_t size;        /* 0 for the first ones */
};

struct key_buckets key_table_plan(const struct key_table *table) SYMBOL(key_table_plan);
void key_buckets_allocate(struct key_buckets *planned) SYMBOL(key_buckets_allocate);

/* Returns memory for free(). */
void *key_table_resize(struct key_table *table, struct key_buckets planned)
	SYMBOL(key_table_resize);
