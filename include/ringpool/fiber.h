/**
 * Fibers: straight-line code that waits without a thread.
 *
 * A fiber is a function with a stack of its own. It runs at a home, in turn with that home's
 * callbacks and other fibers, and never changes thread or home. Like a callback it must not block,
 * so ringpool_in_callback() is true in it, and what it submits is a follow-up. But ringpool_run(),
 * ringpool_wait(), ringpool_wait_any(), ringpool_group_wait() and the calls of <ringpool/calls.h>
 * suspend it, and the home goes on. They leave `errno` as it was.
 *
 * A fiber is admitted like IO. It holds one place, which also covers the IO in its ringpool_run().
 * Once it has started it counts as ran, and it is always interruptible (<ringpool/time.h>): its
 * cancel or timeout, or a shutdown that ends it, cancels the job in its ringpool_run(), and later
 * ones get -ECANCELED. The call still returns only when that job has completed, so a buffer on the
 * stack is safe. A future on the stack is safe once it has been waited for.
 *
 * A task that waits for a fiber does not run the tasks that the fiber waits for, and no cycle of
 * waits through a fiber is found. So if such a fiber could need the task's worker or its key, give
 * it a timeout.
 *
 * Each fiber has its own `errno` and C++ exceptions. All other state of the thread is shared with
 * the home: its locks, locale and floating-point mode, ringpool_last_error() and OpenSSL's error
 * queue. So hold no mutex across a call that suspends. A fiber must not call pthread_exit(), and a
 * C++ exception that leaves it ends in std::terminate().
 *
 * The stack has the pool's `fiber_stack_size`, of which only the pages that are touched take
 * memory. Below it is a guard of 64 KiB, so an overflow is a SIGSEGV. For a function whose frame is
 * larger than that, compile with -fstack-clash-protection. Before Linux 6.13 a guard is a mapping
 * of its own, and the sysctl vm.max_map_count then allows about 32,000 fibers by default. A stack
 * is used again, and given back to the system after about a second without use.
 */
#ifndef RINGPOOL_FIBER_H
#define RINGPOOL_FIBER_H

#include <ringpool/job.h>

/**
 * Prepares a fiber: `fn(arg)` at a home. What it returns is the job's result.
 *
 * Its submit takes a stack, and so may give -ENOMEM, which ringpool_last_error() explains. With a
 * key, or in a sequence, it gives -EINVAL.
 */
RINGPOOL_API void ringpool_prep_fiber(struct ringpool_job *job, ringpool_task_fn *fn, void *arg);

/**
 * Starts `fn(arg)` as a fiber without a job or a result, at a numbered home or RINGPOOL_ANY_HOME.
 *
 * If it is accepted it runs, though after ringpool_shutdown_now() with a stop already requested. So
 * it can always close what it was given. It is never discarded: the two discard policies and
 * caller-runs give -EAGAIN.
 *
 * Returns as ringpool_submit_to(), and -ENOMEM, which ringpool_last_error() explains.
 */
RINGPOOL_API int ringpool_spawn(struct ringpool *pool, uint32_t home, void (*fn)(void *),
				void *arg);

/** Returns whether the caller is a fiber. A hook that a fiber's submit calls is not. */
RINGPOOL_API bool ringpool_in_fiber(void);

#endif
