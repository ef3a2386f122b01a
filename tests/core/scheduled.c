/* The clock, sleeping until a time, and scheduled tasks. */
#include "marks.h"

#define PERIOD RINGPOOL_MS(2)
#define KEY UINT64_C(7)

static struct ringpool *pool;
static struct gate gate;
static struct ringpool_job job;
static struct mark holder, marks[4];
static atomic_int runs;

static void start_from(struct ringpool_options options)
{
	pool = pool_from(options);
	gate_init(&gate);
}

static void start(uint32_t workers)
{
	start_from(sized_options(RINGPOOL_TASK_CREW, workers, 8));
}

static void finish(void)
{
	gate_open(&gate);
	pool_settle(pool);
	require_eq(task_stats(pool).scheduled, 0);
	pool_finish(pool);
}

static void schedule(ringpool_task_fn *fn, void *arg, uint64_t delay_ns, uint64_t period_ns)
{
	ringpool_prep_scheduled(&job, fn, arg, delay_ns, period_ns);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
}

/* Returns the number of its run from the `last` on, and 0 before that. */
static int64_t run_until(void *last)
{
	const int run = ++runs;

	return run >= (intptr_t)last ? run : 0;
}

/* ---- The clock ---- */

TEST(now_is_the_monotonic_clock)
{
	const uint64_t before = now_ns(), now = ringpool_now();

	require(before <= now && now <= now_ns());
}

TEST_RINGS(a_sleep_lasts_until_its_time_which_may_be_past, any_pool)
{
	struct ringpool_job sleep = {0};
	const uint64_t now = ringpool_now();
	const uint64_t times[] = {now + RINGPOOL_MS(10), now, 1, 0};

	for (int i = 0; i < LENGTH(times); i++) {
		ringpool_prep_sleep_until(&sleep, times[i]);
		require_eq(ringpool_run(any_pool, &sleep), 0);
		require(ringpool_now() >= times[i]);
	}
	sleep.timeout_ns = RINGPOOL_MS(1);
	ringpool_prep_sleep_until(&sleep, RINGPOOL_FOREVER);
	require_eq(ringpool_run(any_pool, &sleep), -ETIMEDOUT);

	/* The time is not taken for a length when the job is used again. */
	const uint64_t began = now_ns();

	sleep.timeout_ns = 0;
	ringpool_prep_sleep(&sleep, RINGPOOL_MS(2));
	require_eq(ringpool_run(any_pool, &sleep), 0);
	require(now_ns() - began >= RINGPOOL_MS(2));
}

TEST(a_sleep_until_a_time_needs_no_place_at_a_home)
{
	struct ringpool_job sleeps[8] = {0};
	struct full_pool full;

	full_pool_start(&full, RINGPOOL_IO_CREW, sized_options(RINGPOOL_IO_CREW, 1, 0));
	for (int i = 0; i < LENGTH(sleeps); i++) {
		ringpool_prep_sleep_until(&sleeps[i], ringpool_now() + AN_HOUR);
		require_eq(ringpool_submit_to(full.pool, 1, &sleeps[i], NULL), 0);
	}
	for (int i = 0; i < LENGTH(sleeps); i++)
		end_early(full.pool, &sleeps[i], BY_CANCEL);
	full_pool_finish(&full);
}

/* ---- When it runs ---- */

static int64_t start_time(void *arg UNUSED)
{
	require(!ringpool_in_callback());
	runs++;
	return (int64_t)now_ns();
}

TEST_EACH(a_delay_counts_from_each_submit, i, 2)
{
	const uint64_t delay = i ? RINGPOOL_MS(10) : 0;

	start(2);
	ringpool_prep_scheduled(&job, start_time, NULL, delay, 0);
	for (int round = 1; round <= 3; round++) {
		const uint64_t began = now_ns();

		require((uint64_t)ringpool_run(pool, &job) >= began + delay);
		require_eq(runs, round);
	}
	finish();
}

TEST(without_a_period_a_task_runs_once_even_if_it_returns_zero)
{
	start(2);
	schedule(count_task, &runs, 1, 0);
	require_end(&job, RINGPOOL_RAN, 0);
	finish();
	require_eq(runs, 1);
}

