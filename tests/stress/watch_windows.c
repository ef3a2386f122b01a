/* Windows between a watcher and whoever ends its wait: on a future, a group or a semaphore. */
#include "points.h"

/* A fiber that yields comes before the job that it has submitted. */
#define TURNS_TO_BEGIN 2

static struct stage {
	struct ringpool *pool;
	struct ringpool_group *group;
	struct ringpool_semaphore *semaphore;
	struct ringpool_job future, fiber, jobs[5];
	struct host actor;
	bool has_acted;
	atomic_bool window_closed;
} stage;

static void set_stage(void)
{
	stage = (struct stage){.pool = pool_from(homes_options(1)), .group = group_new()};
	require_eq(ringpool_semaphore_create(&stage.semaphore, 0), 0);
}

/* `permits` must be left. */
static void clear_stage(unsigned permits)
{
	if (stage.pool)
		pool_finish(stage.pool);
	require_eq(ringpool_group_destroy(stage.group), 0);
	destroy_semaphore_with(stage.semaphore, permits);
}

static void submit(struct ringpool_job *job)
{
	require_eq(ringpool_submit(stage.pool, job, NULL), 0);
}

/* Returns once the home has begun the job. */
static void start(struct ringpool_job *job)
{
	submit(job);
	home_barrier(stage.pool, 1);
}

static void start_fiber(ringpool_task_fn *fn)
{
	ringpool_prep_fiber(&stage.fiber, fn, NULL);
	start(&stage.fiber);
}

static struct ringpool_job *acquire(int index, unsigned permits)
{
	ringpool_prep_acquire(&stage.jobs[index], stage.semaphore, permits);
	return &stage.jobs[index];
}

/* Waits for it, and returns whether it ran. */
static bool has_run(struct ringpool_job *job)
{
	require_eq(ringpool_wait(job, hang_ns()), 0);
	require(job->outcome == RINGPOOL_RAN || job->outcome == RINGPOOL_CANCELLED);
	return job->outcome == RINGPOOL_RAN;
}

/* A task that is not due is ended by its canceller, on that thread. */
static void submit_future(void)
{
	stage.future.group = stage.group;
	ringpool_prep_scheduled(&stage.future, empty_task, NULL, AN_HOUR, 0);
	submit(&stage.future);
}

static void cancel_future(void)
{
	require_eq(ringpool_cancel(&stage.future), 0);
}

static void hold_group(void)
{
	require_eq(ringpool_group_hold(stage.group, 1), 0);
}

static void release_group(void)
{
	require_eq(ringpool_group_release(stage.group), 0);
}

static void release_permit(void)
{
	require_eq(ringpool_semaphore_release(stage.semaphore, 1), 0);
}

static void resume(struct host *host)
{
	go_on();
	host_join(host);
}

/* ---- The wait ends while the home is beginning it, or giving it up ---- */

static int wait_for_future(uint64_t timeout_ns)
{
	return ringpool_wait(&stage.future, timeout_ns);
}

static int wait_for_group(uint64_t timeout_ns)
{
	return ringpool_group_wait(stage.group, timeout_ns);
}

static void let_turns_pass(int turns)
{
	while (turns--)
		require_eq(ringpool_sleep(0), 0);
}

/* With a time limit, the job is cancelled as soon as it waits. */
static int wait_for_job(struct ringpool_job *job, uint64_t timeout_ns)
{
	submit(job);
	if (timeout_ns != RINGPOOL_FOREVER) {
		let_turns_pass(TURNS_TO_BEGIN);
		(void)ringpool_cancel(job);
	}
	return has_run(job) ? 0 : -ETIMEDOUT;
}

static int wait_for_permit(uint64_t timeout_ns)
{
	return wait_for_job(acquire(0, 1), timeout_ns);
}

static int wait_for_group_by_job(uint64_t timeout_ns)
{
	ringpool_prep_group_wait(&stage.jobs[0], stage.group);
	return wait_for_job(&stage.jobs[0], timeout_ns);
}

static const struct way {
	void (*prepare)(void);
	int (*wait)(uint64_t timeout_ns);
	void (*end)(void);
} ways[] =
	{
		{submit_future, wait_for_future, cancel_future},
		{submit_future, wait_for_group, cancel_future},
		{hold_group, wait_for_group, release_group},
		{hold_group, wait_for_group_by_job, release_group},
		{NULL, wait_for_permit, release_permit},
},
  *way;

