/* Group membership. Waiting and cancelling, which reach into crews, are in pool/. */
#pragma once

#include <ringpool/group.h>

#include "job/job.h"
#include "os/lock.h"

struct ringpool_group {
	struct lock lock;         /* taken before a crew's locks */
	struct list unexamined;   /* lock: tasks that a waiting task has yet to try to run */
	struct list others;       /* lock */
	uint64_t holds;           /* lock */
	uint32_t callbacks;       /* lock: running for jobs that have left the lists */
	uint32_t waiters;         /* lock */
	uint32_t helpers;         /* lock: waiters that would run a new task */
	bool cancelled;           /* lock */
	_Atomic uint32_t changes; /* written under the lock; waiters sleep on it */
	uint32_t emptied;         /* lock: how often, so that no waiter misses it */
};

static inline bool group_is_empty(const struct ringpool_group *group)
{
	return !group->holds && !group->callbacks && list_is_empty(&group->unexamined) &&
	       list_is_empty(&group->others);
}

/* Returns 0 or -ECANCELED. */
int group_join(struct ringpool_group *group, struct job *job) SYMBOL(group_join);

/* Takes a job out and lets go of it, in one step: whoever sees one of the two sees both. */
void group_leave(struct ringpool_group *group, struct job *job) SYMBOL(group_leave);

/* A callback may free its job, so the job leaves before it, and is still counted until after. */
void group_begin_callback(struct ringpool_group *group, struct job *job)
	SYMBOL(group_begin_callback);
void group_end_callback(struct ringpool_group *group) SYMBOL(group_end_callback);
