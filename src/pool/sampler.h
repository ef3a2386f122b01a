/* For adaptive growth: while jobs wait, the supervisor looks at what the workers are doing. */
#pragma once

#include "pool/staffing.h"

struct sampler {
	uint64_t last_at; /* 0 before the first sample */
	uint64_t next_at; /* NEVER while the crew is not watched */
	uint64_t ended;   /* jobs, at the last sample */
	uint64_t moved_at;
	uint32_t stall_hires;
	uint64_t cpus_at; /* when the CPUs are next counted */
};

/* Takes a sample if one is due, and hires by it. Returns when to call again. */
uint64_t sampler_run(struct sampler *sampler, struct staffing *staffing) SYMBOL(sampler_run);
