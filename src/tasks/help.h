/* The waiter's back end for a task. One that would wait without limit for a queued task of its own
 * crew runs that itself, since every other worker may be waiting too. */
#pragma once

#include "job/group.h"

/* Whether the caller may run a task inside the one that it is in. That takes depth, and stack. */
bool help_may_nest(void) SYMBOL(help_may_nest);

/* Finds out where the caller's stack ends, which otherwise the first nested task does. `size` is
 * how much of it is meant for tasks, or 0 for all of it. */
void help_measure_stack(size_t size) SYMBOL(help_measure_stack);

/* For a waiter's `pass_time`. Each returns 0 after it has run a task, HELP_NOTHING if the caller
 * should sleep, or -EDEADLK if there is a task that it may not run. */
#define HELP_NOTHING 1

struct helping {
	bool may_nest;
	bool met_others;      /* members that are not tasks of the caller's own crew */
	unsigned round;       /* of back_off() */
	struct member cursor; /* for a group: the members before it are not for the caller to run */
};

int help_with_job(struct helping *helping, struct job *job, uint32_t state) SYMBOL(help_with_job);

void help_join_group(struct helping *helping, struct ringpool_group *group) SYMBOL(help_join_group);
int help_with_group(struct helping *helping, struct ringpool_group *group) SYMBOL(help_with_group);
void help_leave_group(struct helping *helping, struct ringpool_group *group)
	SYMBOL(help_leave_group);
