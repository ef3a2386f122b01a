#include "tasks/timetable.h"

#include "crew/admission.h"
#include "crew/complete.h"
#include "tasks/run_queue.h"

static void begin_rest(struct run_queue *queue, struct job *job)
{
	job_queue_count_in(&queue->timetable, 1);
	job_queue_begin_push(&queue->timetable, job);
}

static void rest_until(struct run_queue *queue, struct job *job, uint64_t time)
{
	const uint64_t wake_at = min_u64(time, job->deadline);

	job->task.schedule.deadline = job->deadline;
	job->deadline = wake_at;
	job->timer.due = NEVER;
	job_queue_push(&queue->timetable, job);
	run_queue_announce_held(queue, wake_at);
}

void timetable_accept(struct run_queue *queue, struct job *job)
{
	job->task.schedule.due = deadline_after(job->task.schedule.delay_ns);
	begin_rest(queue, job);
	crew_accept(&queue->crew, job);
	rest_until(queue, job, job->task.schedule.due);
}

/* For a live job whose push has begun. A canceller that found it in no queue has only left a mark.
 * So show the queue, then look for that. Pairs with mark-then-look in cancel_pinned(). */
static enum ringpool_outcome stop_on_the_way(struct job *job)
{
	atomic_fetch_add(&job->state, 0);
	race_point();

	const enum ringpool_outcome stop = job_stop_reason(job);

	if (stop)
		atomic_store(&job->queue, NULL);
	return stop;
}

/* If a thread of the host's keeps it from leaving its key, it comes back to try again. */
static void rest(struct run_queue *queue, struct job *job)
{
	const bool has_key = job->is.keyed && !keys_leave(queue, job);

	begin_rest(queue, job);

	const enum ringpool_outcome stop = stop_on_the_way(job);

	if (stop) {
		job_queue_count_in(&queue->timetable, -1);
		job_end(job, stop, 0);
	} else {
		rest_until(queue, job,
			   has_key ? deadline_after(TRY_AGAIN_IN) : job->task.schedule.due);
	}
}

static void become_ready(struct run_queue *queue, struct job *job)
{
	const unsigned lane = self_stripe(queue->crew.pool);
	struct job_queue *const list = run_queue_begin_push(queue, job, lane);
	const enum ringpool_outcome stop = stop_on_the_way(job);

	if (stop) {
		run_queue_undo_push(queue, list, job);
		job_end(job, stop, 0);
		return;
	}
	job->since = stopwatch_start(queue->crew.pool);
	run_queue_end_push(queue, list, job, lane);
}

/* Push, then look at the phase: a shutdown's sweep may have passed since the job was seen to go on.
 */
static void move_task(struct job *job, void (*push)(struct run_queue *, struct job *))
{
	struct crew *const tasks = job_crew(job);
	struct ringpool *const pool = tasks->pool;
	const enum phase phase = pool_phase(pool);

	pool_enter(pool, HOLD_MEMORY);
	push(run_queue_of(tasks), job);
	if (pool_phase(pool) != phase)
		pool_ask_for_sweep(pool);
	pool_leave(pool, HOLD_MEMORY);
}

/* Between runs it counts as not started. */
void timetable_repeat(struct job *job)
{
	struct schedule *const schedule = &job->task.schedule;
	struct counters *const counters = self_counters(job_crew(job));
	const uint64_t now = clock_now();
	const uint64_t last_tick = now - (now - schedule->due) % schedule->period_ns;

	if (job->since)
		stopwatch_end_run(counters, job->since);
	job->is.started = false;
	counters_add(counters, COUNT_STARTED, -1);
	schedule->due = time_add(last_tick, schedule->period_ns);
	move_task(job, rest);
}

void timetable_timer_fired(struct job *job)
{
	const struct schedule *const schedule = &job->task.schedule;

	job->deadline = schedule->deadline;
	if (deadline_passed(job->deadline))
		job_end(job, RINGPOOL_EXPIRED, 0);
	else
		move_task(job,
			  !job->is.keyed && deadline_passed(schedule->due) ? become_ready : rest);
}
