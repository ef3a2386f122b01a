/* Fibers: where they run, what they keep across a wait, and what they can wait for. */
#include "callers.h"

#include <fcntl.h>

static struct ringpool *pool, *other_pool;
static struct gate gate;
static struct ringpool_job fiber;
static atomic_int runs;

static void start(uint32_t homes)
{
	pool = pool_from(homes_options(homes));
	gate_init(&gate);
}

static int64_t yield_and_return(void *result)
{
	require_eq(ringpool_sleep(0), 0);
	return *(const int64_t *)result;
}

static int64_t tell_home(void *arg UNUSED)
{
	require(ringpool_in_fiber());
	require_eq(ringpool_sleep(0), 0);
	return ringpool_home();
}

/* ---- A fiber is a job ---- */

TEST(what_a_fiber_returns_is_its_result_and_it_counts_as_ran)
{
	int64_t results[] = {0, -1, -ECANCELED, -ETIMEDOUT, -EAGAIN, -EINTR, INT64_MIN, INT64_MAX};

	start(1);
	for (int i = 0; i < LENGTH(results); i++) {
		struct probe probe = {0};

		ringpool_prep_fiber(&probe.job, yield_and_return, &results[i]);
		require_eq(ringpool_submit(pool, &probe.job, probe_done), 0);
		require_probe(&probe, RINGPOOL_RAN, results[i]);
		require_eq(ringpool_submit(pool, &probe.job, NULL), 0);
		require_end(&probe.job, RINGPOOL_RAN, results[i]);
		require_eq(ringpool_run(pool, &probe.job), results[i]);
	}
	pool_finish(pool);
}

TEST(a_fiber_and_its_callback_run_at_the_home_that_was_named)
{
	start(3);
	for (uint32_t home = 1; home <= 3; home++) {
		struct probe probe = {0};

		ringpool_prep_fiber(&probe.job, tell_home, NULL);
		require_eq(ringpool_submit_to(pool, home, &probe.job, probe_done), 0);
		require_probe(&probe, RINGPOOL_RAN, home);
		require_eq(probe.home, home);
	}
	pool_finish(pool);
}

static int64_t tell_home_and_wait(void *arg UNUSED)
{
	require_eq(gate_fiber(&gate), GATE_PASSED);
	return ringpool_home();
}

TEST(fibers_for_any_home_spread_over_the_homes)
{
	struct ringpool_job fibers[6] = {0};
	int at_home[4] = {0};

	start(3);
	for (int i = 0; i < LENGTH(fibers); i++) {
		fiber_submit(pool, RINGPOOL_ANY_HOME, &fibers[i], tell_home_and_wait, NULL);
		AWAIT(gate.arrived == i + 1);
	}
	gate_open(&gate);
	pool_finish(pool);
	for (int i = 0; i < LENGTH(fibers); i++)
		at_home[fibers[i].result]++;
	require(at_home[1] && at_home[2] && at_home[3]);
}

TEST(a_fibers_callback_can_go_to_an_inbox)
{
	struct probe probe = {0};

	start(2);
	require_eq(ringpool_inbox_create(&probe.job.inbox), 0);
	ringpool_prep_fiber(&probe.job, tell_home, NULL);
	require_eq(ringpool_submit_to(pool, 2, &probe.job, probe_done), 0);
	pool_finish(pool);
	require_eq(probe.calls, 0);
	require_eq(ringpool_inbox_drain(probe.job.inbox, 2), 1);
	require_probe(&probe, RINGPOOL_RAN, 2);
	require_eq(probe.thread, gettid());
	require_eq(ringpool_inbox_destroy(probe.job.inbox), 0);
}

TEST(a_group_counts_a_fiber_until_its_callback_has_returned)
{
	struct probe probe = {.job.group = group_new()};

	start(1);
	ringpool_prep_fiber(&probe.job, gate_fiber, &gate);
	require_eq(ringpool_submit(pool, &probe.job, probe_done), 0);
	AWAIT(gate.arrived == 1);
	require_eq(ringpool_group_wait(probe.job.group, 0), -ETIMEDOUT);
	require_eq(ringpool_submit(pool, &probe.job, probe_done), -EBUSY);
	gate_open(&gate);
	require_eq(ringpool_group_wait(probe.job.group, hang_ns()), 0);
	require_eq(probe.calls, 1);
	require_eq(ringpool_group_destroy(probe.job.group), 0);
	pool_finish(pool);
}

