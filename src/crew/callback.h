/* Around every callback on an IO worker. */
#pragma once

#include "crew/self.h"

void callback_watch(struct seat *home) SYMBOL(callback_watch);

/* Tells on_slow_callback if the home's callback has been running for too long, once for each.
 * Either the supervisor finds it still at it, or the worker finds out afterwards. Returns when it
 * will have been, or NEVER. */
uint64_t callback_check(struct seat *home) SYMBOL(callback_check);

static inline void callback_begin(struct seat *home, const char *label)
{
	activity_begin(&home->activity, label);
	if (unlikely(home->patrolled))
		callback_watch(home);
}

static inline void callback_end(struct seat *home)
{
	if (unlikely(home->patrolled)) {
		callback_check(home);
		store_relaxed(&home->activity.callback_at, 0);
	}
	activity_end(&home->activity);
	self.now = 0;
}
