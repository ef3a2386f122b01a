/* A job, as the library sees it.
 *
 *     0 ──submit──▶ CLAIMED ──accepted──▶ LIVE ──outcome known──▶ ENDED ──completed──▶ 0
 *                      └──────refused──▶ 0
 *
 * At any time one thread owns a job and its fields: the submitter, whoever unlinks it from a queue
 * or a mailbox, or the worker that runs it. Others may touch only its atomic fields, unless they
 * pin it: a pinned job cannot end, so it and its pool stay alive.
 *
 * There is one pin, and nobody waits for it. A canceller that finds it taken just leaves its mark,
 * which the pin's holder will see. A pool's thread that cannot end a pinned job tries again later.
 */
#pragma once

#include <ringpool/job.h>

#include "driver/request.h"
#include "job/kind.h"
#include "job/waiter.h"
#include "job/watcher.h"
#include "os/identity.h"
#include "os/list.h"
#include "os/wheel.h"

struct crew;
struct fiber;
struct job_queue;
struct seat;

/* `state` is the event word for the job's waiters. */
enum job_state {
	JOB_WAITER = EVENT_SLEEPER,
	JOB_CLAIMED = 1 << 1,
	JOB_LIVE = 1 << 2,
	JOB_ENDED = 1 << 3,
	JOB_FUTURE = 1 << 4,
	JOB_CANCEL = 1 << 5, /* asked for */
	JOB_PINNED = 1 << 6,
	JOB_HOLDS_WORKER = 1 << 7, /* a room job that a task of that very crew may be waiting for */
	JOB_SCHEDULED = 1 << 8,    /* a task that may be queued again after it has run */
	JOB_WATCHED = 1 << 9,      /* a future that has watchers: see job/future.h */
	JOB_LISTING = 1 << 10,     /* a thread is adding or removing one */
	JOB_STATES = (1 << 11) - 1,
};

#define JOB_PREPARED 0x72706aU

/* What a job gives back just before its completion can be seen. */
enum holding {
	HOLDS_NOTHING,
	HOLDS_PLACE,
	HOLDS_PLACE_AT_HOME, /* which is also part of its home's load */
	HOLDS_DISCARD,       /* one of the discards that may await their callbacks */
};

/* What else a job's place is counted in: see crew/quota.h. */
enum quota {
	QUOTA_NONE,
	QUOTA_URGENT,
	QUOTA_BACKGROUND,
	QUOTA_SCHEDULED,
	QUOTAS
};

/* Highest first. */
enum job_class {
	CLASS_URGENT,
	CLASS_ORDINARY,
	CLASS_BACKGROUND,
	CLASSES
};

/* All zero when a job is submitted. Its owner's. */
struct progress {
	uint8_t holds;     /* enum holding */
	uint8_t outcome;   /* what it is to end as, once that is decided or a stop is wanted */
	bool started : 1;  /* counted as running */
	bool roams : 1;    /* any home will do, should its own be unable to start */
	uint8_t quota : 2; /* enum quota */

	bool special : 1;   /* it may have a class, a key or a schedule, or be shed */
	bool keyed : 1;     /* a task that has its key, or waits for it */
	bool sheddable : 1; /* see tasks/shed.h */
	bool capped : 1;    /* a task that counts against the background's cap, or its room job */
	bool ends_at_shutdown : 1; /* as with RINGPOOL_CANCEL_ON_SHUTDOWN */
	bool interruptible : 1;    /* along with the task that runs it: see crew/interrupt.h */
	bool borrows_deadline : 1; /* that task's, and so it is cancelled then */
};

/* How far an IO job has come. All zero when it is submitted; io/state.h has the diagram. */
struct io_progress {
	uint8_t state;          /* enum io_state */
	bool ready;             /* in its worker's list of jobs that have a next step */
	bool paused : 1;        /* a stream, by the user */
	bool busy : 1;          /* likewise */
	uint64_t enrolled : 40; /* when, for reports */
};

/* In units of about a millisecond, that lasts for 36 years. */
#define ENROLLED_SHIFT 20

/* A job's entry in a table of keys: see job/key_table.h. */
union key_link {
	struct { /* while it has its key */
		struct job *chain, *oldest_waiter;
	};
	struct { /* while it waits, in a ring with the key's other waiters */
		struct job *older, *newer;
	};
};

/* What a task has in place of an operation. From `queued_at` on, each field is valid only with its
 * feature. A fiber has `name`, `fn` and `arg`, and `awaited` once it has begun. */