static void submit_again(struct ringpool_job *job, int64_t result)
{
	require_eq(result, 2);
	require(!ringpool_in_fiber());
	if (++runs < 30)
		require_eq(ringpool_submit(pool, job, submit_again), 0);
	else
		free(job);
}

TEST(a_callback_can_submit_its_fiber_again_or_free_it)
{
	struct ringpool_job *job = calloc(1, sizeof(*job));

	start(2);
	ringpool_prep_fiber(job, tell_home, NULL);
	require_eq(ringpool_submit_to(pool, 2, job, submit_again), 0);
	pool_finish(pool);
	require_eq(runs, 30);
}

static void wait_and_count(void *counter)
{
	require(ringpool_in_fiber() && ringpool_home() == 2);
	require_eq(gate_fiber(&gate), GATE_PASSED);
	count_call(counter);
}

TEST(a_pool_is_not_idle_until_its_spawned_fibers_have_returned)
{
	start(2);
	require_eq(ringpool_spawn(pool, 2, wait_and_count, &runs), 0);
	require_eq(ringpool_wait_idle(pool, 0), -ETIMEDOUT);
	AWAIT(gate.arrived == 1);
	require_eq(ringpool_wait_idle(pool, 0), -ETIMEDOUT);
	gate_open(&gate);
	pool_settle(pool);
	require_eq(runs, 1);
	pool_finish(pool);
}

static void take_turn(void *turn)
{
	require_eq(runs++, (intptr_t)turn);
}

static void spawn_in_order(struct ringpool *own)
{
	runs = 0;
	for (intptr_t i = 0; i < 10; i++)
		require_eq(ringpool_spawn(own, 1, take_turn, (void *)i), 0);
	require(!ringpool_in_callback() || runs == 0);
}

TEST_EACH(fibers_from_one_caller_start_in_order_and_never_inside_the_submit, sort, CALLER_SORTS)
{
	start(1);
	in_caller(pool, sort, spawn_in_order);
	pool_finish(pool);
	require_eq(runs, 10);
}

TEST(a_fiber_cannot_have_a_key_or_be_in_a_sequence)
{
	struct ringpool_job nop = {0};

	start(1);
	ringpool_prep_nop(&nop);
	ringpool_prep_fiber(&fiber, count_task, &runs);
	require_eq(ringpool_get_task(&fiber, NULL, NULL), -EINVAL);

	struct ringpool_job *const sequence[] = {&nop, &fiber};

	require_eq(ringpool_submit_sequence(pool, sequence, 2, NULL), -EINVAL);
	require_eq(ringpool_submit_sequence(pool, sequence + 1, 1, NULL), -EINVAL);
	fiber.key = 7;
	require_eq(ringpool_submit(pool, &fiber, NULL), -EINVAL);
	require_eq(ringpool_submit_to(pool, 1, &fiber, NULL), -EINVAL);
	require_eq(ringpool_run(pool, &fiber), -EINVAL);
	require_eq(io_stats(pool).accepted, 0);

	fiber.key = 0;
	require_eq(ringpool_submit_many(pool, sequence, 2, NULL), 2);
	pool_finish(pool);
	require_eq(runs, 1);
}

TEST(a_fiber_needs_a_function_a_pool_and_a_home_that_exists)
{
	start(2);
	ringpool_prep_fiber(&fiber, NULL, NULL);
	require_eq(ringpool_submit(pool, &fiber, NULL), -EINVAL);
	require_eq(ringpool_spawn(pool, 1, NULL, NULL), -EINVAL);
	require_eq(ringpool_spawn(NULL, 1, count_call, &runs), -EINVAL);
	require_eq(ringpool_spawn(pool, 0, count_call, &runs), -EINVAL);
	require_eq(ringpool_spawn(pool, 3, count_call, &runs), -EINVAL);
	pool_finish(pool);
	require_eq(runs, 0);
}

