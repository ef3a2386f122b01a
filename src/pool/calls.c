/* The short calls: each prepares a job on its stack, and runs it. */
#include <ringpool/calls.h>
#include <ringpool/ops.h>

#include "crew/complete.h"
#include "io/fiber.h"

#include <poll.h>

/* An accept or a connect has no flag for "do not wait". A timeout of 0 gives it this long. */
#define ONE_TRY MILLISECOND

struct ringpool *ringpool_current(void)
{
	if (self.draining)
		return NULL;
	if (self.task)
		return self.task->crew->pool;
	return self.seat ? self.pool : NULL;
}

static inline struct ringpool_job *blank_job(struct job *job, uint32_t flags, uint64_t timeout_ns)
{
	job_clear(job);
	job->pub.flags = flags;
	job->pub.timeout_ns = timeout_ns == RINGPOOL_FOREVER ? 0 : timeout_ns;
	return &job->pub;
}

static inline int64_t run_here(struct job *job)
{
	if (unlikely(self.must_not_wait && !self.fiber))
		return -EDEADLK;
	return ringpool_run(ringpool_current(), &job->pub);
}

static inline int message_flags(uint64_t timeout_ns)
{
	return timeout_ns ? 0 : MSG_DONTWAIT;
}

static inline int64_t run_transfer(struct job *job, uint64_t timeout_ns)
{
	const int64_t result = run_here(job);

	return !timeout_ns && result == -EAGAIN && job->pub.outcome ? -ETIMEDOUT : result;
}

static inline int64_t receive_with(uint32_t flags, int fd, void *buf, size_t len,
				   uint64_t timeout_ns)
{
	struct job job;

	ringpool_prep_recv(blank_job(&job, flags, timeout_ns), fd, buf, len,
			   message_flags(timeout_ns));
	return run_transfer(&job, timeout_ns);
}

int64_t ringpool_recv(int fd, void *buf, size_t len, uint64_t timeout_ns)
{
	return receive_with(0, fd, buf, len, timeout_ns);
}

int64_t ringpool_recv_idle(int fd, void *buf, size_t len, uint64_t timeout_ns)
{
	return receive_with(RINGPOOL_CANCEL_ON_SHUTDOWN, fd, buf, len, timeout_ns);
}

int64_t ringpool_send(int fd, const void *buf, size_t len, uint64_t timeout_ns)
{
	struct job job;

	ringpool_prep_send(blank_job(&job, RINGPOOL_WAITALL, timeout_ns), fd, buf, len,
			   message_flags(timeout_ns));
	return run_transfer(&job, timeout_ns);
}

int64_t ringpool_read(int fd, void *buf, size_t len, int64_t offset)
{
	struct job job;

	ringpool_prep_read(blank_job(&job, 0, 0), fd, buf, len, offset);
	return run_here(&job);
}

int64_t ringpool_write(int fd, const void *buf, size_t len, int64_t offset)
{
	struct job job;

	ringpool_prep_write(blank_job(&job, RINGPOOL_WAITALL, 0), fd, buf, len, offset);
	return run_here(&job);
}

static int accept_within(int fd, uint64_t timeout_ns)
{
	struct job job;

	ringpool_prep_accept(blank_job(&job, RINGPOOL_CANCEL_ON_SHUTDOWN, timeout_ns), fd, NULL,
			     NULL, 0);
	return (int)run_here(&job);
}

/* Whether an accept would return at once, with a connection or an error. */
static bool listener_is_ready(int fd)
{
	const int saved = errno;
	const bool is_ready = fd < 0 || poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0;

	errno = saved;
	return is_ready;
}

/* A try can run out of time before it has begun, or lose its connection to another thread. One that
 * has nothing to take still runs, so that it meets a stop or a shutdown like any other. */
int ringpool_accept(int fd, uint64_t timeout_ns)
{
	if (timeout_ns)
		return accept_within(fd, timeout_ns);
	while (listener_is_ready(fd)) {
		const int result = accept_within(fd, ONE_TRY);

		if (result != -ETIMEDOUT)
			return result;
	}
	return accept_within(fd, 1);
}

int ringpool_connect(int fd, const struct sockaddr *addr, socklen_t len, uint64_t timeout_ns)
{
	struct job job;

	ringpool_prep_connect(blank_job(&job, 0, timeout_ns ? timeout_ns : ONE_TRY), fd, addr, len);
	return (int)run_here(&job);
}

int ringpool_close(int fd)
{
	struct job job;

	ringpool_prep_close(blank_job(&job, 0, 0), fd);
	return (int)run_here(&job);
}

static int yield_unless_stopped(void)
{
	const int saved = errno;

	if (unlikely(job_stop_reason(self.fiber)))
		return -ECANCELED;
	fiber_yield();
	errno = saved;
	return 0;
}

int ringpool_sleep(uint64_t ns)
{
	struct job job;

	if (!ns && self.fiber)
		return yield_unless_stopped();
	ringpool_prep_sleep(blank_job(&job, 0, 0), ns);
	return (int)run_here(&job);
}

int64_t ringpool_call(ringpool_task_fn *fn, void *arg)
{
	struct job job;

	ringpool_prep_task(blank_job(&job, RINGPOOL_INTERRUPTIBLE, 0), fn, arg);
	return run_here(&job);
}
