#include "job/future.h"

/* Returns the state with JOB_LISTING, or else as it found it but without that. */
static uint32_t begin_listing(struct job *job)
{
	uint32_t state = load_acquire(&job->state);

	do {
		if (!state_is_running(state) || (state & (JOB_FUTURE | JOB_LISTING)) != JOB_FUTURE)
			return state & ~(uint32_t)JOB_LISTING;
	} while (!atomic_compare_exchange_weak(&job->state, &state, state | JOB_LISTING));
	race_point();
	return state | JOB_LISTING;
}

/* Only the holder of JOB_LISTING changes JOB_WATCHED, so one flip does both. */
static void end_listing(struct job *job, uint32_t state)
{
	const uint32_t watched = job->watchers ? JOB_WATCHED : 0;

	race_point();
	atomic_fetch_xor(&job->state, JOB_LISTING | ((state & JOB_WATCHED) ^ watched));
}

ALWAYS_INLINE enum watch_result future_watch(struct job *job, struct watcher *watcher)
{
	const uint32_t state = begin_listing(job);

	if (unlikely(!(state & JOB_LISTING)))
		return state & JOB_FUTURE ? WATCH_LOOK_AGAIN : WATCH_OVER;
	store_relaxed(&watcher->state, WATCHER_LISTED);
	if (job->watchers) {
		list_append(&job->watchers->link, &watcher->link);
	} else {
		list_init(&watcher->link);
		job->watchers = watcher;
	}
	end_listing(job, state);
	return WATCH_GOES_ON;
}

static void unlist(struct job *job, struct watcher *watcher)
{
	if (job->watchers == watcher)
		job->watchers =
			list_is_empty(&watcher->link) ? NULL : watcher_of(watcher->link.next);
	list_remove(&watcher->link);
	store_relaxed(&watcher->state, WATCHER_UNLISTED);
}

/* The job may have completed and be live again, but then the watcher shows as chosen. */
enum watch_result future_unwatch(struct job *job, struct watcher *watcher)
{
	if (watcher_is(watcher, WATCHER_LISTED)) {
		const uint32_t state = begin_listing(job);

		if (state & JOB_LISTING) {
			if (watcher_is(watcher, WATCHER_LISTED))
				unlist(job, watcher);
			end_listing(job, state);
		} else if (state_is_running(state)) {
			return WATCH_LOOK_AGAIN;
		}
	}
	return watcher_is_out(watcher) ? WATCH_GOES_ON : WATCH_GIVEN_UP;
}

ALWAYS_INLINE void future_choose_watchers(struct job *job, struct list *chosen)
{
	list_append(&job->watchers->link, chosen);
	job->watchers = NULL;
	list_for_each (link, chosen)
		store_release(&watcher_of(link)->state, WATCHER_CHOSEN);
}
