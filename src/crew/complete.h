/* The one way for a job to complete, whatever ended it and on whichever thread. */
#pragma once

#include "crew/stopwatch.h"

/* The outcome of a job that should not go on, or 0. */
static inline enum ringpool_outcome job_stop_reason(const struct job *job)
{
	if (job_is_cancelled(job) || phase_dooms(commons_phase(job->crew->commons), job))
		return RINGPOOL_CANCELLED;
	return deadline_passed(job->deadline) ? RINGPOOL_EXPIRED : 0;
}

/* A task with a home keeps that home's worker from retiring, unless its callback goes elsewhere. */
static inline bool job_is_owed(const struct job *job)
{
	return job_is_task(job) && job_home(job) && job->done && !job->pub.inbox && !job->is.roams;
}

static inline void job_start(struct job *job)
{
	struct tally *const tally = self_tally(job->crew);

	CREW_PROBE(start, job->crew, job);
	job->is.started = true;
	tally_add(tally, COUNT_STARTED, 1);
	if (unlikely(job->since))
		job->since = stopwatch_end_wait(tally, job->since);
}

/* The caller owns the job and holds no lock. `result` matters only if the job ran. The callback
 * runs later, at the job's home. A thread that is not a worker may find the pool gone afterwards.
 */
void job_end(struct job *job, enum ringpool_outcome outcome, int64_t result) SYMBOL(job_end);

/* The same, from the loop of the worker that has the job in flight, which calls back at once. */
void job_end_at_home(struct job *job, enum ringpool_outcome outcome, int64_t result)
	SYMBOL(job_end_at_home);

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

/* Gives some of the cells that will never run to on_abandon. False if there are no more. */
bool abandon_cells(struct crew *tasks) SYMBOL(abandon_cells);
