/* A job, as the library sees it.
 *
 *     0 --submit--> CLAIMED --accepted--> LIVE --outcome known--> ENDED --completed--> 0
 *
 * At any time one thread owns a job and its fields: the submitter, whoever unlinks it from a queue
 * or a mailbox, or the worker that runs it. Others may touch only `state`, unless they pin the job:
 * a pinned job cannot end, so it and its pool stay alive. */
#pragma once

#include <ringpool/job.h>

#include "driver/op.h"
#include "os/futex.h"
#include "os/list.h"
#include "os/tools.h"
#include "os/wheel.h"

struct crew;
struct item;
struct latch;
struct seat;

enum job_state {
	JOB_CLAIMED = 1 << 0,
	JOB_LIVE = 1 << 1,
	JOB_ENDED = 1 << 2,
	JOB_FUTURE = 1 << 3,
	JOB_CANCEL = 1 << 4, /* requested */
	JOB_PINNED = 1 << 5,
	JOB_WAITER = 1 << 6, /* someone sleeps on `state` */
	JOB_STATES = (1 << 7) - 1,
};

#define JOB_PREPARED 0x72706a62U

/* A job's entry under one of its descriptors, in its worker's index. */
struct fd_link {
	struct fd_link *next, **back;
	int fd; /* -1 while it is not in the index */
	bool is_source;
};

/* How far a job has come. All false or zero when it is submitted. */
struct progress {
	struct attempt attempt;
	uint8_t stop;   /* the outcome, if it is to end early */
	bool queued;    /* in its crew's queue; guarded by the queue's locks */
	bool nudged;    /* in its home's list of nudges; guarded by the mailbox's lock */
	bool awaited;   /* by `on_end` */
	bool roams;     /* RINGPOOL_ANY_HOME */
	bool started;   /* counted as running */
	bool enrolled;  /* in its worker's list of jobs in flight */
	bool ready;     /* in its worker's list of jobs that have a next step */
	bool in_kernel; /* a request is out */
	bool lingers;   /* its result is known, but the kernel still has its buffer */
	bool waiting;   /* a room job for room, a sleep for its time */
	bool paused;    /* a stream, by the user */
	bool resting;   /* until its timer, before it tries again */
	bool dry;       /* a stream whose result is known */
};

struct job {
	union {
		struct ringpool_job pub;
		struct {
			char public_part[offsetof(struct ringpool_job, private_)];
			_Atomic uint32_t state;
			uint32_t prepared;
			struct progress is;
			struct list link; /* in a queue, a mailbox or a ready list */
			ringpool_done_fn *done;
			struct crew *crew;
			_Atomic(struct seat *) home; /* once set, changes only under a pin */
			_Atomic int64_t *place;      /* the counter to give it back to, or NULL */
			uint64_t deadline;
			struct job *next; /* in a sequence */
			union {
				struct op op;
				struct {
					uint8_t kind; /* op.kind, which is OP_TASK */
					ringpool_task_fn *fn;
					void *arg;
					uint64_t ticket; /* its turn among the queue's cells */
				} task;
			};

			uint64_t since; /* its submit, then its start; 0 without histograms */

			/* A task without a timeout or a group stays out of the cache lines below.
			 */
			struct job *prev;     /* in a sequence */
			struct latch *on_end; /* for a caller that waits for the operation */
			struct timer timer;
			struct list in_flight;
			uint64_t enrolled_at;
			struct fd_link by_fd;
			union {
				struct fd_link by_source; /* a splice */
				struct item *held;    /* a stream: the newest of a ring of them */
				uint64_t wake_at;     /* a sleep */
				struct list for_room; /* a room job: its crew's lock */
			};
			struct list in_group; /* the group's lock */
			struct list nudge;    /* the mailbox's lock */
		};
	};
};

static_assert(sizeof(struct job) == sizeof(struct ringpool_job), "the private area is too small");

static inline struct job *job_of(struct ringpool_job *pub)
{
	return (struct job *)pub;
}

#define TASK_SIZE offsetof(struct job, prev)

/* Asks for a job's cache lines all at once. */
static inline void job_prefetch(uintptr_t job, size_t size)
{
	for (size_t at = 0; at < size; at += CACHE_LINE)
		prefetch_to_write(job + at);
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

static inline bool job_is_task(const struct job *job)
{
	return job->op.kind == OP_TASK;
}

/* A close that did not run would leak its descriptor. */
static inline bool job_must_run(const struct job *job)
{
	return job->op.kind == OP_CLOSE;
}

static inline struct seat *job_home(const struct job *job)
{
	return load_relaxed(&job->home);
}

static inline bool job_is_cancelled(const struct job *job)
{
	return atomic_load(&job->state) & JOB_CANCEL;
}

/* CLAIMED to LIVE. Only a group's cancel and a future's waiter touch a claimed job's state. */
static inline void job_accept(struct job *job)
{
	if (unlikely(job->pub.timeout_ns) && !job_must_run(job)) {
		job->deadline = deadline_after(job->pub.timeout_ns);
		job->timer.due = NEVER;
	}
	if (job->done && !job->pub.group)
		store_release(&job->state, JOB_CLAIMED | JOB_LIVE);
	else
		atomic_fetch_or(&job->state, JOB_LIVE);
}

/* Sets `bits` once nobody has the job pinned. False if it is not LIVE, or is ENDED. */
static inline bool job_mark(struct job *job, uint32_t bits)
{
	for (unsigned round = 0;;) {
		uint32_t state = load_acquire(&job->state);

		if ((state & (JOB_LIVE | JOB_ENDED)) != JOB_LIVE)
			return false;
		if (unlikely(state & JOB_PINNED))
			back_off(&round);
		else if (atomic_compare_exchange_weak(&job->state, &state, state | bits))
			return true;
	}
}

static inline void job_unpin(struct job *job)
{
	race_point();
	happens_before(job);
	atomic_fetch_and(&job->state, ~(uint32_t)JOB_PINNED);
}

/* Gives the job back to the user. It may be freed as soon as the state is stored. */
static inline void job_let_go(struct job *job)
{
	happens_before(job);
	if (job->done)
		store_release(&job->state, 0);
	else if (atomic_exchange(&job->state, 0) & JOB_WAITER)
		futex_wake(&job->state);
}