TEST_FIBER(a_fibers_run_needs_a_pool_and_a_prepared_job, own)
{
	struct ringpool_job job = {0};

	require_eq(ringpool_run(own, NULL), -EINVAL);
	require_eq(ringpool_run(own, &job), -EINVAL);
	ringpool_prep_nop(&job);
	require_eq(ringpool_run(NULL, &job), -EINVAL);
	require_eq(ringpool_run(own, &job), 0);
}

/* ---- What it keeps across a wait ---- */

enum suspension {
	A_YIELD,
	A_SLEEP,
	A_FAILING_CALL,
	A_CALL_THAT_TIMES_OUT,
	A_HELPERS_CALL,
	A_TASK,
	ANOTHER_POOL,
	A_FUTURE,
	ANY_FUTURE,
	A_GROUP,
	A_WAIT_THAT_TIMES_OUT,
	SUSPENSIONS
};

static struct pair silent;
static struct ringpool_group *latch;
static int file;

static int64_t set_errno(void *arg UNUSED)
{
	errno = EDOM;
	return 0;
}

/* It makes no call but the library's, so nothing else changes errno. */
static void suspend(enum suspension how, struct ringpool_group *group)
{
	struct ringpool_job job = {0};
	char byte;

	ringpool_prep_task(&job, set_errno, NULL);
	switch (how) {
	case A_YIELD:
	case A_SLEEP:
		require_eq(ringpool_sleep(how == A_SLEEP ? 1000 : 0), 0);
		break;
	case A_FAILING_CALL:
		require_eq(ringpool_recv(file, &byte, 1, RINGPOOL_FOREVER), -ENOTSOCK);
		break;
	case A_CALL_THAT_TIMES_OUT:
		require_eq(ringpool_recv(silent.near, &byte, 1, RINGPOOL_MS(0.1)), -ETIMEDOUT);
		break;
	case A_HELPERS_CALL:
		ringpool_prep_fsync(&job, file);
		require_eq(ringpool_run(pool, &job), 0);
		break;
	case A_TASK:
	case ANOTHER_POOL:
		require_eq(ringpool_run(how == A_TASK ? pool : other_pool, &job), 0);
		break;
	case A_WAIT_THAT_TIMES_OUT:
		require_eq(ringpool_group_wait(latch, RINGPOOL_MS(0.1)), -ETIMEDOUT);
		break;
	default: {
		const int before = errno; /* a submit does not promise to keep it */

		job.group = group;
		require_eq(ringpool_submit(pool, &job, NULL), 0);
		errno = before;
		if (how == A_FUTURE)
			require_eq(ringpool_wait(&job, RINGPOOL_FOREVER), 0);
		if (how == ANY_FUTURE)
			require_eq(ringpool_wait_any(&(struct ringpool_job *){&job}, 1, AN_HOUR),
				   0);
		require_eq(ringpool_group_wait(group, RINGPOOL_FOREVER), 0);
		require_end(&job, RINGPOOL_RAN, 0);
	}
	}
}

static int64_t suspend_in_every_way(void *number)
{
	struct ringpool_group *group = group_new();
	const uint32_t home = ringpool_home();
	const pid_t thread = gettid();

	for (int how = 0; how < SUSPENSIONS; how++) {
		const int own_errno = 1000 * (int)(intptr_t)number + how;

		errno = own_errno;
		suspend(how, group);
		require_eq(errno, own_errno);
		require_eq(ringpool_home(), home);
		require_eq(gettid(), thread);
		require(ringpool_in_fiber() && ringpool_in_callback());
		require(ringpool_current() == pool);
	}
	require_eq(ringpool_group_destroy(group), 0);
	return home;
}

TEST(a_fiber_keeps_its_home_its_thread_and_its_errno_across_every_wait)
{
	struct ringpool_job fibers[6] = {0};

	start(2);
	other_pool = pool_default();
	silent = socket_pair();
	latch = latch_new();
	file = memory_file();
	for (intptr_t i = 0; i < LENGTH(fibers); i++)
		fiber_submit(pool, 1 + i % 2, &fibers[i], suspend_in_every_way, (void *)(i + 1));
	for (int i = 0; i < LENGTH(fibers); i++)
		require_end(&fibers[i], RINGPOOL_RAN, 1 + i % 2);
	pool_finish(pool);
	pool_finish(other_pool);
}

