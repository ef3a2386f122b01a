#include "crew/callback.h"

void callback_watch(struct seat *home)
{
	struct commons *const commons = home->crew->commons;

	/* Begin, then look. Pairs with stop-then-look in patrol(). */
	atomic_store(&home->activity.callback_at, clock_now());
	if (!atomic_load(&commons->patrolled) && !atomic_exchange(&commons->patrolled, true))
		bell_ring(&commons->supervisor);
}

uint64_t callback_check(struct seat *home)
{
	const struct ringpool_options *const options = &home->crew->commons->options;
	uint64_t since = atomic_load(&home->activity.callback_at);
	char label[LABEL_SIZE];

	if (!since)
		return NEVER;

	const uint64_t held_ns = clock_now() - since;

	if (held_ns < options->slow_callback_ns)
		return time_add(since, options->slow_callback_ns);
	activity_read_label(&home->activity, label);
	if (atomic_compare_exchange_strong(&home->activity.callback_at, &since, 0))
		options->on_slow_callback(home->number, label, held_ns, options->hook_arg);
	return NEVER;
}
