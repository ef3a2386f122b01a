#include "job/group.h"

#include <stdlib.h>

/* A group's word holds four counts. Whoever brings all but EMPTIED to 0 frees the group. */
#define REF UINT64_C(1) /* its creator's, and one for each call that may outlast it */
#define LETTING_GO (UINT64_C(1) << 16) /* threads that have counted a job out, and are not done */
#define EMPTIED (UINT64_C(1) << 29)    /* how often. If it wraps, a waiter sees the next time. */
#define COUNTED (UINT64_C(1) << 34)    /* jobs, and one for all holds together */

#define EMPTIED_MASK (COUNTED - EMPTIED)

uint32_t group_times_emptied(const struct ringpool_group *group)
{
	return (uint32_t)((atomic_load(&group->word) & EMPTIED_MASK) / EMPTIED);
}

static bool is_or_was_empty(const struct ringpool_group *group, uint32_t times)
{
	const uint64_t word = atomic_load(&group->word);

	return word < COUNTED || (word & EMPTIED_MASK) / EMPTIED != times;
}

static bool choose_if_emptied(struct wait_list *list, struct watcher *watcher)
{
	return is_or_was_empty(container_of(list, struct ringpool_group, watchers),
			       watcher->wants) &&
	       watcher_move(watcher, WATCHER_CHOSEN);
}

int ringpool_group_create(struct ringpool_group **group)
{
	if (!group)
		return -EINVAL;
	*group = calloc(1, sizeof(**group));
	if (!*group)
		return -ENOMEM;
	atomic_init(&(*group)->word, REF);
	wait_list_init(&(*group)->watchers, choose_if_emptied);
	for (size_t crew = 0; crew < ARRAY_SIZE((*group)->members); crew++) {
		struct members *const members = &(*group)->members[crew];

		members->cancel_cursor.role = MEMBER_CURSOR;
		list_init(&members->list);
		list_append(&members->list, &members->cancel_cursor.link);
	}
	return 0;
}

static void subtract(struct ringpool_group *group, uint64_t amount)
{
	happens_before(group);
	if ((atomic_fetch_sub(&group->word, amount) & ~EMPTIED_MASK) == amount) {
		happens_after(group);
		free(group);
	}
}

void group_ref(struct ringpool_group *group)
{
	atomic_fetch_add(&group->word, REF);
}

void group_unref(struct ringpool_group *group)
{
	subtract(group, REF);
}

/* A future that is counted out is the library's for a few more steps. */
static bool is_letting_go(const struct ringpool_group *group)
{
	return atomic_load(&group->word) % EMPTIED >= LETTING_GO;
}

static void wait_for_letting_go(struct ringpool_group *group)
{
	for (unsigned round = 0; is_letting_go(group);)
		back_off(&round);
	happens_after(group);
}

int ringpool_group_destroy(struct ringpool_group *group)
{
	if (!group)
		return -EINVAL;
	if (atomic_load(&group->word) >= COUNTED)
		return -EBUSY;
	wait_for_letting_go(group);
	group_unref(group);
	return 0;
}

bool group_has_emptied(struct ringpool_group *group, uint32_t times)
{
	if (!is_or_was_empty(group, times))
		return false;
	wait_for_letting_go(group);
	return true;
}

/* There may be more watches than REF can count. */
uint32_t group_begin_watch(struct ringpool_group *group)
{
	if (!atomic_fetch_add(&group->watches, 1))
		group_ref(group);
	return group_times_emptied(group);
}

void group_end_watch(struct ringpool_group *group)
{
	happens_before(group);
	if (atomic_fetch_sub(&group->watches, 1) == 1)
		group_unref(group);
}

/* It looks for itself after joining: the list is served from its head, where there may be a watcher
 * that began later. The count of times wraps, so it remembers what it has seen. */
enum watch_result group_watch(struct ringpool_group *group, struct watcher *watcher, bool give_up)
{
	bool has_emptied = watcher->has_seen || is_or_was_empty(group, watcher->wants);