struct task {
	uint8_t name;  /* op.name, which is OP_TASK or OP_FIBER */
	bool in_table; /* of keys; only while it is `keyed`, under its shard's lock */
	ringpool_task_fn *fn;
	void *arg;
	uint64_t ticket; /* its turn among its lane's cells */
	uint64_t stamp;  /* its turn among all tasks */

	uint64_t queued_at; /* if it is sheddable */

	union key_link by_key; /* its shard's lock */
	uint64_t key_waiters;  /* likewise, while it has the key */

	/* What its cancel must reach, if it is interruptible. */
	_Atomic(struct job *) awaited;
	_Atomic(_Atomic uint32_t *) blocked_on;

	struct schedule {
		uint64_t delay_ns, period_ns;
		uint64_t due;      /* its next run */
		uint64_t deadline; /* the job's own, for which `due` stands in between runs */
	} schedule;
};

/* A job's entry under one of its descriptors, in its worker's index. */
struct fd_link {
	struct fd_link *next, **back;
	int fd; /* -1 while it is not in the index */
	bool is_source;
};

/* An entry in one of a group's lists. */
struct member {
	struct list link;
	enum {
		MEMBER_JOB,
		MEMBER_CURSOR,
		MEMBER_BLOCKED,
		MEMBER_GONE
	} role;
};

struct job {
	union {
		struct ringpool_job pub;
		struct {
			char public_part[offsetof(struct ringpool_job, private_)];
			_Atomic uint32_t state;
			uint32_t prepared : 24;
			uint32_t kind : 8;
			struct progress is;
			_Atomic pid_t process; /* tells a waiter that it is in a forked child */
			struct list link;      /* in a queue, a mailbox, an inbox or a ready list */
			union {
				ringpool_done_fn *done;
				struct watcher *watchers; /* of a live future; NULL without any */
			};
			_Atomic(struct crew *) crew;
			_Atomic(struct seat *) home;
			_Atomic(struct job_queue *) queue; /* that it is in, or on its way into */
			uint64_t deadline;
			struct job *next; /* in a sequence */
			uint64_t since;   /* its submit, then its start; 0 without histograms */
			union {
				struct op op;
				struct request request; /* which begins with the operation */
				struct task task;
				struct {
					struct op op;
					struct watcher watcher; /* from its first step on */
				} waiting;                      /* an acquire or a group wait */
			};

			/* A task without a timeout or a group stays out of what follows. */
			struct io_progress io;
			struct job *prev; /* in a sequence */
			union {
				_Atomic uint32_t *on_end; /* a latch, for caller-runs */
				union key_link by_key;    /* IO with a home never meets that */
			};
			struct timer timer;
			struct list in_flight;
			struct fd_link by_fd;
			union {
				struct fd_link by_source; /* a splice */
				struct fiber *fiber;
				uint32_t times_emptied; /* a group wait: as of its submit */
				struct item *held;      /* a stream: the newest of a ring of them */
				struct {
					struct list link; /* to itself once it is woken */
					bool holds_cap, deadlocked;
				} room; /* the lock in crew/rooms.h */
			};
			struct member member; /* its group's */
			struct list nudge;    /* whoever has the pin */
		};
	};
};

static_assert(sizeof(struct job) == sizeof(struct ringpool_job), "the private area is too small");

static inline struct job *job_of(struct ringpool_job *pub)
{
	return (struct job *)pub;
}

/* For a job of the library's own: as good as zeroing it, since prep and submit write the rest. */
static inline void job_clear(struct job *job)
{
	memset(job, 0, offsetof(struct job, link));
}

static inline struct job *job_of_request(struct request *request)
{
	return container_of(request, struct job, request);
}

/* As much as a plain task uses. */
#define TASK_SIZE offsetof(struct job, task.queued_at)

/* Asks for a job's cache lines all at once. */
static inline void job_prefetch(uintptr_t job, size_t size)
{
	for (size_t at = 0; at < size + CACHE_LINE - 1; at += CACHE_LINE)
		prefetch_to_write(job + min_u64(at, size - 1));
}

static inline struct job *job_pop(struct list *list)
{
	struct list *const link = list_pop(list);

	if (!link)
		return NULL;
	if (!list_is_empty(list))
		job_prefetch((uintptr_t)list->next - offsetof(struct job, link), TASK_SIZE);
	return container_of(link, struct job, link);
}

static inline const struct kind *kind_of(const struct job *job)
{
	return &kinds[job->kind];
}

