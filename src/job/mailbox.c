#include "job/mailbox.h"

void mailbox_init(struct mailbox *mailbox, struct bell *porter)
{
	pthread_mutex_init(&mailbox->lock, NULL);
	list_init(&mailbox->jobs);
	list_init(&mailbox->nudges);
	mailbox->porter = porter;
}

void mailbox_destroy(struct mailbox *mailbox)
{
	pthread_mutex_destroy(&mailbox->lock);
}

/* Only the first of a batch rings: the worker takes the bell before the mail. */
static void append_and_unlock(struct mailbox *mailbox, struct list *list, struct list *node)
{
	struct bell *const bell = mailbox->attended ? &mailbox->bell : mailbox->porter;
	const int claim = list_is_empty(list) ? bell_claim(bell) : NO_STRIKE;

	list_append(list, node);
	pthread_mutex_unlock(&mailbox->lock);
	bell_strike(claim);
}

void mailbox_post(struct mailbox *mailbox, struct job *job)
{
	race_point();
	pthread_mutex_lock(&mailbox->lock);
	append_and_unlock(mailbox, &mailbox->jobs, &job->link);
}

bool mailbox_post_if_attended(struct mailbox *mailbox, struct job *job)
{
	pthread_mutex_lock(&mailbox->lock);
	if (!mailbox->attended) {
		pthread_mutex_unlock(&mailbox->lock);
		return false;
	}
	append_and_unlock(mailbox, &mailbox->jobs, &job->link);
	return true;
}

void mailbox_collect(struct mailbox *mailbox, struct list *jobs)
{
	pthread_mutex_lock(&mailbox->lock);
	list_splice(jobs, &mailbox->jobs);
	pthread_mutex_unlock(&mailbox->lock);
}

bool mailbox_has_jobs(struct mailbox *mailbox)
{
	pthread_mutex_lock(&mailbox->lock);
	const bool has_jobs = !list_is_empty(&mailbox->jobs);

	pthread_mutex_unlock(&mailbox->lock);
	return has_jobs;
}

void mailbox_collect_roaming(struct mailbox *mailbox, struct list *jobs)
{
	pthread_mutex_lock(&mailbox->lock);
	list_for_each (link, &mailbox->jobs) {
		if (container_of(link, struct job, link)->is.roams) {
			list_remove(link);
			list_append(jobs, link);
		}
	}
	pthread_mutex_unlock(&mailbox->lock);
}

void mailbox_nudge(struct mailbox *mailbox, struct job *job)
{
	pthread_mutex_lock(&mailbox->lock);
	if (job->is.nudged) {
		pthread_mutex_unlock(&mailbox->lock);
		return;
	}
	job->is.nudged = true;
	append_and_unlock(mailbox, &mailbox->nudges, &job->nudge);
}

struct job *mailbox_next_nudge(struct mailbox *mailbox)
{
	pthread_mutex_lock(&mailbox->lock);
	struct list *const node = list_pop(&mailbox->nudges);
	struct job *const job = node ? container_of(node, struct job, nudge) : NULL;

	if (job)
		job->is.nudged = false;
	pthread_mutex_unlock(&mailbox->lock);
	return job;
}

void mailbox_forget_nudge(struct mailbox *mailbox, struct job *job)
{
	pthread_mutex_lock(&mailbox->lock);
	if (job->is.nudged)
		list_remove(&job->nudge);
	job->is.nudged = false;
	pthread_mutex_unlock(&mailbox->lock);
}

/* The bell rings, since the mail that is there rang the porter's. */
void mailbox_attend(struct mailbox *mailbox)
{
	pthread_mutex_lock(&mailbox->lock);
	mailbox->attended = true;
	bell_ring(&mailbox->bell);
	pthread_mutex_unlock(&mailbox->lock);
}

bool mailbox_leave(struct mailbox *mailbox)
{
	race_point();
	pthread_mutex_lock(&mailbox->lock);
	const bool may_leave = list_is_empty(&mailbox->jobs);

	mailbox->attended = !may_leave;
	pthread_mutex_unlock(&mailbox->lock);
	return may_leave;
}
