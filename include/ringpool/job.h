/**
 * Jobs: submit, wait and cancel.
 *
 * The caller owns a job. Zero it once, prepare it with a ringpool_prep_ call, and submit it. It is
 * live from acceptance to completion; meanwhile it and its buffers must stay where they are, and
 * only `data` may change. Once it completes, neither the library nor the kernel touches either. It
 * stays prepared, and can be submitted again as it is. What a thread wrote before the submit, the
 * task and the callback see.
 *
 * A home is a numbered IO worker, from 1 to the IO crew's `max_workers`. It runs its callbacks one
 * at a time, so state that belongs to one home needs no lock. A home outlives its thread, so keep
 * that state in an array and not in thread-local storage. A callback must not block.
 */
#ifndef RINGPOOL_JOB_H
#define RINGPOOL_JOB_H

#include <ringpool/base.h>

/** For ringpool_submit_to(): the least loaded home. Of more than 16, a sample is compared. */
#define RINGPOOL_ANY_HOME UINT32_MAX

/**
 * How deep tasks may run inside waiting or submitting tasks. Each gets at least a quarter of its
 * thread's stack, and at least 32 KiB. Where less is left, that too is too deep.
 */
#define RINGPOOL_MAX_NESTING 128

/** How a job ended. */
enum ringpool_outcome {
	RINGPOOL_RAN = 1,   /* result: the task's, or the system call's (-errno on failure) */
	RINGPOOL_CANCELLED, /* result: -ECANCELED */
	RINGPOOL_EXPIRED,   /* result: -ETIMEDOUT */
	RINGPOOL_DISCARDED, /* result: -ENOBUFS */
};

/** For a job's `flags`. <ringpool/ops.h>, <ringpool/overload.h> and <ringpool/time.h> say more. */
enum ringpool_job_flags {
	RINGPOOL_WAITALL = 1 << 0, /* repeat a short transfer until done, end of file or an error */
	RINGPOOL_TRY = 1 << 1,     /* when saturated, -EAGAIN whatever the policy */
	RINGPOOL_CANCEL_ON_SHUTDOWN = 1 << 2, /* for waits without end: accept, an idle receive */
	RINGPOOL_OFFLOAD = 1 << 3,       /* slow IO: never make the call on its home's thread */
	RINGPOOL_INTERRUPTIBLE = 1 << 4, /* a task: its cancel or timeout ends its ringpool_run() */
	RINGPOOL_SHIELDED = 1 << 5,      /* clean-up, which such a task can still run */
	RINGPOOL_URGENT = 1 << 6,        /* has places in reserve; a task also starts first */
	RINGPOOL_BACKGROUND = 1 << 7,    /* a task: starts last, and on few workers */
};

/** A task or an operation, and what became of it. The prep calls leave the inputs alone. */
struct ringpool_job {
	/* inputs, all optional */
	void *data;
	const char *label;            /* shown in reports */
	uint64_t timeout_ns;          /* from acceptance, over queue and kernel */
	struct ringpool_group *group; /* counts the job until its callback has returned */
	struct ringpool_inbox *inbox; /* runs the callback, in place of the job's home */
	uint32_t flags;
	/* outputs */
	uint32_t outcome; /* 0 after a refusal */
	int64_t result;
	uint64_t transferred; /* bytes moved, also after an error, a cancel or a timeout */

	uint64_t key; /* an input: jobs with the same one, if not 0, run one at a time in order */
	uint64_t reserved[1];
	uint64_t private_[46];
};

/** A callback. The job has completed: it may be freed or submitted again. */
typedef void ringpool_done_fn(struct ringpool_job *job, int64_t result);

/** A task. What it returns is the job's result. */
typedef int64_t ringpool_task_fn(void *arg);

/**
 * Prepares a task: `fn(arg)` on a task worker, where it may block.
 *
 * Signals are blocked there, and a child process inherits that mask unless it is given another with
 * posix_spawnattr_setsigmask(3). A task that calls pthread_exit() completes as ran, with
 * -EOWNERDEAD. A C++ exception that leaves a task ends in std::terminate(), whichever thread runs
 * it.
 *
 * Tasks from one thread start in order, but for one that its waiter runs. With `max_workers` 1, so
 * do those of all threads. Classes and keys change that order: see <ringpool/overload.h>.
 */
RINGPOOL_API void ringpool_prep_task(struct ringpool_job *job, ringpool_task_fn *fn, void *arg);

/**
 * Gives back the function and the argument of a task, such as one that never ran. Either pointer
 * may be NULL. In a hook, a task from ringpool_execute() has its argument and a NULL function.
 *
 * Returns 0, or -EINVAL if the job is not a task.
 */
RINGPOOL_API int ringpool_get_task(const struct ringpool_job *job, ringpool_task_fn **fn,
				   void **arg);

/**
 * Submits a job. If the call returns 0 the job completes exactly once; otherwise it never does.
 *
 * `done` runs at the job's home, never inside this call. With `done` NULL the job is a future, for
 * ringpool_wait(). From a callback of the same pool the job is a follow-up, and has that callback's
 * home. Jobs in flight are unordered: keep to one send at a time on a socket, or use a key.
 *
 * Returns 0, or:
 * - -EAGAIN: the crew is saturated, or the job's home has twice `max_inflight` in flight.
 * - -ETIMEDOUT: the block policy's timeout passed.
 * - -ESHUTDOWN: the pool is shut down.
 * - -ECANCELED: the job's group is cancelled.
 * - -EDEADLK: the caller would run the task itself, deeper than RINGPOOL_MAX_NESTING.
 * - -ENOMEM, -EOPNOTSUPP: a fiber gets no stack, or a raw request finds no ring.
 * - -EBUSY: the job is live. Of two threads that submit it at once, one gets this.
 * - -EINVAL: the job is not prepared, has unknown flags, is both urgent and background, or is IO
 *   with a key and no home.
 */
