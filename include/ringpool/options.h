/**
 * Options: sizes, growth, policies and hooks.
 *
 * A crew holds `max_workers` * `max_inflight` + `queue_limit` jobs. Past that it is saturated, and
 * its policy decides. Start from ringpool_options_init(), then change what you need.
 */
#ifndef RINGPOOL_OPTIONS_H
#define RINGPOOL_OPTIONS_H

#include <ringpool/base.h>

/** Upper limits. A `queue_limit` may also be RINGPOOL_UNBOUNDED. */
#define RINGPOOL_MAX_WORKERS 32768 /* for max_workers, and for extra_workers */
#define RINGPOOL_MAX_INFLIGHT (1U << 24)
#define RINGPOOL_MAX_QUEUE (1U << 30)
#define RINGPOOL_MAX_NAME 63
#define RINGPOOL_MAX_STACK (UINT64_C(1) << 32) /* for stack_size, and for fiber_stack_size */
#define RINGPOOL_UNBOUNDED UINT32_MAX

/** A `target_wait_ns` is 0, or within these: 10 µs and an hour. */
#define RINGPOOL_MIN_TARGET_WAIT UINT64_C(10000)
#define RINGPOOL_MAX_TARGET_WAIT UINT64_C(3600000000000)

/** When a crew starts another worker, up to `max_workers`. */
enum ringpool_growth {
	RINGPOOL_GROW_ADAPTIVE,    /* only when it would help */
	RINGPOOL_GROW_EAGER,       /* whenever no worker is idle */
	RINGPOOL_GROW_QUEUE_FIRST, /* past the core, only when the queue is full */
};

/**
 * What happens to a job when its crew is saturated. In a callback, the three that would hold up the
 * caller (caller-runs, block and backoff) give -EAGAIN.
 */
enum ringpool_policy_kind {
	RINGPOOL_REJECT,         /* -EAGAIN */
	RINGPOOL_DISCARD,        /* accepted; completes as discarded */
	RINGPOOL_DISCARD_OLDEST, /* the oldest queued job is discarded; if none, the new one */
	RINGPOOL_CALLER_RUNS,    /* the caller runs the task, or waits for the operation */
	RINGPOOL_BLOCK,          /* the caller waits for room, first come first served */
	RINGPOOL_BACKOFF,        /* the caller pauses and tries again; then -EAGAIN */
	RINGPOOL_NEW_THREAD,     /* extra workers, which retire once idle; then -EAGAIN */
	RINGPOOL_CUSTOM,         /* choose() names one of the above */
};

/** A policy. `choose` runs on the submitter's thread; an unknown answer gives -EINVAL. */
struct ringpool_policy {
	uint32_t kind;          /* default: reject */
	uint32_t retries;       /* backoff: how many; default 3 */
	uint32_t extra_workers; /* new-thread: how many at most; default 1 */
	uint32_t reserved0;
	uint64_t timeout_ns; /* block: then -ETIMEDOUT; default none */
	uint64_t backoff_ns; /* backoff: the pause before each retry; default 1 ms */
	enum ringpool_policy_kind (*choose)(const struct ringpool_job *job, void *arg);
	void *arg;
	uint64_t reserved[4];
};

/** For a crew's `flags`. No two kinds of flag share a bit, so a misplaced one is refused. */
enum ringpool_crew_flags {
	RINGPOOL_CORE_TIMEOUT = 1 << 8, /* core workers retire too, except for home 1 */
	RINGPOOL_TIMING = 1 << 9,       /* task crew: measure waiting against computing */
};

/** One crew's options. CPUs are those that the affinity mask and the cgroup quota allow. */
struct ringpool_crew_options {
	uint32_t core_workers;    /* default 1; the IO crew needs at least 1 */
	uint32_t max_workers;     /* default: for tasks 2 * CPUs, at least 64; for IO, CPUs */
	uint32_t max_inflight;    /* jobs that one worker carries; tasks: always 1; IO: 16384 */
	uint32_t queue_limit;     /* jobs that may wait beyond those; tasks: 4096; IO: 0 */
	uint32_t growth, flags;   /* default: adaptive, none */
	uint64_t idle_timeout_ns; /* after which a worker above the core retires; default 60 s */
	struct ringpool_policy policy;

	/* <ringpool/overload.h> explains these. The IO crew has only urgent places. */
	uint64_t target_wait_ns;     /* past which tasks may be shed; default 0: never */
	uint32_t urgent_places;      /* default 64; at most RINGPOOL_MAX_QUEUE */
	uint32_t background_workers; /* default 0: half of the CPUs, at least 1 */
	uint64_t reserved[6];
};

