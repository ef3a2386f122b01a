#include "io/close.h"

#include "io/progress.h"
#include "io/steps.h"

#define LOOK_AT_QUEUE_AGAIN MILLISECOND

/* A close goes on when its descriptor has no job left, and behind what their callbacks, or the
 * fibers that they have woken, submit next. */
void close_wake(struct flight *flight, int fd)
{
	if (fd_index_find(&flight->by_fd, fd, NULL))
		return;
	for (struct fd_link *link = NULL; (link = fd_index_find(&flight->closes, fd, link));) {
		flight_make_unready(fd_link_job(link));
		flight_wake(flight, fd_link_job(link));
	}
}

/* Returns whether any are left. One that waits for its turn in a sequence goes when it is stopped.
 */
static bool stop_jobs_of(struct flight *flight, int fd)
{
	for (struct fd_link *kept = NULL, *link;
	     (link = fd_index_find(&flight->by_fd, fd, kept));) {
		io_stop(flight, fd_link_job(link), RINGPOOL_CANCELLED);
		if (link->fd >= 0)
			kept = link;
	}
	return fd_index_find(&flight->by_fd, fd, NULL);
}

bool close_step(struct flight *flight, struct job *job)
{
	const bool has_waited = io_is(job, IO_WAITING);

	if (has_waited) {
		fd_index_remove(&flight->closes, job);
		io_move(job, IO_IDLE);
	}
	if (!io_is(job, IO_IDLE))
		return true;
	if (unlikely(flight->queue_unseen)) {
		io_rest(flight, job, LOOK_AT_QUEUE_AGAIN);
		return true;
	}
	/* A fiber whose job has just completed is still inside that call, with no job to find. */
	if (stop_jobs_of(flight, job->op.fd) ||
	    (!has_waited && flight_fibers(flight) && job->op.fd >= 0)) {
		fd_index_add(&flight->closes, job, (struct descriptors){job->op.fd, -1});
		io_move(job, IO_WAITING);
		close_wake(flight, job->op.fd);
		return true;
	}
	return io_request(flight, job);
}
