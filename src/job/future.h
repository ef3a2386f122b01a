/* A future's watchers: a ring of them, to which the job points in place of a callback.
 *
 * JOB_LISTING locks the ring. Like the pin it keeps the job from ending, and nobody waits for it.
 * So once the job has ended, the ring is its owner's. */
#pragma once

#include "job/job.h"

/* For a job that is not live: 0 if it has completed as a future, or else -EINVAL. */
static inline int future_verdict(struct job *job)
{
	happens_after(job);
	return job->pub.outcome && !job->done ? 0 : -EINVAL;
}

/* As ringpool_wait() with a timeout of 0. */
static ALWAYS_INLINE int future_poll(struct job *job)
{
	const uint32_t state = load_acquire(&job->state);

	if (state)
		return (state & ~JOB_STATES) || !(state & JOB_FUTURE) ? -EINVAL : -ETIMEDOUT;
	return future_verdict(job);
}

/* Lists a watcher that is UNLISTED. Returns WATCH_GOES_ON, WATCH_LOOK_AGAIN, or WATCH_OVER if the
 * job is not a live future. */
enum watch_result future_watch(struct job *job, struct watcher *watcher) SYMBOL(future_watch);

/* Takes it back. Repeat this until it returns WATCH_GIVEN_UP. */
enum watch_result future_unwatch(struct job *job, struct watcher *watcher) SYMBOL(future_unwatch);

static inline bool future_is_watched(const struct job *job)
{
	return load_relaxed(&job->state) & JOB_WATCHED;
}

/* For the owner of a watched job that has ended: moves the watchers to an empty list. It wakes them
 * once it has let go of the job. */
void future_choose_watchers(struct job *job, struct list *chosen) SYMBOL(future_choose_watchers);
