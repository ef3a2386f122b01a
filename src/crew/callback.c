#include "crew/callback.h"

void callback_watch(struct seat *home)
{
	struct ringpool *const pool = home->crew->pool;

	/* Begin, then look. Pairs with stop-then-look in patrol(). */
	atomic_store(&home->activity.callback_at, clock_now());
	pool_ask_to_watch(pool, &pool->patrolled);
}

uint64_t callback_check(struct seat *home)
{
	const struct ringpool_options *const options = &home->crew->pool->options;
	uint64_t since = atomic_load(&home->activity.callback_at);

	if (!since)
		return NEVER;

	const uint64_t held_ns = clock_now() - since;

	if (held_ns < options->slow_callback_ns)
		return time_add(since, options->slow_callback_ns);

	const struct label label = activity_label(&home->activity);

	if (atomic_compare_exchange_strong(&home->activity.callback_at, &since, 0))
		options->on_slow_callback(home->number, label.text, held_ns, options->hook_arg);
	return NEVER;
}
