/**
 * Durable jobs: work that is kept in SQLite, Redis or MySQL.
 *
 * Include <ringpool/spill.h>, and link with `ringpool-spill`. A durable job is a handler's name and
 * a payload of bytes. It runs as a task in a pool, at least once: a stored job is removed only
 * after its handler has succeeded, so handlers must bear being run again.
 *
 * Open a spill, register the handlers, and start it. Close it before destroying its pool. After any
 * failure, ringpool_spill_last_error() says why. A store's own failures are -ENOSPC (full), -EBUSY
 * (locked), -EPROTO (not a ringpool store), -EPROTONOSUPPORT (a newer format), or the system's or
 * the network's error. Only submitting with a callback, and reading the statistics or the metrics,
 * suit a callback: calls that would wait there give -EDEADLK.
 */
#ifndef RINGPOOL_SPILL_H
#define RINGPOOL_SPILL_H

#include <ringpool/base.h>

struct ringpool_spill;

/** Upper limits, in bytes. */
#define RINGPOOL_SPILL_MAX_NAME 63
#define RINGPOOL_SPILL_MAX_PAYLOAD (16U << 20)

/** The longest delay: a year. */
#define RINGPOOL_SPILL_MAX_DELAY RINGPOOL_MS(UINT64_C(365) * 24 * 3600 * 1000)

/** For ringpool_spill_requeue(): every job that is set aside. No job has this id. */
#define RINGPOOL_SPILL_ALL 0

/** Which jobs are stored. */
enum ringpool_spill_mode {
	RINGPOOL_SPILL_OVERFLOW, /* those that do not fit, fail, or have not started at shutdown */
	RINGPOOL_SPILL_ALWAYS,   /* all, before they are acknowledged */
};

/** For a spill's `flags`. */
enum ringpool_spill_flags {
	RINGPOOL_SPILL_SHARED = 1, /* other spills with this flag may open the SQLite store too */
};

/** What a submit did with a job. */
enum ringpool_spill_result {
	RINGPOOL_SPILL_DIRECT,  /* it is in the pool only, and a crash loses it */
	RINGPOOL_SPILL_STORED,  /* it is in the store */
	RINGPOOL_SPILL_PENDING, /* the callback will say */
};

/** A job, as a handler or a listing sees it. It lasts until that function returns. */
struct ringpool_spill_job {
	uint64_t id; /* the same in every attempt */
	const char *handler;
	const void *payload;
	size_t size;
	uint32_t attempt; /* from 1; in a listing, how many were made. A crash may miscount one. */
	int32_t error; /* in a listing: the handler's last result, -ENOENT if there was no handler,
			  or -EOWNERDEAD if the job kept killing its process */
	uint64_t internal; /* the spill's own */
	uint64_t reserved[3];
};

/** A job for ringpool_spill_enqueue(). Leave the fields that you do not set at zero. */
struct ringpool_spill_request {
	const char *handler;
	const void *payload;
	size_t size;
	uint64_t delay_ns; /* before which it does not start; such a job is always stored */
	uint64_t id;       /* output, set before the job can start: what the handler will see */
	uint64_t reserved[6];
};

/**
 * Runs a job, as a task. Returns 0 if it is done, and anything else to have it tried again.
 * -ECANCELED after ringpool_stop_requested() keeps the job's turn, and costs it no attempt.
 */
typedef int ringpool_spill_handler_fn(const struct ringpool_spill_job *job, void *arg);

/** Gets what ringpool_spill_submit() would return, on the spill's own thread. It must not block. */
typedef void ringpool_spill_done_fn(int result, void *arg);

/** Is shown one job that is set aside. Returns false to end the listing. */
typedef bool ringpool_spill_visit_fn(const struct ringpool_spill_job *job, void *arg);

