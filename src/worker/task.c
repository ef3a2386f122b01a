#include "worker/task.h"

#include "crew/admission.h"
#include "crew/take.h"
#include "worker/complete.h"

#include <sys/resource.h>

#define EXITED (-EOWNERDEAD)
#define STAMP_EVERY 16

/* A task with hooks around it, or timed. */
struct observation {
	const struct ringpool_options *options;
	const struct ringpool_job *job;
	int64_t result;
	bool timed;
	uint64_t wall_ns, cpu_ns;
	long sleeps;
};

/* False if the task has ended instead. */
static ALWAYS_INLINE bool enter(struct frame *frame, struct crew *crew, struct job *job)
{
	if (job) {
		const enum ringpool_outcome stop = job_stop_reason(job);

		if (unlikely(stop)) {
			job_end(job, stop, 0);
			return false;
		}
		job_start(job);
	} else {
		tally_add(self_tally(crew), COUNT_STARTED, 1);
	}
	*frame = (struct frame){self.task, crew, job, self.task ? self.task->depth + 1 : 0};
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

static ALWAYS_INLINE void leave(int64_t result)
{
	const struct frame *const frame = self.task;
	struct crew *const crew = frame->crew;
	const bool from_queue = self.seat && !frame->outer;

	self.task = frame->outer;
	if (from_queue)
		activity_end(&self.seat->activity);
	if (frame->job) {
		job_end(frame->job, RINGPOOL_RAN, result);
		return;
	}

	struct tally *const tally = self_tally(crew);

	tally_add(tally, COUNT_RAN, 1);
	if (likely(from_queue)) {
		crew_give_back(crew, &tally->places);
		happens_before(crew->commons);
		tally_add(tally, COUNT_FINISHED, 1);
	} else {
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
	leave(seen->result);
}

static void run_observed(struct crew *crew, const struct work *work, bool timed)
{
	const struct job stand_in = stand_in_for(&work->cell);
	struct observation seen = {
		.options = &crew->commons->options,
		.job = work->job ? &work->job->pub : &stand_in.pub,
		.result = EXITED,
		.timed = timed,
	};

	pthread_cleanup_push(leave_observed, &seen);
	if (seen.options->before_task)
		seen.options->before_task(seen.job, seen.options->hook_arg);
	if (seen.timed)
		begin_timing(&seen);
	seen.result = call(work);
	pthread_cleanup_pop(true);
}

void task_run_here(struct crew *crew, const struct work *work)
{
	struct frame frame;

	if (enter(&frame, crew, work->job))
		run_observed(crew, work, false);
}

/* Shows what the worker is doing. For tiny tasks even the coarse clock is a fifth of the cost, so
 * once STAMP_EVERY cells have run in one tick, only one in that many reads it. */
static inline void show_task(struct activity *activity, const struct job *job, unsigned *in_tick)
{
	if (!job && *in_tick >= STAMP_EVERY && ++*in_tick % STAMP_EVERY) {
		store_relaxed(&activity->doing, DOING_UNSTAMPED_JOB);
		return;
	}

	const uint64_t now = clock_coarse();

	*in_tick = now == load_relaxed(&activity->since) ? *in_tick + 1 : 0;
	store_relaxed(&activity->since, now);
	activity_begin(activity, job ? job->pub.label : NULL);
}

/* The usual task has no clean-up handler of its own, which would cost as much as the rest. */
uint64_t task_run_batch(struct crew *crew, struct frame *frame, struct work *work)
{
	const struct ringpool_options *const options = &crew->commons->options;
	const bool hooked = options->before_task || options->after_task;
	struct activity *const activity = &self.seat->activity;
	unsigned in_tick = 0;
	uint64_t taken = 0;

	do {
		const bool timed = load_relaxed(&crew->flags) & RINGPOOL_TIMING;

		taken++;
		if (!enter(frame, crew, work->job))
			continue;
		show_task(activity, work->job, &in_tick);
		if (unlikely(timed || hooked))
			run_observed(crew, work, timed);
		else
			leave(call(work));
	} while (crew_take_task(crew, work));
	return taken;
}

void task_cut_short(void)
{
	if (self.task)
		leave(EXITED);
}
