/* What the rounds came across. A check that never meets its case proves nothing. */
#include "stress.h"

#include <stdio.h>

struct tally *tally;

static const struct {
	const char *name;
	bool rare; /* a run may well have none */
} sights[SIGHTS] = {
	[SHED_TASKS] = {"tasks shed", false},
	[URGENT_TASKS] = {"urgent tasks", false},
	[BACKGROUND_TASKS] = {"background tasks on workers", false},
	[KEYED_TASKS] = {"keyed tasks on workers", false},
	[KEYED_NESTED] = {"keyed tasks inside a submit or a wait", false},
	[OWN_KEY_WAITS] = {"waits for the task's own key", false},
	[KEY_DEADLOCKS] = {"other waits for a key that could never end", .rare = true},
	[KEYED_SENDS] = {"keyed sends", false},
	[KEYED_SEQUENCES] = {"later steps of keyed sequences", false},
	[KEYED_CLOSES] = {"keyed closes", false},
	[INTERRUPTED_IO] = {"IO jobs cancelled by an interruption", false},
	[INTERRUPTED_TASKS] = {"tasks cancelled by an interruption", false},
	[INTERRUPTED_SUBMITS] = {"jobs refused after an interruption", false},
	[SHIELDED_JOBS] = {"shielded jobs that ran after an interruption", false},
	[SLEEPS_UNTIL] = {"sleeps until a time", false},
	[SCHEDULED_TASKS] = {"scheduled tasks", false},
	[REPEATED_RUNS] = {"later runs of periodic tasks", false},
	[PREPARED_FIBERS] = {"prepared fibers", false},
	[SPAWNED_FIBERS] = {"spawned fibers", false},
	[INTERRUPTED_FIBERS] = {"jobs cancelled by a fiber's stop", false},
	[TASKS_FOR_FIBERS] = {"tasks that ran while a fiber waited", false},
	[FIBERS_FOR_FIBERS] = {"fibers that ran while a fiber waited", false},
	[ECHOES] = {"echoes between fibers", false},
	[ANY_IN_THREADS] = {"waits for any future in the host's threads", false},
	[ANY_IN_TASKS] = {"waits for any future in tasks", false},
	[ANY_IN_FIBERS] = {"waits for any future in fibers", false},
	[BORROWED_FUTURES] = {"live futures that had a second waiter", false},
	[GROUPS_IN_FIBERS] = {"waits for a group in fibers", false},
	[GROUP_WAIT_JOBS] = {"groups destroyed by a job that waited for them", false},
	[ACQUIRES] = {"acquires of a shared semaphore", false},
	[ACQUIRES_GIVEN_UP] = {"acquires that were cancelled or expired", false},
	[ACQUIRES_NEXT_DOOR] = {"acquires in a second pool", false},
	[HANDOFFS] = {"semaphores destroyed by their last acquire", false},
	[AUDITS] = {"audits of the places", false},
};

bool tally_print(bool expect_all)
{
	bool complete = true;

	for (int sight = 0; sight < SIGHTS; sight++) {
		const uint64_t count = tally->seen[sight];
		const bool missing = expect_all && !count && !sights[sight].rare;

		printf("%12" PRIu64 " %s%s\n", count, sights[sight].name,
		       missing ? ": a run of this length must have some" : "");
		complete &= !missing;
	}
	return complete;
}
