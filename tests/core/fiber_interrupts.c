/* What a cancel, a timeout or a shutdown does to a fiber that has started. */
#include "callers.h"

#include <fcntl.h>

static struct ringpool *pool, *inner_pool;
static struct gate gate, never;
static struct caller fiber;
static struct ringpool_job inner;
static atomic_int runs;

static void start(void)
{
	inner_pool = pool = pool_from(homes_options(2));
	gate_init(&gate);
	gate_init(&never);
}

static void finish(void)
{
	gate_open(&gate);
	pool_finish(pool);
	if (inner_pool != pool)
		pool_finish(inner_pool);
}

/* Returns once `fn` has suspended, and that end has then been brought about. */
static void interrupt(ringpool_task_fn *fn, void *arg, enum early_end how)
{
	fiber.job = (struct ringpool_job){0};
	early_end_prep(&fiber.job, how);
	caller_start_waiting(&fiber, pool, FIBER_CALLER, fn, arg);
	early_end_cause(pool, &fiber.job, how);
}

static int64_t run_inner(void *arg UNUSED)
{
	return ringpool_run(inner_pool, &inner);
}

static int64_t run_inner_until_stopped(void *arg)
{
	const int64_t result = run_inner(arg);

	require(ringpool_stop_requested());
	require_eq(ringpool_cancel(&inner), -ENOENT);
	return result;
}

static int64_t poll_until_told_to_stop(void *arg UNUSED)
{
	AWAIT(ringpool_stop_requested());
	return -ECANCELED;
}

static void refuse_item(struct ringpool_job *job UNUSED, void *buffer UNUSED, size_t len UNUSED)
{
	require(false);
}

enum awaited {
	A_DEAD_PEER,
	A_SLEEP,
	A_SILENT_STREAM,
	A_SEMAPHORE,
	A_LATCH,
	A_SCHEDULED_TASK,
	A_TASK_THAT_POLLS,
	AN_INTERRUPTIBLE_TASK,
	A_FIBER,
	AWAITED
};

static void prep_inner(enum awaited kind)
{
	static char byte;

	switch (kind) {
	case A_DEAD_PEER:
		ringpool_prep_recv(&inner, socket_pair().near, &byte, 1, 0);
		break;
	case A_SLEEP:
		ringpool_prep_sleep(&inner, AN_HOUR);
		break;
	case A_SILENT_STREAM:
		ringpool_prep_recv_stream(&inner, socket_pair().near, refuse_item);
		break;
	case A_SEMAPHORE:
		ringpool_prep_acquire(&inner, inner.data = semaphore_new(0), 1);
		break;
	case A_LATCH:
		ringpool_prep_group_wait(&inner, inner.data = latch_new());
		break;
	case A_SCHEDULED_TASK:
		ringpool_prep_scheduled(&inner, empty_task, NULL, AN_HOUR, 0);
		break;
	case A_TASK_THAT_POLLS:
		ringpool_prep_task(&inner, poll_until_told_to_stop, NULL);
		break;
	case AN_INTERRUPTIBLE_TASK:
		inner.flags = RINGPOOL_INTERRUPTIBLE;
		ringpool_prep_task(&inner, gate_fiber, &never);
		break;
	default:
		ringpool_prep_fiber(&inner, gate_fiber, &never);
	}
}

static void end_a_run(enum awaited kind, enum early_end how, bool in_another_pool)
{
	start();
	if (in_another_pool)
		inner_pool = pool_default();
	inner.flags = 0;
	prep_inner(kind);
	interrupt(run_inner_until_stopped, NULL, how);
	require_eq(caller_join(&fiber), -ECANCELED);
	finish();
	if (kind == A_SEMAPHORE)
		require_eq(ringpool_semaphore_destroy(inner.data), 0);
	if (kind == A_LATCH)
		require(!ringpool_group_release(inner.data) && !ringpool_group_destroy(inner.data));
}

TEST_EACH(whatever_ends_a_fiber_ends_its_run, kind, AWAITED)
{
	for (int how = 0; how < EARLY_ENDS; how++)
		end_a_run(kind, how, false);
}

TEST_EACH(whatever_ends_a_fiber_reaches_into_another_pool, i, 3)
{
	for (int how = 0; how < EARLY_ENDS; how++)
		end_a_run((enum awaited[]){A_DEAD_PEER, AN_INTERRUPTIBLE_TASK, A_FIBER}[i], how,
			  true);
}

