/**
 * Drivers: io_uring, or epoll where that is forbidden.
 *
 * A pool's IO reaches the kernel through one driver, which ringpool_create() chooses. Jobs have the
 * same results with either. The library prints nothing about its choice, so log it when you start.
 *
 * With epoll, sockets and pipes wait without a thread. Helper threads make the calls on files, but
 * for reads and opens that the cache can answer. These things differ:
 * - A job from ringpool_prep_sqe() is refused with -EOPNOTSUPP, and a zero-copy send copies.
 * - A listener without O_NONBLOCK has that flag for the length of each accept, and a socket for the
 *   start of its connect. Meanwhile, an accept(2) outside ringpool may get EAGAIN, and a process
 *   that is killed leaves the flag set. No other descriptor's flags are touched.
 * - A call on a path, or a device's open, is not interrupted once it has begun. Nor is a call that
 *   blocks although poll(2) promised otherwise: on a device or an eventfd without O_NONBLOCK, or a
 *   splice on such a socket, if someone else takes the input or the room first.
 * - A FIFO's open may notice the other end 32 ms late, and one for writing counts as a writer only
 *   from then on.
 */
#ifndef RINGPOOL_DRIVER_H
#define RINGPOOL_DRIVER_H

#include <ringpool/base.h>

/**
 * For the option `driver`.
 *
 * RINGPOOL_DRIVER_AUTO takes what the environment variable RINGPOOL_DRIVER names: "uring", "epoll"
 * or "auto", in any case. It is ignored in a set-user-ID program, and if it is empty. Left to
 * choose, the pool uses io_uring, or epoll if that is forbidden, missing or too old; never for lack
 * of memory or descriptors. With "epoll" it makes no io_uring call at all, which suits a seccomp
 * filter that kills.
 *
 * A program that was linked against the shared library of ringpool 1.0 may have a fallback of its
 * own, so it gets epoll only if RINGPOOL_DRIVER is "epoll" or "auto".
 */
enum ringpool_driver {
	RINGPOOL_DRIVER_AUTO,
	RINGPOOL_DRIVER_URING, /* or ringpool_create() fails */
	RINGPOOL_DRIVER_EPOLL,
};

/** Returns the driver in use. That is RINGPOOL_DRIVER_AUTO only if `pool` is NULL. */
RINGPOOL_API enum ringpool_driver ringpool_get_driver(const struct ringpool *pool);

/**
 * Returns why, in a few words, such as "io_uring is forbidden: EPERM". The text lasts for good, and
 * is "" if `pool` is NULL.
 */
RINGPOOL_API const char *ringpool_get_driver_reason(const struct ringpool *pool);

/** Returns "auto", "uring" or "epoll", or NULL if there is no such driver. */
RINGPOOL_API const char *ringpool_driver_name(enum ringpool_driver driver);

#endif
