/* An operation: one system call, for which its driver may need several attempts. */
#include "io/close.h"
#include "io/progress.h"
#include "io/steps.h"
#include "os/message.h"

/* Even on loopback, a connect takes a second attempt. */
#define CONNECT_TRY MILLISECOND

/* A call that is interrupted after it has moved some bytes gives their number. */
NOINLINE static void stop_operation(struct flight *flight, struct job *job)
{
	const struct request *const request = &job->request;

	if (io_is(job, IO_IN_DRIVER))
		driver_cancel(flight->driver, &job->request);
	else if (io_is(job, IO_LINGERING))
		return;
	else if (request->done && !request->whole)
		io_land(flight, job, RINGPOOL_RAN, (int64_t)request->done);
	else
		io_land_if_stopped(flight, job);
}

bool operation_step(struct flight *flight, struct job *job)
{
	if (unlikely(job->is.outcome)) {
		stop_operation(flight, job);
		return true;
	}
	if (!io_is(job, IO_IDLE))
		return true;
	if (MESSAGES_HAVE_PADDING && op_is(&job->op, OP_MESSAGE))
		message_clear_padding(job->op.message, job->op.name == OP_SENDMSG);
	return io_request(flight, job);
}

/* Its time counts from its first attempt, however long it took to get there. */
bool try_step(struct flight *flight, struct job *job)
{
	const uint64_t deadline = deadline_after(job->op.name == OP_CONNECT ? CONNECT_TRY : 0);

	if (deadline < job->deadline) {
		job->deadline = deadline;
		job->is.borrows_deadline = false;
		wheel_set(flight->timers, &job->timer, deadline);
	}
	return operation_step(flight, job);
}

int sqe_equip(struct job *job)
{
	return job_crew(job)->pool->driver.kind == RINGPOOL_DRIVER_URING ? 0 : -EOPNOTSUPP;
}

NOINLINE static void go_on(struct flight *flight, struct job *job,
			   const struct completion *completion)
{
	if (completion->verdict == REQUEST_GOES_ON)
		return;
	if (completion->verdict == REQUEST_LINGERS) {
		io_move(job, IO_LINGERING);
		/* The kernel may want the socket closed before it lets go of the buffer. */
		if (job->is.outcome)
			close_stop_waiting_for(flight, job);
		return;
	}
	io_move(job, IO_IDLE);
	if (completion->verdict == REQUEST_AGAIN || job->is.outcome)
		flight_make_ready(flight, job);
	else
		io_rest(flight, job, (uint64_t)completion->result);
}

void operation_completed(struct flight *flight, struct job *job,
			 const struct completion *completion)
{
	job->pub.transferred = job->request.done;
	if (unlikely(completion->verdict != REQUEST_DONE)) {
		go_on(flight, job, completion);
		return;
	}
	io_move(job, IO_IDLE);
	io_land(flight, job, RINGPOOL_RAN, completion->result);
}
