#include "tasks/take.h"

enum attempt_result {
	TOOK,
	LANE_EMPTY,
	LANE_LOCKED,
	TOO_NEW,
	OTHER_IS_OLDER, /* it may be: `taker->lane` has become that one */
};

static const struct stripe_set *lanes_for(const struct taker *taker)
{
	return taker->is_worker ? &taker->queue->marked : &taker->queue->crew.pool->used_stripes;
}

static bool may_take_from(const struct taker *taker, unsigned number)
{
	return taker->is_worker || number != SCHEDULED_LANE;
}

static uint64_t stamp_of_front(const struct lane *lane, const struct front *front)
{
	return front->job ? front->job->task.stamp : slab_stamp(lane->first, front->from);
}

/* Returns the lowest hint among the other lanes that have tasks, or NEVER. */
static uint64_t oldest_elsewhere(const struct taker *taker, unsigned *where)
{
	uint64_t oldest = NEVER;

	stripe_set_for_each (number, lanes_for(taker)) {
		const struct lane *const lane = &taker->queue->lanes[number];
		const uint64_t hint = number == taker->lane ? NEVER : atomic_load(&lane->oldest);

		if (hint < oldest && may_take_from(taker, number) && !lane_is_empty(lane)) {
			oldest = hint;
			*where = number;
		}
	}
	return oldest;
}

/* Cuts the front down to what no other lane's task precedes. False if that is nothing.
 *
 * The other lanes are read after the front, so a task that was accepted before any of it is seen. A
 * lane's hint can only be too low. That costs an attempt, which brings it up to date. */
static bool keep_oldest(struct taker *taker, struct lane *lane, struct front *front)
{
	const uint64_t stamp = stamp_of_front(lane, front);
	unsigned rival = 0;
	const uint64_t bound = oldest_elsewhere(taker, &rival);

	if (bound == NEVER)
		return true;
	atomic_store(&lane->oldest, stamp);
	if (stamp > bound) {
		taker->lane = rival;
		return false;
	}
	for (uint64_t position = front->from + 1; position < front->to; position++)
		if (slab_stamp(lane->first, position) > bound)
			front->to = position;
	return true;
}

/* Returns a slab for slab_put(), or NULL. */
static struct slab *point_cursor(struct cursor *cursor, struct lane *lane, uint64_t to)
{
	struct slab *const before = cursor->slab;

	lock_assert_held(&lane->jobs.lock);
	*cursor = (struct cursor){lane, lane->first, to};
	if (before == lane->first)
		return NULL;
	atomic_fetch_add(&lane->first->refs, 1);
	return before;
}

static ALWAYS_INLINE bool take_cell(const struct taker *taker, struct work *work)
{
	uint64_t position;

	if (!taker->cursor.to || !cursor_take(&taker->cursor, &work->cell, &position))
		return false;
	work->job = NULL;
	work->since = pool_times_jobs(taker->queue->crew.pool)
			      ? taker->cursor.slab->since[position % SLAB_CELLS]
			      : 0;
	return true;
}

/* After one with a key, the next probably has one too, and there is a task's time to fetch it. */
static ALWAYS_INLINE void unlink_front(struct run_queue *queue, struct job_queue *list,
				       struct job *job)
{
	job_queue_unlink(list, job);
	if (unlikely(job->is.keyed) && (job = job_queue_first(list))) {
		prefetch_to_write((uintptr_t)&job->task.key_waiters);
		keys_prefetch(&queue->keys, job->pub.key);
	}
}

/* Takes the first job of the taker's lane, or points the cursor at its first cells. */
static ALWAYS_INLINE enum attempt_result claim_front(struct taker *taker, bool refreshes,
						     struct job **job)
{
	struct lane *const lane = opaque(&taker->queue->lanes[taker->lane]);
	enum attempt_result result = TOOK;
	struct slab *spent = NULL;
	struct slab *left = NULL;
	struct front front;

	taker_end_turn(taker);
	if (!(taker->is_worker ? lock_try(&lane->jobs.lock) : lock_take_or_skip(&lane->jobs.lock)))
		return LANE_LOCKED;

