/* Promise 8: shutdown is orderly. */
#include "harness.h"

#include <signal.h>

static struct full_pool full;
static struct ringpool_job job;
static struct gate gate;

static void (*const shutdowns[])(struct ringpool *) = {ringpool_shutdown, ringpool_shutdown_now};

TEST_CREWS(shutdown_refuses_new_work_and_finishes_the_rest, crew)
{
	atomic_int runs = 0;

	full_pool_start(&full, crew, sized_options(crew, 1, 2));
	require(!ringpool_is_shutdown(full.pool));
	ringpool_shutdown(full.pool);
	ringpool_shutdown(full.pool);
	require(ringpool_is_shutdown(full.pool));

	prep_quick(&job, crew);
	require_eq(ringpool_submit(full.pool, &job, NULL), -ESHUTDOWN);
	require_eq(ringpool_submit_to(full.pool, 1, &job, NULL), -ESHUTDOWN);
	require_eq(ringpool_run(full.pool, &job), -ESHUTDOWN);
	require_eq(ringpool_execute(full.pool, count_call, &runs), -ESHUTDOWN);
	require_eq(ringpool_await_termination(full.pool, RINGPOOL_MS(2)), -ETIMEDOUT);

	gate_open(&full.gate);
	require_eq(ringpool_await_termination(full.pool, hang_ns()), 0);
	require_eq(crew_stats(full.pool, crew).ran, 3);
	require_eq(crew_stats(full.pool, crew).workers, 0);
	require_eq(crew_stats(full.pool, !crew).workers, 0);
	pool_finish(full.pool);
}

TEST(an_idle_pool_terminates_only_after_a_shutdown)
{
	struct ringpool *pool = pool_default();

	require_eq(ringpool_await_termination(pool, RINGPOOL_MS(2)), -ETIMEDOUT);
	ringpool_shutdown(pool);
	require_eq(ringpool_await_termination(pool, RINGPOOL_FOREVER), 0);
	require_eq(ringpool_await_termination(pool, 0), 0);
	require_eq(ringpool_destroy(pool, 0), 0);
}

TEST_EACH(a_shutdown_turns_blocked_submitters_away, i, 4)
{
	const enum ringpool_crew crew = i % 2;
	struct ringpool_options options = sized_options(crew, 1, 0);
	struct submitter blocked[3] = {0};

	crew_options(&options, crew)->policy.kind = RINGPOOL_BLOCK;
	full_pool_start(&full, crew, options);
	for (int j = 0; j < LENGTH(blocked); j++) {
		prep_quick(&blocked[j].job, crew);
		submitter_start(&blocked[j], full.pool);
	}
	AWAIT(crew_stats(full.pool, crew).blocked == LENGTH(blocked));
	shutdowns[i / 2](full.pool);
	for (int j = 0; j < LENGTH(blocked); j++)
		require_eq(submitter_join(&blocked[j]), -ESHUTDOWN);
	full_pool_finish(&full);
}

static atomic_int hops;

static int64_t hop_from_task(void *pool);

/* The work passes from callbacks to tasks and back, each time as the pool's only job. */
static void hop_from_callback(struct ringpool_job *done, int64_t result)
{
	static struct ringpool_job tasks[50];
	const int hop = hops++;

	require(result >= 0);
	if (hop == LENGTH(tasks))
		return;
	ringpool_prep_task(&tasks[hop], hop_from_task, done->data);
	require_eq(ringpool_submit(done->data, &tasks[hop], NULL), 0);
}

static int64_t hop_from_task(void *pool)
{
	ringpool_prep_nop(&job);
	require_eq(ringpool_submit_to(pool, 1 + hops % 2, &job, hop_from_callback), 0);
	return 0;
}

TEST_CREWS(accepted_work_may_submit_more_after_shutdown, crew)
{
	struct ringpool_options options = homes_options(2);

	options.io.core_workers = 1;
	struct ringpool *pool = pool_from(options);

	gate_init(&gate);
	job.data = pool;
	prep_gated(&job, crew, &gate);
	require_eq(ringpool_submit(pool, &job, hop_from_callback), 0);
	ringpool_shutdown(pool);
	gate_open(&gate);
	require_eq(ringpool_await_termination(pool, hang_ns()), 0);
	require_eq(hops, 51);
	pool_finish(pool);
}

static void try_again(struct ringpool_job *done, int64_t result)
{
	require_eq(result, -ECANCELED);
	require_eq(ringpool_submit(done->data, done, try_again), -ESHUTDOWN);
	hops++;
}

TEST_CREWS(marked_jobs_are_cancelled_and_refused_by_shutdown, crew)
{
	struct ringpool_job unmarked = {0};
	struct ringpool *pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 1, 1));

	gate_init(&gate);
	submit_gated(pool, crew, &gate, &unmarked, 1);
	job = (struct ringpool_job){.data = pool, .flags = RINGPOOL_CANCEL_ON_SHUTDOWN};
	prep_gated(&job, crew, &gate);
	require_eq(ringpool_submit(pool, &job, try_again), 0);
	ringpool_shutdown(pool);
	AWAIT(hops == 1);
	gate_open(&gate);
	require_end(&unmarked, RINGPOOL_RAN, GATE_PASSED);
	pool_finish(pool);
}

