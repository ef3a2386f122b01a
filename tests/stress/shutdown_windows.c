/* A pool that is shut down and destroyed while a submitter stands still. */
#include "points.h"

#include <sys/prctl.h>

enum way {
	TASK,
	CELL,
	QUEUED_IO,
	IO_AT_HOME,
};

static const struct scene {
	enum way way;
	enum ringpool_policy_kind policy; /* unless it is reject, the crew is full */
} scenes[] = {
	{TASK, RINGPOOL_REJECT},         {CELL, RINGPOOL_REJECT},
	{QUEUED_IO, RINGPOOL_REJECT},    {IO_AT_HOME, RINGPOOL_REJECT},
	{TASK, RINGPOOL_BLOCK},          {CELL, RINGPOOL_BLOCK},
	{QUEUED_IO, RINGPOOL_BLOCK},     {TASK, RINGPOOL_CALLER_RUNS},
	{CELL, RINGPOOL_CALLER_RUNS},    {QUEUED_IO, RINGPOOL_CALLER_RUNS},
	{TASK, RINGPOOL_DISCARD_OLDEST},
};

static const struct scene *scene;
static bool now; /* shutdown_now */

static struct stage {
	struct full_pool full;
	struct ringpool_job job;
	int error;
	atomic_int runs, abandoned;
} stage;

static void note_abandoned(void (*fn)(void *) UNUSED, void *arg UNUSED)
{
	stage.abandoned++;
}

static void set_stage(void)
{
	const enum ringpool_crew crew = scene->way <= CELL ? RINGPOOL_TASK_CREW : RINGPOOL_IO_CREW;
	struct ringpool_options options = sized_options(crew, 1, 1);

	stage = (struct stage){0};
	options.on_abandon = note_abandoned;
	crew_options(&options, crew)->policy.kind = scene->policy;
	if (scene->policy == RINGPOOL_REJECT) {
		stage.full.pool = pool_from(options);
		gate_init(&stage.full.gate);
		/* After one job, the next gets its place on credit. */
		prep_quick(&stage.full.running, RINGPOOL_TASK_CREW);
		require_eq(ringpool_run(stage.full.pool, &stage.full.running), 0);
	} else {
		full_pool_start(&stage.full, crew, options);
	}
	if (crew == RINGPOOL_TASK_CREW)
		ringpool_prep_task(&stage.job, count_task, &stage.runs);
	else
		prep_gated(&stage.job, crew, &stage.full.gate);
}

static void submit(void)
{
	struct ringpool *const pool = stage.full.pool;

	if (scene->way == CELL)
		stage.error = ringpool_execute(pool, count_call, &stage.runs);
	else if (scene->way == IO_AT_HOME)
		stage.error = ringpool_submit_to(pool, 1, &stage.job, NULL);
	else
		stage.error = ringpool_submit(pool, &stage.job, NULL);
}

static void open_gate(void)
{
	gate_open(&stage.full.gate);
}

static void shut_down(void)
{
	if (now)
		ringpool_shutdown_now(stage.full.pool);
	else
		ringpool_shutdown(stage.full.pool);
	open_gate();
}

static void destroy(void)
{
	require_eq(ringpool_destroy(stage.full.pool, hang_ns()), 0);
}

static bool has_completed(void)
{
	return scene->way == CELL ? stage.runs + stage.abandoned
				  : ringpool_wait(&stage.job, 0) == 0;
}

static void require_one_end(void)
{
	require(stage.error == 0 || stage.error == -ESHUTDOWN);
	require_eq(has_completed(), !stage.error);
	if (scene->way == CELL)
		require_eq(stage.runs + stage.abandoned, !stage.error);
	else if (scene->way == TASK)
		require_eq(stage.runs, stage.job.outcome == RINGPOOL_RAN);
	if (!now && !stage.error && scene->policy != RINGPOOL_DISCARD_OLDEST)
		require(scene->way == CELL ? stage.runs : stage.job.outcome == RINGPOOL_RAN);
}

/* Whether the pool can know of the call. One that has yet to take its place on credit has written
 * nothing, and is the same as one that has not begun. */
static bool has_begun(void)
{
	return scene->way != CELL || scene->policy != RINGPOOL_REJECT || has_completed();
}