static int64_t keep_thread_through_a_latch(void *arg UNUSED)
{
	const pid_t thread = gettid();

	runs++;
	require_eq(ringpool_group_wait(latch, RINGPOOL_FOREVER), 0);
	require_eq(gettid(), thread);
	return ringpool_home();
}

/* The fiber has no IO in flight that would keep the worker. */
TEST_EACH(a_worker_retires_only_after_its_suspended_fiber, crew_shrinks, 2)
{
	struct ringpool_options options = homes_options(1);

	options.io.max_workers = 2;
	options.io.idle_timeout_ns = RINGPOOL_MS(1);
	pool = pool_from(options);
	latch = latch_new();
	fiber_submit(pool, 2, &fiber, keep_thread_through_a_latch, NULL);
	AWAIT(runs == 1);
	options.io.max_workers -= crew_shrinks;
	require_eq(ringpool_reconfigure(pool, &options), 0);
	require_pending(&fiber);
	require_eq(ringpool_group_release(latch), 0);
	require_end(&fiber, RINGPOOL_RAN, 2);
	AWAIT(io_stats(pool).workers == 1);
	pool_finish(pool);
}

/* ---- Who is a fiber ---- */

static void require_no_fiber_of(struct ringpool *own)
{
	require(!ringpool_in_fiber());
	require(ringpool_current() == own);
}

static void require_no_pool(struct ringpool_job *job UNUSED, int64_t result UNUSED)
{
	require_no_fiber_of(NULL);
}

TEST(tasks_and_callbacks_have_a_current_pool_and_are_no_fibers)
{
	struct ringpool_job boxed = {0};

	start(1);
	fiber_submit(pool, 1, &fiber, gate_fiber, &gate);
	AWAIT(gate.arrived == 1);
	require_no_fiber_of(NULL);
	in_task(pool, require_no_fiber_of);
	in_callback(pool, 1, require_no_fiber_of);

	require_eq(ringpool_inbox_create(&boxed.inbox), 0);
	ringpool_prep_nop(&boxed);
	require_eq(ringpool_submit(pool, &boxed, require_no_pool), 0);
	AWAIT(ringpool_inbox_drain(boxed.inbox, 1) == 1);
	require_eq(ringpool_inbox_destroy(boxed.inbox), 0);
	gate_open(&gate);
	pool_finish(pool);
}

static int64_t is_current(void *own)
{
	return ringpool_current() == own;
}

static void run_a_task_of_the_other_pool(struct ringpool *own)
{
	struct ringpool_job job = {0};

	ringpool_prep_task(&job, is_current, other_pool);
	require_eq(ringpool_run(other_pool, &job), true);
	require(ringpool_current() == own);
}

TEST(a_task_that_runs_in_its_submitter_has_its_own_pool_as_the_current_one)
{
	struct full_pool full;

	start(1);
	full_pool_start(&full, RINGPOOL_TASK_CREW,
			brief_policy_options(RINGPOOL_TASK_CREW, 1, 0, RINGPOOL_CALLER_RUNS));
	other_pool = full.pool;
	run_a_task_of_the_other_pool(NULL);
	in_task(pool, run_a_task_of_the_other_pool);
	require_eq(task_stats(other_pool).caller_ran, 2);
	full_pool_finish(&full);
	pool_finish(pool);
}

static bool try_to_suspend(enum ringpool_crew crew UNUSED, const struct ringpool_job *job UNUSED,
			   void *full)
{
	require(!ringpool_in_fiber() && ringpool_in_callback());
	require_eq(ringpool_sleep(0), -EDEADLK);
	require_eq(ringpool_wait(&((struct full_pool *)full)->running, AN_HOUR), -EDEADLK);
	runs++;
	return false;
}

