#pragma once

#include "crew/crew.h"

/* Submits a future for ringpool_run(), and where the caller's own driver can run it, does so.
 * `may_nest` is as help_may_nest() has said. */
int submit_to_run(struct ringpool *pool, struct job *job, bool may_nest) SYMBOL(submit_to_run);

/* The same in a fiber, to which it ties the job. */
int submit_for_fiber(struct ringpool *pool, struct job *job) SYMBOL(submit_for_fiber);