static void end_the_pool_under_a_submitter(void)
{
	/* That wait is outside the pool, which may go meanwhile. */
	const bool awaits_its_io = scene->policy == RINGPOOL_CALLER_RUNS && scene->way == QUEUED_IO;
	const bool waits = awaits_its_io || scene->policy == RINGPOOL_BLOCK;
	struct host submitter, destroyer;

	set_stage();
	host_run_to_point(&submitter, submit, !waits ? NULL : now ? shut_down : open_gate);
	shut_down();

	const bool terminated = ringpool_await_termination(stage.full.pool, MOMENT) == 0;
	const bool completed = has_completed();
	const bool destroys_early = is_standing() && has_begun();

	if (destroys_early) {
		host_start(&destroyer, destroy);
		host_await_rest(&destroyer);
		pause_ns(LULL);
		require(!destroyer.returned || awaits_its_io);
	}
	go_on();
	host_join(&submitter);
	if (destroys_early)
		host_join(&destroyer);
	else
		destroy();
	if (terminated)
		require_eq(completed, !stage.error);
	require_one_end();
	close(stage.full.gate.fd);
}

/* It is refused, or its job completes before the pool terminates. The pool outlasts the call. */
TEST_EACH(a_submit_that_a_shutdown_overtakes_ends_cleanly, i, 2 * LENGTH(scenes))
{
	scene = &scenes[i / 2];
	now = i % 2;
	at_every_point(end_the_pool_under_a_submitter);
}

/* The supervisor decides to close in several steps. A caller takes two steps between them: from
 * having no job yet to running it, and from there to having finished it but not yet said so. */
enum step {
	CALLER_STARTED,
	CALLER_DECIDED,
	CALLER_MAY_ACCEPT,
	CALLER_RUNS,
	CALLER_MAY_FINISH,
	CALLER_PUBLISHES,
	CALLER_MAY_RETURN,
};

/* More than the supervisor's points in its sweep, and in each of the looks that follow. */
#define SWEEP 40
#define ROUND 7

static _Atomic enum step step;
static _Thread_local bool is_caller;
static atomic_int supervisor_points;
static int accept_at, finish_at;

static void reach(enum step reached)
{
	step = reached;
	AWAIT(step > reached);
}

/* The supervisor and the test's own thread may both try. */
static void let_caller_on(enum step from)
{
	enum step expected = from;

	atomic_compare_exchange_strong(&step, &expected, from + 1);
	AWAIT(step >= from + 2);
}

static bool is_supervisor(void)
{
	char name[16] = "";

	prctl(PR_GET_NAME, name);
	return strstr(name, "sup");
}

static void interleave(void)
{
	if (is_caller) {
		if (step == CALLER_MAY_FINISH)
			reach(CALLER_PUBLISHES);
		else if (step == CALLER_STARTED &&
			 crew_stats(stage.full.pool, RINGPOOL_TASK_CREW).caller_ran)
			reach(CALLER_DECIDED);
	} else if (is_supervisor() && ringpool_is_shutdown(stage.full.pool)) {
		const int point = supervisor_points++;

		if (point == accept_at)
			let_caller_on(CALLER_DECIDED);
		if (point == finish_at)
			let_caller_on(CALLER_RUNS);
	}
}

static int64_t run_in_step(void *arg UNUSED)
{
	reach(CALLER_RUNS);
	return 0;
}

static void submit_in_step(void)
{
	is_caller = true;
	submit();
}

static void close_beside_a_caller(void)
{
	struct host caller;

	set_stage();
	ringpool_prep_task(&stage.job, run_in_step, NULL);
	step = CALLER_STARTED;
	supervisor_points = -SWEEP;
	on_every_point = interleave;
	host_start(&caller, submit_in_step);
	AWAIT(step == CALLER_DECIDED);
	open_gate();
	require_end(&stage.full.queued[0], RINGPOOL_RAN, GATE_PASSED);
	ringpool_shutdown(stage.full.pool);

	/* With a job running, the supervisor may rest before it has come to its points. */
	for (int i = 0; i < 20 && step < CALLER_RUNS; i++)
		pause_ns(LULL);
	pause_ns(LULL);
	let_caller_on(CALLER_DECIDED);
	let_caller_on(CALLER_RUNS);
	require_eq(ringpool_await_termination(stage.full.pool, MOMENT), -ETIMEDOUT);
	step = CALLER_MAY_RETURN;
	host_join(&caller);
	require_end(&stage.job, RINGPOOL_RAN, 0);
	destroy();
	on_every_point = NULL;
	close(stage.full.gate.fd);
}

TEST(a_pool_stays_open_until_a_task_that_its_caller_ran_is_complete)
{
	scene = &(const struct scene){TASK, RINGPOOL_CALLER_RUNS};
	for (accept_at = 0; accept_at < ROUND; accept_at++)
		for (finish_at = accept_at + 1; finish_at < accept_at + ROUND; finish_at++)
			close_beside_a_caller();
	scene = NULL;
}