TEST_EACH(what_ends_an_interruptible_task_ends_the_fiber_in_its_run, how, EARLY_ENDS)
{
	struct caller task = {0};

	start();
	prep_inner(A_FIBER);
	early_end_prep(&task.job, how);
	caller_start(&task, pool, INTERRUPTIBLE_CALLER, run_inner_until_stopped, NULL);
	AWAIT(never.arrived || task.returned);
	early_end_cause(pool, &task.job, how);
	require_eq(caller_join(&task), -ECANCELED);
	finish();
}

TEST_EACH(a_run_returns_only_when_a_task_that_has_started_has_ended, i, EARLY_ENDS - 1)
{
	const enum early_end how = i + (i >= BY_TIMEOUT); /* that might find it still queued */

	start();
	prep_gated(&inner, RINGPOOL_TASK_CREW, &gate);
	early_end_prep(&fiber.job, how);
	caller_start(&fiber, pool, FIBER_CALLER, run_inner_until_stopped, NULL);
	AWAIT(gate.arrived == 1);
	early_end_cause(pool, &fiber.job, how);
	require_eq(ringpool_wait(&fiber.job, A_WHILE / 4), -ETIMEDOUT);
	gate_open(&gate);
	require_eq(caller_join(&fiber), GATE_PASSED);
	finish();
}

static int64_t clean_up(void *how)
{
	const int64_t shielded = (intptr_t)how == BY_SHUTDOWN_NOW ? -ESHUTDOWN : 0;
	const int fd = memory_file();
	struct ringpool_job job = {0};

	require_eq(ringpool_sleep(AN_HOUR), -ECANCELED);
	for (int kind = 0; kind < 3; kind++) {
		if (kind == 2)
			ringpool_prep_fiber(&job, empty_task, NULL);
		else
			prep_quick(&job, kind);
		job.flags = 0;
		require_eq(ringpool_run(pool, &job), -ECANCELED);
		require_eq(job.outcome, 0);
		job.flags = RINGPOOL_SHIELDED;
		require_eq(ringpool_run(pool, &job), shielded);
	}
	job.flags = 0;
	if (!shielded)
		require_eq(submit_and_wait(pool, &job, IN_WAIT), 0);
	ringpool_prep_close(&job, fd);
	require_eq(ringpool_run(pool, &job), 0);
	return fcntl(fd, F_GETFD);
}

TEST_EACH(later_runs_are_refused_but_for_shielded_jobs_and_closes, how, EARLY_ENDS)
{
	start();
	interrupt(clean_up, (void *)(intptr_t)how, how);
	require_eq(caller_join(&fiber), -1);
	finish();
}

/* Returns once the fiber's home has had the time to act on that end. */
static void require_fiber_goes_on(void)
{
	require_eq(ringpool_wait(&fiber.job, fiber.job.timeout_ns + A_WHILE / 4), -ETIMEDOUT);
}

TEST_EACH(a_shielded_job_goes_on_until_shutdown_now, how, EARLY_ENDS)
{
	start();
	inner.flags = RINGPOOL_SHIELDED;
	prep_gated(&inner, RINGPOOL_IO_CREW, &gate);
	interrupt(run_inner_until_stopped, NULL, how);
	if (how != BY_SHUTDOWN_NOW) {
		require_fiber_goes_on();
		gate_open(&gate);
	}
	require_eq(caller_join(&fiber), how == BY_SHUTDOWN_NOW ? -ECANCELED : GATE_PASSED);
	finish();
}

static int64_t wait_in_one_way(void *way)
{
	struct ringpool_job *const job = &inner;
	const int error = way == job    ? ringpool_wait(job, RINGPOOL_FOREVER)
			  : way == NULL ? ringpool_wait_any(&job, 1, RINGPOOL_FOREVER)
					: ringpool_group_wait(way, RINGPOOL_FOREVER);

	require(ringpool_stop_requested());
	return error;
}

/* The job is another pool's, so that no shutdown ends it. */
TEST_EACH(waits_for_futures_and_groups_are_never_interrupted, way, 3)
{
	inner.group = group_new();
	for (int how = 0; how < EARLY_ENDS; how++) {
		start();
		inner_pool = pool_default();
		submit_gated(inner_pool, RINGPOOL_IO_CREW, &gate, &inner, 1);
		interrupt(wait_in_one_way, (void *[]){&inner, NULL, inner.group}[way], how);
		require_fiber_goes_on();
		gate_open(&gate);
		require_eq(caller_join(&fiber), 0);
		require_end(&inner, RINGPOOL_RAN, GATE_PASSED);
		finish();
	}
}

