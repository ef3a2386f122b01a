/**
 * Time: deadlines that travel, and scheduled tasks.
 *
 * A task that has started is never stopped from outside. But with RINGPOOL_INTERRUPTIBLE, its
 * cancel or timeout also cancels the job that it is waiting for in ringpool_run(), and later ones
 * are refused with -ECANCELED, as is one that a policy is holding up. If that job is an
 * interruptible task, it passes this on. So does a shutdown that ends the task, though a job in
 * another pool is then left to finish, where a fiber would cancel it. As ever, a task that has
 * started is waited for.
 *
 * A job with RINGPOOL_SHIELDED is exempt, for clean-up, and so is a close. Its own timeout, cancel
 * and group still apply, as does ringpool_shutdown_now().
 *
 * Waits for futures and groups are never interrupted, since their jobs may be on the caller's
 * stack. Give them ringpool_time_left(), cancel, and wait again.
 */
#ifndef RINGPOOL_TIME_H
#define RINGPOOL_TIME_H

#include <ringpool/job.h>

/** Returns CLOCK_MONOTONIC, in nanoseconds. */
RINGPOOL_API uint64_t ringpool_now(void);

/**
 * Returns, in a task or a fiber, the time to its job's timeout, or to that of a fiber or an
 * interruptible task which has it in ringpool_run(), if that is sooner. It is at least 1, since a
 * job's 0 means no limit.
 *
 * Without a timeout, and elsewhere, returns RINGPOOL_FOREVER.
 */
RINGPOOL_API uint64_t ringpool_time_left(void);

/** Like ringpool_prep_sleep(), until ringpool_now() has reached `when_ns`, which may be past. */
RINGPOOL_API void ringpool_prep_sleep_until(struct ringpool_job *job, uint64_t when_ns);

/**
 * Prepares a task that runs `delay_ns` after its submit. Unless `period_ns` is 0 it then runs again
 * at that rate, without drift, until it returns other than 0, which is the job's result. It never
 * overlaps itself, and skips the ticks that it has missed.
 *
 * It takes no place, so bounding their number is up to the caller. It never meets the policy, and
 * is never shed or discarded. Each run waits for a worker in the job's class, and for its key,
 * which is free between runs. The task hooks surround each run.
 *
 * It is one job, for groups and ringpool_wait_idle() too, and `timeout_ns` covers its whole life. A
 * cancel or a timeout is its outcome even after runs, unless a run that is under way is the last
 * anyway. It implies RINGPOOL_CANCEL_ON_SHUTDOWN.
 */
RINGPOOL_API void ringpool_prep_scheduled(struct ringpool_job *job, ringpool_task_fn *fn, void *arg,
					  uint64_t delay_ns, uint64_t period_ns);

#endif
