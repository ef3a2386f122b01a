/* A group's count and its members. Waiting and cancelling are in src/pool.
 *
 * The count takes no lock. It covers a job from its claim until its callback has returned.
 *
 * The lists are for finding the jobs to cancel or to run, and have a job from its acceptance to its
 * end. Joining one takes no lock; leaving one does. There is one for each crew. The host's threads
 * end tasks, but never a group's IO. So only a cancel of the group can make a home find its list's
 * lock taken by one of them. */
#pragma once

#include <ringpool/group.h>

#include "job/job.h"
#include "job/wait_list.h"
#include "os/intake.h"
#include "os/lock.h"

struct members {
	struct intake joining;
	struct lock lock;
	struct list list;            /* lock */
	struct member cancel_cursor; /* lock: the members before it have been cancelled */
};

/* Stands for a job whose submitter is blocked, so that a cancel can raise LATCH_CANCEL. */
struct blocked_member {
	struct member member;
	_Atomic uint32_t latch;
};

#define LATCH_CANCEL (LATCH_OPEN << 1)

struct ringpool_group {
	_Atomic uint64_t word; /* the counts in group.c */
	_Atomic uint64_t holds;
	_Atomic uint32_t event;   /* it has emptied, or has a new task */
	_Atomic uint32_t helping; /* waiters that would run a new task */
	_Atomic uint32_t io_jobs; /* members that are not tasks */
	_Atomic uint32_t rooms;   /* of those, the ones with JOB_HOLDS_WORKER */
	_Atomic bool cancelled;
	struct members members[2]; /* by crew */

	_Atomic uint32_t watches; /* under way; they share one reference */
	struct wait_list watchers;

	_Atomic bool cancel_deferred; /* whoever sets it owns `deferred` */
	struct list deferred;         /* with a supervisor, which finishes the cancel */
};

/* Keeps the group's memory, but not the group, from going. */
void group_ref(struct ringpool_group *group) SYMBOL(group_ref);
void group_unref(struct ringpool_group *group) SYMBOL(group_unref);

uint32_t group_times_emptied(const struct ringpool_group *group) SYMBOL(group_times_emptied);

/* Whether it is empty, or has been since `times` was read. Its futures have then completed. */
bool group_has_emptied(struct ringpool_group *group, uint32_t times) SYMBOL(group_has_emptied);

/* The same for a home, which must not wait. The first keeps the group's memory until the last, and
 * returns what the watcher `wants`. */
uint32_t group_begin_watch(struct ringpool_group *group) SYMBOL(group_begin_watch);
enum watch_result group_watch(struct ringpool_group *group, struct watcher *watcher, bool give_up)
	SYMBOL(group_watch);
void group_end_watch(struct ringpool_group *group) SYMBOL(group_end_watch);

static inline bool group_cancels(const struct job *job)
{
	return job->pub.group && atomic_load(&job->pub.group->cancelled) && !kind_of(job)->must_run;
}

static inline bool job_or_group_is_cancelled(const struct job *job)
{
	return job_is_cancelled(job) || group_cancels(job);
}

void group_count_in(struct ringpool_group *group) SYMBOL(group_count_in);

/* With a job, it also lets go of that, as one step: whoever sees one of the two sees both. */
void group_count_out(struct ringpool_group *group, struct job *job) SYMBOL(group_count_out);

/* Gives a job back to its user, and counts it out of its group if it has one. */
static ALWAYS_INLINE void job_let_go_with_group(struct job *job)
{
	if (job->pub.group)
		group_count_out(job->pub.group, job);
	else
		job_let_go(job);
}

/* Join, then look for a cancel. Pairs with mark-then-walk in ringpool_group_cancel(). */
void group_link(struct ringpool_group *group, struct job *job) SYMBOL(group_link);

/* False as for lock_take_or_skip(). It can be repeated. */
bool group_unlink(struct ringpool_group *group, struct job *job) SYMBOL(group_unlink);

/* A cursor is a walk's position in the list, so that the walk can let go of the lock at each step
 * and still visit each member once. These need the lock. */

/* The first member after the cursor, or NULL. */
struct member *members_peek(struct members *members, struct member *cursor) SYMBOL(members_peek);

static inline void members_pass(struct members *members, struct member *cursor,
				struct member *member)
{
	lock_assert_held(&members->lock);
	list_remove(&cursor->link);
	list_prepend(&member->link, &cursor->link);
}

static inline void members_remove(struct members *members, struct member *member)
{
	lock_assert_held(&members->lock);
	if (!member->link.prev)
		intake_drain(&members->joining, &members->list);
	assert(member->link.prev);
	list_remove(&member->link);
}

/* Needs no lock. */
static inline void members_add(struct members *members, struct member *member)
{
	member->link.prev = NULL; /* until it is in the list */
	intake_push(&members->joining, &member->link);
}