TEST_CREWS(shutdown_now_cancels_all_but_started_tasks, crew)
{
	full_pool_start(&full, crew, sized_options(crew, 1, 3));
	ringpool_shutdown(full.pool);
	ringpool_shutdown_now(full.pool);
	for (int i = 0; i < 3; i++)
		require_end(&full.queued[i], RINGPOOL_CANCELLED, -ECANCELED);
	if (crew == RINGPOOL_IO_CREW)
		require_end(&full.running, RINGPOOL_CANCELLED, -ECANCELED);
	full_pool_finish(&full);
	if (crew == RINGPOOL_TASK_CREW)
		require_eq(full.running.outcome, RINGPOOL_RAN);
}

static int64_t clean_up_when_interrupted(void *pool)
{
	struct ringpool_job io = {0};

	prep_gated(&io, RINGPOOL_IO_CREW, &gate);
	require_eq(ringpool_run(pool, &io), -ECANCELED);
	require(ringpool_stop_requested());
	for (int crew = 0; crew < 2; crew++) {
		prep_quick(&io, crew);
		require_eq(ringpool_run(pool, &io), -ESHUTDOWN);
		require_eq(ringpool_submit(pool, &io, NULL), -ESHUTDOWN);
	}
	ringpool_prep_close(&io, scratch_file());
	require_eq(ringpool_submit(pool, &io, NULL), 0);
	require_end(&io, RINGPOOL_RAN, 0);
	ringpool_prep_close(&io, scratch_file());
	return ringpool_run(pool, &io);
}

TEST(shutdown_now_interrupts_io_in_a_task_and_still_lets_it_close)
{
	struct ringpool *pool = pool_default();

	gate_init(&gate);
	ringpool_prep_task(&job, clean_up_when_interrupted, pool);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	AWAIT(crew_stats(pool, RINGPOOL_IO_CREW).accepted == 1);
	ringpool_shutdown_now(pool);
	require_end(&job, RINGPOOL_RAN, 0);
	pool_finish(pool);
}

static void linger(struct ringpool_job *done UNUSED, int64_t result UNUSED)
{
	gate_pass(&gate);
}

TEST_CREWS(waits_for_a_group_or_the_pool_include_the_callbacks, crew)
{
	struct ringpool *pool = pool_default();

	gate_init(&gate);
	job.group = group_new();
	prep_quick(&job, crew);
	require_eq(ringpool_submit(pool, &job, linger), 0);
	AWAIT(gate.arrived == 1);
	ringpool_shutdown(pool);
	require_eq(ringpool_group_wait(job.group, RINGPOOL_MS(2)), -ETIMEDOUT);
	require_eq(ringpool_wait_idle(pool, RINGPOOL_MS(2)), -ETIMEDOUT);
	require_eq(ringpool_await_termination(pool, RINGPOOL_MS(2)), -ETIMEDOUT);
	gate_open(&gate);
	pool_finish(pool);
	require_eq(ringpool_group_destroy(job.group), 0);
}

TEST(destroy_lets_work_finish_within_the_grace)
{
	struct ringpool *pool = pool_default();

	ringpool_prep_sleep(&job, RINGPOOL_MS(10));
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	require_eq(ringpool_destroy(pool, RINGPOOL_FOREVER), 0);
	require_end(&job, RINGPOOL_RAN, 0);
}

static int64_t outlast_the_grace(void *started)
{
	count_call(started);
	AWAIT(ringpool_stop_requested());
	return 7;
}

TEST(destroy_waits_for_a_started_task_past_the_grace)
{
	struct ringpool *pool = pool_default();
	atomic_int started = 0;

	ringpool_prep_task(&job, outlast_the_grace, &started);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	AWAIT(started == 1);
	require_eq(ringpool_destroy(pool, RINGPOOL_MS(2)), -ETIMEDOUT);
	require_eq(job.result, 7);
}

TEST(a_port_is_free_at_once_after_destroy_with_an_accept_pending)
{
	for (int round = 0; round < 20; round++) {
		struct ringpool *pool = pool_default();
		struct sockaddr_in address;
		int fd = tcp_listener(&address);

		ringpool_prep_accept(&job, fd, NULL, NULL, 0);
		require_eq(ringpool_submit(pool, &job, NULL), 0);
		require_eq(ringpool_wait(&job, RINGPOOL_MS(1)), -ETIMEDOUT);
		require_eq(ringpool_destroy(pool, 0), -ETIMEDOUT);
		require_eq(job.outcome, RINGPOOL_CANCELLED);
		require_eq(close(fd), 0);

		fd = socket(AF_INET, SOCK_STREAM, 0);
		require(fd >= 0);
		require_eq(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
		close(fd);
	}
}

static void shut_down_on_signal(int number UNUSED)
{
	ringpool_shutdown(full.pool);
}

TEST(a_signal_handler_may_shut_down_in_the_middle_of_a_submit)
{
	const struct sigaction action = {.sa_handler = shut_down_on_signal};
	atomic_int runs = 0;
	int accepted = 0;

	full.pool = pool_default();
	require_eq(sigaction(SIGALRM, &action, NULL), 0);
	ualarm(5000, 0);
	for (int error = 0; error != -ESHUTDOWN; accepted += error == 0)
		error = ringpool_execute(full.pool, count_call, &runs);
	require_eq(ringpool_await_termination(full.pool, hang_ns()), 0);
	require_eq(runs, accepted);
	pool_finish(full.pool);
}
