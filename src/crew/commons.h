/* What a pool's two crews and its supervisor have in common. */
#pragma once

#include <ringpool/options.h>

#include "job/job.h"
#include "os/bell.h"

/* A pool's life. It only moves forward. */
enum phase {
	PHASE_FORKED, /* what a child process reads */
	PHASE_RUNNING,
	PHASE_DRAINING, /* after shutdown */
	PHASE_STOPPING, /* after shutdown_now */
	PHASE_CLOSING,  /* no job is left, and the workers leave */
	PHASE_TERMINATED,
};

struct commons {
	/* fixed at creation */
	_Atomic uint32_t *phase; /* in a page of its own, which fork() wipes */
	struct crew *tasks, *io;
	uint32_t cpus;
	struct ringpool_options options; /* but each crew keeps its own part */
	char name[RINGPOOL_MAX_NAME + 1];

	alignas(CACHE_LINE) _Atomic uint32_t idle_watchers;
	_Atomic uint32_t idle_hints; /* they sleep on it */

	alignas(CACHE_LINE) struct bell supervisor;
	_Atomic bool patrolled;    /* the supervisor will look for slow callbacks */
	_Atomic uint32_t visitors; /* calls under way that may outlast the pool's last job */
};

static inline enum phase commons_phase(const struct commons *commons)
{
	return (enum phase)atomic_load(commons->phase);
}

static inline bool commons_times_jobs(const struct commons *commons)
{
	return unlikely(commons->options.flags & RINGPOOL_HISTOGRAMS);
}

/* Whether a shutdown cancels this job. NULL is a task from ringpool_execute(). */
static inline bool phase_dooms(enum phase phase, const struct job *job)
{
	if (likely(phase == PHASE_RUNNING) || (job && job_must_run(job)))
		return false;
	return phase >= PHASE_STOPPING || (job && (job->pub.flags & RINGPOOL_CANCEL_ON_SHUTDOWN));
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
 * must be sequentially consistent: it pairs with watch-then-count in wait_until_idle(). */
static inline void commons_hint_idle(struct commons *commons)
{
	race_point();
	if (likely(!atomic_load(&commons->idle_watchers)))
		return;
	atomic_fetch_add(&commons->idle_hints, 1);
	futex_wake(&commons->idle_hints);
	if (commons_phase(commons) != PHASE_RUNNING)
		bell_ring(&commons->supervisor);
}

static inline void commons_enter(struct commons *commons)
{
	atomic_fetch_add(&commons->visitors, 1);
}

/* The pool may be gone when this returns. */
static inline void commons_leave(struct commons *commons)
{
	race_point();
	happens_before(&commons->visitors);
	atomic_fetch_sub(&commons->visitors, 1);
}
