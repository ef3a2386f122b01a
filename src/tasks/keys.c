#include "tasks/keys.h"

#include "crew/complete.h"
#include "tasks/run_queue.h"
#include "tasks/stamp.h"

#include <stdlib.h>

void keys_init(struct keys *keys, struct wheel *deadlines, struct job *(*buckets)[SHARD_BUCKETS])
{
	keys->seed = clock_now();
	keys->first_buckets = buckets;
	for (unsigned number = 0; number < KEY_SHARDS; number++) {
		struct key_shard *const shard = &keys->shards[number];

		job_queue_init_counted(&shard->waiting, &deadlines[number]);
		key_table_init(&shard->table, buckets[number], SHARD_BUCKETS, keys->seed);
	}
}

void keys_destroy(struct keys *keys)
{
	for (unsigned number = 0; number < KEY_SHARDS; number++)
		key_table_destroy(&keys->shards[number].table);
}

static inline struct key_shard *shard_for(struct keys *keys, uint64_t key)
{
	return &keys->shards[keys_shard_number(keys, key)];
}

static inline uint64_t shard_bit(const struct keys *keys, const struct key_shard *shard)
{
	return UINT64_C(1) << (shard - keys->shards);
}

static inline struct key_shard *use_shard(struct keys *keys, uint64_t key)
{
	struct key_shard *const shard = shard_for(keys, key);

	if (unlikely(!(atomic_load(&keys->used) & shard_bit(keys, shard))))
		atomic_fetch_or(&keys->used, shard_bit(keys, shard));
	return shard;
}

/* Another core had them last. The benchmark's rows with many keys show the worth. */
ALWAYS_INLINE void keys_prefetch(struct keys *keys, uint64_t key)
{
	const unsigned number = keys_shard_number(keys, key);

	prefetch_to_write((uintptr_t)&keys->shards[number].waiting.lock);
	prefetch_to_write((uintptr_t)&keys->shards[number].table);
	prefetch_to_write(
		(uintptr_t)&keys->first_buckets[number][key_hash(key, keys->seed) % SHARD_BUCKETS]);
}

NOINLINE static void leave_shard_to_supervisor(struct run_queue *queue,
					       const struct key_shard *shard)
{
	if (!(atomic_load(&queue->keys.for_supervisor) & shard_bit(&queue->keys, shard)))
		atomic_fetch_or(&queue->keys.for_supervisor, shard_bit(&queue->keys, shard));
	pool_call_supervisor(queue->crew.pool);
}

static inline void unlock_shard(struct run_queue *queue, struct key_shard *shard)
{
	const bool fits = key_table_fits(&shard->table);

	lock_release(&shard->waiting.lock);
	if (unlikely(!fits))
		leave_shard_to_supervisor(queue, shard);
}

/* False, and it has no lock, if a new task must not go ahead of the supervisor's. */
static inline bool lock_for_new_task(struct key_shard *shard)
{
	if (unlikely(!lock_take_or_skip(&shard->waiting.lock)))
		return false;
	if (likely(intake_is_empty(&shard->arrivals)))
		return true;
	lock_release(&shard->waiting.lock);
	return false;
}

static inline void count_background(struct run_queue *queue, const struct job *waiter, int change)
{
	if (unlikely(job_class(waiter) == CLASS_BACKGROUND))
		atomic_fetch_add(&queue->crew.quotas.behind_keys, (uint64_t)change);
}

/* For a task that has just got its key. */
static inline void move_on(struct run_queue *queue, struct job *job, unsigned lane)
{
	self_count(&queue->crew, COUNT_KEY_TURNS);
	run_queue_push_ready(queue, run_queue_begin_ready(queue, job, lane), job);
}

/* Returns whether the task has its key at once. */
static inline bool join_key(struct run_queue *queue, struct key_shard *shard, struct job *job,
			    unsigned lane)
{
	struct job *const holder = key_table_join(&shard->table, job);

	if (holder == job) {
		job->task.key_waiters = 0;
		move_on(queue, job, lane);
		return true;
	}
	holder->task.key_waiters++;
	job->task.stamp = stamp_outside_lanes(&queue->sole_submitter);
	count_background(queue, job, 1);
	job_queue_link(&shard->waiting, job);
	return false;
}

