/* Places: which jobs a crew takes in. Unless it says otherwise, each call needs the crew's lock.
 *
 * The places in use are the sum of all tallies. Task workers only ever give places back, so an old
 * sum is an upper bound, and serves until it says that the crew is full. Follow-ups take places
 * without the lock, so the IO crew sums every time. */
#pragma once

#include "crew/roster.h"
#include "os/latch.h"

struct request {
	struct work work;
	bool inside; /* from work that this pool has accepted */
};

/* A blocked submitter. Whoever finds room submits for it, so nobody can push in. */
struct petition {
	const struct request *request;
	struct list link;
	int result;
	bool answered;
	struct latch latch;
};

static inline void crew_set_alarm(struct crew *crew, uint64_t deadline)
{
	if (deadline >= crew->alarm)
		return;
	crew->alarm = deadline;
	crew_strike_later(crew, bell_claim(&crew->commons->supervisor));
}

/* Under the lock, a cancel cannot find the job live and yet miss it in the queue. */
static ALWAYS_INLINE void crew_push(struct crew *crew, const struct work *work)
{
	struct job *const job = work->job;

	add_alone(&crew->door.places, 1);
	if (job)
		job->place = &crew->shared.places;
	crew_accept(crew, &crew->door, job);
	for (const struct job *member = job; member; member = member->next)
		crew_set_alarm(crew, member->deadline);
	queue_push(&crew->queue, work);
	crew_summon(crew);
}

/* Returns 0, -EAGAIN if the crew is saturated, or why the request is refused. */
int crew_admit(struct crew *crew, const struct request *request) SYMBOL(crew_admit);

/* The same, whatever the limit. */
int crew_enqueue(struct crew *crew, const struct request *request) SYMBOL(crew_enqueue);

/* The usual case: a task, which nothing stands in the way of. Otherwise does nothing. */
static ALWAYS_INLINE bool crew_admit_quickly(struct crew *crew, const struct work *work)
{
	if (crew->id != RINGPOOL_TASK_CREW || load_acquire(crew->phase) != PHASE_RUNNING ||
	    !list_is_empty(&crew->blocked) || crew_places_at_most(crew) >= crew->capacity ||
	    (work->job ? job_is_cancelled(work->job) : !cells_reserve(&crew->queue.writer)))
		return false;
	crew_push(crew, work);
	return true;
}

/* Joins the blocked submitters. It may be answered at once. */
void crew_petition(struct crew *crew, struct petition *petition) SYMBOL(crew_petition);

/* Answers the blocked submitters and the room jobs that can be answered. */
void crew_share_room(struct crew *crew) SYMBOL(crew_share_room);

/* Answers the blocked submitters whom a shutdown or a cancelled group refuses. */
void crew_dismiss_blocked(struct crew *crew) SYMBOL(crew_dismiss_blocked);

/* No lock. False if there is room now; otherwise the job is nudged when there is. */
bool crew_await_room(struct crew *crew, struct job *job) SYMBOL(crew_await_room);
void crew_forget_room(struct crew *crew, struct job *job) SYMBOL(crew_forget_room);

/* No lock. Give back, then look. Pairs with ask-then-count in crew_petition(). */
static inline void crew_give_back(struct crew *crew, _Atomic int64_t *place)
{
	atomic_fetch_sub(place, 1);
	race_point();
	if (unlikely(atomic_load(&crew->room_wanted))) {
		crew_lock(crew);
		crew_share_room(crew);
		crew_unlock(crew);
	}
}
