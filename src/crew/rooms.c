#include "crew/rooms.h"

#include "crew/post.h"
#include "crew/self.h"

#define WAKE_MORE_EVERY MILLISECOND
#define WAKE_BATCH 64 /* for each time that the lock is taken */

/* If all workers wait for room this long, and no place changes hands, none ever will. */
#define DEADLOCK_TIME (100 * MILLISECOND)

static enum job_class class_wanted(const struct job *job)
{
	return (job->pub.flags & RINGPOOL_BACKGROUND) && job->op.flags == RINGPOOL_TASK_CREW
		       ? CLASS_BACKGROUND
		       : job_class(job);
}

static bool holds_cap(const struct job *job)
{
	return job->is.capped && class_wanted(job) == CLASS_BACKGROUND;
}

static void count_room(struct rooms *rooms, const struct job *job, int change)
{
	lock_assert_held(&rooms->lock);
	if (job_holds_worker(job))
		atomic_fetch_add(&rooms->holding, (uint32_t)change);
	if (job->room.holds_cap)
		atomic_fetch_add(&rooms->holding_cap, (uint32_t)change);
	atomic_fetch_add(&rooms->of[class_wanted(job)].waiting, (uint32_t)change);
	atomic_fetch_add(&rooms->waiting, (uint32_t)change);
}

static void unlink_room(struct rooms *rooms, struct job *job)
{
	list_remove(&job->room.link);
	list_init(&job->room.link);
	count_room(rooms, job, -1);
}

bool rooms_join(struct crew *crew, struct job *job)
{
	struct rooms *const rooms = &crew->rooms;

	job->room.deadlocked = false;
	job->room.holds_cap = holds_cap(job);
	lock_take(&rooms->lock);
	list_append(&rooms->of[class_wanted(job)].jobs, &job->room.link);
	/* Join, then count. Pairs with return-then-look in places_offer(). */
	count_room(rooms, job, 1);

	const bool waits = quota_room(crew, class_wanted(job)) <= 0;

	if (!waits)
		unlink_room(rooms, job);
	lock_release(&rooms->lock);
	if (waits && job_holds_worker(job))
		pool_ask_to_watch(crew->pool, &crew->rooms.watched);
	return waits;
}

