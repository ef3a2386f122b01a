#include "io/wake.h"

static inline void take_back(struct flight *flight, struct watcher *watcher)
{
	store_relaxed(&watcher->woken, true);
	flight_wake(flight, watcher->owner);
}

void wake_job(struct watcher *watcher)
{
	struct seat *const home = job_home(watcher->owner);
	struct ringpool *const pool = home->crew->pool;

	if (likely(home == self.seat)) {
		take_back(self.flight, watcher);
		return;
	}
	pool_enter(pool, HOLD_MEMORY);
	intake_push(&home->mailbox.watchers, &watcher->link);
	bell_ring(&home->mailbox.bell);
	pool_leave(pool, HOLD_MEMORY);
}

void wake_from_mail(struct flight *flight)
{
	struct list watchers;

	list_init(&watchers);
	intake_drain(&flight->seat->mailbox.watchers, &watchers);
	for (struct list *link; (link = list_pop(&watchers));)
		take_back(flight, watcher_of(link));
}
