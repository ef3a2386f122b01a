#pragma once

#include "pool/pool.h"

#define NO_HOME 0

/* Settles a claimed job's home. Returns it if the job goes straight there, or NULL for new work. */
struct seat *submit_route(struct ringpool *pool, struct job *job, uint32_t number)
	SYMBOL(submit_route);

/* The two ways on from there. Each refuses the job if it fails. */
int submit_at_home(struct seat *home, struct job *job) SYMBOL(submit_at_home);
int submit_to_crew(struct ringpool *pool, struct job *job) SYMBOL(submit_to_crew);

/* Submits a future for ringpool_run(), and where the caller's own ring can run it, does so. */
int submit_to_run(struct ringpool *pool, struct ringpool_job *pub) SYMBOL(submit_to_run);
