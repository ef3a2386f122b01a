/* What a pool's threads leave to the supervisor, so as not to wait for a thread of the host's: jobs
 * to end, jobs to cancel, and groups to cancel. The supervisor does not wait either, but tries
 * again. */
#pragma once

#include "crew/crew.h"

struct errands {
	struct list ends, cancels, groups;
};

void errands_init(struct errands *errands) SYMBOL(errands_init);

/* Returns when to call again, or NEVER if none is left. */
uint64_t errands_run(struct errands *errands, struct ringpool *pool) SYMBOL(errands_run);
