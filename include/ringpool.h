/**
 * ringpool: an executor for Linux servers, on io_uring or epoll.
 *
 * A pool runs tasks (functions, which may block) and IO (on io_uring, or else epoll) under one set
 * of rules for growth, overload, cancellation and shutdown.
 *
 * Calls return 0 or a count on success, and -errno on failure. Any thread may make any call, unless
 * its text says otherwise. A NULL handle gives -EINVAL, or is ignored by a call that returns
 * nothing. A pool that is used in a forked child gives -ECHILD.
 *
 * Times are nanoseconds of CLOCK_MONOTONIC. As an argument, a timeout of 0 polls and
 * RINGPOOL_FOREVER waits; in a struct, 0 means none.
 *
 * Public structs never change size. New fields come out of `reserved`, which must be zero.
 */
#ifndef RINGPOOL_H
#define RINGPOOL_H

#include <ringpool/calls.h>
#include <ringpool/driver.h>
#include <ringpool/fiber.h>
#include <ringpool/group.h>
#include <ringpool/inbox.h>
#include <ringpool/job.h>
#include <ringpool/metrics.h>
#include <ringpool/ops.h>
#include <ringpool/options.h>
#include <ringpool/overload.h>
#include <ringpool/pool.h>
#include <ringpool/semaphore.h>
#include <ringpool/stats.h>
#include <ringpool/stream.h>
#include <ringpool/time.h>
#include <ringpool/version.h>

#endif