TEST_EACH(a_fiber_that_computes_sees_that_it_should_stop, how, EARLY_ENDS)
{
	start();
	early_end_prep(&fiber.job, how);
	caller_start(&fiber, pool, FIBER_CALLER, poll_until_told_to_stop, NULL);
	early_end_cause(pool, &fiber.job, how);
	require_eq(caller_join(&fiber), -ECANCELED);
	finish();
}

static int64_t yield_until_refused(void *arg UNUSED)
{
	int error;

	while ((error = ringpool_sleep(0)) == 0)
		continue;
	return error;
}

TEST_EACH(a_fiber_that_only_yields_is_stopped, how, EARLY_ENDS)
{
	start();
	interrupt(yield_until_refused, NULL, how);
	require_eq(caller_join(&fiber), -ECANCELED);
	finish();
}

static int64_t yield_until_another_has_run(void *arg)
{
	require_eq(yield_until_refused(arg), -ECANCELED);
	require_eq(ringpool_spawn(pool, 1, count_call, &runs), 0);
	while (runs == 0)
		require_eq(ringpool_sleep(0), -ECANCELED);
	return 0;
}

TEST(a_fiber_that_should_stop_still_gives_others_a_turn)
{
	start();
	interrupt(yield_until_another_has_run, NULL, BY_CANCEL);
	require_eq(caller_join(&fiber), 0);
	finish();
}

static int64_t time_out_on_a_latch(void *arg UNUSED)
{
	struct ringpool_group *latch = inner.data = latch_new();

	require_eq(ringpool_group_wait(latch, 1000), -ETIMEDOUT);
	require(!ringpool_stop_requested() || ringpool_time_left() == 1);
	if (fiber.job.timeout_ns < AN_HOUR) {
		const uint64_t began = now_ns(), longer = 2 * fiber.job.timeout_ns;

		require_eq(ringpool_group_wait(latch, longer), -ETIMEDOUT);
		require(now_ns() - began >= longer);
	}
	return ringpool_sleep(1000);
}

TEST_EACH(a_waits_timeout_and_the_fibers_own_do_not_stand_in_for_each_other, own_is_sooner, 2)
{
	start();
	fiber.job.timeout_ns = own_is_sooner ? RINGPOOL_MS(3) : AN_HOUR;
	caller_start(&fiber, pool, FIBER_CALLER, time_out_on_a_latch, NULL);
	require_eq(caller_join(&fiber), own_is_sooner ? -ECANCELED : 0);
	finish();
}

static int64_t cancel_itself(void *arg UNUSED)
{
	require(!ringpool_stop_requested());
	require_eq(ringpool_cancel(&fiber.job), 0);
	require(ringpool_stop_requested());
	return ringpool_sleep(AN_HOUR);
}

TEST(a_fiber_can_cancel_itself_and_its_next_submit_starts_afresh)
{
	start();
	for (int round = 0; round < 2; round++) {
		caller_start(&fiber, pool, FIBER_CALLER, cancel_itself, NULL);
		require_eq(caller_join(&fiber), -ECANCELED);
	}
	finish();
}

static int64_t go_on_after_inner(void *arg)
{
	const int64_t result = run_inner(arg);

	require(!ringpool_stop_requested());
	require_eq(ringpool_sleep(1000), 0);
	require_eq(ringpool_call(empty_task, NULL), 0);
	return result;
}

TEST_EACH(the_end_of_the_job_in_its_run_does_not_stop_the_fiber, how, BY_SHUTDOWN_NOW)
{
	start();
	early_end_prep(&inner, how);
	prep_inner(A_DEAD_PEER);
	caller_start_waiting(&fiber, pool, FIBER_CALLER, go_on_after_inner, NULL);
	end_early(pool, &inner, how);
	require_eq(caller_join(&fiber), how == BY_TIMEOUT ? -ETIMEDOUT : -ECANCELED);
	finish();
}

