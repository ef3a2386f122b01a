/* Finding the waits that can never end because of a key.
 *
 * A task that waits for another can run it, but one that waits for a key's task cannot while the
 * key's holder runs. If that holder waits in turn for the first, through any number of others, all
 * of them would sleep for good. So a task that sleeps without a time limit
 * registers what for, and one that sleeps behind a key follows these waits now and then. */
#pragma once

#include "crew/self.h"

/* A wait of one thread's, by the task that it is in. */
struct task_wait {
	/* what it is for: a job or a group, and the key that this is behind, or 0 */
	const struct job *job;
	const struct ringpool_group *group;
	uint64_t key;
	uint64_t key_seen_at; /* no later than when that was so */

	uint64_t since; /* its first sleep, or 0 */

	/* while it sleeps; the lock */
	const struct frame *frames;
	const struct waiter *waiter;
	uint32_t seen;
	struct list link;
};

struct task_waits {
	alignas(CACHE_LINE) struct lock lock; /* only tasks take it */
	struct list sleeping;
};

/* Around a sleep on `seen`. */
void cycles_register(struct task_waits *waits, struct task_wait *wait, const struct waiter *waiter,
		     uint32_t seen) SYMBOL(cycles_register);
void cycles_unregister(struct task_waits *waits, struct task_wait *wait) SYMBOL(cycles_unregister);

/* Whether a registered wait leads back to itself. If so it is marked as broken, and no other
 * wait finds the same cycle. */
bool cycles_break(struct task_waits *waits, struct task_wait *wait) SYMBOL(cycles_break);