/** A spill's options. `on_error` hears, on the spill's thread, when the store begins to fail. */
struct ringpool_spill_options {
	uint32_t mode;         /* default: overflow */
	uint32_t max_attempts; /* then a job is set aside; default 10 */
	uint32_t max_running;  /* stored jobs in the pool at once; default 256, at most 65536 */
	uint32_t reserved0;
	uint64_t max_backlog;       /* stored jobs, but for those set aside; default 100 million */
	uint64_t max_pending_bytes; /* memory for jobs that await their commit; default 64 MiB */
	uint64_t retry_ns;          /* after the first failure, and doubling; default 1 s */
	uint64_t max_retry_ns;      /* default 1 hour, at most a year */
	void (*on_error)(int error, const char *words, void *arg);
	void *arg;
	uint64_t max_pool_bytes; /* for payloads over 1 KiB in the pool; default 0: 64 MiB */
	uint64_t flags;          /* default: none */
	uint64_t reserved[6];
};

/** A spill's figures. All but `backlog` count this handle's own doings. */
struct ringpool_spill_stats {
	uint64_t backlog;        /* in the store when it was last asked, but for those set aside */
	uint64_t direct, stored; /* submits */
	uint64_t succeeded, retried, set_aside;
	uint64_t store_failures;
	uint64_t reserved[9];
};

/** Fills in the defaults. */
RINGPOOL_API void ringpool_spill_options_init(struct ringpool_spill_options *options);

/**
 * Opens a store, which it makes if it is missing. With `options` NULL it has the defaults.
 *
 * Until it is started, a spill only stores jobs. `store` is one of:
 * - "sqlite:PATH", for one spill at a time; or with RINGPOOL_SPILL_SHARED, for one that is started
 *   and any number that are not.
 * - "redis://[[USER:]PASSWORD@]HOST[:PORT][/DATABASE][/STREAM]", for any number.
 * - "mysql://USER[:PASSWORD]@HOST[:PORT]/DATABASE[/QUEUE]", for any number.
 *
 * Returns 0, -EINVAL, -ENOTSUP if the library was built without that store, or the store's failure.
 */
RINGPOOL_API int ringpool_spill_open(struct ringpool_spill **spill, struct ringpool *pool,
				     const char *store,
				     const struct ringpool_spill_options *options);

/** Names a handler. Returns 0, -EINVAL, -EEXIST, -ENOMEM, or -EBUSY once the spill has started. */
RINGPOOL_API int ringpool_spill_register(struct ringpool_spill *spill, const char *name,
					 ringpool_spill_handler_fn *handler, void *arg);

/**
 * Begins to run jobs, the stored ones first.
 *
 * Returns 0, -EALREADY, or -EBUSY while another spill runs the jobs of a shared SQLite store.
 */
RINGPOOL_API int ringpool_spill_start(struct ringpool_spill *spill);

/**
 * Submits a job, and copies its payload. While stored jobs are due, it joins them, so that jobs
 * start in order. If it must be stored, the call waits for a commit, which it shares with others.
 *
 * Returns RINGPOOL_SPILL_DIRECT, RINGPOOL_SPILL_STORED, or:
 * - -ENOBUFS: the backlog is at `max_backlog`.
 * - -EMSGSIZE: the payload is over RINGPOOL_SPILL_MAX_PAYLOAD.
 * - -ESHUTDOWN: the spill is being closed.
 * - -EDEADLK, -EINVAL, -ENOMEM.
 * - The store's failure. If a connection broke, the job may have been stored all the same.
 */
RINGPOOL_API int ringpool_spill_submit(struct ringpool_spill *spill, const char *handler,
				       const void *payload, size_t size);

/**
 * Like ringpool_spill_submit(), but never waits, so it is safe on an IO worker.
 *
 * Returns RINGPOOL_SPILL_PENDING, and then `done` is called once, in the order of submission.
 * Otherwise `done` is not called, and it returns RINGPOOL_SPILL_DIRECT, -EAGAIN at
 * `max_pending_bytes`, or an error as ringpool_spill_submit() does.
 */
RINGPOOL_API int ringpool_spill_submit_async(struct ringpool_spill *spill, const char *handler,
					     const void *payload, size_t size,
					     ringpool_spill_done_fn *done, void *arg);