TEST(a_near_task_does_not_wait_for_a_far_one)
{
	struct ringpool_job far[2] = {0};

	start(1);
	for (int i = 0; i < LENGTH(far); i++) {
		ringpool_prep_scheduled(&far[i], count_task, &runs, i ? RINGPOOL_FOREVER : AN_HOUR,
					0);
		require_eq(ringpool_submit(pool, &far[i], NULL), 0);
		require_pending(&far[i]);
	}
	schedule(run_until, (void *)3, PERIOD, PERIOD);
	require_end(&job, RINGPOOL_RAN, 3);
	for (int i = 0; i < LENGTH(far); i++)
		end_early(pool, &far[i], BY_CANCEL);
	finish();
}

static uint64_t first_due;

static int64_t keep_time(void *result)
{
	require(now_ns() >= first_due + runs * PERIOD);
	return ++runs == 10 ? (intptr_t)result : 0;
}

TEST_EACH(a_periodic_task_is_never_early_and_ends_with_a_result_other_than_zero, negative, 2)
{
	const intptr_t result = negative ? -EIO : 1;

	start(4);
	first_due = now_ns() + 3 * PERIOD;
	schedule(keep_time, (void *)result, 3 * PERIOD, PERIOD);
	require_end(&job, RINGPOOL_RAN, result);
	require(task_stats(pool).accepted == 1 && task_stats(pool).ran == 1);
	finish();
	require_eq(runs, 10);
}

/* If a period counted from the last run's start or end, no two starts could be closer than that. */
static int64_t count_runs_that_catch_up(void *arg UNUSED)
{
	static uint64_t last_start;
	const uint64_t now = now_ns();

	runs += now - last_start < 2 * PERIOD * 9 / 10;
	last_start = now;
	return runs >= 1;
}

static void delay_every_other_run(const struct ringpool_job *which UNUSED, void *arg UNUSED)
{
	static int calls;

	if (calls++ % 2)
		pause_ns(PERIOD);
}

TEST(a_late_run_does_not_shift_those_after_it)
{
	struct ringpool_options options = default_options();

	options.before_task = delay_every_other_run;
	start_from(options);
	schedule(count_runs_that_catch_up, NULL, 0, 2 * PERIOD);
	require_end(&job, RINGPOOL_RAN, 1);
	finish();
}

static int64_t overrun_once(void *arg UNUSED)
{
	static uint64_t overrun_end;
	static int plain_runs; /* ThreadSanitizer checks that each run sees the last one's */

	require_eq(++runs, ++plain_runs);
	if (plain_runs == 1) {
		pause_ns(20 * PERIOD);
		require_eq(runs, 1);
		overrun_end = now_ns();
	}
	return plain_runs == 11 ? (int64_t)(now_ns() - overrun_end) : 0;
}

/* Ten runs belong to ten ticks, of which only the first may have passed. */
TEST(a_periodic_task_never_overlaps_itself_and_skips_the_ticks_that_it_missed)
{
	start(4);
	ringpool_prep_scheduled(&job, overrun_once, NULL, 0, PERIOD);
	require(ringpool_run(pool, &job) >= (int64_t)(8 * PERIOD));
	finish();
}

TEST(the_shortest_period_starves_no_other_task)
{
	start(1);
	job.flags = RINGPOOL_URGENT;
	schedule(count_task, &runs, 0, 1);
	AWAIT(runs > 100);
	marks_submit(pool, marks, LENGTH(marks), RINGPOOL_BACKGROUND, 0);
	require_in_order(marks, LENGTH(marks));
	end_early(pool, &job, BY_CANCEL);
	finish();
}

TEST_EACH(a_run_starts_a_worker_and_the_wait_for_it_does_not, growth, GROWTH_MODES)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 4, 8);

	options.tasks.growth = growth;
	options.tasks.core_workers = 0;
	options.tasks.idle_timeout_ns = RINGPOOL_MS(1);
	start_from(options);
	schedule(empty_task, NULL, AN_HOUR, 0);
	require_pending(&job);
	require_eq(task_stats(pool).workers_started, 0);
	end_early(pool, &job, BY_CANCEL);
	schedule(run_until, (void *)3, PERIOD, 5 * PERIOD);
	require_end(&job, RINGPOOL_RAN, 3);
	finish();
}

