/* Deadlines that travel: interruptible tasks, shielded jobs and ringpool_time_left(). */
#include "marks.h"

#include <fcntl.h>

#define KEY UINT64_C(7)

static struct ringpool *pool, *inner_pool;
static struct gate gate, never;
static struct ringpool_job task, inner;
static atomic_int began;

static void start(uint32_t workers)
{
	inner_pool = pool = pool_from(sized_options(RINGPOOL_TASK_CREW, workers, 8));
	gate_init(&gate);
	gate_init(&never);
}

static void finish(void)
{
	gate_open(&gate);
	gate_open(&never);
	pool_finish(pool);
	if (inner_pool != pool)
		pool_finish(inner_pool);
	require(!task.group || ringpool_group_destroy(task.group) == 0);
}

/* Returns once `fn` has counted itself in `began`. A timeout must not strike in the queue. */
static void start_task(ringpool_task_fn *fn, uint32_t flags, enum early_end how)
{
	task.flags = flags;
	early_end_prep(&task, how);
	ringpool_prep_task(&task, fn, NULL);
	for (;; task.timeout_ns *= 2) {
		require_eq(ringpool_submit(pool, &task, NULL), 0);
		AWAIT(began || ringpool_wait(&task, 0) == 0);
		if (began)
			return;
	}
}

static uint64_t accepted(struct ringpool *which)
{
	return task_stats(which).accepted + crew_stats(which, RINGPOOL_IO_CREW).accepted;
}

static uint64_t accepted_before;

static int64_t run_inner(void *arg UNUSED)
{
	accepted_before = accepted(inner_pool);
	began++;
	return ringpool_run(inner_pool, &inner);
}

/* Returns once the task waits for `inner`, unless its timeout came first. */
static void start_runner(uint32_t flags, enum early_end how)
{
	start_task(run_inner, flags, how);
	AWAIT(accepted(inner_pool) > accepted_before || ringpool_wait(&task, 0) == 0);
}

static int64_t poll_until_told_to_stop(void *arg UNUSED)
{
	AWAIT(ringpool_stop_requested());
	return -ECANCELED;
}

static int64_t run_a_dead_poll(void *arg UNUSED)
{
	struct ringpool_job job = {0};

	prep_gated(&job, RINGPOOL_IO_CREW, &never);
	return ringpool_run(pool, &job);
}

static void refuse_item(struct ringpool_job *job UNUSED, void *buffer UNUSED, size_t len UNUSED)
{
	require(false);
}

enum awaited {
	A_DEAD_PEER,
	A_SLEEP,
	A_SILENT_STREAM,
	A_SCHEDULED_TASK,
	A_TASK_BEHIND_A_KEY,
	A_TASK_THAT_POLLS,
	AN_INTERRUPTIBLE_TASK,
	AWAITED
};

static void prep_inner(enum awaited kind)
{
	static struct mark holder;
	static char byte;

	switch (kind) {
	case A_DEAD_PEER:
		ringpool_prep_recv(&inner, socket_pair().near, &byte, 1, 0);
		break;
	case A_SLEEP:
		ringpool_prep_sleep_until(&inner, RINGPOOL_FOREVER);
		break;
	case A_SILENT_STREAM:
		ringpool_prep_recv_stream(&inner, socket_pair().near, refuse_item);
		break;
	case A_SCHEDULED_TASK:
		ringpool_prep_scheduled(&inner, empty_task, NULL, AN_HOUR, 0);
		break;
	case A_TASK_BEHIND_A_KEY:
		mark_hold(inner_pool, &holder, 0, KEY, &gate);
		inner.key = KEY;
		prep_quick(&inner, RINGPOOL_TASK_CREW);
		break;
	case A_TASK_THAT_POLLS:
		ringpool_prep_task(&inner, poll_until_told_to_stop, NULL);
		break;
	default:
		inner.flags = RINGPOOL_INTERRUPTIBLE;
		ringpool_prep_task(&inner, run_a_dead_poll, NULL);
	}
}