/* Returns whether another task has moved on. If so, `*deadline` becomes that task's. */
static inline bool leave_key(struct run_queue *queue, struct key_shard *shard, struct job *job,
			     uint64_t *deadline)
{
	const bool had_key = key_table_holder(&shard->table, job->pub.key) == job;
	struct job *const holder = key_table_leave(&shard->table, job);

	job->is.keyed = false;
	if (!holder)
		return false;
	holder->task.key_waiters = (had_key ? job : holder)->task.key_waiters - 1;
	count_background(queue, had_key ? holder : job, -1);

	/* Whoever has taken the new holder out of the list is about to end it. */
	if (!had_key || load_relaxed(&holder->queue) != &shard->waiting) {
		self_count(&queue->crew, COUNT_KEY_TURNS);
		return false;
	}
	*deadline = holder->deadline;
	job_queue_unlink_to_move(&shard->waiting, holder);
	move_on(queue, holder, self_stripe(queue->crew.pool));
	return true;
}

ALWAYS_INLINE void keys_begin_push(struct run_queue *queue, struct job *job)
{
	job->is.keyed = true;
	self_count(&queue->crew, COUNT_KEY_WAITS);
	job_queue_begin_push(&use_shard(&queue->keys, job->pub.key)->waiting, job);
}

void keys_undo_push(struct run_queue *queue, struct job *job)
{
	job->is.keyed = false;
	self_count(&queue->crew, COUNT_KEY_TURNS);
}

ALWAYS_INLINE void keys_push(struct run_queue *queue, struct job *job, unsigned lane)
{
	struct key_shard *const shard = shard_for(&queue->keys, job->pub.key);
	const uint64_t deadline = job->deadline;
	bool ready = false;

	if (likely(lock_for_new_task(shard))) {
		ready = join_key(queue, shard, job, lane);
		unlock_shard(queue, shard);
	} else {
		intake_push(&shard->arrivals, &job->link);
		leave_shard_to_supervisor(queue, shard);
	}
	if (ready)
		run_queue_announce(queue, deadline, true);
	else
		run_queue_announce_held(queue, deadline);
}

bool keys_take(struct run_queue *queue, struct job *job)
{
	struct key_shard *const shard = use_shard(&queue->keys, job->pub.key);

	if (!lock_for_new_task(shard))
		return false;
	job->is.keyed = !key_table_holder(&shard->table, job->pub.key);
	if (job->is.keyed) {
		key_table_join(&shard->table, job);
		job->task.key_waiters = 0;
	}
	unlock_shard(queue, shard);
	return job->is.keyed;
}

bool keys_is_taken(struct crew *tasks, uint64_t key)
{
	struct key_shard *const shard = shard_for(&run_queue_of(tasks)->keys, key);

	if (!lock_for_new_task(shard))
		return true;

	const bool taken = key_table_holder(&shard->table, key);

	lock_release(&shard->waiting.lock);
	return taken;
}

/* A worker that is between tasks searches next, and wakes another only if it takes something else.
 * So a key's tasks stay on one worker, and start no second one. */
static inline void leave_and_unlock(struct run_queue *queue, struct key_shard *shard,
				    struct job *job)
{
	uint64_t deadline = NEVER;
	const bool moved = leave_key(queue, shard, job, &deadline);

	unlock_shard(queue, shard);
	if (moved)
		run_queue_announce(queue, deadline, self.task || !self_seat_in(&queue->crew));
}

bool keys_leave(struct run_queue *queue, struct job *job)
{
	struct key_shard *const shard = shard_for(&queue->keys, job->pub.key);

	if (!lock_take_or_skip(&shard->waiting.lock))
		return false;
	leave_and_unlock(queue, shard, job);
	return true;
}

/* A job must leave the table before it completes, since it may then be freed. But the key's next
 * task must not complete first. So a flag is up in between, which that one waits for. */
