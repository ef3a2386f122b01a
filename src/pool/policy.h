/* What becomes of work that finds its crew saturated. */
#pragma once

#include "crew/crew.h"

/* What caller-runs leaves for the caller to do, once the work is accepted. */
struct sequel {
	bool run_task;
	bool await_operation;
	_Atomic uint32_t ended; /* a latch */
};

/* The caller has entered the pool. Returns 0 if the work was accepted. */
int policy_apply(struct crew *crew, const struct arrival *arrival, struct sequel *sequel)
	SYMBOL(policy_apply);

/* A task may never return, so this comes after the caller has left the pool. */
void policy_finish(struct crew *crew, const struct arrival *arrival, struct sequel *sequel)
	SYMBOL(policy_finish);
