/* The short calls: each prepares a job on its stack, and runs it. */
#include <ringpool/calls.h>
#include <ringpool/ops.h>

#include "crew/complete.h"
#include "io/fiber.h"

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

/* An accept or a connect has no MSG_DONTWAIT. */
static int run_or_try(struct job *job, uint64_t timeout_ns)
{
	if (!timeout_ns)
		job->kind = KIND_TRY;
	return (int)run_here(job);
}

int ringpool_accept(int fd, uint64_t timeout_ns)
{
	struct job job;

	ringpool_prep_accept(blank_job(&job, RINGPOOL_CANCEL_ON_SHUTDOWN, timeout_ns), fd, NULL,
			     NULL, 0);
	return run_or_try(&job, timeout_ns);
}

int ringpool_connect(int fd, const struct sockaddr *addr, socklen_t len, uint64_t timeout_ns)
{
	struct job job;

	ringpool_prep_connect(blank_job(&job, 0, timeout_ns), fd, addr, len);
	return run_or_try(&job, timeout_ns);
}

int ringpool_close(int fd)
{
	struct job job;

	ringpool_prep_close(blank_job(&job, 0, 0), fd);
	return (int)run_here(&job);
}

/* Even a fiber that should stop lets the others run, since it may be waiting for them. */
static inline int yield_turn(void)
{
	const int saved = errno;

	if (unlikely(pool_check(self.pool)))
		return -ECHILD;
	fiber_yield();
	errno = saved;
	return unlikely(job_stop_reason(self.fiber)) ? -ECANCELED : 0;
}

NOINLINE static int sleep_for(uint64_t ns)
{
	struct job job;

	ringpool_prep_sleep(blank_job(&job, 0, 0), ns);
	return (int)run_here(&job);
}

int ringpool_sleep(uint64_t ns)
{
	return !ns && self.fiber ? yield_turn() : sleep_for(ns);
}

int64_t ringpool_call(ringpool_task_fn *fn, void *arg)
{
	struct job job;

	ringpool_prep_task(blank_job(&job, RINGPOOL_INTERRUPTIBLE, 0), fn, arg);
	return run_here(&job);
}
