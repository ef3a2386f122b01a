#include "job/group.h"

#include <stdlib.h>

int ringpool_group_create(struct ringpool_group **group)
{
	if (!group)
		return -EINVAL;
	*group = calloc(1, sizeof(**group));
	if (!*group)
		return -ENOMEM;
	list_init(&(*group)->unexamined);
	list_init(&(*group)->others);
	return 0;
}

int ringpool_group_destroy(struct ringpool_group *group)
{
	if (!group)
		return -EINVAL;

	/* Waiters on an empty group have been woken, and are on their way out. */
	for (unsigned round = 0;; back_off(&round)) {
		lock_take(&group->lock);
		const bool empty = group_is_empty(group);
		const bool watched = group->waiters;

		lock_release(&group->lock);
		if (!empty)
			return -EBUSY;
		if (!watched)
			break;
	}
	free(group);
	return 0;
}

static void unlock_and_wake(struct ringpool_group *group, bool wake)
{
	if (wake)
		add_alone(&group->changes, 1);
	lock_release(&group->lock);
	if (wake)
		futex_wake(&group->changes);
}

static void unlock_after_leaving(struct ringpool_group *group)
{
	const bool empty = group_is_empty(group);

	group->emptied += empty;
	unlock_and_wake(group, empty && group->waiters);
}

int ringpool_group_hold(struct ringpool_group *group, unsigned count)
{
	if (!group)
		return -EINVAL;
	lock_take(&group->lock);
	group->holds += count;
	lock_release(&group->lock);
	return 0;
}

int ringpool_group_release(struct ringpool_group *group)
{
	if (!group)
		return -EINVAL;
	lock_take(&group->lock);
	if (!group->holds) {
		lock_release(&group->lock);
		return -EINVAL;
	}
	group->holds--;
	unlock_after_leaving(group);
	return 0;
}

int group_join(struct ringpool_group *group, struct job *job)
{
	lock_take(&group->lock);
	if (group->cancelled && !job_must_run(job)) {
		lock_release(&group->lock);
		return -ECANCELED;
	}
	list_append(job_is_task(job) ? &group->unexamined : &group->others, &job->in_group);
	unlock_and_wake(group, job_is_task(job) && group->helpers);
	return 0;
}

void group_leave(struct ringpool_group *group, struct job *job)
{
	lock_take(&group->lock);
	list_remove(&job->in_group);
	job_let_go(job);
	unlock_after_leaving(group);
}

void group_begin_callback(struct ringpool_group *group, struct job *job)
{
	lock_take(&group->lock);
	list_remove(&job->in_group);
	group->callbacks++;
	lock_release(&group->lock);
}

void group_end_callback(struct ringpool_group *group)
{
	lock_take(&group->lock);
	group->callbacks--;
	unlock_after_leaving(group);
}