/* With one worker, an inner task runs inside its waiter. */
TEST_EACH(whatever_ends_an_interruptible_task_ends_its_run, i, 2 * AWAITED * EARLY_ENDS)
{
	const enum early_end how = i % EARLY_ENDS;
	const enum awaited kind = i / EARLY_ENDS / 2;

	start(i / EARLY_ENDS % 2 ? 4 : 1 + (kind == A_TASK_BEHIND_A_KEY));
	prep_inner(kind);
	start_runner(RINGPOOL_INTERRUPTIBLE, how);
	early_end_cause(pool, &task, how);
	require_end(&task, RINGPOOL_RAN, -ECANCELED);
	finish();
}

TEST_EACH(a_cancel_or_a_timeout_reaches_into_another_pool, i, (AWAITED * ENDS_OF_ONE_JOB))
{
	const enum early_end how = i % ENDS_OF_ONE_JOB;

	start(1);
	inner_pool = pool_default();
	prep_inner(i / ENDS_OF_ONE_JOB);
	start_runner(RINGPOOL_INTERRUPTIBLE, how);
	early_end_cause(pool, &task, how);
	require_end(&task, RINGPOOL_RAN, -ECANCELED);
	finish();
}

TEST_EACH(a_shutdown_leaves_a_job_in_another_pool_to_finish, now, 2)
{
	const enum early_end how = now ? BY_SHUTDOWN_NOW : BY_SHUTDOWN;
	struct mark holder = {0};

	start(1);
	inner_pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 1, 1));
	mark_hold(inner_pool, &holder, 0, 0, &gate);
	prep_quick(&inner, RINGPOOL_TASK_CREW);
	start_runner(RINGPOOL_INTERRUPTIBLE, how);
	early_end_cause(pool, &task, how);
	require_pending(&task);
	gate_open(&gate);
	require_end(&task, RINGPOOL_RAN, 0);
	finish();
}

TEST_EACH(a_wait_for_room_is_interrupted, how, ENDS_OF_ONE_JOB)
{
	struct mark holder = {0};

	start(1);
	inner_pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 1, 0));
	mark_hold(inner_pool, &holder, 0, 0, &gate);
	ringpool_prep_room(&inner, RINGPOOL_TASK_CREW);
	start_runner(RINGPOOL_INTERRUPTIBLE, how);
	early_end_cause(pool, &task, how);
	require_end(&task, RINGPOOL_RAN, -ECANCELED);
	finish();
}

TEST_EACH(a_run_that_a_policy_holds_up_is_interrupted, i, 2 * ENDS_OF_ONE_JOB)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 0);
	struct mark holder = {0};

	options.tasks.policy.kind = i % 2 ? RINGPOOL_BACKOFF : RINGPOOL_BLOCK;
	options.tasks.policy.backoff_ns = AN_HOUR;
	start(1);
	inner_pool = pool_from(options);
	mark_hold(inner_pool, &holder, 0, 0, &gate);
	prep_quick(&inner, RINGPOOL_TASK_CREW);
	start_task(run_inner, RINGPOOL_INTERRUPTIBLE, i / 2);
	AWAIT(task_stats(inner_pool).saturated == 1 || ringpool_wait(&task, 0) == 0);
	early_end_cause(pool, &task, i / 2);
	require_end(&task, RINGPOOL_RAN, -ECANCELED);
	require_eq(inner.outcome, 0);
	finish();
}

static enum ringpool_policy_kind run_after_the_gate(const struct ringpool_job *job UNUSED,
						    void *arg UNUSED)
{
	gate_pass(&gate);
	return RINGPOOL_CALLER_RUNS;
}

/* The task fills its crew, so its run stands in the policy's hook while the shutdown comes. */
TEST_EACH(a_shutdown_in_the_middle_of_a_submit_interrupts_it, now, 2)
{
	const enum early_end how = now ? BY_SHUTDOWN_NOW : BY_SHUTDOWN;
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 0);

	options.tasks.policy.kind = RINGPOOL_CUSTOM;
	options.tasks.policy.choose = run_after_the_gate;
	inner_pool = pool = pool_from(options);
	gate_init(&gate);
	gate_init(&never);
	prep_quick(&inner, RINGPOOL_TASK_CREW);
	start_task(run_inner, RINGPOOL_INTERRUPTIBLE, how);
	AWAIT(gate.arrived == 1);
	early_end_cause(pool, &task, how);
	gate_open(&gate);
	require_end(&task, RINGPOOL_RAN, -ECANCELED);
	finish();
}