bool keys_complete(struct job *job, enum ringpool_outcome outcome, int64_t result)
{
	struct run_queue *const queue = run_queue_of(job_crew(job));
	struct ringpool *const pool = queue->crew.pool;
	struct key_shard *const shard = shard_for(&queue->keys, job->pub.key);
	_Atomic bool *const completing =
		outcome == RINGPOOL_RAN
			? &shard->completing[key_hash(job->pub.key, queue->keys.seed) %
					     ARRAY_SIZE(shard->completing)]
			: NULL;

	if (unlikely(!lock_take_or_skip(&shard->waiting.lock)))
		return false;
	if (completing && unlikely(load_acquire(completing))) {
		lock_release(&shard->waiting.lock);
		return false;
	}
	if (completing)
		store_relaxed(completing, true);
	leave_and_unlock(queue, shard, job);
	pool_enter(pool, HOLD_MEMORY);
	race_point();
	job_complete(job, outcome, result);
	if (completing)
		store_release(completing, false);
	pool_leave(pool, HOLD_MEMORY);
	return true;
}

void keys_find_longest(struct keys *keys, struct ringpool_crew_stats *stats)
{
	for (struct key_shard *shard = keys->shards; shard < keys->shards + KEY_SHARDS; shard++) {
		if (job_queue_length(&shard->waiting) <= stats->longest_key_queue ||
		    !lock_take_or_skip(&shard->waiting.lock))
			continue;
		for (struct job *job = NULL; (job = key_table_next(&shard->table, job));) {
			if (job->task.key_waiters > stats->longest_key_queue) {
				stats->longest_key_queue = job->task.key_waiters;
				stats->longest_key = job->pub.key;
			}
		}
		lock_release(&shard->waiting.lock);
	}
}

/* They have missed the looks that a submit takes after its push: at the alarm and the phase. */
static void admit_arrivals_and_unlock(struct run_queue *queue, struct key_shard *shard)
{
	struct ringpool *const pool = queue->crew.pool;
	uint64_t deadline = NEVER;
	struct list arrivals;

	list_init(&arrivals);
	intake_drain(&shard->arrivals, &arrivals);
	for (struct job *job; (job = job_pop(&arrivals));) {
		deadline = min_u64(deadline, job->deadline);
		join_key(queue, shard, job, self_stripe(pool));
	}
	lock_release(&shard->waiting.lock);
	run_queue_announce(queue, deadline, true);
	if (pool_phase(pool) != PHASE_RUNNING)
		pool_ask_for_sweep(pool);
}

static bool fit_shard(struct key_shard *shard)
{
	if (!lock_take_or_skip(&shard->waiting.lock))
		return false;

	const bool fits = key_table_fits(&shard->table);
	struct key_buckets planned = key_table_plan(&shard->table);

	lock_release(&shard->waiting.lock);
	if (fits)
		return true;
	key_buckets_allocate(&planned);
	if (!lock_take_or_skip(&shard->waiting.lock)) {
		free(planned.buckets);
		return false;
	}

	void *const old = key_table_resize(&shard->table, planned);

	lock_release(&shard->waiting.lock);
	free(old);
	return true;
}

static bool supervise_shard(struct run_queue *queue, struct key_shard *shard)
{
	if (!intake_is_empty(&shard->arrivals)) {
		if (!lock_take_or_skip(&shard->waiting.lock))
			return false;
		admit_arrivals_and_unlock(queue, shard);
	}
	return fit_shard(shard);
}

uint64_t keys_supervise(struct run_queue *queue)
{
	struct keys *const keys = &queue->keys;
	uint64_t unfinished = 0;

	if (!atomic_load(&keys->for_supervisor))
		return NEVER;
	for (uint64_t bits = atomic_exchange(&keys->for_supervisor, 0); bits; bits &= bits - 1) {
		struct key_shard *const shard = &keys->shards[__builtin_ctzll(bits)];

		if (!supervise_shard(queue, shard))
			unfinished |= shard_bit(keys, shard);
	}
	atomic_fetch_or(&keys->for_supervisor, unfinished);
	return unfinished ? deadline_after(TRY_AGAIN_IN) : NEVER;
}
