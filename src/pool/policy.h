/* What becomes of work that finds its crew saturated. */
#pragma once

#include "crew/admission.h"
#include "pool/pool.h"

/* What caller-runs leaves for the caller to do, once the work is accepted. */
struct sequel {
	bool run_task;
	bool await_operation;
	struct latch ended;
};

/* Called with the crew's lock, which it lets go of. Returns 0 if the work was accepted. */
int policy_apply(struct ringpool *pool, struct crew *crew, const struct request *request,
		 struct sequel *sequel) SYMBOL(policy_apply);

/* A task may never return, so this comes after the caller has stopped being a visitor. */
void policy_finish(struct crew *crew, const struct request *request, struct sequel *sequel)
	SYMBOL(policy_finish);