static void meet_the_hook(struct ringpool *own)
{
	struct ringpool_job job = {0};

	prep_quick(&job, RINGPOOL_TASK_CREW);
	require_eq(ringpool_submit(own, &job, NULL), -EAGAIN);
	require_eq(ringpool_run(own, &job), -EAGAIN);
	require(ringpool_in_fiber());
	require_eq(ringpool_sleep(0), 0);
}

TEST(a_hook_that_a_fibers_submit_calls_cannot_suspend)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 0);
	struct full_pool full;

	options.on_saturation = try_to_suspend;
	options.hook_arg = &full;
	full_pool_start(&full, RINGPOOL_TASK_CREW, options);
	in_caller(full.pool, FIBER_CALLER, meet_the_hook);
	require_eq(runs, 2);
	full_pool_finish(&full);
}

/* ---- What it can run ---- */

static int64_t submit_one_of_each(void *arg)
{
	struct probe *probes = arg;

	prep_quick(&probes[0].job, RINGPOOL_IO_CREW);
	prep_quick(&probes[1].job, RINGPOOL_TASK_CREW);
	ringpool_prep_fiber(&probes[2].job, empty_task, NULL);
	for (int i = 0; i < 3; i++) {
		require_eq(ringpool_submit(pool, &probes[i].job, probe_done), 0);
		require_eq(probes[i].calls, 0);
	}
	return 0;
}

TEST(what_a_fiber_submits_is_a_follow_up_and_may_outlive_it)
{
	struct probe probes[3] = {0};

	start(3);
	fiber_submit(pool, 3, &fiber, submit_one_of_each, probes);
	for (int i = 0; i < LENGTH(probes); i++) {
		require_probe(&probes[i], RINGPOOL_RAN, 0);
		require_eq(probes[i].home, 3);
	}
	pool_finish(pool);
}

static int64_t descend(void *levels)
{
	struct ringpool_job job = {0};

	require_eq(ringpool_home(), 2);
	if (!levels)
		return 0;
	ringpool_prep_fiber(&job, descend, (void *)((intptr_t)levels - 1));
	return ringpool_run(pool, &job) + 1;
}

TEST(fibers_run_fibers_at_their_home_deeper_than_tasks_may_nest)
{
	const intptr_t levels = COSTLY_FIBERS ? 10 : 2 * RINGPOOL_MAX_NESTING;

	start(2);
	fiber_submit(pool, 2, &fiber, descend, (void *)levels);
	require_end(&fiber, RINGPOOL_RAN, levels);
	pool_finish(pool);
}

TEST_CALLERS(a_fiber_runs_at_a_home_whoever_waits_for_it, own, CALLER_SORTS)
{
	struct ringpool_job job = {0};

	ringpool_prep_fiber(&job, tell_home, NULL);
	for (int way = 0; way < WAIT_WAYS; way++)
		require(submit_and_wait(own, &job, way) >= 1);
}

TEST_FIBER(a_fiber_never_runs_the_task_that_it_waits_for, own)
{
	struct ringpool_job job = {0};

	ringpool_prep_task(&job, thread_id_task, NULL);
	for (int way = 0; way < WAIT_WAYS; way++) {
		const int64_t thread = submit_and_wait(own, &job, way);

		require(thread > 0 && thread != gettid());
	}
}

static int64_t count_to_three(void *counter)
{
	return ++*(int *)counter == 3 ? 3 : 0;
}

TEST_FIBER(a_fiber_runs_scheduled_tasks_room_jobs_and_io_with_a_key, own)
{
	struct ringpool_job job = {0};
	int counter = 0;

	ringpool_prep_scheduled(&job, count_to_three, &counter, 1000, 1000);
	require_eq(ringpool_run(own, &job), 3);
	ringpool_prep_room(&job, RINGPOOL_TASK_CREW);
	require_eq(ringpool_run(own, &job), 0);
	job.key = 7;
	ringpool_prep_send(&job, socket_pair().near, "abc", 3, 0);
	require_eq(ringpool_run(own, &job), 3);
	require_eq(ringpool_run(own, &job), 3);
}

#define MESSAGE_SIZE ((size_t)1 << 20)

