/* An operation: one system call, which may take several requests. */
#include "io/close.h"
#include "io/progress.h"
#include "io/steps.h"

#define KERNEL_ERESTARTSYS 512 /* what an interrupted kernel thread may give for EINTR */

bool operation_step(struct flight *flight, struct job *job)
{
	if (unlikely(io_has_request_out(job)))
		return !job->is.outcome || io_is(job, IO_LINGERING) ||
		       io_cancel_request(flight, job);
	return io_land_if_stopped(flight, job) || io_is(job, IO_RESTING) || io_request(flight, job);
}

/* Whether the operation needs another request, and when. */
static enum retry goes_on(struct job *job, int32_t result)
{
	const struct op *const op = &job->op;

	if (unlikely(result < 0 || job->io.attempt.step != STEP_OPERATE || op->name == OP_POLL)) {
		const bool interrupted =
			result == -ECANCELED || result == -EINTR || result == -KERNEL_ERESTARTSYS;

		return job->is.outcome && interrupted
			       ? RETRY_NOW
			       : op_retry(op, &job->io.attempt, job->pub.transferred, result);
	}
	if (!op_is(op, OP_MOVES))
		return RETRY_NEVER;
	job->pub.transferred += (uint32_t)result;
	return (job->pub.flags & RINGPOOL_WAITALL) && result && job->pub.transferred < op_size(op)
		       ? RETRY_NOW
		       : RETRY_NEVER;
}

static int64_t final_result(const struct job *job, int32_t result)
{
	if (result >= 0 && op_is(&job->op, OP_MOVES))
		return (int64_t)job->pub.transferred;
	return unlikely(job->op.name == OP_POLL) && result >= 0 ? op_poll_result(&job->op, result)
								: result;
}

void operation_completed(struct flight *flight, struct job *job,
			 const struct completion *completion)
{
	if (!completion->notice)
		job->pub.result = completion->result;
	if (unlikely(completion->more)) {
		if (!io_is(job, IO_LINGERING))
			io_move(job, IO_LINGERING);
		/* The kernel may want the socket closed before it lets go of the buffer. */
		if (job->is.outcome)
			close_stop_waiting_for(flight, job);
		return;
	}
	io_move(job, IO_IDLE);

	const int32_t result = (int32_t)job->pub.result;
	const bool operated = job->io.attempt.step == STEP_OPERATE;
	const enum retry retry = goes_on(job, result);

	if (unlikely(flight->valgrind) && operated && result >= 0)
		op_mark_output(&job->op, job->pub.transferred);
	if (likely(retry == RETRY_NEVER))
		io_land(flight, job, RINGPOOL_RAN, final_result(job, result));
	else if (retry == RETRY_NOW || job->is.outcome)
		flight_make_ready(flight, job);
	else
		io_try_later(flight, job);
}