TEST(an_orderly_shutdown_lets_a_fiber_finish_and_submit_more)
{
	start();
	prep_gated(&inner, RINGPOOL_IO_CREW, &gate);
	caller_start_waiting(&fiber, pool, FIBER_CALLER, go_on_after_inner, NULL);
	ringpool_shutdown(pool);
	require_eq(ringpool_spawn(pool, 1, count_call, &runs), -ESHUTDOWN);
	require_fiber_goes_on();
	gate_open(&gate);
	require_eq(caller_join(&fiber), GATE_PASSED);
	finish();
	require_eq(runs, 0);
}

static void require_no_stop(struct ringpool *own UNUSED)
{
	require(!ringpool_stop_requested());
	require(ringpool_time_left() == RINGPOOL_FOREVER);
}

TEST(a_fibers_stop_and_timeout_are_not_its_neighbours)
{
	start();
	inner.flags = RINGPOOL_SHIELDED;
	prep_gated(&inner, RINGPOOL_IO_CREW, &gate);
	fiber.job.timeout_ns = AN_HOUR;
	caller_start_waiting(&fiber, pool, FIBER_CALLER, run_inner_until_stopped, NULL);
	require_eq(ringpool_cancel(&fiber.job), 0);
	in_callback(pool, 1, require_no_stop);
	in_caller(pool, FIBER_CALLER, require_no_stop);
	gate_open(&gate);
	require_eq(caller_join(&fiber), GATE_PASSED);
	finish();
}

static int64_t receive_until_stopped(void *fd)
{
	int64_t count = 0, got;
	char byte;

	while ((got = ringpool_recv(*(const int *)fd, &byte, 1, RINGPOOL_FOREVER)) == 1)
		count++;
	require_eq(got, -ECANCELED);
	return count;
}

TEST(a_cancel_at_any_moment_ends_the_fiber_and_loses_no_byte)
{
	const int rounds = COSTLY_FIBERS ? 30 : 200;
	struct pair pair = socket_pair();
	int64_t received = 0;
	uint32_t seed = 1;

	start();
	for (int round = 0; round < rounds; round++) {
		fiber_submit(pool, 1 + round % 2, &inner, receive_until_stopped, &pair.near);
		spin_ns(next_random(&seed) % 50000);
		write_all(pair.far, "x", 1);
		spin_ns(next_random(&seed) % 20000);
		require_eq(ringpool_cancel(&inner), 0);
		require_eq(ringpool_wait(&inner, hang_ns()), 0);
		received += inner.outcome == RINGPOOL_RAN ? inner.result : 0;
	}
	require_eq(received + unread_bytes(pair.near), rounds);
	finish();
}

/* ---- Spawned fibers ---- */

static void close_when_stopped(void *fd)
{
	require_eq(ringpool_sleep(AN_HOUR), -ECANCELED);
	require(ringpool_stop_requested());
	require_eq(ringpool_close((int)(intptr_t)fd), 0);
	runs++;
}

TEST_EACH(a_spawned_fiber_runs_and_can_close_what_it_was_given_after_shutdown_now, i, 4)
{
	const uint32_t home = i % 2 ? RINGPOOL_ANY_HOME : 1;
	const bool has_started = i / 2;
	const struct pair pipe = pipe_pair();
	struct ringpool_job holder = {0};
	char byte;

	inner_pool = pool = pool_from(homes_options(1));
	gate_init(&gate);
	if (!has_started)
		home_hold(pool, 1, &holder, &gate);
	require_eq(ringpool_spawn(pool, home, close_when_stopped, (void *)(intptr_t)pipe.far), 0);
	if (has_started)
		home_barrier(pool, 1);
	ringpool_shutdown_now(pool);
	require_eq(ringpool_spawn(pool, home, count_call, &runs), -ESHUTDOWN);
	finish();
	require_eq(runs, 1);
	require_eq(read(pipe.near, &byte, 1), 0);
}

TEST(a_spawned_fiber_runs_even_if_its_home_never_starts)
{
	struct ringpool_options options = homes_options(1);
	const int fd = memory_file();

	options.io.max_workers = 2;
	pool = pool_from(options);
	forbid_descriptors();
	require_eq(ringpool_spawn(pool, 2, close_when_stopped, (void *)(intptr_t)fd), 0);
	AWAIT(io_stats(pool).start_failures);
	require_eq(ringpool_destroy(pool, 0), -ETIMEDOUT);
	allow_descriptors();
	require_eq(runs, 1);
}

