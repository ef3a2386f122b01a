/**
 * Operations: IO as requests on a ring, or through epoll (<ringpool/driver.h>).
 *
 * Each call prepares a job from its system call's arguments, and the job's result is what that call
 * returns, or -errno. Buffers, paths, vectors and addresses must last until the job completes, and
 * its descriptor must stay open. Preparing a live job does nothing.
 *
 * A job waits until its descriptor is ready, O_NONBLOCK or not, unless it has MSG_DONTWAIT;
 * MSG_ERRQUEUE needs that too. That wait takes no thread. A socket's own timeouts do not apply. New
 * descriptors are close-on-exec. Nothing raises SIGPIPE, and stopping the process interrupts
 * nothing. If the peer goes while a job waits, the result is that of a call made just afterwards.
 * A socket reports a reset only once, so a receive gives 0 if a send beside it has got that error.
 *
 * A write to a pipe or a socket may be short, as with O_NONBLOCK. RINGPOOL_WAITALL repeats any
 * short transfer, but never joins two messages. With MSG_PEEK it waits until all the bytes are
 * there. On older kernels, such as 6.1, a write that partly fits into a pipe without O_NONBLOCK
 * waits for the rest on a kernel thread.
 *
 * An offset of -1 means the descriptor's own position. On a file, such jobs never overlap each
 * other or another thread's read(2) or write(2), though they may run in any order. They cost more
 * than jobs with an offset.
 *
 * A call that would hold up a home is made by one of the pool's helper threads. Once such a call on
 * a file has begun, a cancel or a timeout does not interrupt it, and its result stands. A write to
 * a terminal is interrupted; like write(2), it then gives the number of bytes, if it has moved any.
 */
#ifndef RINGPOOL_OPS_H
#define RINGPOOL_OPS_H

#include <ringpool/base.h>

#include <sys/socket.h>
#include <sys/types.h>
#include <sys/uio.h>

/**
 * The most helper threads that a pool has for each of three purposes: reads, writes and opens of
 * files; syncs, allocation and large closes; and waits that only a peer can end. Past that, jobs
 * wait their turn, and can be cancelled or expire meanwhile. So do they while no thread can be
 * started, except that a home makes a close itself if there is no helper to wait for.
 */
#define RINGPOOL_MAX_HELPERS 128

struct open_how;
struct statx;

/**
 * Does nothing, with result 0.
 *
 * With ringpool_submit_to() it is a message to a home. That is never refused for lack of room, and
 * those from one thread to one home call back in order.
 */
RINGPOOL_API void ringpool_prep_nop(struct ringpool_job *job);

/** Completes with result 0, `ns` after it starts. It takes no thread, and with a home no place. */
RINGPOOL_API void ringpool_prep_sleep(struct ringpool_job *job, uint64_t ns);

/**
 * Completes with result 0 once `crew` has room, at once if it has. It needs no place and reserves
 * none: submit again, and if that is refused, wait again. The oldest hear first, about as many as
 * there is room for. With RINGPOOL_URGENT or RINGPOOL_BACKGROUND, it waits for room in that class.
 *
 * If every task that could make room has waited for 100 ms, without a time limit, for room in its
 * own crew or for a task that does, one of their room jobs completes with -EDEADLK.
 */
RINGPOOL_API void ringpool_prep_room(struct ringpool_job *job, enum ringpool_crew crew);

/** Like pread(2). A pipe or a terminal ignores the offset. */
RINGPOOL_API void ringpool_prep_read(struct ringpool_job *job, int fd, void *buf, size_t len,
				     int64_t offset);

/** Like pwrite(2). */
RINGPOOL_API void ringpool_prep_write(struct ringpool_job *job, int fd, const void *buf, size_t len,
				      int64_t offset);

/** Like preadv(2). The vector is never changed, not even by RINGPOOL_WAITALL. */
RINGPOOL_API void ringpool_prep_readv(struct ringpool_job *job, int fd, const struct iovec *iov,
				      int count, int64_t offset);

/** Like pwritev(2). */
RINGPOOL_API void ringpool_prep_writev(struct ringpool_job *job, int fd, const struct iovec *iov,
				       int count, int64_t offset);

/**
 * Like splice(2), with offsets by value. It waits for both ends, even with SPLICE_F_NONBLOCK.
 *
 * As with the system call, two at offset -1 may overlap in a file.
 *
 * Give a terminal O_NONBLOCK, and a socket too if anything else uses it meanwhile. Otherwise the
 * splice can wait with its pipe locked, which holds up a home that uses that pipe.
 */
