/* A pause leaves the request armed, since most are over before the next item comes. If one does
 * come, it is held back and the request is cancelled, and the kernel's own buffers fill up. */
#include "crew/callback.h"
#include "io/progress.h"
#include "io/steps.h"

#include <stdlib.h>

/* How long a stream rests when descriptors or memory have run out. */
#define REST (50 * MILLISECOND)

/* Items move the deadline without moving the timer, which is set right when it fires. */
static void restart_silence(struct job *job)
{
	const bool counts = !job->io.paused && !job->io.busy;

	job->deadline = counts ? deadline_if_set(job->pub.timeout_ns) : NEVER;
}

static void deliver_connection(struct flight *flight, struct job *job, int fd)
{
	if (fd >= 0)
		restart_silence(job);
	callback_begin(flight->seat, job->pub.label);
	job->op.on_accept(&job->pub, fd);
	callback_end(flight->seat);
}

static void deliver_bytes(struct flight *flight, struct job *job, struct item *item)
{
	const size_t len = (size_t)item->result;

	restart_silence(job);
	job->pub.transferred += len;
	if (unlikely(flight->valgrind))
		(void)VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(item->bytes, len);
	self.buffer = item->bytes;
	callback_begin(flight->seat, job->pub.label);
	job->op.on_recv(&job->pub, item->bytes, len);
	callback_end(flight->seat);
	if (self.buffer)
		buffers_give(flight->buffers, item);
	self.buffer = NULL;
}

static bool holds_back(const struct job *job)
{
	return job->io.paused || job->held;
}

static void hold(struct flight *flight, struct job *job, struct item *item)
{
	item->next = job->held ? job->held->next : item;
	if (job->held)
		job->held->next = item;
	job->held = item;
	flight_make_ready(flight, job);
}

static void deliver_oldest(struct flight *flight, struct job *job)
{
	struct item *const item = job->held->next;

	job->held->next = item->next;
	if (item == job->held)
		job->held = NULL;
	if (job->op.name == OP_RECV_STREAM) {
		deliver_bytes(flight, job, item);
	} else {
		deliver_connection(flight, job, item->result);
		free(item);
	}
}

static bool has_buffers(struct flight *flight)
{
	return (flight->buffers || buffers_open(&flight->buffers, flight->ring) == 0) &&
	       buffers_refill(flight->buffers);
}

bool stream_step(struct flight *flight, struct job *job)
{
	while (job->held && (!job->io.paused || job->is.outcome))
		deliver_oldest(flight, job);

	const bool stopped = job->is.outcome;

	if (unlikely(phase_dooms(flight->phase, job)) && !stopped) {
		io_stop(flight, job, RINGPOOL_CANCELLED); /* it was busy when the shutdown came */
		return true;
	}
	if (io_is(job, IO_IN_DRIVER))
		return !(stopped || job->held) || io_cancel_request(flight, job);
	if (io_is(job, IO_DRAINING)) {
		if (stopped || !job->io.paused)
			io_land(flight, job, RINGPOOL_RAN, job->pub.result);
		return true;
	}
	if (io_land_if_stopped(flight, job) || job->io.paused || io_is(job, IO_RESTING))
		return true;
	if (job->op.name != OP_RECV_STREAM || has_buffers(flight))
		return io_request(flight, job);
	io_rest(flight, job, REST);
	return true;
}

static void received(struct flight *flight, struct job *job, const struct completion *completion)
{
	struct item *const item = buffers_take(flight->buffers, completion);

	if (item->result <= 0) {
		buffers_give(flight->buffers, item);
	} else if (holds_back(job)) {
		/* This peer outruns its reader. From now on take one buffer at a time from it. */
		job->io.attempt.plain |= item->result == RINGPOOL_BUFFER_SIZE;
		hold(flight, job, item);
	} else {
		deliver_bytes(flight, job, item);
	}
	buffers_refill(flight->buffers);
}

/* Without memory to hold a connection back, delivering it beats dropping it. */
static void accepted(struct flight *flight, struct job *job, int fd)
{
	struct item *const item = holds_back(job) ? malloc(sizeof(*item)) : NULL;

	if (item) {
		item->result = fd;
		hold(flight, job, item);
	} else {
		deliver_connection(flight, job, fd);
	}
	job->io.attempt.plain = holds_back(job);
}

/* An error always ends the request. */
static void accept_failed(struct flight *flight, struct job *job, int32_t err)
{
	/* Anything else is a shortage, or an error of the one connection, which accept(2) passes
	 * on. */
	if (err == -EBADF || err == -EINVAL || err == -ENOTSOCK || err == -EOPNOTSUPP) {
		io_move(job, IO_DRAINING);
	} else if (err != -ECONNABORTED) {
		io_rest(flight, job, REST);
		if (!job->io.paused)
			deliver_connection(flight, job, err);
	}
}

void stream_completed(struct flight *flight, struct job *job, const struct completion *completion)
{
	const int32_t result = completion->result;
	const bool receives = job->op.name == OP_RECV_STREAM;

	if (!completion->more)
		io_move(job, IO_IDLE);
	if (completion->buffer != NO_BUFFER)
		received(flight, job, completion);

	job->pub.result = result;
	if (job->io.attempt.step != STEP_OPERATE || result == -EAGAIN)
		op_retry(&job->op, &job->io.attempt, 0, result);
	else if (result == -ECANCELED || result == -EINTR)
		; /* by a stop or a pause, which have left their mark */
	else if (!receives && result >= 0)
		accepted(flight, job, result);
	else if (!receives)
		accept_failed(flight, job, result);
	else if (result <= 0 && result != -ENOBUFS && !completion->more)
		io_move(job, IO_DRAINING);

	if (!completion->more)
		flight_make_ready(flight, job);
}

static int check_own_stream(struct job *job)
{
	if (!job)
		return -EINVAL;
	if ((load_acquire(&job->state) & (JOB_LIVE | JOB_ENDED)) != JOB_LIVE)
		return -ENOENT;
	if (!ringpool_home() || job_home(job) != self.seat || job->kind != KIND_STREAM)
		return -EINVAL;
	return 0;
}

/* For when the timer may be stopped, or due later than the new deadline. */
static void restart_timer(struct job *job)
{
	restart_silence(job);
	if (!io_is(job, IO_NEW) && job->deadline < job->timer.due)
		wheel_set(&self.flight->timers, &job->timer, job->deadline);
}

int ringpool_stream_pause(struct ringpool_job *stream)
{
	struct job *const job = job_of(stream);
	const int err = check_own_stream(job);

	if (err)
		return err;
	job->io.paused = true;
	restart_silence(job);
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
		buffers_give(self.flight ? self.flight->buffers : NULL,
			     container_of(buffer, struct item, bytes));
}