static inline bool job_is_io(const struct job *job)
{
	return kind_of(job)->step;
}

static inline bool job_is_fiber(const struct job *job)
{
	return job->op.name == OP_FIBER;
}

/* NULL is a task from ringpool_execute(). */
static inline enum job_class job_class(const struct job *job)
{
	if (job && (job->pub.flags & RINGPOOL_URGENT))
		return CLASS_URGENT;
	return job && (job->pub.flags & RINGPOOL_BACKGROUND) && !job_is_io(job) ? CLASS_BACKGROUND
										: CLASS_ORDINARY;
}

static inline bool job_ends_at_shutdown(const struct job *job)
{
	return (job->pub.flags & RINGPOOL_CANCEL_ON_SHUTDOWN) || job->is.ends_at_shutdown;
}

static inline struct crew *job_crew(const struct job *job)
{
	return load_relaxed(&job->crew);
}

static inline struct seat *job_home(const struct job *job)
{
	return load_relaxed(&job->home);
}

/* Gives a job, and the rest of its sequence, a home. */
static inline void job_set_home(struct job *job, struct seat *home)
{
	for (; job; job = job->next)
		store_release(&job->home, home);
}

static inline bool job_is_cancelled(const struct job *job)
{
	return unlikely(atomic_load(&job->state) & JOB_CANCEL) && !kind_of(job)->must_run;
}

/* From its claim until its completion. Meanwhile `done` may be another thread's, as `watchers`. */
static inline bool job_has_callback(const struct job *job)
{
	return !(load_relaxed(&job->state) & JOB_FUTURE);
}

static inline bool job_holds_worker(const struct job *job)
{
	return load_relaxed(&job->state) & JOB_HOLDS_WORKER;
}

/* Whether it was live at a fork, of which this is the child. No thread will ever complete it. */
static inline bool job_is_parents(const struct job *job)
{
	return (load_acquire(&job->state) & JOB_LIVE) &&
	       load_relaxed(&job->process) != process_id();
}

/* For its owner. */
static inline bool job_has_ended(const struct job *job)
{
	return load_relaxed(&job->state) & JOB_ENDED;
}

static inline bool state_is_running(uint32_t state)
{
	return (state & (JOB_LIVE | JOB_ENDED | ~JOB_STATES)) == JOB_LIVE;
}

/* CLAIMED to LIVE. Nobody else writes a claimed job's state. */
static inline void job_go_live(struct job *job)
{
	if (unlikely(job->pub.timeout_ns) && !kind_of(job)->must_run) {
		const uint64_t own = deadline_after(job->pub.timeout_ns);

		if (likely(own <= job->deadline)) {
			job->deadline = own;
			job->is.borrows_deadline = false;
		}
		job->timer.due = NEVER;
	}
	happens_before(job);
	store_release(&job->state, load_relaxed(&job->state) | JOB_LIVE);
}

/* Leaves `marks` on a job that is live and has not ended. Returns whether the caller got the pin,
 * which it does not if the marks were there already. */
static inline bool job_pin(struct job *job, uint32_t marks)
{
	uint32_t state = load_acquire(&job->state);

	do {
		if (!state_is_running(state) || (state & marks))
			return false;
	} while (!atomic_compare_exchange_weak(&job->state, &state, state | marks | JOB_PINNED));
	happens_after(job);
	race_point();
	return !(state & JOB_PINNED);
}

static inline void job_unpin(struct job *job)
{
	race_point();
	happens_before(job);
	atomic_fetch_and(&job->state, ~(uint32_t)JOB_PINNED);
}

/* LIVE to ENDED, unless it is there already. False while it is pinned, or JOB_LISTING. */
static inline bool job_mark_ended(struct job *job)
{
	uint32_t state = load_acquire(&job->state);

	while (!(state & (JOB_PINNED | JOB_LISTING))) {
		if (atomic_compare_exchange_weak(&job->state, &state, state | JOB_ENDED)) {
			happens_after(job);
			return true;
		}
	}
	return false;
}

/* Gives the job back to the user, who may free it at once. Returns whether futex_wake() of its
 * state must follow. */
static inline bool job_let_go_quietly(struct job *job)
{
	happens_before(job);
	if (!job->done)
		return atomic_exchange(&job->state, 0) & JOB_WAITER;
	store_release(&job->state, 0);
	return false;
}

static inline void job_let_go(struct job *job)
{
	if (job_let_go_quietly(job))
		futex_wake(&job->state);
}
