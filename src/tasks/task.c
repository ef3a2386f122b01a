#include "tasks/task.h"

#include <ringpool/time.h>

#include "crew/complete.h"
#include "os/stack.h"
#include "tasks/run_queue.h"
#include "tasks/timetable.h"

#include <pthread.h>
#include <sys/resource.h>

#define EXITED (-EOWNERDEAD)
#define STAMP_EVERY 16

/* A task with hooks around it, or timed. */
struct observation {
	const struct ringpool_options *options;
	const struct work *work;
	const struct ringpool_job *job;
	int64_t result;
	bool timed;
	uint64_t wall_ns, cpu_ns;
	long sleeps;
};

NOINLINE static void end_special_run(struct job *job, enum ringpool_outcome outcome, int64_t result)
{
	if (result == EXITED)
		self.generation = 0;
	if (job->is.capped)
		classes_uncap(run_queue_of(job_crew(job)), job);
	if (job->kind == KIND_SCHEDULED && job->task.schedule.period_ns &&
	    outcome == RINGPOOL_RAN && !result)
		timetable_repeat(job);
	else
		job_end(job, outcome, result);
}

static inline void end_run(struct job *job, enum ringpool_outcome outcome, int64_t result)
{
	if (unlikely(job->is.special))
		end_special_run(job, outcome, result);
	else
		job_end(job, outcome, result);
}

/* The outcome of a task that should not start, or 0. */
static ALWAYS_INLINE enum ringpool_outcome reason_not_to_start(struct crew *crew,
							       const struct job *job)
{
	const enum ringpool_outcome stop = job_stop_reason(job);

	return !stop && unlikely(job->is.sheddable) && shed_instead(crew, job) ? RINGPOOL_DISCARDED
									       : stop;
}

/* False if the task has ended instead. */
static ALWAYS_INLINE bool enter_task(struct frame *frame, struct crew *crew,
				     const struct work *work)
{
	struct job *const job = work->job;
	uint64_t since = 0;

	if (job) {
		const enum ringpool_outcome stop = reason_not_to_start(crew, job);

		if (unlikely(stop)) {
			end_run(job, stop, 0);
			return false;
		}
		job_start(job);
	} else {
		CREW_PROBE(start, crew, NULL);
		self_count(crew, COUNT_STARTED);
		if (work->since)
			since = stopwatch_end_wait(self_counters(crew), work->since);
	}
	*frame = (struct frame){self.task, crew, job, self.task ? self.task->depth + 1 : 0, since};
	self.task = frame;
	return true;
}

static inline int64_t call(const struct work *work)
{
	if (work->job)
		return work->job->task.fn(work->job->task.arg);
	work->cell.fn(work->cell.arg);
	return 0;
}

/* For a cell that the worker took from the queue. */
static ALWAYS_INLINE void finish_own_cell(struct seat *seat, struct crew *crew)
{
	CREW_PROBE(complete, crew, NULL, RINGPOOL_RAN, 0);
	activity_end(&seat->activity);
	add_alone(&seat->counters.count[COUNT_RAN], 1);
	places_return(crew);
	happens_before(crew->pool);
	add_alone(&seat->counters.count[COUNT_FINISHED], 1);
}

static ALWAYS_INLINE void leave_task(int64_t result)
{
	const struct frame *const frame = self.task;
	struct crew *const crew = frame->crew;
	const bool from_queue = self.seat && !frame->outer;

	self.task = frame->outer;
	if (frame->since)
		stopwatch_end_run(self_counters(crew), frame->since);
	if (frame->job) {
		if (from_queue)
			activity_end(&self.seat->activity);
		end_run(frame->job, RINGPOOL_RAN, result);
	} else if (from_queue) {
		finish_own_cell(self.seat, crew);
	} else {
		CREW_PROBE(complete, crew, NULL, RINGPOOL_RAN, 0);
		self_count(crew, COUNT_RAN);
		cell_finish(crew);
	}
}

static long voluntary_sleeps(void)
{
	struct rusage usage;

	return getrusage(RUSAGE_THREAD, &usage) ? 0 : usage.ru_nvcsw;
}

static void begin_timing(struct observation *seen)
{
	seen->sleeps = voluntary_sleeps();
	seen->wall_ns = clock_now();
	seen->cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
}

