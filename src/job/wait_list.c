#include "job/wait_list.h"

static void take_off_list(struct wait_list *list, struct watcher *watcher, struct list *to_wake)
{
	list_remove(&watcher->link);
	list_append(to_wake, &watcher->link);
	atomic_fetch_sub(&list->length, 1);
}

/* A watcher joins before it withdraws, so by taking the withdrawals first it finds each listed. */
static void serve_once(struct wait_list *list, struct list *to_wake)
{
	struct list *withdrawal = intake_take(&list->withdrawals);

	race_point();
	intake_drain(&list->joining, &list->watchers);
	for (; withdrawal; withdrawal = withdrawal->next)
		take_off_list(list, container_of(withdrawal, struct watcher, withdrawal), to_wake);
	while (!list_is_empty(&list->watchers) &&
	       list->choose(list, watcher_of(list->watchers.next)))
		take_off_list(list, watcher_of(list->watchers.next), to_wake);
}

/* The wake-ups come last. So those who ask cannot come back for more and keep one server busy for
 * ever, and a wake-up that costs the server its CPU does not hold up the list. */
void wait_list_serve(struct wait_list *list)
{
	struct list to_wake;

	if (atomic_fetch_add(&list->asked, 1))
		return;
	list_init(&to_wake);
	for (uint32_t asked = 1; asked; asked = atomic_fetch_sub(&list->asked, asked) - asked) {
		serve_once(list, &to_wake);
		race_point();
	}
	watchers_wake(&to_wake);
}

void wait_list_join(struct wait_list *list, struct watcher *watcher)
{
	store_relaxed(&watcher->state, WATCHER_LISTED);
	atomic_fetch_add(&list->length, 1);
	intake_push(&list->joining, &watcher->link);
	wait_list_serve(list);
}

void wait_list_withdraw(struct wait_list *list, struct watcher *watcher)
{
	if (!watcher_move(watcher, WATCHER_WITHDRAWN))
		return;
	intake_push(&list->withdrawals, &watcher->withdrawal);
	wait_list_serve(list);
}
