/* The one way for a job to complete, whatever ended it and on whichever thread. */
#pragma once

#include "crew/stopwatch.h"
#include "job/group.h"

/* The outcome of a job that should not go on, or 0. */
static ALWAYS_INLINE enum ringpool_outcome job_stop_reason(const struct job *job)
{
	if (job_or_group_is_cancelled(job) || phase_dooms(pool_phase(job_crew(job)->pool), job))
		return RINGPOOL_CANCELLED;
	return deadline_passed(job->deadline) ? RINGPOOL_EXPIRED : 0;
}

static ALWAYS_INLINE bool job_calls_back_at_home(const struct job *job)
{
	return job_has_callback(job) && !job->pub.inbox;
}

/* A task with a home keeps that home's worker from retiring, unless its callback goes elsewhere. */
static inline bool job_is_owed(const struct job *job)
{
	return job_home(job) && !job_is_io(job) && job_calls_back_at_home(job) && !job->is.roams;
}

static ALWAYS_INLINE void job_start(struct job *job)
{
	struct counters *const counters = self_counters(job_crew(job));

	CREW_PROBE(start, job_crew(job), job);
	job->is.started = true;
	counters_add(counters, COUNT_STARTED, 1);
	if (unlikely(job->since))
		job->since = stopwatch_end_wait(counters, job->since);
}

/* The first step of a job's end, after which nobody else can reach it. False while another thread
 * has it pinned or is listing a watcher, or one of the host's has its group's lock. It can be
 * repeated until it is true. */
static inline bool job_detach(struct job *job)
{
	return job_mark_ended(job) && (!job->pub.group || group_unlink(job->pub.group, job));
}

/* The second step, but for a job that is `keyed`. `result` matters only if the job ran. The
 * callback runs later, at its home. */
void job_complete(struct job *job, enum ringpool_outcome outcome, int64_t result)
	SYMBOL(job_complete);

/* The same, from the loop of the worker that has the job in flight, which calls back at once. */
void job_complete_at_home(struct job *job, enum ringpool_outcome outcome, int64_t result)
	SYMBOL(job_complete_at_home);

/* Both steps, for the job's owner, who holds no lock. False as for job_detach(). Unless the caller
 * is a worker, the pool may be gone afterwards. */
bool job_try_to_end(struct job *job, enum ringpool_outcome outcome, int64_t result)
	SYMBOL(job_try_to_end);

/* The same, but a pool's thread that cannot end the job leaves it to the supervisor. */
void job_end(struct job *job, enum ringpool_outcome outcome, int64_t result) SYMBOL(job_end);

/* Ends a job that never left the queue, and its sequence. */
void job_drop(struct job *job, enum ringpool_outcome outcome) SYMBOL(job_drop);

static inline void drop_all(struct list *jobs, enum ringpool_outcome outcome)
{
	for (struct job *job; (job = job_pop(jobs));)
		job_drop(job, outcome);
}

/* Runs the callback of an ended job that has come to this home. */
void job_call_back(struct job *job) SYMBOL(job_call_back);

/* The last count of a task from ringpool_execute(). As after job_end(), the pool may be gone. */
void cell_finish(struct crew *crew) SYMBOL(cell_finish);
