/* Tasks with a key: one at a time, in order.
 *
 * Keys are spread over shards, each with a lock, a table and a list. A task whose key is free takes
 * it and goes to the run queue like any other. The rest wait in the shard's list, where cancels,
 * timeouts and sweeps find them as in any queue, and no worker looks. Whoever ends a key's holder
 * moves the next task on to the run queue.
 *
 * A task can also be pushed onto the list without the lock, and then the next to need the table
 * puts it in. That is for two cases. Tasks wait for the shard's busy key already, so its holder
 * will look when it runs out of them. Or a thread of the host's has the lock, for which a pool's
 * thread does not wait, and then the supervisor looks.
 *
 * The supervisor also resizes the tables, since a submit must not allocate. */
#pragma once

#include <ringpool/stats.h>

#include "job/key_table.h"
#include "job/queue.h"

#define KEY_SHARDS 64
#define SHARD_BUCKETS 256 /* at first */

struct run_queue;

struct key_shard {
	struct job_queue waiting; /* its lock is the shard's */

	alignas(CACHE_LINE) struct key_table table; /* lock */
	_Atomic bool completing[8];                 /* see keys_complete() */

	/* written under the lock: 0, or a key that is held */
	alignas(CACHE_LINE) _Atomic uint64_t busy_key;
};

struct keys {
	/* fixed */
	uint64_t seed;
	struct job *(*first_buckets)[SHARD_BUCKETS];

	/* a bit for each shard */
	_Atomic uint64_t used;
	_Atomic uint64_t for_supervisor;

	struct key_shard shards[KEY_SHARDS];
};

/* Both arrays are zeroed, and have an element for each shard. */
void keys_init(struct keys *keys, struct wheel *deadlines, struct job *(*buckets)[SHARD_BUCKETS])
	SYMBOL(keys_init);
void keys_destroy(struct keys *keys) SYMBOL(keys_destroy);

/* NULL if the list is not a shard's. */
static inline struct key_shard *keys_shard_with(struct keys *keys, struct job_queue *list)
{
	return (uintptr_t)list - (uintptr_t)keys->shards < sizeof(keys->shards)
		       ? container_of(list, struct key_shard, waiting)
		       : NULL;
}

/* Asks for the cache lines that a push or an end with this key will need. */
void keys_prefetch(struct keys *keys, uint64_t key) SYMBOL(keys_prefetch);

/* The two halves of a push, as for a queue. */
void keys_begin_push(struct run_queue *queue, struct job *job) SYMBOL(keys_begin_push);
void keys_push(struct run_queue *queue, struct job *job, unsigned lane) SYMBOL(keys_push);

/* For a task that is not in any queue. False unless its key is free, which it then takes.
 * The caller may have to wait for a thread of the host's. */
bool keys_take(struct run_queue *queue, struct job *job) SYMBOL(keys_take);

/* Lets go of the key of a task that stays live. False as for lock_take_or_skip(). */
bool keys_leave(struct run_queue *queue, struct job *job) SYMBOL(keys_leave);

/* As in struct crew_type. */
bool keys_is_taken(struct crew *tasks, uint64_t key) SYMBOL(keys_is_taken);
bool keys_complete(struct job *job, enum ringpool_outcome outcome, int64_t result)
	SYMBOL(keys_complete);

/* Fills in the longest key. It takes a step for each key in a shard where tasks wait. */
void keys_find_longest(struct run_queue *queue, struct ringpool_crew_stats *stats)
	SYMBOL(keys_find_longest);

/* The supervisor's turn. Returns when the next one is due. */
uint64_t keys_supervise(struct run_queue *queue) SYMBOL(keys_supervise);