/* ---- Places, classes and keys ---- */

TEST_EACH(it_takes_no_place_and_never_meets_the_policy, policy, RINGPOOL_CUSTOM)
{
	struct ringpool_job due[CLASSES * 4] = {0};

	start_from(brief_policy_options(RINGPOOL_TASK_CREW, 1, 1, policy));
	mark_hold(pool, &holder, 0, 0, &gate);
	for (int i = 0; i < LENGTH(due); i++) {
		if (i == LENGTH(due) / 2) {
			AWAIT(task_stats(pool).queued == (uint64_t)i);
			marks_submit(pool, &marks[0], 1, RINGPOOL_TRY, 0);
		}
		due[i].flags = class_flag(i % CLASSES) | (i % 2 ? RINGPOOL_TRY : 0);
		due[i].key = i % 4 == 3 ? KEY : 0;
		ringpool_prep_scheduled(&due[i], count_task, &runs, i % 2, 0);
		require_eq(ringpool_submit(pool, &due[i], NULL), 0);
	}
	AWAIT(task_stats(pool).scheduled == 0);
	require_eq(task_stats(pool).saturated, 0);
	for (int i = 1; i < 3 && policy == RINGPOOL_DISCARD_OLDEST; i++) {
		marks_submit(pool, &marks[i], 1, 0, 0);
		require_end(&marks[i - 1].job, RINGPOOL_DISCARDED, -ENOBUFS);
	}
	require_eq(runs, 0);
	gate_open(&gate);
	pool_settle(pool);
	require_eq(runs, LENGTH(due));

	/* Nor has it given back a place that it never had. */
	gate_init(&gate);
	mark_hold(pool, &holder, 0, 0, &gate);
	marks_submit(pool, marks, 1, RINGPOOL_TRY, 0);
	require_eq(mark_submit(pool, &marks[1], RINGPOOL_TRY, 0), -EAGAIN);
	finish();
}

TEST(a_running_one_leaves_the_crew_its_places)
{
	start_from(sized_options(RINGPOOL_TASK_CREW, 1, 1));
	schedule(gate_task, &gate, 1, 0);
	AWAIT(gate.arrived == 1);
	marks_submit(pool, marks, 2, 0, 0);
	require_eq(mark_submit(pool, &marks[2], 0, 0), -EAGAIN);
	finish();
}

TEST_EACH(each_run_waits_in_the_jobs_class, rank, CLASSES)
{
	start(1);
	job.flags = class_flag(rank);
	schedule(count_task, &runs, 0, PERIOD);
	AWAIT(runs >= 2);
	mark_hold(pool, &holder, 0, 0, &gate);
	AWAIT(task_stats(pool).queued == 1);

	const struct ringpool_crew_stats stats = task_stats(pool);

	require(stats.scheduled == 0 && stats.running == 1);
	require_eq(stats.queued_urgent, rank == URGENT);
	require_eq(stats.queued_background, rank == BACKGROUND);
	end_early(pool, &job, BY_CANCEL);
	finish();
}

TEST_EACH(each_run_waits_for_its_key_or_the_cap_which_are_free_between_runs, capped, 2)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 4, 8);

	options.tasks.background_workers = 1;
	start_from(options);
	job.flags = capped ? RINGPOOL_BACKGROUND : 0;
	job.key = capped ? 0 : KEY;
	schedule(count_task, &runs, 0, PERIOD);
	AWAIT(runs >= 2);
	mark_hold(pool, &holder, capped ? RINGPOOL_BACKGROUND : 0, capped ? 0 : KEY, &gate);

	const int before = runs;

	AWAIT(task_stats(pool).behind_keys + task_stats(pool).queued_background == 1);
	require_pending(&job);
	require_eq(runs, before);
	gate_open(&gate);
	AWAIT(runs > before);
	end_early(pool, &job, BY_CANCEL);
	finish();
}

