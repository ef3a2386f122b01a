/* The calls with which a callback steers a stream of its home. */
#include "io/progress.h"
#include "io/stream.h"

static int check_own_stream(struct job *job)
{
	if (!job)
		return -EINVAL;
	if ((load_acquire(&job->state) & (JOB_LIVE | JOB_ENDED)) != JOB_LIVE)
		return -ENOENT;
	/* Pairs with job_set_home() in move_home(), which follows a read of the deadline. */
	if (!ringpool_home() || load_acquire(&job->home) != self.seat || job->kind != KIND_STREAM)
		return -EINVAL;
	return 0;
}

/* For when the timer may be stopped, or due later than the new deadline. */
static void restart_timer(struct job *job)
{
	stream_restart_silence(job);
	if (!io_is(job, IO_NEW) && job->deadline < job->timer.due)
		wheel_set(self.flight->timers, &job->timer, job->deadline);
}

int ringpool_stream_pause(struct ringpool_job *stream)
{
	struct job *const job = job_of(stream);
	const int err = check_own_stream(job);

	if (err)
		return err;
	job->io.paused = true;
	stream_restart_silence(job);
	return 0;
}

int ringpool_stream_resume(struct ringpool_job *stream)
{
	struct job *const job = job_of(stream);
	const int err = check_own_stream(job);

	if (err || !job->io.paused)
		return err;
	job->io.paused = false;
	restart_timer(job);
	if (!io_is(job, IO_NEW) && (job->held || !io_is(job, IO_IN_DRIVER)))
		flight_make_ready(self.flight, job);
	return 0;
}

int ringpool_stream_set_timeout(struct ringpool_job *stream, uint64_t timeout_ns)
{
	struct job *const job = job_of(stream);
	const int err = check_own_stream(job);

	if (err)
		return err;
	job->pub.timeout_ns = timeout_ns;
	restart_timer(job);
	return 0;
}

int ringpool_stream_set_busy(struct ringpool_job *stream, bool busy)
{
	struct job *const job = job_of(stream);
	const int err = check_own_stream(job);

	if (err || job->io.busy == busy)
		return err;
	job->io.busy = busy;
	restart_timer(job);
	if (!io_is(job, IO_NEW) && phase_dooms(self.flight->phase, job))
		flight_make_ready(self.flight, job);
	return 0;
}

int ringpool_buffer_keep(void *buffer)
{
	if (!buffer || buffer != self.buffer)
		return -EINVAL;
	self.buffer = NULL;
	return 0;
}

void ringpool_buffer_release(void *buffer)
{
	if (buffer)
		driver_recycle(self.flight ? self.flight->driver : NULL,
			       container_of(buffer, struct item, bytes));
}