	bool found = lane_front(lane, &front, &spent);

	if (!found && refreshes) {
		lane_refresh(lane);
		found = lane_front(lane, &front, &spent);
	}
	if (!taker->is_worker)
		front.to = min_u64(front.to, front.from + 1);
	if (!found)
		result = LANE_EMPTY;
	else if (taker->ordered && !(taker->is_worker && taker_has_one_lane(taker)) &&
		 !keep_oldest(taker, lane, &front))
		result = OTHER_IS_OLDER;
	else if (!taker->is_worker && stamp_of_front(lane, &front) > taker->until)
		result = TOO_NEW;
	else if (front.job)
		unlink_front(taker->queue, &lane->jobs, front.job);
	else
		left = point_cursor(&taker->cursor, lane, front.to);
	lock_release(&lane->jobs.lock);
	if (unlikely(spent || left)) {
		slab_put(&taker->queue->spares, spent);
		slab_put(&taker->queue->spares, left);
	}
	*job = front.job;
	return result;
}

/* Others may have gone to sleep because the lane was locked. A worker that took nothing goes on
 * searching, and so answers for them. */
static ALWAYS_INLINE enum attempt_result attempt(struct taker *taker, bool refreshes,
						 struct work *work)
{
	enum attempt_result result;

	do
		result = claim_front(taker, refreshes, &work->job);
	while (result == TOOK && !work->job && !take_cell(taker, work));
	if (result == TOOK || !taker->is_worker)
		run_queue_summon(&taker->queue->crew);
	return result;
}

/* Unmark, then look again. Pairs with push-then-look in after_push(). False if it is not empty. */
static bool unmark(struct run_queue *queue, unsigned number)
{
	stripe_set_remove(&queue->marked, number);
	race_point();
	if (lane_is_empty(&queue->lanes[number]))
		return true;
	stripe_set_add(&queue->marked, number);
	return false;
}

static bool give_turn(struct taker *taker, unsigned number, struct work *work)
{
	for (taker->lane = number;;) {
		const enum attempt_result result = attempt(taker, true, work);

		if (result == TOOK || result == LANE_LOCKED || result == TOO_NEW)
			return result == TOOK;
		if (result == OTHER_IS_OLDER)
			continue;
		if (taker->lane == number && (!taker->is_worker || unmark(taker->queue, number)))
			return false;
		taker->lane = number;
	}
}

bool taker_search(struct taker *taker, struct work *work)
{
	const struct stripe_set *const lanes = lanes_for(taker);
	const unsigned start = taker->other + 1;

	if (taker->lane != taker->own && stripe_set_has(lanes, taker->own) &&
	    give_turn(taker, taker->own, work))
		return true;
	for (unsigned wrapped = 0; wrapped <= 1; wrapped++) {
		const unsigned end = wrapped ? start : STRIPES;

		for (unsigned number = stripe_set_next(lanes, wrapped ? 0 : start); number < end;
		     number = stripe_set_next(lanes, number + 1)) {
			if (give_turn(taker, number, work)) {
				taker->other = number;
				return true;
			}
		}
	}
	return false;
}

ALWAYS_INLINE bool taker_continue(struct taker *taker, struct work *work)
{
	return take_cell(taker, work) || attempt(taker, false, work) == TOOK;
}

void taker_rest(struct taker *taker)
{
	slab_put(&taker->queue->spares, taker->cursor.slab);
	taker->cursor = (struct cursor){0};
}

bool run_queue_take_oldest(struct run_queue *queue, uint64_t until, struct work *work)
{
	struct taker taker = {.queue = queue, .ordered = true, .until = until};
	bool took = false;

	stripe_set_for_each (number, lanes_for(&taker)) {
		took = may_take_from(&taker, number) && !lane_is_empty(&queue->lanes[number]) &&
		       give_turn(&taker, number, work);
		if (took)
			break;
	}
	taker_rest(&taker);
	return took;
}
