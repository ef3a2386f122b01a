#include "crew/rooms.h"

#include "crew/post.h"

#define WAKE_MORE_EVERY MILLISECOND
#define WAKE_BATCH 64 /* for each time that the lock is taken */

/* If all workers wait for room this long, and no place changes hands, none ever will. */
#define DEADLOCK_TIME (100 * MILLISECOND)

static void call_for_watch(struct crew *crew)
{
	if (!atomic_load(&crew->rooms.watched) && !atomic_exchange(&crew->rooms.watched, true))
		pool_call_supervisor(crew->pool);
}

static bool holds_worker(const struct job *job)
{
	return load_relaxed(&job->state) & JOB_HOLDS_WORKER;
}

static void unlink_room(struct rooms *rooms, struct job *job)
{
	lock_assert_held(&rooms->lock);
	list_remove(&job->room.link);
	list_init(&job->room.link);
	atomic_fetch_sub(&rooms->waiting, 1);
	if (holds_worker(job))
		atomic_fetch_sub(&rooms->holding, 1);
}

bool rooms_join(struct crew *crew, struct job *job)
{
	struct rooms *const rooms = &crew->rooms;

	job->room.deadlocked = false;
	lock_take(&rooms->lock);
	list_append(&rooms->jobs, &job->room.link);
	if (holds_worker(job))
		atomic_fetch_add(&rooms->holding, 1);
	/* Join, then count. Pairs with return-then-look in places_return(). */
	atomic_fetch_add(&rooms->waiting, 1);

	const bool waits = places_free(crew) <= 0;

	if (!waits)
		unlink_room(rooms, job);
	lock_release(&rooms->lock);
	if (waits && holds_worker(job))
		call_for_watch(crew);
	return waits;
}

int rooms_leave(struct crew *crew, struct job *job)
{
	struct rooms *const rooms = &crew->rooms;

	lock_take(&rooms->lock);
	if (list_is_empty(&job->room.link))
		rooms->woken--;
	else
		unlink_room(rooms, job);

	const bool deadlocked = job->room.deadlocked;

	lock_release(&rooms->lock);
	return deadlocked ? -EDEADLK : 0;
}

/* If a canceller has the job's pin, its nudge will do. */
static void wake(struct rooms *rooms, struct job *job, struct list *nudges)
{
	unlink_room(rooms, job);
	rooms->woken++;
	if (job_pin(job, 0))
		list_append(nudges, &job->nudge);
}

static void unlock_and_nudge(struct rooms *rooms, struct list *nudges)
{
	lock_release(&rooms->lock);
	for (struct job *job; (job = nudge_pop(nudges));)
		home_nudge(job_home(job), job);
}

/* Wakes up to `count`, but no more than make `at_once` together with those woken before. */
static uint32_t wake_oldest(struct rooms *rooms, uint32_t count, int64_t at_once)
{
	uint32_t done = 0;
	struct list nudges;

	list_init(&nudges);
	lock_take(&rooms->lock);
	while (done < count && rooms->woken < at_once && !list_is_empty(&rooms->jobs)) {
		wake(rooms, container_of(rooms->jobs.next, struct job, room.link), &nudges);
		if (++done % WAKE_BATCH == 0) {
			unlock_and_nudge(rooms, &nudges);
			lock_take(&rooms->lock);
		}
	}
	unlock_and_nudge(rooms, &nudges);
	return done;
}

void rooms_offer(struct crew *crew, uint32_t places)
{
	const int64_t room = atomic_load(&crew->rooms.waiting) ? places_free(crew) : 0;

	if (room <= 0)
		return;
	wake_oldest(&crew->rooms, places, room);
	if (atomic_load(&crew->rooms.waiting))
		call_for_watch(crew);
}

static bool all_workers_are_stuck(const struct crew *crew)
{
	const uint32_t stuck = atomic_load(&crew->rooms.stuck_workers);

	/* The place of a task that awaits its callback will come back. */
	return stuck && stuck >= atomic_load(&crew->roster.staffed) &&
	       places_in_use(crew) - atomic_load(&crew->line.length) <= (int64_t)crew_unended(crew);
}

/* One is enough: its task goes on, and gives a place back when it returns. */
static void break_deadlock(struct rooms *rooms)
{
	struct list nudges;

	list_init(&nudges);
	lock_take(&rooms->lock);
	list_for_each (link, &rooms->jobs) {
		struct job *const job = container_of(link, struct job, room.link);

		if (holds_worker(job)) {
			job->room.deadlocked = true;
			wake(rooms, job, &nudges);
			break;
		}
	}
	unlock_and_nudge(rooms, &nudges);
}

/* While nobody takes the places, each batch is twice the last, so that soon all have heard. */
static void wake_more(struct rooms *rooms, int64_t room, bool unused)
{
	lock_take(&rooms->lock);
	const bool all_have_heard = !rooms->woken;

	lock_release(&rooms->lock);
	if (!unused)
		rooms->last_batch = 0;
	if (all_have_heard)
		rooms->last_batch = wake_oldest(
			rooms, UINT32_MAX,
			(int64_t)max_u64((uint64_t)room, 2 * (uint64_t)rooms->last_batch));
}

static uint64_t look_at_rooms(struct crew *crew, uint64_t now)
{
	struct rooms *const rooms = &crew->rooms;
	const uint64_t taken = places_taken(crew);
	const bool still = taken == rooms->taken;

	rooms->taken = taken;
	/* Stop watching, then look. Pairs with change-then-look in call_for_watch(). */
	atomic_store(&rooms->watched, false);

	const int64_t room = atomic_load(&rooms->waiting) ? places_free(crew) : 0;

	if (room > 0)
		wake_more(rooms, room, still);
	if (room > 0 || !still || !all_workers_are_stuck(crew)) {
		rooms->stuck_since = now;
	} else if (now - rooms->stuck_since >= DEADLOCK_TIME) {
		break_deadlock(rooms);
		rooms->stuck_since = now;
	}
	if (room <= 0 && !atomic_load(&rooms->holding))
		return NEVER;
	atomic_store(&rooms->watched, true);
	return now + (room > 0 ? WAKE_MORE_EVERY : DEADLOCK_TIME / 8);
}

uint64_t rooms_supervise(struct crew *crew)
{
	struct rooms *const rooms = &crew->rooms;

	if (rooms->next_at == NEVER && atomic_load(&rooms->watched)) {
		rooms->stuck_since = clock_now();
		rooms->next_at = rooms->stuck_since + WAKE_MORE_EVERY;
	} else if (deadline_passed(rooms->next_at)) {
		rooms->next_at = look_at_rooms(crew, clock_now());
	}
	return rooms->next_at;
}