TEST(its_key_is_free_until_its_time_and_held_during_its_run)
{
	start(2);
	job.key = KEY;
	schedule(gate_task, &gate, AN_HOUR, 0);
	marks_submit(pool, marks, 1, 0, KEY);
	require_in_order(marks, 1);
	end_early(pool, &job, BY_CANCEL);
	schedule(gate_task, &gate, 1, 0);
	AWAIT(gate.arrived == 1);
	marks_submit(pool, marks, 1, 0, KEY);
	require_pending(&marks[0].job);
	finish();
}

/* ---- One job ---- */

static atomic_int befores, afters;

static void note_before(const struct ringpool_job *which, void *arg UNUSED)
{
	require(which == &job && befores++ == runs);
}

static void note_after(const struct ringpool_job *which, int64_t result, void *arg UNUSED)
{
	require(which == &job && ++afters == runs);
	require_eq(result, runs == 3 ? 3 : 0);
}

TEST(the_task_hooks_surround_each_run)
{
	struct ringpool_options options = default_options();
	ringpool_task_fn *fn;
	void *arg;

	options.before_task = note_before;
	options.after_task = note_after;
	start_from(options);
	schedule(run_until, (void *)3, 0, PERIOD);
	require_end(&job, RINGPOOL_RAN, 3);
	require(befores == 3 && afters == 3);
	require_eq(ringpool_get_task(&job, &fn, &arg), 0);
	require(fn == run_until && arg == (void *)3);
	finish();
}

TEST_EACH(it_calls_back_once_at_its_home_or_inbox, in_inbox, 2)
{
	struct probe probe = {0};

	start_from(homes_options(2));
	if (in_inbox)
		require_eq(ringpool_inbox_create(&probe.job.inbox), 0);
	ringpool_prep_scheduled(&probe.job, run_until, (void *)3, PERIOD, PERIOD);
	require_eq(ringpool_submit_to(pool, 2, &probe.job, probe_done), 0);
	finish();
	if (in_inbox) {
		require_eq(ringpool_inbox_drain(probe.job.inbox, 10), 1);
		require_eq(ringpool_inbox_destroy(probe.job.inbox), 0);
	}
	require_probe(&probe, RINGPOOL_RAN, 3);
	require_eq(probe.home, in_inbox ? 0 : 2);
}

TEST(between_runs_it_is_live_for_its_group_and_its_pool)
{
	struct ringpool_group *group = job.group = group_new();
	const struct ringpool_options smaller = sized_options(RINGPOOL_TASK_CREW, 1, 0);

	start(2);
	schedule(count_task, &runs, 0, AN_HOUR);
	AWAIT(runs == 1 && task_stats(pool).scheduled == 1);
	require_eq(ringpool_reconfigure(pool, &smaller), 0);
	require(task_stats(pool).queued == 0 && task_stats(pool).running == 0);
	require_eq(ringpool_submit(pool, &job, NULL), -EBUSY);
	require_eq(ringpool_group_wait(group, PERIOD), -ETIMEDOUT);
	require_eq(ringpool_wait_idle(pool, PERIOD), -ETIMEDOUT);
	end_early(pool, &job, BY_CANCEL);
	finish();
}

TEST(it_cannot_be_part_of_a_sequence)
{
	start(1);
	ringpool_prep_scheduled(&job, empty_task, NULL, 0, 0);
	require_eq(ringpool_submit_sequence(pool, (struct ringpool_job *[]){&job}, 1, NULL),
		   -EINVAL);
	finish();
}

TEST(a_job_that_is_prepared_again_as_a_plain_task_forgets_its_schedule)
{
	start(1);
	schedule(empty_task, NULL, AN_HOUR, AN_HOUR);
	end_early(pool, &job, BY_CANCEL);
	require_eq(job.flags, 0);
	prep_quick(&job, RINGPOOL_TASK_CREW);
	mark_hold(pool, &holder, 0, 0, &gate);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	ringpool_shutdown(pool);
	gate_open(&gate);
	require_end(&job, RINGPOOL_RAN, 0);
	finish();
}

