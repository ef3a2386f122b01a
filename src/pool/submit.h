#pragma once

#include "crew/crew.h"

/* Submits a future for ringpool_run(), and where the caller's own driver can run it, does so.
 * `may_nest` is as help_may_nest() has said. */
int submit_to_run(struct ringpool *pool, struct ringpool_job *pub, bool may_nest)
	SYMBOL(submit_to_run);
