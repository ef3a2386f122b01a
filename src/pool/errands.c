#include "pool/errands.h"

#include "crew/complete.h"
#include "pool/cancel.h"

void errands_init(struct errands *errands)
{
	list_init(&errands->ends);
	list_init(&errands->cancels);
	list_init(&errands->groups);
}

static bool try_to_end(struct list *link)
{
	struct job *const job = container_of(link, struct job, link);

	return job_try_to_end(job, job->is.outcome, job->pub.result);
}

static bool try_to_cancel(struct list *link)
{
	return cancel_pinned(container_of(link, struct job, nudge));
}

/* A group is cancelled for good, and later members look for themselves. So once is enough. */
static bool try_to_cancel_group(struct list *link)
{
	struct ringpool_group *const group = container_of(link, struct ringpool_group, deferred);

	if (!cancel_members(group))
		return false;
	group_unref(group);
	return true;
}

/* Returns whether all are done. */
static bool try_each(struct intake *fresh, struct list *pending, bool (*try_one)(struct list *))
{
	struct list batch;

	list_init(&batch);
	list_splice(&batch, pending);
	intake_drain(fresh, &batch);
	for (struct list *link; (link = list_pop(&batch));)
		if (!try_one(link))
			list_append(pending, link);
	return list_is_empty(pending);
}

uint64_t errands_run(struct errands *errands, struct ringpool *pool)
{
	bool done = try_each(&pool->group_cancels, &errands->groups, try_to_cancel_group);

	done &= try_each(&pool->supervisor.nudges, &errands->cancels, try_to_cancel);
	done &= try_each(&pool->supervisor.jobs, &errands->ends, try_to_end);
	return done ? NEVER : deadline_after(TRY_AGAIN_IN);
}
