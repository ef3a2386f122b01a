/* The part of a pool that its two crews and its supervisor share. pool/pool.h has the rest. */
#pragma once

#include <ringpool/driver.h>
#include <ringpool/options.h>

#include "crew/stripe.h"
#include "job/mailbox.h"
#include "os/snapshot.h"

/* The supervisor waits for no thread of the host's, and tries again after this long. */
#define TRY_AGAIN_IN MILLISECOND

/* A pool's life. It only moves forward. */
enum phase {
	PHASE_FORKED, /* what a child process reads */
	PHASE_RUNNING,
	PHASE_DRAINING, /* after shutdown */
	PHASE_STOPPING, /* after shutdown_now */
	PHASE_CLOSING,  /* no job is left, and the workers leave */
	PHASE_TERMINATED,
};

/* The options that ringpool_reconfigure() replaces. */
struct crews_options {
	struct ringpool_crew_options of[2];
};

struct driver_choice {
	enum ringpool_driver kind;
	const char *reason;
};

struct ringpool {
	/* fixed at creation */
	_Atomic uint32_t *phase; /* in a page of its own, which fork() wipes */
	struct crew *tasks, *io;
	struct reporting *reporting;
	struct helpers *helpers;
	struct stacks *stacks;
	pid_t process;
	uint64_t identity;               /* unlike its address, no later pool has the same */
	struct ringpool_options options; /* but for the crews' */
	char name[RINGPOOL_MAX_NAME + 1];
	struct driver_choice driver; /* from before the first worker starts */

	/* seldom written */
	_Atomic uint32_t cpus;
	struct stripe_set used_stripes;
	SNAPSHOT_OF(struct crews_options) crews_options;

	alignas(CACHE_LINE) _Atomic uint32_t idle_event; /* the pool may have become idle */

	/* Its mail is jobs to end, and its nudges are jobs to cancel: see pool/errands.h. */
	alignas(CACHE_LINE) struct mailbox supervisor;
	struct intake group_cancels;
	_Atomic bool sweep_again; /* a job may have been queued behind a shutdown's back */
	_Atomic bool patrolled;   /* the supervisor will look for slow callbacks */

	struct stripe stripes[STRIPES];
};

static inline enum phase pool_phase(const struct ringpool *pool)
{
	return (enum phase)atomic_load(pool->phase);
}

/* Returns 0, -EINVAL or -ECHILD. */
static inline int pool_check(const struct ringpool *pool)
{
	if (unlikely(!pool))
		return -EINVAL;
	return unlikely(load_relaxed(pool->phase) == PHASE_FORKED) ? -ECHILD : 0;
}

/* The options in force. */
static inline struct ringpool_options pool_options(const struct ringpool *pool)
{
	struct ringpool_options options = pool->options;
	struct crews_options crews;

	snapshot_read(&pool->crews_options, &crews);
	options.tasks = crews.of[RINGPOOL_TASK_CREW];
	options.io = crews.of[RINGPOOL_IO_CREW];
	return options;
}

static inline bool pool_times_jobs(const struct ringpool *pool)
{
	return unlikely(pool->options.flags & RINGPOOL_HISTOGRAMS);
}

static inline struct crew *pool_crew(const struct ringpool *pool, enum ringpool_crew id)
{
	return id == RINGPOOL_TASK_CREW ? pool->tasks : pool->io;
}

static inline void pool_call_supervisor(struct ringpool *pool)
{
	bell_ring(&pool->supervisor.bell);
}

/* Calls the supervisor unless it watches already. First change what it would look at. */
static inline void pool_ask_to_watch(struct ringpool *pool, _Atomic bool *watched)
{
	if (!atomic_load(watched) && !atomic_exchange(watched, true))
		pool_call_supervisor(pool);
}

static inline void pool_ask_for_sweep(struct ringpool *pool)
{
	atomic_store(&pool->sweep_again, true);
	pool_call_supervisor(pool);
}

/* Whether a shutdown cancels this job. NULL is a task from ringpool_execute(). */
static inline bool phase_dooms(enum phase phase, const struct job *job)
{
	if (likely(phase == PHASE_RUNNING) || (job && kind_of(job)->must_run))
		return false;
	if (phase >= PHASE_STOPPING)
		return true;
	return job && job_ends_at_shutdown(job) && !(kind_of(job)->has_items && job->io.busy);
}

/* Whether a shutdown refuses it. `inside`: it comes from work that the pool has accepted. */
static inline bool phase_refuses(enum phase phase, const struct job *job, bool inside)
{
	if (likely(phase == PHASE_RUNNING))
		return false;
	while (job && job->next && !phase_dooms(phase, job))
		job = job->next;
	return !inside || phase_dooms(phase, job);
}

/* Tells those who wait for an idle pool to count again. The caller's last count of a finished job
 * must be sequentially consistent: count, then look. Pairs with announce-then-count in a waiter,
 * and with shut-down-then-count in the supervisor. */
static inline void pool_hint_idle(struct ringpool *pool)
{
	race_point();
	event_notify(&pool->idle_event);
	if (unlikely(pool_phase(pool) != PHASE_RUNNING))
		pool_call_supervisor(pool);
}