RINGPOOL_API int ringpool_submit(struct ringpool *pool, struct ringpool_job *job,
				 ringpool_done_fn *done);

/**
 * Like ringpool_submit(), to a home. Jobs from one thread to one home start in order. A task still
 * runs in the task crew: its home only says where its callback runs.
 *
 * IO with a home is work in progress, and does not meet the policy. With RINGPOOL_ANY_HOME it is
 * new work: it meets the policy, then goes to the least loaded home, running or not.
 *
 * If the home's worker cannot start, for lack of threads or descriptors, the job waits until it
 * can. A future still ends at its timeout or a cancel, but a callback waits for its home, or after
 * ringpool_shutdown_now() runs at home 1. With `core_workers` equal to `max_workers`, every home
 * starts with the pool.
 *
 * Returns as ringpool_submit(), and -EINVAL if there is no such home.
 */
RINGPOOL_API int ringpool_submit_to(struct ringpool *pool, uint32_t home, struct ringpool_job *job,
				    ringpool_done_fn *done);

/**
 * Submits `count` jobs in order, up to the first that is refused.
 *
 * Returns how many were accepted. If the first was refused, returns as ringpool_submit().
 */
RINGPOOL_API int ringpool_submit_many(struct ringpool *pool, struct ringpool_job *const *jobs,
				      unsigned count, ringpool_done_fn *done);

/**
 * Submits operations that run one after another at one home, such as a write and then an fdatasync.
 *
 * All are accepted or none, and together they take one place. Each completes by itself, in order.
 * An error or a short transfer cancels those that follow. A cancel or a timeout of one that waits
 * for its turn also cancels those before it. A close among them always runs. The first job says
 * whether the sequence is urgent.
 *
 * Returns as ringpool_submit(), and -EINVAL if `count` is 0, a job is a task, a fiber or a stream,
 * or their keys differ.
 */
RINGPOOL_API int ringpool_submit_sequence(struct ringpool *pool, struct ringpool_job *const *jobs,
					  unsigned count, ringpool_done_fn *done);

/**
 * Submits `fn(arg)` as a task without a job or a result: the fastest way in.
 *
 * If it is accepted and never runs, it goes to the `on_abandon` hook.
 *
 * Returns as ringpool_submit(), and -ENOMEM if the queue's storage cannot grow.
 */
RINGPOOL_API int ringpool_execute(struct ringpool *pool, void (*fn)(void *), void *arg);

/**
 * Waits for a future. A task that waits without a time limit for a queued task runs it itself.
 *
 * Returns 0 once the job has completed, whatever its outcome, or:
 * - -ETIMEDOUT: it is still live.
 * - -EDEADLK: the call would wait in a plain callback, for the calling task or fiber, for a key
 *   that cannot become free meanwhile, or too deeply nested.
 * - -EINVAL: the job has a callback, or was never accepted.
 *
 * After the first two the job is still live. Before a task lets go of the job's memory, it calls
 * ringpool_cancel() and waits again: that wait is never too deep.
 */
RINGPOOL_API int ringpool_wait(struct ringpool_job *job, uint64_t timeout_ns);

/**
 * Waits for the first of several futures, of any pools. The others stay live. Entries that are NULL
 * are passed over, so a loop can clear each one that it has dealt with.
 *
 * A task that waits without a time limit runs one that is a queued task itself: after 100 ms, or at
 * once if all are tasks and no worker is to be had. With two or more jobs, the wait is not looked
 * at for a cycle of keys, or for a crew that waits for its own room.
 *
 * Returns the lowest index of a job that has completed. Or it fails as ringpool_wait(), with
 * -EINVAL if there is no job, or with -ENOMEM, which takes more than 8 entries.
 */
RINGPOOL_API int ringpool_wait_any(struct ringpool_job *const *jobs, unsigned count,
				   uint64_t timeout_ns);

/**
 * Submits a job and waits for it. In a task or a fiber, IO runs on that worker and needs no place.
 *
 * Returns the job's result. If the job was refused its outcome is 0, and the call returns as
 * ringpool_submit(); or -EDEADLK in a plain callback, or in a task that has the job's key; or
 * -ECANCELED in a fiber or an interruptible task that should stop. The job is never live
 * afterwards.
 */
RINGPOOL_API int64_t ringpool_run(struct ringpool *pool, struct ringpool_job *job);

/**
 * Asks for a job to end early. The job must stay alive during the call.
 *
 * It still completes exactly once. If the operation won the race, its result stands. A task that
 * has started counts as ran, and can poll ringpool_stop_requested(). A close is never cancelled.
 *
 * Returns 0, or -ENOENT if the job is not live.
 */
RINGPOOL_API int ringpool_cancel(struct ringpool_job *job);

/** Returns, in a callback or a fiber, its home. Elsewhere, and in an inbox's drain, returns 0. */
RINGPOOL_API uint32_t ringpool_home(void);

/** Returns how many homes there are: the highest `max_workers` that the IO crew has had. */
RINGPOOL_API uint32_t ringpool_home_count(const struct ringpool *pool);

/** Returns whether the caller must not block: a callback, a fiber, or a hook on a pool's thread. */
RINGPOOL_API bool ringpool_in_callback(void);

/** Returns whether the calling task or fiber is cancelled, timed out, or ended by a shutdown. */
RINGPOOL_API bool ringpool_stop_requested(void);

#endif
