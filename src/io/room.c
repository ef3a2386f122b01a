/* A room job waits in its crew's list (crew/rooms.h) until it is nudged, and makes no request. */
#include "io/progress.h"
#include "io/steps.h"

bool room_step(struct flight *flight, struct job *job)
{
	struct crew *const crew = pool_crew(job_crew(job)->pool, job->op.flags);
	const bool has_waited = io_is(job, IO_WAITING);
	const int result = has_waited ? rooms_leave(crew, job) : 0;

	if (io_land_if_stopped(flight, job))
		return true;
	if (!has_waited && rooms_join(crew, job))
		io_move(job, IO_WAITING);
	else
		io_land(flight, job, RINGPOOL_RAN, result);
	return true;
}