TEST(the_shutdown_of_another_pool_is_no_interruption)
{
	start(1);
	inner_pool = pool_default();
	ringpool_shutdown(inner_pool);
	prep_quick(&inner, RINGPOOL_TASK_CREW);
	start_task(run_inner, RINGPOOL_INTERRUPTIBLE, BY_CANCEL);
	require_end(&task, RINGPOOL_RAN, -ESHUTDOWN);
	finish();
}

TEST_EACH(a_run_goes_on_in_a_task_that_is_not_interruptible_or_if_shielded, i, 2 * BY_SHUTDOWN_NOW)
{
	const bool shielded = i % 2;

	start(1);
	inner.flags = shielded ? RINGPOOL_SHIELDED : 0;
	prep_gated(&inner, RINGPOOL_IO_CREW, &gate);
	start_runner(shielded ? RINGPOOL_INTERRUPTIBLE : 0, i / 2);
	early_end_cause(pool, &task, i / 2);
	require_pending(&task);
	gate_open(&gate);
	require_end(&task, RINGPOOL_RAN, GATE_PASSED);
	finish();
}

TEST(an_orderly_shutdown_does_not_interrupt_a_task_that_it_lets_finish)
{
	start(1);
	prep_gated(&inner, RINGPOOL_IO_CREW, &gate);
	start_runner(RINGPOOL_INTERRUPTIBLE, BY_CANCEL);
	ringpool_shutdown(pool);
	require_pending(&task);
	gate_open(&gate);
	require_end(&task, RINGPOOL_RAN, GATE_PASSED);
	finish();
}

static int64_t run_a_poll_at_the_gate(void *arg UNUSED)
{
	struct ringpool_job job = {0};

	began++;
	prep_gated(&job, RINGPOOL_IO_CREW, &gate);
	return ringpool_run(pool, &job);
}

/* The child runs on its parent's stack. */
TEST_EACH(a_child_that_is_shielded_or_not_interruptible_passes_nothing_on, shielded, 2)
{
	start(1);
	inner.flags = shielded ? RINGPOOL_SHIELDED | RINGPOOL_INTERRUPTIBLE : 0;
	ringpool_prep_task(&inner, run_a_poll_at_the_gate, NULL);
	start_runner(RINGPOOL_INTERRUPTIBLE, BY_CANCEL);
	AWAIT(began == 2);
	require_eq(ringpool_cancel(&task), 0);
	require_pending(&task);
	gate_open(&gate);
	require_end(&task, RINGPOOL_RAN, GATE_PASSED);
	finish();
}

TEST_EACH(a_shielded_job_can_still_be_ended_itself, how, EARLY_ENDS)
{
	start(1);
	inner.flags = RINGPOOL_SHIELDED;
	early_end_prep(&inner, how);
	prep_gated(&inner, RINGPOOL_IO_CREW, &never);
	start_runner(RINGPOOL_INTERRUPTIBLE, BY_CANCEL);
	/* A job counts as accepted a moment before a cancel can find it. */
	AWAIT(crew_stats(pool, RINGPOOL_IO_CREW).running == 1 || ringpool_wait(&task, 0) == 0);
	early_end_cause(pool, &inner, how);
	require_end(&task, RINGPOOL_RAN, how == BY_TIMEOUT ? -ETIMEDOUT : -ECANCELED);
	finish();
	require(!inner.group || ringpool_group_destroy(inner.group) == 0);
}

