#pragma once

#include "pool/pool.h"

/* Submits a future for ringpool_run(), and where the caller's own ring can run it, does so. */
int submit_to_run(struct ringpool *pool, struct ringpool_job *pub) SYMBOL(submit_to_run);