/** For a pool's `flags`. */
enum ringpool_pool_flags {
	RINGPOOL_HISTOGRAMS = 1 << 16, /* time every job, for ringpool_get_histograms() */
	RINGPOOL_PROFILING = 1 << 17,  /* workers take a profiler's SIGPROF and SIGVTALRM */
};

/**
 * A pool's options. Hooks are optional, and all but `on_abandon` get `hook_arg`.
 *
 * - `before_task`, `after_task`: around each task, on the thread that runs it.
 * - `on_worker_start`, `on_worker_stop`: on the worker's thread, which they should not hold up. An
 *   IO worker's number is its home.
 * - `on_abandon`: a callback for each ringpool_execute() task that was accepted and will never run.
 * - `on_saturation`: on the submitter's thread, before the policy. If it returns true, a report
 *   goes to `report_fd` from another thread, at most once in `report_interval_ns`.
 * - `on_slow_callback`: once for each callback, or turn of a fiber, that holds its home for
 *   `slow_callback_ns`, with the start of its job's label or "". It comes from any of the pool's
 *   threads, several at once, usually while the callback is still running, and must not block. An
 *   inbox is not watched.
 *
 * `trace_signal` needs glibc's backtrace(). With musl, a report says that the traces are missing.
 */
struct ringpool_options {
	const char *name; /* for threads and reports; copied; default "ringpool" */
	struct ringpool_crew_options tasks, io;

	void (*before_task)(const struct ringpool_job *job, void *arg);
	void (*after_task)(const struct ringpool_job *job, int64_t result, void *arg);
	void (*on_worker_start)(enum ringpool_crew crew, uint32_t number, void *arg);
	void (*on_worker_stop)(enum ringpool_crew crew, uint32_t number, void *arg);
	void (*on_abandon)(void (*fn)(void *), void *arg);
	bool (*on_saturation)(enum ringpool_crew crew, const struct ringpool_job *job, void *arg);
	void (*on_slow_callback)(uint32_t home, const char *label, uint64_t held_ns, void *arg);
	void *hook_arg;

	uint64_t stack_size;         /* for tasks and callbacks; from 64 KiB, or 0: ulimit -s */
	uint64_t report_interval_ns; /* default 10 s */
	uint64_t slow_callback_ns;   /* at least 1 ms; default 100 ms */
	uint32_t flags;
	uint32_t driver;      /* <ringpool/driver.h>; default: auto */
	int32_t report_fd;    /* default: standard error */
	int32_t trace_signal; /* if not 0, reports use this signal to get task workers' stacks */
	uint64_t fiber_stack_size; /* from 16 KiB, or 0: 256 KiB */
	uint64_t reserved[15];
};

/** Fills in the defaults. */
RINGPOOL_API void ringpool_options_init(struct ringpool_options *options);

/** Sizes the task crew for tasks that compute: CPUs + 1 workers, a queue of 500, block. */
RINGPOOL_API void ringpool_preset_cpu(struct ringpool_options *options);

/**
 * Sizes the task crew for tasks that block: 2 * CPUs core workers, 4 * CPUs at most, a queue of
 * 4 * CPUs, eager, block. That suits short waits. For a database client's, the defaults do more.
 */
RINGPOOL_API void ringpool_preset_blocking(struct ringpool_options *options);

/**
 * Sizes the task crew for tasks that wait `ratio` times as long as they compute: CPUs core workers,
 * CPUs * (1 + `ratio`) at most, eager, block.
 *
 * Returns 0, or -EINVAL if `ratio` is negative, not a number, or needs too many workers.
 */
RINGPOOL_API int ringpool_preset_ratio(struct ringpool_options *options, double ratio);

/** Copies out the options in force. `name` then points into the pool. Returns 0. */
RINGPOOL_API int ringpool_get_options(struct ringpool *pool, struct ringpool_options *options);

/**
 * Changes both crews' options at once, under load, in either direction. No job is lost: a crew that
 * holds more than its new limit drains, and homes stay valid. Everything outside `tasks` and `io`
 * is fixed at creation and must be as ringpool_get_options() gives it.
 *
 * Returns 0, -EINVAL, -ENOMEM or -ESHUTDOWN. After a failure nothing has changed, and
 * ringpool_last_error() says why.
 */
RINGPOOL_API int ringpool_reconfigure(struct ringpool *pool,
				      const struct ringpool_options *options);

#endif