static int64_t clean_up(void *arg UNUSED)
{
	const int fd = scratch_file();
	struct ringpool_job job = {0};

	began++;
	AWAIT(ringpool_stop_requested());
	for (int crew = 0; crew < 2; crew++) {
		prep_quick(&job, crew);
		require_eq(ringpool_run(pool, &job), -ECANCELED);
		require_eq(job.outcome, 0);
		require_eq(submit_and_wait(pool, &job, IN_WAIT), 0);
		job.flags = RINGPOOL_SHIELDED;
		require_eq(ringpool_run(pool, &job), 0);
		job.flags = 0;
	}
	ringpool_prep_close(&job, fd);
	require_eq(ringpool_run(pool, &job), 0);
	return fcntl(fd, F_GETFD);
}

TEST_EACH(later_runs_are_refused_but_for_shielded_jobs_and_closes, how, BY_SHUTDOWN_NOW)
{
	start(1);
	start_task(clean_up, RINGPOOL_INTERRUPTIBLE, how);
	early_end_cause(pool, &task, how);
	require_end(&task, RINGPOOL_RAN, -1);
	finish();
}

static enum wait_way way;

static int64_t wait_for_inner(void *arg UNUSED)
{
	began++;
	return submit_and_wait(pool, &inner, way);
}

/* What it waits for is IO, or an interruptible task that runs on its stack. */
TEST_EACH(waits_for_futures_and_groups_are_never_interrupted, i, 4 * ENDS_OF_ONE_JOB)
{
	start(1);
	way = i % 2 ? IN_WAIT : IN_GROUP_WAIT;
	inner.flags = RINGPOOL_INTERRUPTIBLE;
	if (i / 2 % 2)
		ringpool_prep_task(&inner, run_a_poll_at_the_gate, NULL);
	else
		prep_gated(&inner, RINGPOOL_IO_CREW, &gate);
	start_task(wait_for_inner, RINGPOOL_INTERRUPTIBLE, i / 4);
	early_end_cause(pool, &task, i / 4);
	require_pending(&task);
	gate_open(&gate);
	require_end(&task, RINGPOOL_RAN, GATE_PASSED);
	finish();
}

static int64_t run_inner_with_a_timeout(void *arg UNUSED)
{
	inner.timeout_ns = RINGPOOL_MS(1);
	prep_gated(&inner, RINGPOOL_IO_CREW, &never);
	require_eq(ringpool_run(pool, &inner), -ETIMEDOUT);
	require(inner.outcome == RINGPOOL_EXPIRED && !ringpool_stop_requested());
	ringpool_prep_nop(&inner);
	inner.timeout_ns = 0;
	return ringpool_run(pool, &inner);
}

TEST(an_inner_jobs_own_timeout_does_not_stop_the_task)
{
	start(1);
	task.flags = RINGPOOL_INTERRUPTIBLE;
	task.timeout_ns = AN_HOUR;
	ringpool_prep_task(&task, run_inner_with_a_timeout, NULL);
	require_eq(ringpool_run(pool, &task), 0);
	finish();
}

static int64_t run_a_child_that_ends_its_thread(void *arg UNUSED)
{
	ringpool_prep_task(&inner, exit_task, NULL);
	return ringpool_run(pool, &inner);
}

static int64_t begin_and_poll(void *arg)
{
	began++;
	return poll_until_told_to_stop(arg);
}

TEST(a_thread_that_ends_inside_a_run_leaves_nothing_to_interrupt)
{
	start(1);
	task.flags = RINGPOOL_INTERRUPTIBLE;
	ringpool_prep_task(&task, run_a_child_that_ends_its_thread, NULL);
	require_eq(ringpool_run(pool, &task), -EOWNERDEAD);
	require_end(&inner, RINGPOOL_RAN, -EOWNERDEAD);

	prep_gated(&inner, RINGPOOL_IO_CREW, &never);
	require_eq(ringpool_submit(pool, &inner, NULL), 0);
	start_task(begin_and_poll, RINGPOOL_INTERRUPTIBLE, BY_CANCEL);
	require_eq(ringpool_cancel(&task), 0);
	require_end(&task, RINGPOOL_RAN, -ECANCELED);
	require_pending(&inner);
	finish();
}

static int64_t run_until_refused(void *arg UNUSED)
{
	struct ringpool_job job = {0};

	began++;
	for (int i = 0; i < 4; i++) {
		prep_quick(&job, i % 2);

		const int64_t result = ringpool_run(pool, &job);

		if (result != 0)
			return result;
	}
	return run_a_dead_poll(NULL);
}

