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

struct futures {
	struct ringpool_job *const *jobs;
	unsigned count;
	struct watcher *watchers;
	_Atomic uint32_t *event; /* a thread's; a fiber's never changes */
};

static uint64_t when_to_look(enum watch_result watch)
{
	return watch == WATCH_LOOK_AGAIN ? deadline_after(WATCH_AGAIN_IN) : NEVER;
}

static void pass_time(const struct futures *futures, uint32_t seen, uint64_t until)
{
	if (self.fiber)
		fiber_suspend(until);
	else
		event_sleep(futures->event, seen, until);
}

/* In a forked child no thread will ever complete a job of the parent's, or resume its fiber. */
static bool is_forked(const struct futures *futures)
{
	for (unsigned i = 0; i < futures->count; i++)
		if (futures->jobs[i] && job_is_parents(job_of(futures->jobs[i])))
			return true;
	return self.fiber && pool_check(self.pool);
}

/* Lists the watchers that are not listed yet. Returns as watch_futures(), but a job whose watcher
 * is chosen counts as completed: it may be a step short of that, or live again already. */
static int list_watchers(const struct futures *futures, uint64_t *look_at)
{
	for (unsigned i = 0; i < futures->count; i++) {
		struct job *const job = job_of(futures->jobs[i]);
		struct watcher *const watcher = &futures->watchers[i];
		const enum watcher_state state = load_acquire(&watcher->state);

		if (state == WATCHER_CHOSEN)
			return (int)i;
		if (!job || state == WATCHER_LISTED || future_watch(job, watcher) == WATCH_GOES_ON)
			continue;

		const int err = future_poll(job);

		if (err != -ETIMEDOUT)
			return err ? err : (int)i;
		*look_at = when_to_look(WATCH_LOOK_AGAIN);
	}
	return -ETIMEDOUT;
}

static void take_watchers_back(const struct futures *futures)
{
	for (unsigned i = 0; i < futures->count;) {
		const uint32_t seen = atomic_load(futures->event);
		const enum watch_result found =
			future_unwatch(job_of(futures->jobs[i]), &futures->watchers[i]);

		if (found == WATCH_GIVEN_UP)
			happens_after(&futures->watchers[i++]);
		else
			pass_time(futures, seen, when_to_look(found));
	}
}

static int watch_until(const struct futures *futures, uint64_t deadline)
{
	for (;;) {
		const uint32_t seen = atomic_load(futures->event);
		uint64_t look_at = NEVER;
		const int found = list_watchers(futures, &look_at);

		if (found != -ETIMEDOUT || deadline_passed(deadline))
			return found;
		pass_time(futures, seen, min_u64(look_at, deadline));
	}
}

int watch_futures(struct ringpool_job *const *jobs, unsigned count, uint64_t deadline)
{
	const int saved = errno;
	struct watcher few[WATCHERS_ON_STACK];
	struct futures futures = {
		jobs, count, few,
		&thread_events[(thread_tag() >> TAG_SHIFT) % ARRAY_SIZE(thread_events)]};

	if (is_forked(&futures))
		return -ECHILD;
	if (count > ARRAY_SIZE(few))
		futures.watchers = calloc(count, sizeof(*few));
	errno = saved;
	if (!futures.watchers)
		return -ENOMEM;
	for (unsigned i = 0; i < count; i++)
		watcher_init(&futures.watchers[i], self.fiber ? wake_job : wake_thread,
			     self.fiber ? (void *)self.fiber : (void *)futures.event, 0);
	if (self.fiber)
		fiber_waits_for("futures", -1);

	const int found = watch_until(&futures, deadline);

	take_watchers_back(&futures);
	if (found >= 0)
		happens_after(jobs[found]);
	if (futures.watchers != few)
		free(futures.watchers);
	errno = saved;
	return found;
}

int watch_group(struct ringpool_group *group, uint64_t deadline)
{
	const int saved = errno;
	struct watcher watcher;
	enum watch_result found;

	if (pool_check(self.pool))
		return -ECHILD;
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