int rooms_leave(struct crew *crew, struct job *job)
{
	struct rooms *const rooms = &crew->rooms;

	lock_take(&rooms->lock);
	if (list_is_empty(&job->room.link))
		rooms->of[class_wanted(job)].woken--;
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
	rooms->of[class_wanted(job)].woken++;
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
static uint32_t wake_oldest(struct rooms *rooms, struct room_list *list, uint32_t count,
			    int64_t at_once)
{
	uint32_t done = 0;
	struct list nudges;

	list_init(&nudges);
	lock_take(&rooms->lock);
	while (done < count && list->woken < at_once && !list_is_empty(&list->jobs)) {
		wake(rooms, container_of(list->jobs.next, struct job, room.link), &nudges);
		if (++done % WAKE_BATCH == 0) {
			unlock_and_nudge(rooms, &nudges);
			lock_take(&rooms->lock);
		}
	}
	unlock_and_nudge(rooms, &nudges);
	return done;
}

/* 0 if none of the class waits. */
static int64_t room_for_waiters(const struct crew *crew, enum job_class rank)
{
	return atomic_load(&crew->rooms.of[rank].waiting) ? quota_room(crew, rank) : 0;
}

void rooms_offer(struct crew *crew, uint32_t places)
{
	for (enum job_class rank = 0; rank < CLASSES && atomic_load(&crew->rooms.waiting); rank++) {
		struct room_list *const list = &crew->rooms.of[rank];
		const int64_t room = room_for_waiters(crew, rank);

		if (room <= 0)
			continue;
		wake_oldest(&crew->rooms, list, places, room);
		if (atomic_load(&list->waiting))
			pool_ask_to_watch(crew->pool, &crew->rooms.watched);
	}
}

void rooms_count_stuck(int change)
{
	struct crew *const crew = self_seat()->crew;
	struct stuck *const stuck = &crew->rooms.stuck;
	uint32_t tasks = 0;

	for (const struct frame *frame = self.task; frame; frame = frame->outer)
		tasks += frame->crew == crew;
	atomic_fetch_add(&stuck->workers, (uint32_t)change);
	atomic_fetch_add(&stuck->tasks, (uint32_t)change * tasks);
	if (self_is_capped())
		atomic_fetch_add(&stuck->capped, (uint32_t)change);
}

/* Some workers may be idle all the same, if what is queued waits for a stuck task's key or cap. */
static bool all_tasks_are_stuck(const struct crew *crew)
{
	const struct stuck *const stuck = &crew->rooms.stuck;
	const uint32_t workers = atomic_load(&stuck->workers);

	if (!workers)
		return false;
	if (workers < atomic_load(&crew->roster.staffed) &&
	    (crew->type->has_queued(crew) || atomic_load(&stuck->tasks) < crew_running(crew)))
		return false;
	/* The place of a task that awaits its callback will come back. */
	return places_in_use(crew) + quota_placeless(&crew->quotas) - line_places(&crew->line) <=
	       (int64_t)crew_unended(crew);
}

/* However busy the other classes are, they make no room in this one. */
static bool background_is_stuck(const struct crew *crew)
{
	const uint32_t all = atomic_load(&crew->quotas.capped);

	return all >= quota_background_cap(crew) && atomic_load(&crew->rooms.holding_cap) >= all &&
	       atomic_load(&crew->rooms.stuck.capped) >= all &&
	       quota_left(crew, CLASS_BACKGROUND) <= 0;
}

static struct job *first_to_hold_worker(struct rooms *rooms, bool and_cap)
{
	for (enum job_class rank = CLASSES; rank--;) {
		list_for_each (link, &rooms->of[rank].jobs) {
			struct job *const job = container_of(link, struct job, room.link);

			if (and_cap ? job->room.holds_cap : job_holds_worker(job))
				return job;
		}
	}
	return NULL;
}

/* One is enough: its task goes on, and gives a place back when it returns. */
static void break_deadlock(struct rooms *rooms, bool of_background)
{
	struct list nudges;

	list_init(&nudges);
	lock_take(&rooms->lock);

	struct job *const job = first_to_hold_worker(rooms, of_background);

	if (job) {
		job->room.deadlocked = true;
		wake(rooms, job, &nudges);
	}
	unlock_and_nudge(rooms, &nudges);
}

/* While nobody takes the places, each batch is twice the last, so that soon all have heard. False
 * if the class has no room, or nobody to tell. */
static bool wake_more(struct crew *crew, enum job_class rank, bool unused)
{
	struct rooms *const rooms = &crew->rooms;
	struct room_list *const list = &rooms->of[rank];
	const int64_t room = room_for_waiters(crew, rank);

	if (room <= 0)
		return false;
	lock_take(&rooms->lock);
	const bool all_have_heard = !list->woken;

	lock_release(&rooms->lock);
	if (!unused)
		list->last_batch = 0;
	if (all_have_heard)
		list->last_batch = wake_oldest(
			rooms, list, UINT32_MAX,
			(int64_t)max_u64((uint64_t)room, 2 * (uint64_t)list->last_batch));
	return true;
}

static uint64_t look_at_rooms(struct crew *crew, uint64_t now)
{
	struct rooms *const rooms = &crew->rooms;
	const uint64_t taken = places_taken(crew);
	const bool still = taken == rooms->taken;
	bool has_room = false;

	rooms->taken = taken;
	/* Stop watching, then look. Pairs with change-then-look in pool_ask_to_watch(). */
	atomic_store(&rooms->watched, false);
	for (enum job_class rank = 0; rank < CLASSES; rank++)
		has_room |= wake_more(crew, rank, still);

	const bool background = background_is_stuck(crew);

	if (!background && (has_room || !still || !all_tasks_are_stuck(crew))) {
		rooms->stuck_since = now;
	} else if (now - rooms->stuck_since >= DEADLOCK_TIME) {
		break_deadlock(rooms, background);
		rooms->stuck_since = now;
	}
	if (!has_room && !atomic_load(&rooms->holding))
		return NEVER;
	atomic_store(&rooms->watched, true);
	return now + (has_room ? WAKE_MORE_EVERY : DEADLOCK_TIME / 8);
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