TEST(a_cancel_at_any_moment_ends_the_task_and_not_its_next_submit)
{
	uint32_t random = 1;

	start(2);
	task.flags = RINGPOOL_INTERRUPTIBLE;
	ringpool_prep_task(&task, run_until_refused, NULL);
	for (int i = 0; i < 1000; i++) {
		require_eq(ringpool_submit(pool, &task, NULL), 0);
		spin_ns(next_random(&random) % 100000);
		require_eq(ringpool_cancel(&task), 0);
		require_eq(ringpool_wait(&task, hang_ns()), 0);
		require_eq(task.result, -ECANCELED);
	}
	gate_open(&never);
	require_eq(ringpool_run(pool, &task), GATE_PASSED);
	finish();
}

TEST_EACH(a_task_that_runs_in_its_submitter_is_interrupted_too, how, ENDS_OF_ONE_JOB)
{
	struct submitter host = {.job.flags = RINGPOOL_INTERRUPTIBLE};
	struct mark holder = {0};

	inner_pool = pool =
		pool_from(brief_policy_options(RINGPOOL_TASK_CREW, 1, 0, RINGPOOL_CALLER_RUNS));
	gate_init(&gate);
	gate_init(&never);
	mark_hold(pool, &holder, 0, 0, &gate);
	early_end_prep(&host.job, how);
	ringpool_prep_task(&host.job, run_a_poll_at_the_gate, NULL);
	submitter_start(&host, pool);
	AWAIT(began || host.returned);
	early_end_cause(pool, &host.job, how);
	require_eq(submitter_join(&host), 0);
	require_eq(ringpool_wait(&host.job, hang_ns()), 0);
	require_eq(host.job.result, began ? -ECANCELED : -ETIMEDOUT);
	task.group = host.job.group;
	finish();
}

/* ---- The time that is left ---- */

static void require_no_limit(struct ringpool *same_pool UNUSED)
{
	require(ringpool_time_left() == RINGPOOL_FOREVER);
}

static void require_no_limit_in_call(void *arg UNUSED)
{
	require_no_limit(pool);
}

static int64_t time_left(void *arg UNUSED)
{
	return (int64_t)ringpool_time_left();
}

static void require_no_limit_in_callback(struct ringpool_job *job UNUSED, int64_t result UNUSED)
{
	require_no_limit(pool);
}

TEST(without_a_timeout_and_outside_a_task_the_time_left_is_forever)
{
	start(1);
	require_no_limit(pool);
	task.timeout_ns = AN_HOUR;
	ringpool_prep_task(&task, time_left, NULL);
	require_eq(ringpool_submit(pool, &task, require_no_limit_in_callback), 0);
	require_eq(ringpool_execute(pool, require_no_limit_in_call, NULL), 0);
	in_task(pool, require_no_limit);
	finish();
}

TEST(the_time_left_counts_from_acceptance)
{
	struct mark holder = {0};

	start(1);
	mark_hold(pool, &holder, 0, 0, &gate);
	task.timeout_ns = AN_HOUR;
	ringpool_prep_task(&task, time_left, NULL);

	const uint64_t before = now_ns();

	require_eq(ringpool_submit(pool, &task, NULL), 0);
	require_pending(&task);
	finish();
	require((uint64_t)task.result <= AN_HOUR - A_WHILE);
	require((uint64_t)task.result >= AN_HOUR - (now_ns() - before));
}

static int64_t time_left_when_late(void *arg UNUSED)
{
	began++;
	AWAIT(ringpool_stop_requested());
	return time_left(NULL);
}

TEST(past_the_timeout_the_time_left_is_one)
{
	start(1);
	start_task(time_left_when_late, 0, BY_TIMEOUT);
	require_end(&task, RINGPOOL_RAN, 1);
	finish();
}