/* ---- Ends ---- */

enum stage {
	BEFORE_ITS_TIME,
	BETWEEN_RUNS,
	AMONG_MANY_RUNS,
	QUEUED,
	BEHIND_ITS_KEY,
	STAGES
};

/* The job has no RINGPOOL_CANCEL_ON_SHUTDOWN of its own. */
TEST_EACH(a_cancel_or_a_timeout_is_its_outcome_at_every_stage, i, (STAGES * EARLY_ENDS))
{
	const enum stage stage = i / EARLY_ENDS;
	const enum early_end how = i % EARLY_ENDS;

	start(stage == QUEUED ? 1 : 2);
	if (stage >= QUEUED)
		mark_hold(pool, &holder, 0, KEY, &gate);
	early_end_prep(&job, how);
	job.flags = 0;
	job.key = stage == QUEUED ? 0 : KEY;
	schedule(count_task, &runs, stage == BEFORE_ITS_TIME ? AN_HOUR : 1,
		 stage == AMONG_MANY_RUNS ? 10000 : AN_HOUR);
	if (how != BY_TIMEOUT && stage >= QUEUED)
		AWAIT(task_stats(pool).queued == 1);
	else if (how != BY_TIMEOUT && stage != BEFORE_ITS_TIME)
		AWAIT(runs > 0 && task_stats(pool).scheduled == 1);
	end_early(pool, &job, how);

	const int final_runs = runs;

	if (how < ENDS_OF_ONE_JOB)
		marks_submit(pool, marks, 1, 0, KEY);
	finish();
	require_eq(runs, final_runs);
}

static int64_t return_when_told_to_stop(void *result)
{
	runs++;
	AWAIT(ringpool_stop_requested());
	return (intptr_t)result;
}

/* The run is the last if there is no period, or if it returns other than 0. */
TEST_EACH(a_run_that_is_under_way_decides_the_outcome_only_if_it_is_the_last, i, 3 * EARLY_ENDS)
{
	const enum early_end how = i / 3;
	const uint64_t period = i % 3 ? AN_HOUR : 0;
	const intptr_t result = i % 3 == 2 ? 5 : 0;

	start(1);
	early_end_prep(&job, how);
	job.flags = 0;

	/* A timeout must not strike before the run. */
	for (;; job.timeout_ns *= 2) {
		schedule(return_when_told_to_stop, (void *)result, 0, period);
		AWAIT(runs || ringpool_wait(&job, 0) == 0);
		if (runs)
			break;
	}
	if (period && !result) {
		end_early(pool, &job, how);
	} else {
		early_end_cause(pool, &job, how);
		require_end(&job, RINGPOOL_RAN, result);
	}
	finish();
	require_eq(runs, 1);
	require(!job.group || ringpool_group_destroy(job.group) == 0);
}

static int64_t run_a_poll(void *arg UNUSED)
{
	struct ringpool_job poll = {0};

	prep_gated(&poll, RINGPOOL_IO_CREW, &gate);
	if (++runs == 2)
		require_eq(ringpool_run(pool, &poll), -ECANCELED);
	return 0;
}

TEST_EACH(an_interruptible_run_is_interrupted, shut_down, 2)
{
	start(1);
	job.flags = RINGPOOL_INTERRUPTIBLE;
	schedule(run_a_poll, NULL, 0, PERIOD);
	AWAIT(runs == 2);
	end_early(pool, &job, shut_down ? BY_SHUTDOWN : BY_CANCEL);
	finish();
}

static int64_t watch_the_time_left(void *arg UNUSED)
{
	static uint64_t latest_end;
	const uint64_t before = now_ns(), left = ringpool_time_left();

	if (runs == 0)
		latest_end = now_ns() + left;
	require(left <= AN_HOUR && before + left <= latest_end);
	return ++runs == 5;
}

TEST(the_time_left_is_that_of_its_whole_life)
{
	start(1);
	job.timeout_ns = AN_HOUR;
	schedule(watch_the_time_left, NULL, PERIOD, PERIOD);
	require_end(&job, RINGPOOL_RAN, 1);
	finish();
}

