/* A sleep is a timer in its worker's wheel, and makes no request. */
#include "io/progress.h"
#include "io/steps.h"

bool sleep_step(struct flight *flight, struct job *job)
{
	if (io_land_if_stopped(flight, job))
		return true;
	if (io_is(job, IO_WAITING)) {
		io_land(flight, job, RINGPOOL_RAN, 0);
		return true;
	}

	const uint64_t wake_at =
		job->op.flags & TIMER_ABSTIME ? job->op.sleep_ns : deadline_after(job->op.sleep_ns);

	/* Whichever comes first is its only timer, however late the worker gets to it. */
	if (wake_at <= job->deadline) {
		job->deadline = NEVER;
		wheel_set(flight->timers, &job->timer, wake_at);
	}
	io_move(job, IO_WAITING);
	return true;
}