/* Timeouts are in hours, and 0 is none. */
static const struct inheritance {
	uint32_t parent_flags, child_flags;
	enum wait_way way;
	uint64_t parent, child, left;
} inheritances[] = {
	{RINGPOOL_INTERRUPTIBLE, 0, IN_RUN, 1, 0, 1},
	{RINGPOOL_INTERRUPTIBLE, 0, IN_RUN, 1, 2, 1},
	{RINGPOOL_INTERRUPTIBLE, 0, IN_RUN, 2, 1, 1},
	{RINGPOOL_INTERRUPTIBLE, 0, IN_RUN, 0, 2, 2},
	{RINGPOOL_INTERRUPTIBLE, 0, IN_RUN, 0, 0, 0},
	{RINGPOOL_INTERRUPTIBLE, RINGPOOL_SHIELDED, IN_RUN, 1, 2, 2},
	{RINGPOOL_INTERRUPTIBLE, 0, IN_WAIT, 1, 0, 0},
	{RINGPOOL_INTERRUPTIBLE, 0, IN_GROUP_WAIT, 1, 2, 2},
	{0, RINGPOOL_INTERRUPTIBLE, IN_RUN, 1, 0, 0},
};

static uint64_t in_hours(uint64_t left)
{
	return left == RINGPOOL_FOREVER ? 0 : (left + AN_HOUR - 1) / AN_HOUR;
}

static int64_t ask_a_child(void *arg)
{
	const struct inheritance *row = arg;

	inner.flags = row->child_flags;
	inner.timeout_ns = row->child * AN_HOUR;
	ringpool_prep_task(&inner, time_left, NULL);
	require_eq(in_hours(submit_and_wait(inner_pool, &inner, row->way)), row->left);
	require_eq(in_hours(ringpool_time_left()), row->parent);
	return 0;
}

/* The child runs on its parent's stack, or in another pool. */
TEST_EACH(a_child_in_a_run_has_the_sooner_of_two_timeouts, i, 2 * LENGTH(inheritances))
{
	const struct inheritance *row = &inheritances[i / 2];

	start(1);
	if (i % 2)
		inner_pool = pool_default();
	task.flags = row->parent_flags;
	task.timeout_ns = row->parent * AN_HOUR;
	ringpool_prep_task(&task, ask_a_child, (void *)row);
	require_eq(ringpool_run(pool, &task), 0);

	/* Submitted by itself, the same job inherits nothing. */
	require_eq(in_hours(ringpool_run(inner_pool, &inner)), row->child);
	finish();
}

static int64_t ask_a_descendant(void *depth)
{
	struct ringpool_job child = {.flags = RINGPOOL_INTERRUPTIBLE};

	if (!depth)
		return time_left(NULL);
	ringpool_prep_task(&child, ask_a_descendant, (void *)((intptr_t)depth - 1));
	return ringpool_run(pool, &child);
}

TEST(a_timeout_travels_down_a_chain_of_interruptible_tasks)
{
	start(2);
	task.flags = RINGPOOL_INTERRUPTIBLE;
	task.timeout_ns = AN_HOUR;
	ringpool_prep_task(&task, ask_a_descendant, (void *)5);
	require_eq(in_hours(ringpool_run(pool, &task)), 1);
	finish();
}

static bool run_a_nop(enum ringpool_crew crew UNUSED, const struct ringpool_job *job UNUSED,
		      void *arg UNUSED)
{
	struct ringpool_job nop = {0};

	ringpool_prep_nop(&nop);
	require_eq(ringpool_run(pool, &nop), 0);
	return false;
}

TEST(a_hook_that_runs_a_job_inside_the_submit_does_not_hide_the_outer_one)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 0);

	options.tasks.policy.kind = RINGPOOL_NEW_THREAD;
	options.on_saturation = run_a_nop;
	inner_pool = pool = pool_from(options);
	gate_init(&gate);
	gate_init(&never);
	ringpool_prep_task(&inner, poll_until_told_to_stop, NULL);
	start_task(run_inner, RINGPOOL_INTERRUPTIBLE, BY_CANCEL);
	AWAIT(task_stats(pool).running == 2);
	require_eq(ringpool_cancel(&task), 0);
	require_end(&task, RINGPOOL_RAN, -ECANCELED);
	finish();
}