TEST(destroy_ends_the_fibers_that_outlast_its_grace)
{
	start();
	for (uint32_t home = 1; home <= 2; home++)
		require_eq(ringpool_spawn(pool, home, close_when_stopped,
					  (void *)(intptr_t)memory_file()),
			   0);
	require_eq(ringpool_destroy(pool, RINGPOOL_MS(1)), -ETIMEDOUT);
	require_eq(runs, 2);
}

static int64_t spawn_until_refused(void *arg UNUSED)
{
	int64_t accepted = 0;
	int error;

	while ((error = ringpool_spawn(pool, RINGPOOL_ANY_HOME, count_call, &runs)) != -ESHUTDOWN) {
		require(error == 0 || error == -EAGAIN);
		accepted += error == 0;
	}
	return accepted;
}

TEST(every_spawn_that_beats_a_shutdown_runs)
{
	for (int round = 0; round < 6; round++) {
		struct caller host = {0};

		runs = 0;
		pool = pool_from(sized_options(RINGPOOL_IO_CREW, 2, 4));
		caller_start(&host, NULL, HOST_CALLER, spawn_until_refused, NULL);
		AWAIT(runs > round);
		(round % 2 ? ringpool_shutdown_now : ringpool_shutdown)(pool);

		const int64_t accepted = caller_join(&host);

		pool_finish(pool);
		require_eq(runs, accepted);
	}
}

/* ---- The time left ---- */

static int64_t tell_time_left(void *arg UNUSED)
{
	return (int64_t)ringpool_time_left();
}

static int64_t tell_time_left_after_a_sleep(void *arg UNUSED)
{
	const uint64_t before = ringpool_time_left();

	require_eq(ringpool_sleep(RINGPOOL_MS(1)), 0);
	require(before <= AN_HOUR && ringpool_time_left() <= before - RINGPOOL_MS(1));
	return tell_time_left(NULL);
}

TEST(the_time_left_runs_down_while_a_fiber_is_suspended)
{
	start();
	ringpool_prep_fiber(&inner, tell_time_left, NULL);
	require_eq(ringpool_run(pool, &inner), RINGPOOL_FOREVER);
	inner.timeout_ns = AN_HOUR;
	ringpool_prep_fiber(&inner, tell_time_left_after_a_sleep, NULL);
	require(ringpool_run(pool, &inner) > (int64_t)AN_HOUR / 2);
	finish();
}

static int64_t tell_time_left_once_stopped(void *arg UNUSED)
{
	require_eq(ringpool_sleep(AN_HOUR), -ECANCELED);
	return tell_time_left(NULL);
}

TEST(past_the_timeout_the_time_left_is_one)
{
	start();
	interrupt(tell_time_left_once_stopped, NULL, BY_TIMEOUT);
	require_eq(caller_join(&fiber), 1);
	finish();
}

static const struct inheritance {
	uint64_t outer, inner, most;
	uint32_t flags;
} inheritances[] = {
	{AN_HOUR, 0, AN_HOUR, 0},
	{AN_HOUR, 4 * AN_HOUR, AN_HOUR, 0},
	{4 * AN_HOUR, AN_HOUR, AN_HOUR, 0},
	{AN_HOUR, 4 * AN_HOUR, 4 * AN_HOUR, RINGPOOL_SHIELDED},
};

/* A fiber runs a task, a fiber runs a fiber, and an interruptible task runs a fiber. */
TEST_EACH(a_child_in_a_run_has_the_sooner_of_two_timeouts, pairing, 3)
{
	start();
	for (int i = 0; i < LENGTH(inheritances); i++) {
		const struct inheritance *inheritance = &inheritances[i];
		struct caller outer = {.job.timeout_ns = inheritance->outer};

		inner.timeout_ns = inheritance->inner;
		inner.flags = inheritance->flags;
		(pairing ? ringpool_prep_fiber : ringpool_prep_task)(&inner, tell_time_left, NULL);
		caller_start(&outer, pool, pairing == 2 ? INTERRUPTIBLE_CALLER : FIBER_CALLER,
			     run_inner, NULL);

		const uint64_t left = (uint64_t)caller_join(&outer);

		require(left <= inheritance->most && left > inheritance->most / 2);
		require_eq(inner.timeout_ns, inheritance->inner);
	}
	finish();
}