RINGPOOL_API void ringpool_prep_splice(struct ringpool_job *job, int fd_in, int64_t offset_in,
				       int fd_out, int64_t offset_out, size_t len, unsigned flags);

/** Like socket(2). */
RINGPOOL_API void ringpool_prep_socket(struct ringpool_job *job, int domain, int type,
				       int protocol);

/** Like accept4(2). */
RINGPOOL_API void ringpool_prep_accept(struct ringpool_job *job, int fd, struct sockaddr *addr,
				       socklen_t *len, int flags);

/**
 * Like connect(2). With O_NONBLOCK, a Unix socket whose listener is full gives -EAGAIN. A TCP
 * socket that was refused reads as ended: close it, and try again with another.
 */
RINGPOOL_API void ringpool_prep_connect(struct ringpool_job *job, int fd,
					const struct sockaddr *addr, socklen_t len);

/** Like recv(2). */
RINGPOOL_API void ringpool_prep_recv(struct ringpool_job *job, int fd, void *buf, size_t len,
				     int flags);

/** Like send(2). */
RINGPOOL_API void ringpool_prep_send(struct ringpool_job *job, int fd, const void *buf, size_t len,
				     int flags);

/**
 * Like send(2), without a copy where the socket allows that.
 *
 * It completes only when the kernel has let go of the buffer, even if it is cancelled or closed. On
 * TCP that takes the peer's acknowledgement or a reset: TCP_USER_TIMEOUT bounds the wait.
 */
RINGPOOL_API void ringpool_prep_send_zc(struct ringpool_job *job, int fd, const void *buf,
					size_t len, int flags);

/**
 * Like recvmsg(2). With RINGPOOL_WAITALL it keeps the descriptors that come with any of the bytes,
 * or sets MSG_CTRUNC if they do not fit. With that or MSG_WAITALL, other control data, such as
 * credentials, is the last part's.
 */
RINGPOOL_API void ringpool_prep_recvmsg(struct ringpool_job *job, int fd, struct msghdr *msg,
					int flags);

/** Like sendmsg(2). With musl, this and recvmsg zero the padding in `msg` and its control data. */
RINGPOOL_API void ringpool_prep_sendmsg(struct ringpool_job *job, int fd, const struct msghdr *msg,
					int flags);

/** Like shutdown(2). */
RINGPOOL_API void ringpool_prep_shutdown(struct ringpool_job *job, int fd, int how);

/** Waits for poll(2)'s `events`. The result is the events that are ready, or -EBADF. */
RINGPOOL_API void ringpool_prep_poll(struct ringpool_job *job, int fd, unsigned events);

/**
 * Like openat(2). For a FIFO, give the job RINGPOOL_OFFLOAD: it then waits for the other end, on a
 * helper thread. Without that it may return at once, as with O_NONBLOCK.
 */
RINGPOOL_API void ringpool_prep_openat(struct ringpool_job *job, int dirfd, const char *path,
				       int flags, mode_t mode);

/** Like openat2(2). Close-on-exec is up to `how`. */
RINGPOOL_API void ringpool_prep_openat2(struct ringpool_job *job, int dirfd, const char *path,
					const struct open_how *how, size_t size);

/**
 * Like close(2). It first cancels the descriptor's jobs at its own home, and completes after them.
 *
 * It is never refused for lack of room, and cannot be cancelled, expired or discarded.
 */
RINGPOOL_API void ringpool_prep_close(struct ringpool_job *job, int fd);

/** Like statx(2). Before musl 1.2.5, the struct is in <linux/stat.h>. */
RINGPOOL_API void ringpool_prep_statx(struct ringpool_job *job, int dirfd, const char *path,
				      int flags, unsigned mask, struct statx *buf);

/** Like fsync(2). */
RINGPOOL_API void ringpool_prep_fsync(struct ringpool_job *job, int fd);

/** Like fdatasync(2). */
RINGPOOL_API void ringpool_prep_fdatasync(struct ringpool_job *job, int fd);

/** Like fallocate(2). */
RINGPOOL_API void ringpool_prep_fallocate(struct ringpool_job *job, int fd, int mode,
					  int64_t offset, int64_t len);

/** Like renameat2(2). */
RINGPOOL_API void ringpool_prep_renameat(struct ringpool_job *job, int old_dirfd,
					 const char *old_path, int new_dirfd, const char *new_path,
					 unsigned flags);

/** Like unlinkat(2). */
RINGPOOL_API void ringpool_prep_unlinkat(struct ringpool_job *job, int dirfd, const char *path,
					 int flags);

/** Like mkdirat(2). */
RINGPOOL_API void ringpool_prep_mkdirat(struct ringpool_job *job, int dirfd, const char *path,
					mode_t mode);

#endif
