/* A future's watchers: a ring of them, to which the job points in place of a callback.
 *
 * JOB_LISTING locks the ring. Like the pin it keeps the job from ending, and nobody waits for it.
 * So once the job has ended, the ring is its owner's. */
#pragma once

#include "job/job.h"

/* Lists a watcher that is not out. Returns WATCH_GOES_ON, WATCH_LOOK_AGAIN, or WATCH_OVER if the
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