/**
 * Submits a job that may have a delay, and tells its id.
 *
 * With `done` NULL it is like ringpool_spill_submit(), and otherwise like
 * ringpool_spill_submit_async(). A delay over RINGPOOL_SPILL_MAX_DELAY gives -EINVAL.
 */
RINGPOOL_API int ringpool_spill_enqueue(struct ringpool_spill *spill,
					struct ringpool_spill_request *request,
					ringpool_spill_done_fn *done, void *arg);

/**
 * In a handler that is about to fail: has the job tried again after `ns`, in place of the usual
 * delay. Anything over RINGPOOL_SPILL_MAX_DELAY means that much.
 *
 * The attempt counts, so after the last one the job is set aside all the same. If the handler
 * returns 0, the call has no effect.
 */
RINGPOOL_API void ringpool_spill_retry_after(const struct ringpool_spill_job *job, uint64_t ns);

/** In a handler that is about to fail: has the job set aside now. It has no effect after a 0. */
RINGPOOL_API void ringpool_spill_give_up(const struct ringpool_spill_job *job);

/**
 * Waits until every job has succeeded or is set aside, the delayed ones and those of other
 * processes included.
 *
 * Returns 0, -ETIMEDOUT, -EDEADLK in a handler, or -ESHUTDOWN if the pool stopped taking jobs
 * first.
 */
RINGPOOL_API int ringpool_spill_wait_empty(struct ringpool_spill *spill, uint64_t timeout_ns);

/** Shows `visit` the jobs that are set aside. Returns how many it saw, or the store's failure. */
RINGPOOL_API int64_t ringpool_spill_list(struct ringpool_spill *spill,
					 ringpool_spill_visit_fn *visit, void *arg);

/**
 * Puts a job that is set aside, or RINGPOOL_SPILL_ALL of them, back with no attempts made.
 *
 * Returns how many, -ENOENT if no such job is set aside, or the store's failure.
 */
RINGPOOL_API int64_t ringpool_spill_requeue(struct ringpool_spill *spill, uint64_t id);

/**
 * Deletes a stored job that is due, delayed or set aside.
 *
 * Returns 0, -ENOENT (for a direct job too), -EBUSY while it is claimed, or the store's failure. A
 * spill claims a due job some time before it starts. A locked store gives -EBUSY too, and
 * ringpool_spill_last_error() tells the two apart.
 */
RINGPOOL_API int ringpool_spill_remove(struct ringpool_spill *spill, uint64_t id);

/** Reads the statistics. Returns 0. */
RINGPOOL_API int ringpool_spill_get_stats(struct ringpool_spill *spill,
					  struct ringpool_spill_stats *stats);

/**
 * Puts the statistics, the store's jobs by state and the age of its oldest due job into
 * Prometheus's text format, in a string that the caller frees with free(). It may be appended to
 * that of ringpool_format_metrics().
 *
 * It asks the store, unless it is called in a callback. There it gives the store's last answer,
 * which the spill renews about once a second from then on. While there is no answer, the store's
 * figures are left out.
 *
 * Returns the string's length, -EINVAL or -ENOMEM.
 */
RINGPOOL_API int ringpool_spill_format_metrics(struct ringpool_spill *spill, char **text);

/**
 * Waits for the handlers that are running, stores the jobs that have not started, and frees the
 * spill. Those handlers see ringpool_stop_requested(), and may still submit.
 *
 * A store that fails is tried again for `patience_ns`. Returns 0, or its last failure: then jobs
 * that were only in the pool are lost, and stored ones may run again. Only -EDEADLK and -ECHILD
 * leave the spill open.
 */
RINGPOOL_API int ringpool_spill_close(struct ringpool_spill *spill, uint64_t patience_ns);

/** Returns, in words, why this thread's last spill call failed; in `done`, why the job did. */
RINGPOOL_API const char *ringpool_spill_last_error(void);

#endif
