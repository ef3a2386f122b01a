/* Taking new work into a crew. The caller holds no lock, and keeps the pool from being freed. */
#pragma once

#include "crew/self.h"
#include "job/group.h"

/* Returns 0, -ESHUTDOWN or -ECANCELED. */
static ALWAYS_INLINE int arrival_refusal(enum phase phase, const struct arrival *arrival)
{
	const struct job *const job = arrival->work.job;

	if (phase_refuses(phase, job, arrival->inside))
		return -ESHUTDOWN;
	return job && unlikely(group_cancels(job)) ? -ECANCELED : 0;
}

/* Counts a job and its sequence, or with NULL a cell, as accepted, and makes it live. The caller
 * still owns it. Returns the earliest deadline. */
uint64_t crew_accept(struct crew *crew, struct job *job) SYMBOL(crew_accept);

/* Accepts a job and its sequence into one of the crew's lists. A worker must then be found. */
void crew_accept_into(struct crew *crew, struct job_queue *queue, struct job *job)
	SYMBOL(crew_accept_into);

/* Returns 0, -EAGAIN if the crew is saturated, or why the work is refused. */
int admit(struct crew *crew, const struct arrival *arrival) SYMBOL(admit);

/* The same, for work that has a place. It loses that if it fails, unless with enqueue's -EBUSY. */
int admit_with_place(struct crew *crew, const struct arrival *arrival) SYMBOL(admit_with_place);
