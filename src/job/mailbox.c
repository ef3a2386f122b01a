#include "job/mailbox.h"

void mailbox_init(struct mailbox *mailbox, struct bell *porter)
{
	list_init(&mailbox->jobs);
	list_init(&mailbox->nudges);
	mailbox->porter = porter;
}

/* Only the first of a batch rings: the worker takes the bell before the mail. */
static void append_and_unlock(struct mailbox *mailbox, struct list *list, struct list *node)
{
	struct bell *const bell = mailbox->attended ? &mailbox->bell : mailbox->porter;
	const int claim = list_is_empty(list) ? bell_claim(bell) : NO_STRIKE;

	list_append(list, node);
	lock_release(&mailbox->lock);
	bell_strike(claim);
}

void mailbox_post(struct mailbox *mailbox, struct job *job)
{
	race_point();
	lock_take(&mailbox->lock);
	append_and_unlock(mailbox, &mailbox->jobs, &job->link);
}

bool mailbox_post_if_attended(struct mailbox *mailbox, struct job *job)
{
	lock_take(&mailbox->lock);
	if (!mailbox->attended) {
		lock_release(&mailbox->lock);
		return false;
	}
	append_and_unlock(mailbox, &mailbox->jobs, &job->link);
	return true;
}

void mailbox_collect(struct mailbox *mailbox, struct list *jobs)
{
	lock_take(&mailbox->lock);
	list_splice(jobs, &mailbox->jobs);
	lock_release(&mailbox->lock);
}

bool mailbox_has_jobs(struct mailbox *mailbox)
{
	lock_take(&mailbox->lock);
	const bool has_jobs = !list_is_empty(&mailbox->jobs);

	lock_release(&mailbox->lock);
	return has_jobs;
}

void mailbox_collect_if(struct mailbox *mailbox, bool (*wanted)(const struct job *),
			struct list *jobs)
{
	lock_take(&mailbox->lock);
	list_for_each (link, &mailbox->jobs) {
		if (wanted(container_of(link, struct job, link))) {
			list_remove(link);
			list_append(jobs, link);
		}
	}
	lock_release(&mailbox->lock);
}

void mailbox_nudge(struct mailbox *mailbox, struct job *job)
{
	lock_take(&mailbox->lock);
	if (job->is.nudged) {
		lock_release(&mailbox->lock);
		return;
	}
	job->is.nudged = true;
	append_and_unlock(mailbox, &mailbox->nudges, &job->nudge);
}

struct job *mailbox_next_nudge(struct mailbox *mailbox)
{
	lock_take(&mailbox->lock);
	struct list *const node = list_pop(&mailbox->nudges);
	struct job *const job = node ? container_of(node, struct job, nudge) : NULL;

	if (job)
		job->is.nudged = false;
	lock_release(&mailbox->lock);
	return job;
}

void mailbox_forget_nudge(struct mailbox *mailbox, struct job *job)
{
	lock_take(&mailbox->lock);
	if (job->is.nudged)
		list_remove(&job->nudge);
	job->is.nudged = false;
	lock_release(&mailbox->lock);
}

/* The bell rings, since the mail that is there rang the porter's. */
void mailbox_attend(struct mailbox *mailbox)
{
	lock_take(&mailbox->lock);
	mailbox->attended = true;
	bell_ring(&mailbox->bell);
	lock_release(&mailbox->lock);
}

bool mailbox_leave(struct mailbox *mailbox)
{
	race_point();
	lock_take(&mailbox->lock);
	const bool may_leave = list_is_empty(&mailbox->jobs);

	mailbox->attended = !may_leave;
	lock_release(&mailbox->lock);
	return may_leave;
}
