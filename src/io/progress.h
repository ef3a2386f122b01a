/* What every IO job goes through, whatever its kind: it is enrolled, takes steps, may be
 * stopped, and lands. The steps themselves are in io/steps.h. */
#pragma once

#include "io/flight.h"
#include "io/state.h"

/* Takes the job's next step. False if the driver takes no request now, and it must be asked again.
 */
bool io_advance(struct flight *flight, struct job *job) SYMBOL(io_advance);

void io_timer_fired(struct flight *flight, struct job *job, uint64_t now) SYMBOL(io_timer_fired);

/* Has an enrolled job end early, unless its operation wins the race. It runs no callback itself. */
void io_stop(struct flight *flight, struct job *job, enum ringpool_outcome outcome) SYMBOL(io_stop);

/* For an enrolled job. */
static inline struct job_summary io_summarize(const struct job *job)
{
	return (struct job_summary){job->op.name, (uint64_t)job->io.enrolled << ENROLLED_SHIFT,
				    label_of(job->pub.label)};
}

/* The rest is for the steps. */

/* Ends the job, and runs its callback. */
void io_land(struct flight *flight, struct job *job, enum ringpool_outcome outcome, int64_t result)
	SYMBOL(io_land);

/* Lands a job that has been stopped. False, and does nothing, if it has not. */
static inline bool io_land_if_stopped(struct flight *flight, struct job *job)
{
	if (likely(!job->is.outcome))
		return false;
	io_land(flight, job, job->is.outcome, 0);
	return true;
}

/* It fails as io_advance() does. */
static ALWAYS_INLINE bool io_request(struct flight *flight, struct job *job)
{
	if (unlikely(!driver_start(flight->driver, &job->request)))
		return false;
	io_move(job, IO_IN_DRIVER);
	return true;
}

static inline void io_rest(struct flight *flight, struct job *job, uint64_t ns)
{
	io_move(job, IO_RESTING);
	wheel_set(flight->timers, &job->timer, min_u64(deadline_after(ns), job->deadline));
}
