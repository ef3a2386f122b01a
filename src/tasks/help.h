/* The waiter's back end for a task. One that would wait without limit for a queued task of its own
 * crew runs that itself, since every other worker may be waiting too. If that task is behind a key,
 * it runs the key's holder.
 *
 * A task may also become ready only later: the holder is running, or it is scheduled. Mostly some
 * worker then runs it, and nothing tells the waiter. So that one looks again now and then. */
#pragma once

#include "job/group.h"
#include "tasks/cycles.h"

/* Whether the caller may run a task inside the one that it is in. That takes depth, and stack. */
bool help_may_nest(void) SYMBOL(help_may_nest);

/* Finds out where the caller's stack ends, which otherwise the first nested task does. `size` is
 * how much of it is meant for tasks, or 0 for all of it. */
void help_measure_stack(size_t size) SYMBOL(help_measure_stack);

/* Whether the caller runs inside a task of that crew with this key. */
bool help_holds_key(const struct crew *crew, uint64_t key) SYMBOL(help_holds_key);

/* For a waiter's `pass_time`. Each returns 0 after it has run a task, HELP_NOTHING if the caller
 * should go on to help_sleep(), or -EDEADLK if there is a task that it may not run. */
#define HELP_NOTHING 1

/* All zero at first, but for `may_nest` and what `wait` is for. */
struct helping {
	bool may_nest;
	bool met_others;      /* what its own crew's workers cannot end by themselves */
	unsigned round;       /* of back_off() */
	struct member cursor; /* for a group: the members before it are not for the caller to run */

	/* of the last look, which for a group is a walk through all its members */
	bool looks_again, look_is_due;
	uint32_t members, keys;

	uint64_t pause, look_at; /* before the next */
	uint64_t check_at;       /* for a cycle */
	struct task_wait wait;
};

/* For a task that is in the run queue, which is the usual case and needs no `struct helping`. False
 * if it has not run it. */
bool help_at_once(struct job *job) SYMBOL(help_at_once);

int help_with_job(struct helping *helping, struct job *job, uint32_t state) SYMBOL(help_with_job);

void help_join_group(struct helping *helping, struct ringpool_group *group) SYMBOL(help_join_group);
int help_with_group(struct helping *helping, struct ringpool_group *group) SYMBOL(help_with_group);
void help_leave_group(struct helping *helping, struct ringpool_group *group)
	SYMBOL(help_leave_group);

/* As waiter_sleep(), but it returns in time for the next look, or with -EDEADLK. */
int help_sleep(struct helping *helping, struct waiter *waiter, uint32_t seen) SYMBOL(help_sleep);
