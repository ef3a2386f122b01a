/* Where other threads leave jobs for one thread, without a lock: IO to start, callbacks to run, and
 * nudges, which ask it to look again at a job that it already has.
 *
 * A nudge carries the job's pin, so the job cannot end, and be freed, before the nudge is read. A
 * mailbox outlives its workers: it is attended while one runs, and that one cannot leave while
 * there are jobs in it. After a post the job may complete at once, but the mailbox must outlive the
 * call. */
#pragma once

#include "job/job.h"
#include "os/bell.h"
#include "os/intake.h"

struct mailbox {
	struct intake jobs; /* marked while it is attended */
	struct intake nudges;
	struct intake watchers; /* of its own jobs: see io/wake.h */
	struct bell bell;
};

static inline void mailbox_init(struct mailbox *mailbox)
{
	mailbox->bell.fd = -1;
}

/* Each returns whether the mailbox is attended. */
static inline bool mailbox_post(struct mailbox *mailbox, struct job *job)
{
	const bool attended = intake_push(&mailbox->jobs, &job->link) & INTAKE_MARK;

	bell_ring(&mailbox->bell);
	return attended;
}

static inline bool mailbox_nudge(struct mailbox *mailbox, struct job *job)
{
	intake_push(&mailbox->nudges, &job->nudge);
	bell_ring(&mailbox->bell);
	return intake_is_marked(&mailbox->jobs);
}

/* Posts nothing unless it is attended. */
static inline bool mailbox_offer(struct mailbox *mailbox, struct job *job)
{
	if (!intake_push_if_marked(&mailbox->jobs, &job->link))
		return false;
	bell_ring(&mailbox->bell);
	return true;
}

static inline void mailbox_attend(struct mailbox *mailbox)
{
	intake_mark(&mailbox->jobs);
	bell_ring(&mailbox->bell);
}

/* False if there are jobs, which the worker must stay for. */
static inline bool mailbox_leave(struct mailbox *mailbox)
{
	return intake_unmark_if_empty(&mailbox->jobs);
}

/* For a list that the nudges were drained into. */
static inline struct job *nudge_pop(struct list *nudges)
{
	struct list *const node = list_pop(nudges);

	return node ? container_of(node, struct job, nudge) : NULL;
}
