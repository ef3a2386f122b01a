/* The prep calls: each notes an operation's name and arguments. */
#include <ringpool/fiber.h>
#include <ringpool/group.h>
#include <ringpool/ops.h>
#include <ringpool/semaphore.h>
#include <ringpool/stream.h>
#include <ringpool/time.h>
#include <ringpool/uring.h>

#include "job/job.h"

#include <fcntl.h>

/* An invalid argument leaves the job unprepared, for submit to report. NULL if it is not ours. */
static inline struct job *prepare(struct ringpool_job *pub, enum job_kind kind, bool valid)
{
	struct job *const job = job_of(pub);

	if (!job || load_acquire(&job->state))
		return NULL;
	job->prepared = valid ? JOB_PREPARED : 0;
	job->kind = (uint8_t)kind;
	return job;
}

/* Written in place: a copy would read back stores that are still under way. */
#define PREP_AS(pub, kind, valid, ...)                                      \
	do {                                                                \
		if (prepare(pub, kind, valid))                              \
			job_of(pub)->op = (struct op){.name = __VA_ARGS__}; \
	} while (0)
#define PREP(pub, ...) PREP_AS(pub, KIND_OPERATION, true, __VA_ARGS__)

static inline struct job *prepare_task(struct ringpool_job *pub, enum job_kind kind,
				       ringpool_task_fn *fn, void *arg)
{
	job_prefetch((uintptr_t)pub, TASK_SIZE); /* another core had it last */

	struct job *const job = prepare(pub, kind, fn != NULL);

	if (job) {
		job->task.name = kind == KIND_FIBER ? OP_FIBER : OP_TASK;
		job->task.fn = fn;
		job->task.arg = arg;
	}
	return job;
}

void ringpool_prep_task(struct ringpool_job *job, ringpool_task_fn *fn, void *arg)
{
	prepare_task(job, KIND_TASK, fn, arg);
}

void ringpool_prep_scheduled(struct ringpool_job *job, ringpool_task_fn *fn, void *arg,
			     uint64_t delay_ns, uint64_t period_ns)
{
	if (prepare_task(job, KIND_SCHEDULED, fn, arg))
		job_of(job)->task.schedule =
			(struct schedule){.delay_ns = delay_ns, .period_ns = period_ns};
}

void ringpool_prep_fiber(struct ringpool_job *job, ringpool_task_fn *fn, void *arg)
{
	prepare_task(job, KIND_FIBER, fn, arg);
}

int ringpool_get_task(const struct ringpool_job *job, ringpool_task_fn **fn, void **arg)
{
	const struct job *const task = (const struct job *)job;

	if (!task || task->prepared != JOB_PREPARED || task->op.name != OP_TASK)
		return -EINVAL;
	if (fn)
		*fn = task->task.fn;
	if (arg)
		*arg = task->task.arg;
	return 0;
}

void ringpool_prep_nop(struct ringpool_job *job)
{
	PREP_AS(job, KIND_MESSAGE, true, OP_NOP, .fd = -1);
}

void ringpool_prep_sleep(struct ringpool_job *job, uint64_t ns)
{
	PREP_AS(job, KIND_SLEEP, true, OP_SLEEP, .sleep_ns = ns);
}

void ringpool_prep_sleep_until(struct ringpool_job *job, uint64_t when_ns)
{
	PREP_AS(job, KIND_SLEEP, true, OP_SLEEP, .sleep_ns = when_ns, .flags = TIMER_ABSTIME);
}

void ringpool_prep_room(struct ringpool_job *job, enum ringpool_crew crew)
{
	PREP_AS(job, KIND_ROOM, crew == RINGPOOL_TASK_CREW || crew == RINGPOOL_IO_CREW, OP_ROOM,
		.flags = crew);
}

void ringpool_prep_acquire(struct ringpool_job *job, struct ringpool_semaphore *semaphore,
			   unsigned permits)
{
	PREP_AS(job, KIND_ACQUIRE, semaphore != NULL, OP_ACQUIRE, .acquire = {semaphore, permits});
}