static bool gives_up;

/* The other thread may have to wait for the home's. */
static void end_the_wait(void)
{
	stage.has_acted = true;
	host_start(&stage.actor, way->end);
	host_await_rest(&stage.actor);
}

static void close_window(void *arg UNUSED)
{
	let_turns_pass(3 * TURNS_TO_BEGIN);
	interlude = NULL;
	stage.window_closed = true;
}

static int64_t wait_in_the_window(void *arg UNUSED)
{
	require_eq(ringpool_spawn(stage.pool, 1, close_window, NULL), 0);
	interlude = end_the_wait;
	return way->wait(gives_up ? LULL / 1000 : RINGPOOL_FOREVER);
}

static void end_a_wait_at_the_homes_point(void)
{
	set_stage();
	if (way->prepare)
		way->prepare();
	ringpool_prep_fiber(&stage.fiber, wait_in_the_window, NULL);
	submit(&stage.fiber);
	AWAIT(stage.window_closed);
	if (!stage.has_acted)
		end_the_wait();
	require(has_run(&stage.fiber));
	require(stage.fiber.result == 0 || (gives_up && stage.fiber.result == -ETIMEDOUT));
	host_join(&stage.actor);
	clear_stage(way->end == release_permit && stage.fiber.result);
}

TEST_EACH(no_wake_up_or_permit_is_lost_while_a_home_begins_or_gives_up_a_wait, i, 2 * LENGTH(ways))
{
	way = &ways[i / 2];
	gives_up = i % 2;
	at_every_point(end_a_wait_at_the_homes_point);
}

/* ---- Whoever ends the wait stands still ---- */

/* A watcher that was still out would have been in the memory that this overwrites. */
static int64_t wait_briefly(void *arg UNUSED)
{
	const int err = way->wait(LULL);

	require(err == 0 || err == -ETIMEDOUT);
	with_stack_used(4096, empty_task, NULL);
	return err;
}

static void finish_pool(void)
{
	pool_finish(stage.pool);
}

static void give_up_beside_the_waker(void)
{
	struct host waker, finisher;

	set_stage();
	if (way->prepare)
		way->prepare();
	start_fiber(wait_briefly);
	host_run_to_point(&waker, way->end, NULL);
	home_sleep(stage.pool, LULL);
	host_start(&finisher, finish_pool);
	pause_ns(LULL);
	resume(&waker);
	host_join(&finisher);
	stage.pool = NULL;
	require(has_run(&stage.fiber));
	clear_stage(way->end == release_permit && stage.fiber.result);
}

TEST_EACH(a_fiber_that_gives_up_and_its_pool_outlast_a_late_wake_up, i, LENGTH(ways))
{
	way = &ways[i];
	at_every_point(give_up_beside_the_waker);
}

static void wait_for_any_briefly(void)
{
	const int result = ringpool_wait_any(&(struct ringpool_job *){&stage.future}, 1, LULL);

	require(result == 0 || result == -ETIMEDOUT);
	with_stack_used(4096, empty_task, NULL);
}

static int64_t wait_for_the_next_run(void *arg UNUSED)
{
	return wait_for_future(RINGPOOL_FOREVER);
}

/* The first waiter's time is up when the job is live again, with another watcher. */
static void submit_again_beside_the_waker(void)
{
	struct host waiter, waker;

	set_stage();
	submit_future();
	host_start(&waiter, wait_for_any_briefly);
	host_await_rest(&waiter);
	host_run_to_point(&waker, cancel_future, NULL);
	host_await_rest(&waiter); /* one that is awake may be reading the outcome */

	const bool is_live_again = ringpool_submit(stage.pool, &stage.future, NULL) == 0;

	start_fiber(wait_for_the_next_run);
	pause_ns(LULL);
	resume(&waker);
	if (is_live_again) {
		home_barrier(stage.pool, 1);
		require_eq(ringpool_wait(&stage.fiber, 0), -ETIMEDOUT);
		cancel_future();
	}
	require_end(&stage.fiber, RINGPOOL_RAN, 0);
	host_join(&waiter);
	clear_stage(0);
}