static int64_t send_whole_message(void *letter)
{
	struct ringpool_job job = {.key = 7, .flags = RINGPOOL_WAITALL};
	char *message = malloc(MESSAGE_SIZE);

	memset(message, (int)(intptr_t)letter, MESSAGE_SIZE);
	ringpool_prep_send(&job, silent.far, message, MESSAGE_SIZE, 0);

	const int64_t result = ringpool_run(pool, &job);

	free(message);
	return result;
}

TEST(fibers_that_share_a_socket_keep_their_messages_whole_with_a_key)
{
	static char message[MESSAGE_SIZE];
	struct ringpool_job fibers[3] = {0};

	start(1);
	silent = socket_pair();
	for (intptr_t i = 0; i < LENGTH(fibers); i++)
		fiber_submit(pool, 1, &fibers[i], send_whole_message, (void *)('a' + i));
	for (int i = 0; i < LENGTH(fibers); i++) {
		read_all(silent.near, message, sizeof(message));
		require(message[0] == 'a' + i &&
			memcmp(message, message + 1, MESSAGE_SIZE - 1) == 0);
		require_end(&fibers[i], RINGPOOL_RAN, MESSAGE_SIZE);
	}
	pool_finish(pool);
}

static void take_item(struct ringpool_job *job, void *bytes, size_t size)
{
	require(!ringpool_in_fiber() && ringpool_home() == 1);
	require_eq(ringpool_sleep(0), -EDEADLK);
	strncat(job->data, bytes, size);
}

TEST_FIBER(a_fiber_runs_a_stream_whose_items_are_plain_callbacks, own)
{
	const struct pair pair = socket_pair();
	char text[16] = "";
	struct ringpool_job stream = {.data = text};

	write_all(pair.far, "hello", 5);
	close(pair.far);
	ringpool_prep_recv_stream(&stream, pair.near, take_item);
	require_eq(ringpool_run(own, &stream), 0);
	require(stream.transferred == 5 && strcmp(text, "hello") == 0);
}

static void run_one_of_each_in_the_other_pool(struct ringpool *own)
{
	struct ringpool_job job = {0};

	ringpool_prep_sleep(&job, 1000);
	require_eq(ringpool_run(other_pool, &job), 0);
	ringpool_prep_task(&job, is_current, other_pool);
	require_eq(ringpool_run(other_pool, &job), true);
	ringpool_prep_fiber(&job, is_current, other_pool);
	require_eq(ringpool_run(other_pool, &job), true);
	require(ringpool_current() == own);
}

TEST(a_fiber_runs_io_tasks_and_fibers_of_another_pool)
{
	start(1);
	other_pool = pool_default();
	in_caller(pool, FIBER_CALLER, run_one_of_each_in_the_other_pool);
	require(io_stats(other_pool).ran == 2 && task_stats(other_pool).ran == 1);
	pool_finish(other_pool);
	pool_finish(pool);
}

/* ---- Waits that could never end ---- */

static int64_t wait_for_itself(void *arg UNUSED)
{
	struct ringpool_job *const self = &fiber;

	require_eq(ringpool_wait(self, RINGPOOL_FOREVER), -EDEADLK);
	require_eq(ringpool_wait_any(&self, 1, RINGPOOL_FOREVER), -EDEADLK);
	require_eq(ringpool_group_wait(self->group, RINGPOOL_FOREVER), -EDEADLK);
	require_eq(ringpool_run(pool, self), -EBUSY);
	return ringpool_sleep(0);
}

TEST(a_fiber_cannot_wait_for_itself_or_its_group)
{
	start(1);
	fiber.group = group_new();
	fiber_submit(pool, 1, &fiber, wait_for_itself, NULL);
	require_end(&fiber, RINGPOOL_RAN, 0);
	pool_finish(pool);
	require_eq(ringpool_group_destroy(fiber.group), 0);
}

