/* The watchers of a semaphore or a group, oldest first.
 *
 * Homes and the host's threads both use it, so it has no lock to wait for. A thread leaves its
 * request in an intake, and asks for the list to be served. If another thread is serving it, that
 * one goes round again on its behalf. The caller keeps the list's memory from going. */
#pragma once

#include "job/watcher.h"
#include "os/intake.h"

struct wait_list;

/* For the oldest watcher: if its wait is over, chooses it with watcher_move(). Returns whether it
 * has. One thread at a time is in here. */
typedef bool choose_fn(struct wait_list *list, struct watcher *watcher);

struct wait_list {
	choose_fn *choose;
	struct intake joining, withdrawals;
	_Atomic uint32_t length; /* with those that are joining */
	_Atomic uint32_t asked;  /* whoever raises it from 0 serves, until it is 0 again */
	struct list watchers;    /* the server's */
};

static inline void wait_list_init(struct wait_list *list, choose_fn *choose)
{
	*list = (struct wait_list){.choose = choose};
	list_init(&list->watchers);
}

/* Each may wake watchers, the caller's own too. */
void wait_list_join(struct wait_list *list, struct watcher *watcher) SYMBOL(wait_list_join);
void wait_list_serve(struct wait_list *list) SYMBOL(wait_list_serve);

/* Does nothing unless the watcher is LISTED. */
void wait_list_withdraw(struct wait_list *list, struct watcher *watcher) SYMBOL(wait_list_withdraw);

/* Change what `choose` looks at, then ask this. Pairs with count-then-serve in wait_list_join(). */
static inline bool wait_list_is_empty(const struct wait_list *list)
{
	return !atomic_load(&list->length);
}