TEST(a_future_can_be_submitted_and_watched_again_before_its_last_watchers_are_woken)
{
	at_every_point(submit_again_beside_the_waker);
}

static int64_t wait_for_the_groups_future(void *arg UNUSED)
{
	require_eq(way->wait(RINGPOOL_FOREVER), 0);
	return wait_for_future(0);
}

static void ask_while_the_last_future_leaves(void)
{
	struct host canceller;

	set_stage();
	submit_future();
	host_run_to_point(&canceller, cancel_future, NULL);
	start_fiber(wait_for_the_groups_future);
	resume(&canceller);
	require_end(&stage.fiber, RINGPOOL_RAN, 0);
	clear_stage(0);
}

TEST_EACH(to_a_fiber_or_a_job_a_group_is_empty_only_once_its_futures_are_complete, by_job, 2)
{
	way = &(const struct way){.wait = by_job ? wait_for_group_by_job : wait_for_group};
	at_every_point(ask_while_the_last_future_leaves);
	way = NULL;
}

static void refill_beside_the_emptier(void)
{
	struct ringpool_job *const early = &stage.jobs[0], *const late = &stage.jobs[1];
	struct host emptier;

	set_stage();
	hold_group();
	ringpool_prep_group_wait(early, stage.group);
	ringpool_prep_group_wait(late, stage.group);
	start(early);
	host_run_to_point(&emptier, release_group, NULL);
	hold_group();
	start(late);
	resume(&emptier);
	require_end(early, RINGPOOL_RAN, 0);
	home_barrier(stage.pool, 1);
	require_eq(ringpool_wait(late, 0), -ETIMEDOUT);
	release_group();
	require_end(late, RINGPOOL_RAN, 0);
	clear_stage(0);
}

TEST(a_group_that_fills_again_ends_only_the_waits_that_began_before)
{
	at_every_point(refill_beside_the_emptier);
}

enum place_in_line {
	FIRST,
	GREEDY,
	MODEST,
	LATE,
	FICKLE
};

/* Without a first in line, the release can serve nobody. */
static bool has_first;

static void change_the_line_beside_a_release(void)
{
	struct host releaser;

	set_stage();
	start(acquire(FIRST, has_first));
	start(acquire(GREEDY, 3));
	start(acquire(MODEST, 1));
	host_run_to_point(&releaser, release_permit, NULL);
	start(acquire(LATE, 2 - has_first));
	start(acquire(FICKLE, 1));
	require_eq(ringpool_cancel(&stage.jobs[FICKLE]), 0);
	release_permit();
	home_barrier(stage.pool, 1);
	require_eq(ringpool_wait(&stage.jobs[MODEST], 0), -ETIMEDOUT);
	require_eq(ringpool_cancel(&stage.jobs[GREEDY]), 0);
	home_barrier(stage.pool, 1);
	resume(&releaser);
	require(has_run(&stage.jobs[FIRST]) && has_run(&stage.jobs[MODEST]));
	require(!has_run(&stage.jobs[GREEDY]) && !has_run(&stage.jobs[FICKLE]));
	require_eq(ringpool_wait(&stage.jobs[LATE], 0), -ETIMEDOUT); /* it is one short */
	release_permit();
	require(has_run(&stage.jobs[LATE]));
	clear_stage(0);
}

TEST_EACH(a_release_serves_what_was_asked_of_the_semaphore_meanwhile, i, 2)
{
	has_first = i;
	at_every_point(change_the_line_beside_a_release);
}

/* Its memory is at once that of another, which the release must leave alone. */
static void destroy_beside_a_release(void)
{
	struct host releaser;

	set_stage();
	start(acquire(0, 1));
	host_run_to_point(&releaser, release_permit, NULL);
	start(acquire(1, 0)); /* which has the line served */

	const int err = ringpool_semaphore_destroy(stage.semaphore);

	if (err)
		require_eq(err, -EBUSY);
	else
		require_eq(ringpool_semaphore_create(&stage.semaphore, 0), 0);
	resume(&releaser);
	require(has_run(&stage.jobs[0]) && has_run(&stage.jobs[1]));
	clear_stage(0);
}

TEST(a_semaphore_can_be_destroyed_before_its_last_release_returns)
{
	at_every_point(destroy_beside_a_release);
}
