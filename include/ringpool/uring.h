/**
 * Raw requests: any other io_uring operation.
 *
 * Include <ringpool/uring.h> and <liburing.h> for this. Nothing else needs liburing's header.
 */
#ifndef RINGPOOL_URING_H
#define RINGPOOL_URING_H

#include <ringpool/base.h>

struct io_uring_sqe;

/**
 * Prepares a job from a copy of `sqe`: zero it, and fill it in with a liburing prep call.
 *
 * The operation must give one completion, whose `res` becomes the result. The job can be cancelled
 * and timed out like any other, and a close of `sqe->fd` cancels it. `user_data` is ignored. With a
 * flag other than IOSQE_ASYNC, submit gives -EINVAL. In a sequence, a read, write, send, receive,
 * splice or tee that comes up short cancels the rest.
 *
 * With the epoll driver, submit gives -EOPNOTSUPP. A program that needs raw requests should ask for
 * RINGPOOL_DRIVER_URING.
 *
 * Otherwise it goes to the kernel as it is: RINGPOOL_WAITALL does not repeat it, it may block its
 * home, and at offset -1 it may overlap others.
 */
RINGPOOL_API void ringpool_prep_sqe(struct ringpool_job *job, const struct io_uring_sqe *sqe);

#endif
