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

		job_queue_init(&shard->waiting, &deadlines[number]);
		key_table_init(&shard->table, buckets[number], SHARD_BUCKETS, keys->seed);
	}
}

void keys_destroy(struct keys *keys)
{
	for (unsigned number = 0; number < KEY_SHARDS; number++)
		key_table_destroy(&keys->shards[number].table);
}

static inline unsigned shard_number(const struct keys *keys, uint64_t key)
{
	return (unsigned)(key_hash(key, keys->seed) >> 32) % KEY_SHARDS;
}

static inline struct key_shard *shard_for(struct keys *keys, uint64_t key)
{
	return &keys->shards[shard_number(keys, key)];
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

/* The last task of a shard was mostly on another core. The benchmark's rows with many keys show the
 * worth. */
ALWAYS_INLINE void keys_prefetch(struct keys *keys, uint64_t key)
{
	const unsigned number = shard_number(keys, key);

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

/* A shard whose lock the caller has, and what must be announced once it lets go. */
struct locked_shard {
	struct run_queue *queue;
	struct key_shard *shard;
	bool has_moved;    /* tasks on to the run queue */
	uint64_t deadline; /* the earliest of theirs */
};

static ALWAYS_INLINE bool lock_shard(struct locked_shard *locked, struct run_queue *queue,
				     struct key_shard *shard)
{
	*locked = (struct locked_shard){queue, shard, false, NEVER};
	return lock_take_or_skip(&shard->waiting.lock);
}

static ALWAYS_INLINE void unlock_shard(const struct locked_shard *locked, bool summons)
{
	const bool fits = key_table_fits(&locked->shard->table);

	lock_release(&locked->shard->waiting.lock);
	if (locked->has_moved)
		run_queue_announce(locked->queue, locked->deadline, summons);
	if (unlikely(!fits))
		leave_shard_to_supervisor(locked->queue, locked->shard);
}

static inline void count_background(struct run_queue *queue, const struct job *waiter, int change)
{
	if (unlikely(job_class(waiter) == CLASS_BACKGROUND) && waiter->kind != KIND_SCHEDULED)
		atomic_fetch_add(&queue->crew.quotas.background_behind_keys, (uint64_t)change);
}

/* For a task that has just got its key, and is not linked. */
static inline void move_on(struct locked_shard *locked, struct job *job, unsigned lane)
{
	struct run_queue *const queue = locked->queue;

	locked->has_moved = true;
	locked->deadline = min_u64(locked->deadline, job->deadline);
	self_count(&queue->crew, COUNT_KEY_TURNS);
	run_queue_push_ready(queue, run_queue_begin_ready(queue, job, lane), job);
}

static void unlink_and_move_on(struct locked_shard *locked, struct job *job)
{
	job_queue_unlink_to_move(&locked->shard->waiting, job);
	move_on(locked, job, self_stripe(locked->queue->crew.pool));
}

/* Returns whether the task has its key at once. */
static ALWAYS_INLINE bool join_key(const struct locked_shard *locked, struct job *job)
{
	struct key_shard *const shard = locked->shard;
	struct job *const holder = key_table_join(&shard->table, job);

	job->task.in_table = true;
	if (holder == job) {
		job->task.key_waiters = 0;
		return true;
	}
	holder->task.key_waiters++;
	count_background(locked->queue, job, 1);
	if (!load_relaxed(&shard->busy_key))
		atomic_store(&shard->busy_key, job->pub.key);
	return false;
}

/* Puts the tasks that were pushed without the lock into the table. They end the list. */
NOINLINE static void enter_pushed(struct locked_shard *locked)
{
	struct job_queue *const list = &locked->shard->waiting;

	job_queue_gather(list);

	struct list *link = list->linked.prev;

	while (link != &list->linked && !container_of(link, struct job, link)->task.in_table)
		link = link->prev;
	for (link = link->next; link != &list->linked;) {
		struct job *const job = container_of(link, struct job, link);

		link = link->next;
		if (join_key(locked, job))
			unlink_and_move_on(locked, job);
	}
}

/* So that a new task goes ahead of none. */
static ALWAYS_INLINE bool lock_for_new_task(struct locked_shard *locked, struct run_queue *queue,
					    struct key_shard *shard)
{
	if (unlikely(!lock_shard(locked, queue, shard)))
		return false;
	if (unlikely(!job_queue_is_empty(&shard->waiting)))
		enter_pushed(locked);
	return true;
}

ALWAYS_INLINE void keys_begin_push(struct run_queue *queue, struct job *job)
{
	job->is.keyed = true;
	job->task.in_table = false;
	self_count(&queue->crew, COUNT_KEY_WAITS);
	job_queue_begin_push(&use_shard(&queue->keys, job->pub.key)->waiting, job);
}

/* Push, then look at the busy key. Pairs with clear-then-gather in look_for_more(). */
static void push_without_lock(struct run_queue *queue, struct key_shard *shard, struct job *job)
{
	const uint64_t key = job->pub.key;
	struct locked_shard locked;

	job->task.stamp = stamp_outside_lanes(&queue->sole_submitter);
	job_queue_push(&shard->waiting, job);
	if (likely(atomic_load(&shard->busy_key) == key))
		return;
	if (lock_for_new_task(&locked, queue, shard))
		unlock_shard(&locked, true);
	else
		leave_shard_to_supervisor(queue, shard);
}

/* A background task must count as behind its key at once, for its class's quota. */
ALWAYS_INLINE void keys_push(struct run_queue *queue, struct job *job, unsigned lane)
{
	struct key_shard *const shard =
		container_of(load_relaxed(&job->queue), struct key_shard, waiting);
	const uint64_t deadline = job->deadline;
	const bool is_busy = load_relaxed(&shard->busy_key) == job->pub.key &&
			     job_class(job) != CLASS_BACKGROUND;
	struct locked_shard locked;

	if (is_busy || !lock_for_new_task(&locked, queue, shard)) {
		push_without_lock(queue, shard, job);
	} else if (join_key(&locked, job)) {
		move_on(&locked, job, lane);
		unlock_shard(&locked, true);
		return;
	} else {
		job->task.stamp = stamp_outside_lanes(&queue->sole_submitter);
		job_queue_link(&shard->waiting, job);
		unlock_shard(&locked, true);
	}
	run_queue_announce_held(queue, deadline);
}

bool keys_take(struct run_queue *queue, struct job *job)
{
	struct locked_shard locked;

	for (unsigned round = 0;
	     !lock_for_new_task(&locked, queue, use_shard(&queue->keys, job->pub.key));)
		back_off(&round);
	job->is.keyed =
		!key_table_holder(&locked.shard->table, job->pub.key) && join_key(&locked, job);
	unlock_shard(&locked, true);
	return job->is.keyed;
}

bool keys_is_taken(struct crew *tasks, uint64_t key)
{
	struct key_shard *const shard = shard_for(&run_queue_of(tasks)->keys, key);

	if (!lock_take_or_skip(&shard->waiting.lock))
		return true;

	const bool taken = key_table_holder(&shard->table, key);

	lock_release(&shard->waiting.lock);
	return taken;
}

/* For the holder of the busy key, when the table shows no other task of it. */
NOINLINE static void look_for_more(struct locked_shard *locked, const struct job *holder)
{
	enter_pushed(locked);
	if (holder->task.key_waiters)
		return;
	/* Clear, then gather. Pairs with push-then-look in push_without_lock(). */
	atomic_store(&locked->shard->busy_key, 0);
	race_point();
	enter_pushed(locked);
}

/* A worker runs the key's next task itself if the run queue would give it nothing else. The
 * benchmark's rows with one key show the worth. */
static bool hand_to_own_worker(const struct locked_shard *locked, struct job *job)
{
	struct run_queue *const queue = locked->queue;

	if (self.task || !self_seat_in(&queue->crew) ||
	    self.generation != load_relaxed(&queue->crew.generation) ||
	    job_class(job) == CLASS_BACKGROUND || job->kind == KIND_SCHEDULED ||
	    classes_are_marked(&queue->classes) || run_queue_has_ordinary(queue))
		return false;
	job_queue_unlink(&locked->shard->waiting, job);
	job->is.sheddable = false;
	self.next_task = job;
	self_count(&queue->crew, COUNT_KEY_TURNS);
	return true;
}

static ALWAYS_INLINE void leave_table(struct locked_shard *locked, struct job *job)
{
	struct key_shard *const shard = locked->shard;
	const bool had_key = key_table_holder(&shard->table, job->pub.key) == job;

	if (had_key && !job->task.key_waiters && load_relaxed(&shard->busy_key) == job->pub.key)
		look_for_more(locked, job);

	struct job *const holder = key_table_leave(&shard->table, job);

	if (!holder)
		return;
	holder->task.key_waiters = (had_key ? job : holder)->task.key_waiters - 1;
	count_background(locked->queue, had_key ? holder : job, -1);

	/* Whoever has taken the new holder out of the list is about to end it. */
	if (!had_key || load_relaxed(&holder->queue) != &shard->waiting)
		self_count(&locked->queue->crew, COUNT_KEY_TURNS);
	else if (!hand_to_own_worker(locked, holder))
		unlink_and_move_on(locked, holder);
}

/* A worker that is between tasks searches next, and wakes another only if it takes something else.
 * So a key's tasks stay on one worker, and start no second one. */
static ALWAYS_INLINE void leave_and_unlock(struct locked_shard *locked, struct job *job)
{
	const struct crew *const tasks = &locked->queue->crew;

	job->is.keyed = false;
	if (likely(job->task.in_table))
		leave_table(locked, job);
	else
		self_count(tasks, COUNT_KEY_TURNS);
	unlock_shard(locked, self.task || !self_seat_in(tasks) || self.next_task);
}

bool keys_leave(struct run_queue *queue, struct job *job)
{
	struct locked_shard locked;

	if (!lock_shard(&locked, queue, shard_for(&queue->keys, job->pub.key)))
		return false;
	leave_and_unlock(&locked, job);
	places_offer(&queue->crew); /* a background submitter may be blocked because of the key */
	return true;
}

/* A job must leave the table before it completes, since it may then be freed. But the key's next
 * task must not complete first. So a flag is up in between, which that one waits for. */
bool keys_complete(struct job *job, enum ringpool_outcome outcome, int64_t result)
{
	struct run_queue *const queue = run_queue_of(job_crew(job));
	struct ringpool *const pool = queue->crew.pool;
	struct key_shard *const shard = shard_for(&queue->keys, job->pub.key);
	const size_t flag =
		key_hash(job->pub.key, queue->keys.seed) % ARRAY_SIZE(shard->completing);
	_Atomic bool *const completing = outcome == RINGPOOL_RAN ? &shard->completing[flag] : NULL;
	struct locked_shard locked;

	if (unlikely(!lock_shard(&locked, queue, shard)))
		return false;
	if (completing && unlikely(load_acquire(completing))) {
		lock_release(&shard->waiting.lock);
		return false;
	}
	if (completing)
		store_relaxed(completing, true);
	leave_and_unlock(&locked, job);
	pool_enter(pool, HOLD_MEMORY);
	if (unlikely(job->is.holds == HOLDS_NOTHING))
		places_offer(&queue->crew); /* as in keys_leave(); any other returns a place */
	else if (unlikely(job->is.holds == HOLDS_DISCARD))
		run_queue_summon(&queue->crew); /* it had no place: see demand_of() */
	race_point();
	job_complete(job, outcome, result);
	if (completing)
		store_release(completing, false);
	pool_leave(pool, HOLD_MEMORY);
	return true;
}

void keys_find_longest(struct run_queue *queue, struct ringpool_crew_stats *stats)
{
	for (unsigned number = 0; number < KEY_SHARDS; number++) {
		struct key_shard *const shard = &queue->keys.shards[number];
		struct locked_shard locked;

		if (job_queue_is_empty(&shard->waiting) ||
		    !lock_for_new_task(&locked, queue, shard))
			continue;
		for (struct job *job = NULL; (job = key_table_next(&shard->table, job));) {
			if (job->task.key_waiters > stats->longest_key_queue) {
				stats->longest_key_queue = job->task.key_waiters;
				stats->longest_key = job->pub.key;
			}
		}
		unlock_shard(&locked, true);
	}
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
	struct locked_shard locked;

	if (!fit_shard(shard) || !lock_for_new_task(&locked, queue, shard))
		return false;
	unlock_shard(&locked, true);
	return true;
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
