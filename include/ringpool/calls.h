/**
 * Short calls: IO that reads like a system call, for a fiber or a task.
 *
 * Each prepares a job (<ringpool/ops.h>) and runs it in the current pool, so each returns as
 * ringpool_run(): a result or -errno, and -ECANCELED once a fiber or an interruptible task should
 * stop. In a plain callback, an inbox's too, they give -EDEADLK, and outside any pool -EINVAL.
 *
 * A timeout covers the whole call, which then gives -ETIMEDOUT. One of 0 does only what needs no
 * waiting, and RINGPOOL_FOREVER waits.
 */
#ifndef RINGPOOL_CALLS_H
#define RINGPOOL_CALLS_H

#include <ringpool/job.h>

#include <sys/socket.h>

/** Returns the pool of the calling task, fiber or callback; elsewhere and in an inbox, NULL. */
RINGPOOL_API struct ringpool *ringpool_current(void);

/** Like recv(2): returns the bytes that have come, at most `len`, or 0 at the end. */
RINGPOOL_API int64_t ringpool_recv(int fd, void *buf, size_t len, uint64_t timeout_ns);

/**
 * The same, for the wait between two requests. ringpool_shutdown() ends it with -ECANCELED, and
 * refuses it from then on with -ESHUTDOWN.
 */
RINGPOOL_API int64_t ringpool_recv_idle(int fd, void *buf, size_t len, uint64_t timeout_ns);

/** Sends all the bytes, and returns `len`. One that fails may have sent a part. */
RINGPOOL_API int64_t ringpool_send(int fd, const void *buf, size_t len, uint64_t timeout_ns);

/** Like pread(2), or with an offset of -1 like read(2). */
RINGPOOL_API int64_t ringpool_read(int fd, void *buf, size_t len, int64_t offset);

/** Writes all the bytes, and returns `len`. One that fails may have written a part. */
RINGPOOL_API int64_t ringpool_write(int fd, const void *buf, size_t len, int64_t offset);

/** Returns a connection, which is close-on-exec. A shutdown ends it like ringpool_recv_idle(). */
RINGPOOL_API int ringpool_accept(int fd, uint64_t timeout_ns);

/** Like connect(2). After a failure, close the socket. A timeout of 0 allows a millisecond. */
RINGPOOL_API int ringpool_connect(int fd, const struct sockaddr *addr, socklen_t len,
				  uint64_t timeout_ns);

/**
 * Like close(2), even once the caller should stop. In a fiber it first cancels the descriptor's
 * jobs at that home, which wakes another fiber that waits for one.
 */
RINGPOOL_API int ringpool_close(int fd);

/** Returns 0 after `ns`. With 0, a fiber lets its home's other work have a turn, stop or not. */
RINGPOOL_API int ringpool_sleep(uint64_t ns);

/**
 * Runs `fn(arg)` as an interruptible task, where it may block, and returns its result. A task that
 * never ran gives -EAGAIN if it was refused, and -ENOBUFS if it was shed or discarded.
 */
RINGPOOL_API int64_t ringpool_call(ringpool_task_fn *fn, void *arg);

#endif