	if (!has_emptied && !give_up && watcher_is(watcher, WATCHER_UNLISTED)) {
		wait_list_join(&group->watchers, watcher);
		has_emptied = is_or_was_empty(group, watcher->wants);
	}
	watcher->has_seen = has_emptied;
	if (has_emptied || give_up)
		wait_list_withdraw(&group->watchers, watcher);
	if (watcher_is_out(watcher))
		return WATCH_GOES_ON;
	if (!has_emptied && !watcher_is(watcher, WATCHER_CHOSEN))
		return WATCH_GIVEN_UP;
	if (is_letting_go(group))
		return WATCH_LOOK_AGAIN;
	happens_after(group);
	return WATCH_OVER;
}

void group_count_in(struct ringpool_group *group)
{
	atomic_fetch_add(&group->word, COUNTED);
}

/* The wake-ups come last, since those whom they wake would wait for the rest. */
void group_count_out(struct ringpool_group *group, struct job *job)
{
	const uint64_t meanwhile = job ? LETTING_GO : REF;
	uint64_t word = load_relaxed(&group->word);
	uint64_t next;

	happens_before(group);
	do {
		next = word + meanwhile - COUNTED;
		if (next < COUNTED)
			next = (next + EMPTIED) % COUNTED;
	} while (!atomic_compare_exchange_weak(&group->word, &word, next));
	race_point();

	const bool last = next < COUNTED;
	const bool wakes_job = job && job_let_go_quietly(job);
	_Atomic uint32_t *const wakes_group =
		last && event_advance(&group->event) ? &group->event : NULL;
	const bool is_watched = last && unlikely(!wait_list_is_empty(&group->watchers));

	if (is_watched) {
		happens_before(group);
		atomic_fetch_sub(&group->word, meanwhile - REF); /* it keeps a reference */
		wait_list_serve(&group->watchers);
	}
	subtract(group, is_watched ? REF : meanwhile);
	if (wakes_job)
		futex_wake(&job->state);
	if (wakes_group)
		futex_wake(wakes_group);
}

int ringpool_group_hold(struct ringpool_group *group, unsigned count)
{
	if (!group)
		return -EINVAL;
	if (!count)
		return 0;
	group_ref(group); /* the holds may be released, and the group destroyed, meanwhile */
	for (uint64_t holds = atomic_load(&group->holds);;) {
		const bool first = !holds;

		if (first)
			group_count_in(group);
		if (atomic_compare_exchange_strong(&group->holds, &holds, holds + count))
			break;
		if (first)
			group_count_out(group, NULL);
	}
	group_unref(group);
	return 0;
}

int ringpool_group_release(struct ringpool_group *group)
{
	if (!group)
		return -EINVAL;

	uint64_t holds = atomic_load(&group->holds);

	happens_before(group);
	do {
		if (!holds)
			return -EINVAL;
	} while (!atomic_compare_exchange_weak(&group->holds, &holds, holds - 1));
	if (holds == 1)
		group_count_out(group, NULL);
	return 0;
}

static void count_member(struct ringpool_group *group, const struct job *job, int change)
{
	if (job_is_io(job))
		atomic_fetch_add(&group->io_jobs, (uint32_t)change);
	if (job_holds_worker(job))
		atomic_fetch_add(&group->rooms, (uint32_t)change);
}

void group_link(struct ringpool_group *group, struct job *job)
{
	job->member.role = MEMBER_JOB;
	count_member(group, job, 1);
	members_add(&group->members[kind_of(job)->crew], &job->member);
	if (atomic_load(&group->helping))
		event_notify(&group->event);
}

bool group_unlink(struct ringpool_group *group, struct job *job)
{
	struct members *const members = &group->members[kind_of(job)->crew];

	if (unlikely(job->member.role == MEMBER_GONE))
		return true;
	if (!lock_take_or_skip(&members->lock))
		return false;
	members_remove(members, &job->member);
	lock_release(&members->lock);
	job->member.role = MEMBER_GONE;
	count_member(group, job, -1);
	if (unlikely(job_holds_worker(job)))
		event_notify(&group->event); /* a waiter may not be stuck any more */
	return true;
}

struct member *members_peek(struct members *members, struct member *cursor)
{
	lock_assert_held(&members->lock);
	intake_drain(&members->joining, &members->list);
	for (struct list *link = cursor->link.next; link != &members->list; link = link->next) {
		struct member *const member = container_of(link, struct member, link);

		if (member->role != MEMBER_CURSOR)
			return member;
	}
	return NULL;
}