/* A task that never slept was at most preempted, and more workers would not help it. */
static void end_timing(const struct observation *seen)
{
	const uint64_t cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - seen->cpu_ns;
	const uint64_t wall_ns = clock_now() - seen->wall_ns;

	add_alone(&self.seat->activity.compute_ns, cpu_ns);
	if (voluntary_sleeps() != seen->sleeps)
		add_alone(&self.seat->activity.wait_ns, sub_or_zero(wall_ns, cpu_ns));
}

static void leave_observed(void *arg)
{
	const struct observation *const seen = arg;

	if (seen->timed)
		end_timing(seen);
	if (seen->options->after_task)
		seen->options->after_task(seen->job, seen->result, seen->options->hook_arg);
	leave_task(seen->result);
}

static void call_observed(void *arg)
{
	struct observation *const seen = arg;

	pthread_cleanup_push(leave_observed, seen);
	if (seen->options->before_task)
		seen->options->before_task(seen->job, seen->options->hook_arg);
	if (seen->timed)
		begin_timing(seen);
	seen->result = call(seen->work);
	pthread_cleanup_pop(true);
}

static void observe(const struct crew *crew, const struct work *work,
		    const struct ringpool_job *job, bool timed)
{
	struct observation seen = {
		.options = &crew->pool->options,
		.work = work,
		.job = job,
		.result = EXITED,
		.timed = timed,
	};

	call_without_exceptions(call_observed, &seen);
}

/* Not inlined, so that only a cell pays for its stand-in. */
NOINLINE static void observe_cell(const struct crew *crew, const struct work *work, bool timed)
{
	const struct job stand_in = stand_in_for(&work->cell);

	observe(crew, work, &stand_in.pub, timed);
}

static inline void run_observed(const struct crew *crew, const struct work *work, bool timed)
{
	if (work->job)
		observe(crew, work, &work->job->pub, timed);
	else
		observe_cell(crew, work, timed);
}

void task_run_here(struct crew *crew, const struct work *work)
{
	struct frame frame;

	if (enter_task(&frame, crew, work))
		run_observed(crew, work, false);
}

static inline void show_task(struct activity *activity, const char *label)
{
	store_relaxed(&activity->since, clock_coarse());
	activity_begin(activity, label);
}

/* The usual task has no clean-up handler of its own, which would cost as much as the rest. */
ALWAYS_INLINE void task_run_queued(struct seat *seat, struct frame *frame, const struct work *work,
				   bool observed)
{
	struct crew *const crew = seat->crew;

	if (!enter_task(frame, crew, work))
		return;
	show_task(&seat->activity, work->job ? work->job->pub.label : NULL);
	if (unlikely(observed))
		run_observed(crew, work, load_relaxed(&crew->limits.flags) & RINGPOOL_TIMING);
	else
		leave_task(call(work));
}

/* Even the coarse clock is a third of a tiny task's cost, so once STAMP_EVERY cells have run within
 * one of its ticks, only one in that many reads it. Returns the new count. The benchmark's rows of
 * empty tasks show the worth. */
static inline unsigned show_cell(struct activity *activity, unsigned in_tick)
{
	if (in_tick >= STAMP_EVERY && in_tick % STAMP_EVERY) {
		store_relaxed(&activity->doing, DOING_UNSTAMPED_JOB);
		return in_tick + 1;
	}

	const uint64_t before = load_relaxed(&activity->since);

	show_task(activity, NULL);
	return load_relaxed(&activity->since) == before ? in_tick + 1 : 0;
}

ALWAYS_INLINE void task_run_plain_cell(struct seat *seat, struct frame *frame, struct cell cell,
				       unsigned *in_tick)
{
	struct crew *const crew = seat->crew;

	*frame = (struct frame){.crew = crew};
	self.task = frame;
	CREW_PROBE(start, crew, NULL);
	add_alone(&seat->counters.count[COUNT_STARTED], 1);
	*in_tick = show_cell(&seat->activity, *in_tick);
	cell.fn(cell.arg);
	self.task = NULL;
	finish_own_cell(seat, crew);
}

void task_cut_short(void)
{
	if (self.task)
		leave_task(EXITED);
}

bool ringpool_stop_requested(void)
{
	if (self_job())
		return job_stop_reason(self_job()) != 0;
	return self.task && phase_dooms(pool_phase(self.task->crew->pool), NULL);
}

uint64_t ringpool_time_left(void)
{
	const struct job *const job = self.draining ? NULL : self_job();

	if (!job || job->deadline == NEVER)
		return RINGPOOL_FOREVER;
	return max_u64(sub_or_zero(job->deadline, clock_now()), 1);
}

uint64_t ringpool_now(void)
{
	return clock_now();
}
