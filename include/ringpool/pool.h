/**
 * A pool's life: create, shut down, destroy.
 *
 * A wait for the whole pool gives -EDEADLK on the pool's own threads and in any callback.
 */
#ifndef RINGPOOL_POOL_H
#define RINGPOOL_POOL_H

#include <ringpool/base.h>

struct ringpool_options;

/**
 * Makes a pool and starts its core workers. With `options` NULL it has the defaults.
 *
 * Returns 0, or one of these, which ringpool_last_error() explains:
 * - -EINVAL: an option breaks a rule, or RINGPOOL_DRIVER names no driver.
 * - -EPERM, -ENOSYS: io_uring was asked for, and is forbidden, missing or too old. See
 *   <ringpool/driver.h>.
 * - -ENOMEM, -EMFILE, -ENFILE, -EAGAIN: out of memory, descriptors or threads.
 */
RINGPOOL_API int ringpool_create(struct ringpool **pool, const struct ringpool_options *options);

/**
 * Returns, in words, why this thread's last create or reconfigure failed, or why a fiber that it
 * submitted since then got no stack; "" if neither has happened.
 */
RINGPOOL_API const char *ringpool_last_error(void);

/**
 * Waits until every accepted job has completed and its callback has returned.
 *
 * Returns 0, -ETIMEDOUT or -EDEADLK.
 */
RINGPOOL_API int ringpool_wait_idle(struct ringpool *pool, uint64_t timeout_ns);

/**
 * Refuses new work, and lets accepted work finish. It does not wait, and is async-signal-safe.
 *
 * Tasks and callbacks may still submit; other submitters, blocked ones too, get -ESHUTDOWN. Jobs
 * with RINGPOOL_CANCEL_ON_SHUTDOWN are cancelled and refused.
 */
RINGPOOL_API void ringpool_shutdown(struct ringpool *pool);

/**
 * Like ringpool_shutdown(), and cancels and refuses every job but a close.
 *
 * A task that never ran completes as cancelled, or goes to the `on_abandon` hook. A message
 * between homes cannot be sent back, so free what such messages carry after ringpool_destroy().
 */
RINGPOOL_API void ringpool_shutdown_now(struct ringpool *pool);

/** Returns whether either shutdown has been called. */
RINGPOOL_API bool ringpool_is_shutdown(const struct ringpool *pool);

/**
 * Waits until the pool is shut down, its work has finished and its workers have stopped.
 *
 * Returns 0, -ETIMEDOUT or -EDEADLK.
 */
RINGPOOL_API int ringpool_await_termination(struct ringpool *pool, uint64_t timeout_ns);

/**
 * Shuts down, waits up to `grace_ns`, cancels the rest, joins the threads and frees the pool. It
 * always waits for tasks that have started. No other thread may begin a call on the pool meanwhile.
 *
 * Returns 0, or -ETIMEDOUT if work was left when the grace ran out. Only -EDEADLK and -ECHILD leave
 * the pool alive.
 */
RINGPOOL_API int ringpool_destroy(struct ringpool *pool, uint64_t grace_ns);

#endif
