/* A watcher is a waiter that registers.
 *
 * A thread that waits for one thing just sleeps on its event word (job/waiter.h). A fiber or a job
 * has no thread to put to sleep, and ringpool_wait_any() has several words. These leave a watcher
 * with each thing that they wait for: a future (job/future.h), or a semaphore or a group
 * (job/wait_list.h).
 *
 *     UNLISTED ──its owner──▶ LISTED ──whoever ends the wait───────▶ CHOSEN ─────┐
 *        ▲                     │  └──its owner leaves a wait list──▶ WITHDRAWN ──┴─▶ woken
 *        └──or leaves a future─┘
 *
 * From LISTED until it is woken or unlisted the watcher is out: other threads may touch it, so its
 * owner must stay. The wake-up is their last touch. */
#pragma once

#include "os/clock.h"
#include "os/list.h"

enum watcher_state {
	WATCHER_UNLISTED,
	WATCHER_LISTED,
	WATCHER_CHOSEN,
	WATCHER_WITHDRAWN,
};

struct watcher;

/* Sees to it that `woken` is set, and that the owner looks. It never waits. */
typedef void wake_fn(struct watcher *watcher);

struct watcher {
	struct list link;       /* with what it watches, then on its way to its owner */
	struct list withdrawal; /* in a wait list's intake */
	wake_fn *wake;
	void *owner;
	uint32_t wants; /* a semaphore's permits, or how often a group had emptied */
	_Atomic uint8_t state;
	_Atomic bool woken;
	bool has_seen; /* its owner's: the group has emptied */
};

/* What an owner finds when it looks. */
enum watch_result {
	WATCH_OVER,       /* what it waited for has happened */
	WATCH_GIVEN_UP,   /* it has not, and the watcher is back */
	WATCH_GOES_ON,    /* the watcher is out */
	WATCH_LOOK_AGAIN, /* another thread is in the way, and will not say when it is done */
};

#define WATCH_AGAIN_IN (200 * MICROSECOND)

static inline void watcher_init(struct watcher *watcher, wake_fn *wake, void *owner, uint32_t wants)
{
	watcher->wake = wake;
	watcher->owner = owner;
	watcher->wants = wants;
	watcher->has_seen = false;
	store_relaxed(&watcher->state, WATCHER_UNLISTED);
	store_relaxed(&watcher->woken, false);
}

static inline bool watcher_is(const struct watcher *watcher, enum watcher_state state)
{
	return load_acquire(&watcher->state) == state;
}

/* Look at the event word, then at this. Pairs with set-then-notify in a thread's `wake`. */
static inline bool watcher_is_out(const struct watcher *watcher)
{
	return !watcher_is(watcher, WATCHER_UNLISTED) && !atomic_load(&watcher->woken);
}

/* From LISTED. False if the other side has got there first. */
static inline bool watcher_move(struct watcher *watcher, enum watcher_state to)
{
	uint8_t listed = WATCHER_LISTED;

	return atomic_compare_exchange_strong(&watcher->state, &listed, (uint8_t)to);
}

static inline struct watcher *watcher_of(struct list *link)
{
	return container_of(link, struct watcher, link);
}

static inline void watchers_wake(struct list *watchers)
{
	for (struct list *link; (link = list_pop(watchers));)
		watcher_of(link)->wake(watcher_of(link));
}
