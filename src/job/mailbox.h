/* Where other threads leave jobs for one worker: IO to start, callbacks to run, and nudges, which
 * ask it to look again at a job that it already has. A mailbox outlives its workers. */
#pragma once

#include "job/job.h"
#include "os/bell.h"
#include "os/lock.h"

struct mailbox {
	struct lock lock;    /* taken after a crew's locks */
	struct list jobs;    /* lock */
	struct list nudges;  /* lock */
	bool attended;       /* lock: a worker runs, and cannot leave while there is mail */
	struct bell bell;    /* the worker's */
	struct bell *porter; /* rung for mail that nobody attends to */
};

void mailbox_init(struct mailbox *mailbox, struct bell *porter) SYMBOL(mailbox_init);

/* The job may complete, and its pool be destroyed, before these two return. */
void mailbox_post(struct mailbox *mailbox, struct job *job) SYMBOL(mailbox_post);
bool mailbox_post_if_attended(struct mailbox *mailbox, struct job *job)
	SYMBOL(mailbox_post_if_attended);

/* Moves the jobs to `jobs`. */
void mailbox_collect(struct mailbox *mailbox, struct list *jobs) SYMBOL(mailbox_collect);
bool mailbox_has_jobs(struct mailbox *mailbox) SYMBOL(mailbox_has_jobs);

/* Moves only some of them. */
void mailbox_collect_if(struct mailbox *mailbox, bool (*wanted)(const struct job *),
			struct list *jobs) SYMBOL(mailbox_collect_if);

/* The caller must keep the job from ending. Whoever ends it calls mailbox_forget_nudge(). */
void mailbox_nudge(struct mailbox *mailbox, struct job *job) SYMBOL(mailbox_nudge);
struct job *mailbox_next_nudge(struct mailbox *mailbox) SYMBOL(mailbox_next_nudge);
void mailbox_forget_nudge(struct mailbox *mailbox, struct job *job) SYMBOL(mailbox_forget_nudge);

void mailbox_attend(struct mailbox *mailbox) SYMBOL(mailbox_attend);

/* False if there are jobs, which the worker must stay for. */
bool mailbox_leave(struct mailbox *mailbox) SYMBOL(mailbox_leave);