void ringpool_prep_group_wait(struct ringpool_job *job, struct ringpool_group *group)
{
	PREP_AS(job, KIND_GROUP_WAIT, group != NULL, OP_GROUP_WAIT, .group = group);
}

void ringpool_prep_read(struct ringpool_job *job, int fd, void *buf, size_t len, int64_t offset)
{
	PREP(job, OP_READ, .fd = fd, .buffer = buf, .len = len, .offset = offset);
}

void ringpool_prep_write(struct ringpool_job *job, int fd, const void *buf, size_t len,
			 int64_t offset)
{
	PREP(job, OP_WRITE, .fd = fd, .buffer = (void *)buf, .len = len, .offset = offset);
}

void ringpool_prep_readv(struct ringpool_job *job, int fd, const struct iovec *iov, int count,
			 int64_t offset)
{
	PREP(job, OP_READV, .fd = fd, .iov = iov, .len = (uint32_t)count, .offset = offset);
}

void ringpool_prep_writev(struct ringpool_job *job, int fd, const struct iovec *iov, int count,
			  int64_t offset)
{
	PREP(job, OP_WRITEV, .fd = fd, .iov = iov, .len = (uint32_t)count, .offset = offset);
}

void ringpool_prep_splice(struct ringpool_job *job, int fd_in, int64_t offset_in, int fd_out,
			  int64_t offset_out, size_t len, unsigned flags)
{
	PREP(job, OP_SPLICE, .other_fd = fd_in, .source_offset = offset_in, .fd = fd_out,
	     .offset = offset_out, .len = len, .flags = flags);
}