static void make_calls_that_block(struct ringpool *own)
{
	struct ringpool *const pools[] = {own, other_pool};
	struct ringpool_inbox *inbox;

	for (int i = 0; i < LENGTH(pools); i++) {
		require_eq(ringpool_wait_idle(pools[i], RINGPOOL_FOREVER), -EDEADLK);
		require_eq(ringpool_await_termination(pools[i], RINGPOOL_FOREVER), -EDEADLK);
		require_eq(ringpool_destroy(pools[i], RINGPOOL_FOREVER), -EDEADLK);
		require_eq(ringpool_report(pools[i], STDERR_FILENO), -EDEADLK);
	}
	require_eq(ringpool_inbox_create(&inbox), 0);
	require_eq(ringpool_inbox_drain(inbox, 1), -EDEADLK);
	require_eq(ringpool_inbox_destroy(inbox), 0);
}

TEST(calls_that_would_block_the_home_are_refused_in_a_fiber)
{
	start(1);
	other_pool = pool_default();
	in_caller(pool, FIBER_CALLER, make_calls_that_block);
	pool_finish(pool);
	pool_finish(other_pool);
}

/* ---- Turns ---- */

static atomic_bool enough;

static int64_t alternate(void *arg)
{
	int *turns = arg;
	const int me = runs++;

	while (runs < 2)
		require_eq(ringpool_sleep(0), 0);
	for (int i = 0; i < 100; i++) {
		turns[me]++;
		require(abs(turns[0] - turns[1]) <= 2);
		require_eq(ringpool_sleep(0), 0);
	}
	return 0;
}

TEST(fibers_that_yield_take_turns)
{
	struct ringpool_job fibers[2] = {0};
	int turns[2] = {0};

	start(1);
	for (int i = 0; i < LENGTH(fibers); i++)
		fiber_submit(pool, 1, &fibers[i], alternate, turns);
	pool_finish(pool);
	require(turns[0] == 100 && turns[1] == 100);
}

enum busy_way {
	YIELDING,
	READING_WHAT_IS_READY,
	POLLING_A_SOCKET,
	ACQUIRING_WHAT_IS_FREE,
	RUNNING_FIBERS,
	BUSY_WAYS
};

static int64_t keep_busy(void *arg)
{
	const enum busy_way way = (enum busy_way)(intptr_t)arg;
	struct ringpool_semaphore *semaphore = semaphore_new(UINT32_MAX);
	const int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
	struct ringpool_job job = {0};
	char byte;

	if (way == RUNNING_FIBERS)
		ringpool_prep_fiber(&job, empty_task, NULL);
	else
		ringpool_prep_acquire(&job, semaphore, 1);
	for (runs++; !enough;) {
		if (way == YIELDING)
			require_eq(ringpool_sleep(0), 0);
		else if (way == READING_WHAT_IS_READY)
			require_eq(ringpool_read(zeros, &byte, 1, 0), 1);
		else if (way == POLLING_A_SOCKET)
			require_eq(ringpool_recv(silent.near, &byte, 1, 0), -ETIMEDOUT);
		else
			require_eq(ringpool_run(pool, &job), 0);
	}
	return ringpool_semaphore_destroy(semaphore);
}

TEST_EACH(a_fiber_that_never_has_to_wait_starves_no_io_timer_or_mail, way, BUSY_WAYS)
{
	struct ringpool_job waiting = {0};

	start(1);
	silent = socket_pair();
	fiber_submit(pool, 1, &waiting, gate_fiber, &gate);
	fiber_submit(pool, 1, &fiber, keep_busy, (void *)(intptr_t)way);
	AWAIT(runs == 1);
	home_sleep(pool, RINGPOOL_MS(1));
	gate_open(&gate);
	require_end(&waiting, RINGPOOL_RAN, GATE_PASSED);
	enough = true;
	require_end(&fiber, RINGPOOL_RAN, 0);
	pool_finish(pool);
}

static void spawn_successor(void *arg UNUSED)
{
	runs++;
	if (!enough)
		require_eq(ringpool_spawn(pool, 1, spawn_successor, NULL), 0);
}

TEST(an_endless_chain_of_fibers_starves_no_io)
{
	start(1);
	fiber_submit(pool, 1, &fiber, gate_fiber, &gate);
	spawn_successor(NULL);
	AWAIT(runs > 3);
	gate_open(&gate);
	require_end(&fiber, RINGPOOL_RAN, GATE_PASSED);
	enough = true;
	pool_finish(pool);
}