TEST(a_run_that_ends_its_thread_is_the_last)
{
	start(1);
	job.key = KEY;
	job.flags = RINGPOOL_BACKGROUND;
	schedule(exit_task, NULL, 1, PERIOD);
	require_end(&job, RINGPOOL_RAN, -EOWNERDEAD);
	marks_submit(pool, marks, 1, RINGPOOL_BACKGROUND, KEY);
	finish();
}

static void schedule_after_shutdown(void *arg UNUSED)
{
	ringpool_prep_scheduled(&job, empty_task, NULL, 0, 0);
	require_eq(ringpool_submit(pool, &job, NULL), -ESHUTDOWN);
}

TEST(after_a_shutdown_even_a_task_cannot_schedule)
{
	struct agent worker;

	start(2);
	agent_start(&worker, pool);
	ringpool_shutdown(pool);
	schedule_after_shutdown(NULL);
	agent_call(&worker, schedule_after_shutdown, NULL);
	agent_stop(&worker);
	finish();
}

TEST(destroy_does_not_wait_for_it)
{
	start(1);
	schedule(empty_task, NULL, 0, PERIOD);
	require_eq(ringpool_destroy(pool, hang_ns()), 0);
	require_eq(job.outcome, RINGPOOL_CANCELLED);
}

TEST(a_cancel_at_any_moment_ends_it_once)
{
	uint32_t random = 1;

	start(2);
	for (int i = 0; i < 1000; i++) {
		job.key = i % 2;
		job.flags = class_flag(i % CLASSES);
		schedule(empty_task, NULL, next_random(&random) % 50000, 1 + i % 20000);
		spin_ns(next_random(&random) % 100000);
		end_early(pool, &job, BY_CANCEL);
	}
	require_eq(task_stats(pool).cancelled, 1000);
	finish();
}

/* ---- Waits: promise 6 ---- */

static int64_t wait_for_three_runs(void *way)
{
	if (job.key)
		marks_submit(pool, marks, 2, 0, KEY);
	ringpool_prep_scheduled(&job, run_until, (void *)3, PERIOD, PERIOD);
	return submit_and_wait(pool, &job, (intptr_t)way);
}

/* The waiter has the only worker; or, with several, the whole cap. */
TEST_EACH(a_task_that_waits_for_one_makes_its_runs, i, 4 * WAIT_WAYS)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, i % 2 ? 4 : 1, 8);
	struct ringpool_job waiter = {0};

	options.tasks.background_workers = 1;
	start_from(options);
	job.flags = waiter.flags = i % 2 ? RINGPOOL_BACKGROUND : 0;
	job.key = i / 2 % 2 ? KEY : 0;
	ringpool_prep_task(&waiter, wait_for_three_runs, (void *)(intptr_t)(i / 4));
	require_eq(ringpool_submit(pool, &waiter, NULL), 0);
	require_end(&waiter, RINGPOOL_RAN, 3);
	finish();
}

TEST_EACH(a_task_cannot_wait_for_one_with_its_own_key, way, WAIT_WAYS)
{
	struct ringpool_job waiter = {.key = KEY};

	start(2);
	job.key = KEY;
	ringpool_prep_task(&waiter, wait_for_three_runs, (void *)(intptr_t)way);
	require_eq(ringpool_submit(pool, &waiter, NULL), 0);
	require_end(&waiter, RINGPOOL_RAN, -EDEADLK);
	finish();
	require_eq(runs, 0);
}

static int64_t cancel_itself(void *arg UNUSED)
{
	require_eq(ringpool_wait(&job, RINGPOOL_FOREVER), -EDEADLK);
	runs++;
	return ringpool_cancel(&job);
}

TEST(a_run_can_cancel_its_job_but_not_wait_for_it)
{
	start(1);
	schedule(cancel_itself, NULL, 0, PERIOD);
	require_end(&job, RINGPOOL_CANCELLED, -ECANCELED);
	finish();
	require_eq(runs, 1);
}
