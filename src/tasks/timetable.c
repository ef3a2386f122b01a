#include "tasks/timetable.h"

#include "crew/admission.h"
#include "crew/complete.h"
#include "tasks/run_queue.h"

/* For each time that the lock is taken. */
#define DUE_BATCH 64

/* A task whose time has come, and whether its push into the run queue has begun. */
struct due_task {
	struct job *job;
	struct job_queue *list;
	bool runs;
};

static void begin_parking(struct run_queue *queue, struct job *job)
{
	job_queue_count_in(&queue->timetable);
	job_queue_begin_push(&queue->timetable, job);
}

static void park_until(struct run_queue *queue, struct job *job, uint64_t time)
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
	begin_parking(queue, job);
	crew_accept(&queue->crew, job);
	park_until(queue, job, job->task.schedule.due);
}

/* A cancel that came while the task was in no queue has only left a mark. So show the queue, then
 * look for that. Pairs with mark-then-look in cancel_pinned(). The push cannot be taken back, so
 * such a task is due at once, and ends then. One that could not leave its key comes back for that.
 */
static void park(struct run_queue *queue, struct job *job)
{
	const bool has_key = job->is.keyed && !keys_leave(queue, job);

	begin_parking(queue, job);
	atomic_fetch_add(&job->state, 0);
	race_point();
	if (job_stop_reason(job))
		park_until(queue, job, 0);
	else
		park_until(queue, job,
			   has_key ? deadline_after(TRY_AGAIN_IN) : job->task.schedule.due);
}

/* Push, then look at the phase: a shutdown's sweep may have passed meanwhile. */
static void park_or_end(struct job *job)
{
	struct crew *const tasks = job_crew(job);
	struct ringpool *const pool = tasks->pool;
	const enum phase phase = pool_phase(pool);
	const enum ringpool_outcome stop = job_stop_reason(job);

	if (stop) {
		job_end(job, stop, 0);
		return;
	}
	pool_enter(pool, HOLD_MEMORY);
	park(run_queue_of(tasks), job);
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
	park_or_end(job);
}

/* A task that is to run begins its push under the lock, so that a cancel always finds a queue. */
static struct due_task take_due(struct run_queue *queue, struct job *job, uint64_t now)
{
	job->deadline = job->task.schedule.deadline;
	if (job->is.keyed || now < job->task.schedule.due || job_stop_reason(job)) {
		job_queue_unlink(&queue->timetable, job);
		return (struct due_task){.job = job};
	}
	job_queue_unlink_to_move(&queue->timetable, job);
	job->since = stopwatch_start(queue->crew.pool);
	return (struct due_task){job, run_queue_begin_push(queue, job, SCHEDULED_LANE), true};
}

uint64_t timetable_sweep_and_unlock(struct run_queue *queue, uint64_t now)
{
	struct job_queue *const timetable = &queue->timetable;
	struct due_task due[DUE_BATCH];
	unsigned count = 0;

	job_queue_gather(timetable);
	for (struct timer *timer;
	     count < DUE_BATCH && (timer = wheel_pop(timetable->deadlines, now));)
		due[count++] = take_due(queue, container_of(timer, struct job, timer), now);

	const uint64_t next = wheel_next_due(timetable->deadlines);

	lock_release(&timetable->lock);
	for (const struct due_task *task = due; task < due + count; task++) {
		if (task->runs)
			run_queue_end_push(queue, task->list, task->job, SCHEDULED_LANE);
		else
			park_or_end(task->job);
	}
	return next;
}
