#include "pool/watching.h"

#include "crew/interrupt.h"
#include "io/fiber.h"
#include "io/wake.h"
#include "job/future.h"
#include "job/group.h"
#include "pool/submit.h"

#include <stdlib.h>

#define WATCHERS_ON_STACK 8

/* A thread may return as soon as its watcher is woken, so the word that it sleeps on cannot be on
 * its stack. Threads that share one wake each other in vain, which does no harm. */
static _Atomic uint32_t thread_events[1024];

static void wake_thread(struct watcher *watcher)
{
	_Atomic uint32_t *const event = watcher->owner;

	happens_before(watcher);
	atomic_store(&watcher->woken, true);
	event_notify(event);
}

struct future_watch {
	struct ringpool_job *const *jobs;
	unsigned count;
	struct watcher *watchers;
	_Atomic uint32_t *event; /* a thread's; a fiber's never changes */
};

static uint64_t when_to_look(enum watch_result watch)
{
	return watch == WATCH_LOOK_AGAIN ? deadline_after(WATCH_AGAIN_IN) : NEVER;
}

static void pass_time(const struct future_watch *watch, uint32_t seen, uint64_t until)
{
	if (self.fiber)
		fiber_suspend(until);
	else
		event_sleep(watch->event, seen, until);
}

/* In a forked child no thread will ever complete a job of the parent's. */
static bool has_job_of_parent(const struct future_watch *watch)
{
	for (unsigned i = 0; i < watch->count; i++)
		if (watch->jobs[i] && job_is_parents(job_of(watch->jobs[i])))
			return true;
	return false;
}

/* Lists those that are not out. Returns when to look again, or 0 if a job has completed. */
static uint64_t list_watchers(const struct future_watch *watch)
{
	uint64_t look_at = NEVER;

	for (unsigned i = 0; i < watch->count; i++) {
		if (!watch->jobs[i] || watcher_is_out(&watch->watchers[i]))
			continue;

		const enum watch_result found =
			future_watch(job_of(watch->jobs[i]), &watch->watchers[i]);

		if (found == WATCH_OVER)
			return 0;
		look_at = min_u64(look_at, when_to_look(found));
	}
	return look_at;
}

static void take_watchers_back(const struct future_watch *watch)
{
	for (unsigned i = 0; i < watch->count;) {
		const uint32_t seen = atomic_load(watch->event);
		const enum watch_result found =
			future_unwatch(job_of(watch->jobs[i]), &watch->watchers[i]);

		if (found == WATCH_GIVEN_UP)
			happens_after(&watch->watchers[i++]);
		else
			pass_time(watch, seen, when_to_look(found));
	}
}

static int watch_until(const struct future_watch *watch, uint64_t deadline)
{
	for (;;) {
		const uint32_t seen = atomic_load(watch->event);
		const uint64_t look_at = list_watchers(watch);

		if (!look_at)
			return 0;
		if (deadline_passed(deadline))
			return -ETIMEDOUT;
		pass_time(watch, seen, min_u64(look_at, deadline));
	}
}

int watch_futures(struct ringpool_job *const *jobs, unsigned count, uint64_t deadline)
{
	const int saved = errno;
	struct watcher few[WATCHERS_ON_STACK];
	struct future_watch watch = {
		jobs, count, few,
		&thread_events[(thread_tag() >> TAG_SHIFT) % ARRAY_SIZE(thread_events)]};

	if (has_job_of_parent(&watch))
		return -ECHILD;
	if (count > ARRAY_SIZE(few))
		watch.watchers = calloc(count, sizeof(*few));
	errno = saved;
	if (!watch.watchers)
		return -ENOMEM;
	for (unsigned i = 0; i < count; i++)
		watcher_init(&watch.watchers[i], self.fiber ? wake_job : wake_thread,
			     self.fiber ? (void *)self.fiber : (void *)watch.event, 0);
	if (self.fiber)
		fiber_waits_for("futures", -1);

	const int err = watch_until(&watch, deadline);

	take_watchers_back(&watch);
	if (watch.watchers != few)
		free(watch.watchers);
	errno = saved;
	return err;
}

int watch_group(struct ringpool_group *group, uint64_t deadline)
{
	const int saved = errno;
	struct watcher watcher;
	enum watch_result found;

	watcher_init(&watcher, wake_job, self.fiber, group_begin_watch(group));
	fiber_waits_for("a group", -1);
	for (;;) {
		const bool gives_up = deadline_passed(deadline);

		found = group_watch(group, &watcher, gives_up);
		if (found == WATCH_OVER || found == WATCH_GIVEN_UP)
			break;
		fiber_suspend(min_u64(when_to_look(found), gives_up ? NEVER : deadline));
	}
	group_end_watch(group);
	errno = saved;
	return found == WATCH_OVER ? 0 : -ETIMEDOUT;
}

/* As watch_futures(), for the usual case of one job and no time limit. */
static ALWAYS_INLINE void suspend_until_completed(struct job *job)
{
	struct watcher watcher;
	enum watch_result found;

	watcher_init(&watcher, wake_job, self.fiber, 0);
	while (unlikely((found = future_watch(job, &watcher)) == WATCH_LOOK_AGAIN))
		fiber_suspend(when_to_look(found));
	while (watcher_is_out(&watcher))
		fiber_suspend(NEVER);
	happens_after(job);
}

int64_t run_in_fiber(struct ringpool *pool, struct job *job)
{
	const int saved = errno;
	struct job *const fiber = self.fiber;
	int64_t result = submit_for_fiber(pool, job);

	if (likely(!result)) {
		suspend_until_completed(job);
		result = job->pub.result;
	} else {
		result = interrupt_refusal(job, (int)result);
	}
	store_relaxed(&fiber->task.awaited, NULL);
	errno = saved;
	return result;
}
