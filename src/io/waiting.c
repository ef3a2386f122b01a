/* The jobs that wait with a watcher, and make no request: an acquire and a group wait. */
#include "io/progress.h"
#include "io/steps.h"
#include "io/wake.h"
#include "job/group.h"
#include "job/semaphore.h"

/* False if the job was stopped before it began to wait. */
static bool begin_watch(struct job *job, uint32_t wants)
{
	if (io_is(job, IO_IDLE) && !job->is.outcome) {
		watcher_init(&job->waiting.watcher, wake_job, job, wants);
		io_move(job, IO_WAITING);
	}
	return io_is(job, IO_WAITING);
}

/* A wait that is over counts as ran, even if a stop has come meanwhile. */
static bool follow_watch(struct flight *flight, struct job *job, enum watch_result watch)
{
	if (watch == WATCH_LOOK_AGAIN) {
		wheel_set(flight->timers, &job->timer, deadline_after(WATCH_AGAIN_IN));
	} else if (watch != WATCH_GOES_ON) {
		kind_of(job)->release(job);
		io_land(flight, job, watch == WATCH_OVER ? RINGPOOL_RAN : job->is.outcome, 0);
	}
	return true;
}

int acquire_equip(struct job *job)
{
	semaphore_count_in(job->op.acquire.semaphore);
	return 0;
}

void acquire_release(struct job *job)
{
	semaphore_count_out(job->op.acquire.semaphore);
}

bool acquire_step(struct flight *flight, struct job *job)
{
	if (!begin_watch(job, job->op.acquire.permits))
		return follow_watch(flight, job, WATCH_GIVEN_UP);
	return follow_watch(
		flight, job,
		semaphore_watch(job->op.acquire.semaphore, &job->waiting.watcher, job->is.outcome));
}

int group_wait_equip(struct job *job)
{
	if (job->op.group == job->pub.group)
		return -EDEADLK;
	job->times_emptied = group_begin_watch(job->op.group);
	return 0;
}

void group_wait_release(struct job *job)
{
	group_end_watch(job->op.group);
}

bool group_wait_step(struct flight *flight, struct job *job)
{
	if (!begin_watch(job, job->times_emptied))
		return follow_watch(flight, job, WATCH_GIVEN_UP);
	return follow_watch(flight, job,
			    group_watch(job->op.group, &job->waiting.watcher, job->is.outcome));
}