void ringpool_prep_socket(struct ringpool_job *job, int domain, int type, int protocol)
{
	PREP(job, OP_SOCKET, .socket = {domain, type | SOCK_CLOEXEC, protocol});
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes `*len` */
void ringpool_prep_accept(struct ringpool_job *job, int fd, struct sockaddr *addr, socklen_t *len,
			  int flags)
{
	PREP(job, OP_ACCEPT, .fd = fd, .accept = {addr, len},
	     .flags = (uint32_t)(flags | SOCK_CLOEXEC));
}

void ringpool_prep_connect(struct ringpool_job *job, int fd, const struct sockaddr *addr,
			   socklen_t len)
{
	PREP(job, OP_CONNECT, .fd = fd, .connect = {addr, len});
}

void ringpool_prep_recv(struct ringpool_job *job, int fd, void *buf, size_t len, int flags)
{
	PREP(job, OP_RECV, .fd = fd, .buffer = buf, .len = len, .flags = (uint32_t)flags);
}

void ringpool_prep_send(struct ringpool_job *job, int fd, const void *buf, size_t len, int flags)
{
	PREP(job, OP_SEND, .fd = fd, .buffer = (void *)buf, .len = len, .flags = (uint32_t)flags);
}

void ringpool_prep_send_zc(struct ringpool_job *job, int fd, const void *buf, size_t len, int flags)
{
	PREP(job, OP_SEND_ZC, .fd = fd, .buffer = (void *)buf, .len = len,
	     .flags = (uint32_t)flags);
}

void ringpool_prep_recvmsg(struct ringpool_job *job, int fd, struct msghdr *msg, int flags)
{
	PREP(job, OP_RECVMSG, .fd = fd, .message = msg,
	     .flags = (uint32_t)(flags | MSG_CMSG_CLOEXEC));
}

void ringpool_prep_sendmsg(struct ringpool_job *job, int fd, const struct msghdr *msg, int flags)
{
	PREP(job, OP_SENDMSG, .fd = fd, .message = (struct msghdr *)msg, .flags = (uint32_t)flags);
}

void ringpool_prep_shutdown(struct ringpool_job *job, int fd, int how)
{
	PREP(job, OP_SHUTDOWN, .fd = fd, .flags = (uint32_t)how);
}

void ringpool_prep_poll(struct ringpool_job *job, int fd, unsigned events)
{
	PREP(job, OP_POLL, .fd = fd, .flags = events);
}

void ringpool_prep_openat(struct ringpool_job *job, int dirfd, const char *path, int flags,
			  mode_t mode)
{
	PREP(job, OP_OPENAT, .fd = dirfd, .path = {.name = path, .mode = mode},
	     .flags = (uint32_t)(flags | O_CLOEXEC));
}

void ringpool_prep_openat2(struct ringpool_job *job, int dirfd, const char *path,
			   const struct open_how *how, size_t size)
{
	PREP(job, OP_OPENAT2, .fd = dirfd, .path = {.name = path, .how = how, .how_size = size});
}

void ringpool_prep_close(struct ringpool_job *job, int fd)
{
	PREP_AS(job, KIND_CLOSE, true, OP_CLOSE, .fd = fd);
}

void ringpool_prep_statx(struct ringpool_job *job, int dirfd, const char *path, int flags,
			 unsigned mask, struct statx *buf)
{
	PREP(job, OP_STATX, .fd = dirfd, .path = {.name = path, .status = buf, .mask = mask},
	     .flags = (uint32_t)flags);
}

void ringpool_prep_fsync(struct ringpool_job *job, int fd)
{
	PREP(job, OP_FSYNC, .fd = fd);
}

void ringpool_prep_fdatasync(struct ringpool_job *job, int fd)
{
	PREP(job, OP_FDATASYNC, .fd = fd);
}

void ringpool_prep_fallocate(struct ringpool_job *job, int fd, int mode, int64_t offset,
			     int64_t len)
{
	PREP(job, OP_FALLOCATE, .fd = fd, .len = (uint64_t)len, .offset = offset,
	     .flags = (uint32_t)mode);
}

void ringpool_prep_renameat(struct ringpool_job *job, int old_dirfd, const char *old_path,
			    int new_dirfd, const char *new_path, unsigned flags)
{
	PREP(job, OP_RENAMEAT, .fd = old_dirfd, .other_fd = new_dirfd,
	     .path = {.name = old_path, .new_name = new_path}, .flags = flags);
}

void ringpool_prep_unlinkat(struct ringpool_job *job, int dirfd, const char *path, int flags)
{
	PREP(job, OP_UNLINKAT, .fd = dirfd, .path.name = path, .flags = (uint32_t)flags);
}

void ringpool_prep_mkdirat(struct ringpool_job *job, int dirfd, const char *path, mode_t mode)
{
	PREP(job, OP_MKDIRAT, .fd = dirfd, .path = {.name = path, .mode = mode});
}

void ringpool_prep_accept_stream(struct ringpool_job *job, int fd, int flags,
				 ringpool_accept_fn *on_accept)
{
	PREP_AS(job, KIND_STREAM, on_accept != NULL, OP_ACCEPT_STREAM, .fd = fd,
		.on_accept = on_accept, .flags = (uint32_t)(flags | SOCK_CLOEXEC));
}

void ringpool_prep_recv_stream(struct ringpool_job *job, int fd, ringpool_recv_fn *on_recv)
{
	PREP_AS(job, KIND_STREAM, on_recv != NULL, OP_RECV_STREAM, .fd = fd, .on_recv = on_recv);
}

void ringpool_prep_datagram_stream(struct ringpool_job *job, int fd,
				   ringpool_datagram_fn *on_datagram)
{
	PREP_AS(job, KIND_STREAM, on_datagram != NULL, OP_DATAGRAM_STREAM, .fd = fd,
		.on_datagram = on_datagram);
}

void ringpool_prep_sqe(struct ringpool_job *job, const struct io_uring_sqe *sqe)
{
	struct op op = {.name = OP_SQE};
	const bool valid = sqe && op_from_sqe(&op, sqe);

	if (prepare(job, KIND_SQE, valid))
		job_of(job)->op = op;
}
