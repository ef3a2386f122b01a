#include "tasks/cycles.h"

static struct task_wait *wait_of(struct list *link)
{
	return container_of(link, struct task_wait, link);
}

void cycles_register(struct task_waits *waits, struct task_wait *wait, const struct waiter *waiter,
		     uint32_t seen)
{
	if (!wait->since)
		wait->since = clock_now();
	wait->frames = self.task;
	wait->waiter = waiter;
	wait->seen = seen;
	lock_take(&waits->lock);
	list_append(&waits->sleeping, &wait->link);
	lock_release(&waits->lock);
}

void cycles_unregister(struct task_waits *waits, struct task_wait *wait)
{
	lock_take(&waits->lock);
	list_remove(&wait->link);
	lock_release(&waits->lock);
}

/* Otherwise it is about to wake, or has given up. A cancel changes a running task's word, and wakes
 * nobody. One that waits behind a key looks again soon, and registers the new word. */
static bool sleeps_on(const struct task_wait *wait)
{
	if (!wait->waiter)
		return false;

	const uint32_t word = atomic_load(wait->waiter->event);

	return wait->job && !wait->key ? word & JOB_FUTURE : word == wait->seen;
}

/* A key counts only if `other` had it already when `wait` was seen to be behind it. */
static bool waits_for(const struct task_wait *wait, const struct task_wait *other)
{
	for (const struct frame *frame = other->frames; frame; frame = frame->outer) {
		const struct job *const job = frame->job;

		if (job_is_or_is_in(job, wait->job, wait->group) ||
		    (job && wait->key && job->pub.key == wait->key &&
		     frame->crew == wait->frames->crew && other->since < wait->key_seen_at))
			return true;
	}
	return false;
}

/* A breadth-first search, whose queue is the waits that it has moved to `reached`. */
bool cycles_break(struct task_waits *waits, struct task_wait *wait)
{
	struct list reached;
	bool found = false;

	list_init(&reached);
	lock_take(&waits->lock);
	list_remove(&wait->link);
	list_append(&reached, &wait->link);
	for (struct list *at = reached.next; at != &reached && !found; at = at->next) {
		if (!sleeps_on(wait_of(at)))
			continue;
		found = waits_for(wait_of(at), wait);
		list_for_each (link, &waits->sleeping) {
			if (waits_for(wait_of(at), wait_of(link))) {
				list_remove(link);
				list_append(&reached, link);
			}
		}
	}
	list_splice(&waits->sleeping, &reached);
	if (found)
		wait->waiter = NULL;
	lock_release(&waits->lock);
	return found;
}
