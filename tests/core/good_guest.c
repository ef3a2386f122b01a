/* Promise 9: the pool leaves the rest of the process alone. */
#include "faults.h"
#include "marks.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>

static uint64_t allocations(void)
{
	return fault_own_calls(FAULT_ALLOCATION);
}

static void use_both_crews(struct ringpool *pool)
{
	struct probe probes[2] = {0};

	for (int crew = 0; crew < 2; crew++) {
		prep_quick(&probes[crew].job, crew);
		require_eq(ringpool_submit(pool, &probes[crew].job, probe_done), 0);
		require_probe(&probes[crew], RINGPOOL_RAN, 0);
	}
}

static void submit_without_allocating(struct ringpool *pool)
{
	static struct ringpool_job jobs[2000];

	const uint64_t before = allocations();

	for (int i = 0; i < LENGTH(jobs); i++) {
		jobs[i].timeout_ns = i % 3 ? 0 : AN_HOUR;
		prep_quick(&jobs[i], i % 2);
		require_eq(ringpool_submit(pool, &jobs[i], NULL), 0);
	}
	require_eq(allocations(), before);
}

TEST(submit_does_not_allocate)
{
	struct ringpool *pool = pool_default();

	require(allocations() > 0);
	submit_without_allocating(pool);
	pool_settle(pool);
	in_callback(pool, 1, submit_without_allocating);
	pool_finish(pool);
}

/* Each key is new, so a table of them would have to grow. */
static void submit_keyed_without_allocating(struct ringpool *pool)
{
	static struct ringpool_job jobs[3][3000];
	static int round;

	const uint64_t before = allocations();

	for (int i = 0; i < LENGTH(jobs[0]); i++) {
		struct ringpool_job *job = &jobs[round][i];

		job->key = i % 5 ? (uint64_t)round << 32 | i / 2 : 0;
		job->flags = class_flag(i % CLASSES) | RINGPOOL_INTERRUPTIBLE;
		if (i % 7 == 0)
			ringpool_prep_scheduled(job, empty_task, NULL, i % 2 ? AN_HOUR : 0, 0);
		else if (i % 7 == 1)
			ringpool_prep_sleep_until(job, RINGPOOL_FOREVER);
		else
			prep_quick(job, RINGPOOL_TASK_CREW);
		require_eq(ringpool_submit_to(pool, 1, job, NULL), 0);
	}
	require_eq(allocations(), before);
	round++;
}

static void submit_keyed_as_agent(void *pool)
{
	submit_keyed_without_allocating(pool);
}

TEST(submit_does_not_allocate_for_keys_classes_schedules_or_shedding)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, RINGPOOL_UNBOUNDED);
	struct agent worker;

	options.tasks.target_wait_ns = RINGPOOL_MAX_TARGET_WAIT;
	struct ringpool *pool = pool_from(options);

	agent_start(&worker, pool);
	submit_keyed_without_allocating(pool);
	in_callback(pool, 1, submit_keyed_without_allocating);
	agent_call(&worker, submit_keyed_as_agent, pool);
	ringpool_shutdown_now(pool);
	agent_stop(&worker);
	pool_finish(pool);
}

TEST(execute_allocates_in_slabs)
{
	struct ringpool *pool = pool_default();
	atomic_int runs = 0;

	const uint64_t before = allocations();

	for (int i = 0; i < 4000; i++)
		require_eq(ringpool_execute(pool, count_call, &runs), 0);
	require(allocations() - before < 4000 / 16);
	pool_finish(pool);
}

TEST(pools_do_not_share_their_fate)
{
	struct ringpool *first = pool_default(), *second = pool_default();

	use_both_crews(first);
	ringpool_shutdown_now(first);
	pool_finish(first);
	require_eq(crew_stats(second, RINGPOOL_TASK_CREW).accepted, 0);
	use_both_crews(second);
	pool_finish(second);
}

TEST(signal_handlers_and_the_callers_mask_stay_as_they_were)
{
	static struct sigaction before[NSIG];
	struct sigaction action;
	sigset_t mask_before, mask;

	require_eq(pthread_sigmask(SIG_BLOCK, NULL, &mask_before), 0);
	for (int number = 1; number < NSIG; number++)
		sigaction(number, NULL, &before[number]);

	struct ringpool *pool = pool_default();

	use_both_crews(pool);
	require_eq(pthread_sigmask(SIG_BLOCK, NULL, &mask), 0);
	for (int number = 1; number < NSIG; number++) {
		if (sigaction(number, NULL, &action) == 0)
			require(action.sa_handler == before[number].sa_handler);
		require_eq(sigismember(&mask, number), sigismember(&mask_before, number));
	}
	pool_finish(pool);
}

static void require_signals_blocked(struct ringpool *pool UNUSED)
{
	sigset_t mask;

	require_eq(pthread_sigmask(SIG_BLOCK, NULL, &mask), 0);
	require(sigismember(&mask, SIGTERM) && sigismember(&mask, SIGPIPE));
	require(!sigismember(&mask, SIGSEGV));
}

TEST(workers_block_all_signals_but_faults)
{
	struct ringpool *pool = pool_default();

	in_task(pool, require_signals_blocked);
	in_callback(pool, 1, require_signals_blocked);
	pool_finish(pool);
}

TEST(nothing_is_printed)
{
	const int output = scratch_file(), errors = dup(STDERR_FILENO);
	struct full_pool full;
	struct ringpool_job job = {0};

	require(errors >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
		dup2(output, STDERR_FILENO) >= 0);
	full_pool_start(&full, RINGPOOL_TASK_CREW, sized_options(RINGPOOL_TASK_CREW, 1, 0));
	require_eq(ringpool_submit(full.pool, &job, NULL), -EINVAL);
	prep_quick(&job, RINGPOOL_TASK_CREW);
	require_eq(ringpool_submit(full.pool, &job, NULL), -EAGAIN);
	full_pool_finish(&full);
	dup2(errors, STDERR_FILENO);
	ck_assert_str_eq(file_text(output), "");
}

static void write_to_the_departed(struct ringpool *pool)
{
	const struct pair pairs[] = {pipe_pair(), socket_pair()};
	struct ringpool_job job = {0};

	for (int i = 0; i < LENGTH(pairs); i++) {
		close(pairs[i].near);
		ringpool_prep_write(&job, pairs[i].far, "x", 1, -1);
		require_eq(ringpool_run(pool, &job), -EPIPE);
	}
	ringpool_prep_send(&job, pairs[1].far, "x", 1, 0);
	require_eq(ringpool_run(pool, &job), -EPIPE);
}

TEST(a_closed_peer_raises_no_sigpipe)
{
	struct ringpool *pool = pool_default();

	require(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
	write_to_the_departed(pool);
	in_task(pool, write_to_the_departed);
	pool_finish(pool);
}

static int inheritable_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < 1024; fd++)
		count += fcntl(fd, F_GETFD) == 0;
	return count;
}

TEST(descriptors_are_close_on_exec_and_go_with_the_pool_like_its_threads)
{
	const int before = open_descriptors(), inheritable = inheritable_descriptors();
	struct ringpool *pool = pool_from(homes_options(3));

	use_both_crews(pool);
	require(open_descriptors() > before && threads_named("ringpool-") > 0);
	require_eq(inheritable_descriptors(), inheritable);
	pool_finish(pool);
	require_eq(open_descriptors(), before);
	AWAIT(threads_named("ringpool-") == 0);
}

TEST(an_idle_pool_never_wakes)
{
	struct ringpool_options options = homes_options(2);
	struct ringpool_job waiting = {0};
	struct gate gate;

	options.tasks.idle_timeout_ns = options.io.idle_timeout_ns = RINGPOOL_MS(5);
	struct ringpool *pool = pool_from(options);

	gate_init(&gate);
	submit_gated(pool, RINGPOOL_IO_CREW, &gate, &waiting, 1);
	use_both_crews(pool);
	AWAIT(sleeps_through(RINGPOOL_MS(300)));
	gate_open(&gate);
	pool_finish(pool);
}

/* It has been overloaded, has a task scheduled far off, and holds others back by key and by cap. */
TEST(a_pool_that_has_only_to_wait_never_wakes)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 2, 8);
	struct mark holder = {0}, second = {0}, held_back[2] = {0}, victim = {0};
	struct ringpool_job far_off = {0};
	struct gate gate, busy;

	options.tasks.target_wait_ns = RINGPOOL_MS(1);
	options.tasks.background_workers = 1;
	struct ringpool *pool = pool_from(options);

	gate_init(&gate);
	gate_init(&busy);
	ringpool_prep_scheduled(&far_off, empty_task, NULL, 0, AN_HOUR);
	require_eq(ringpool_submit(pool, &far_off, NULL), 0);
	mark_hold(pool, &holder, RINGPOOL_BACKGROUND, 1, &gate);
	mark_hold(pool, &second, RINGPOOL_URGENT, 0, &busy);
	marks_submit(pool, &victim, 1, 0, 0);
	require_end(&victim.job, RINGPOOL_DISCARDED, -ENOBUFS);
	gate_open(&busy);
	marks_submit(pool, &held_back[0], 1, 0, 1);
	marks_submit(pool, &held_back[1], 1, RINGPOOL_BACKGROUND, 0);
	AWAIT(sleeps_through(RINGPOOL_MS(200)));
	gate_open(&gate);
	AWAIT(task_stats(pool).queued + task_stats(pool).running == 0);
	AWAIT(sleeps_through(RINGPOOL_MS(200)));
	require_eq(task_stats(pool).overloaded, 0);
	end_early(pool, &far_off, BY_CANCEL);
	pool_finish(pool);
}

static bool child_is_refused(struct ringpool *pool)
{
	struct ringpool_job job = {0};
	struct ringpool_stats stats;

	ringpool_prep_nop(&job);
	ringpool_shutdown_now(pool);
	return ringpool_submit(pool, &job, NULL) == -ECHILD &&
	       ringpool_submit_to(pool, 1, &job, NULL) == -ECHILD &&
	       ringpool_run(pool, &job) == -ECHILD &&
	       ringpool_execute(pool, count_call, NULL) == -ECHILD &&
	       ringpool_get_stats(pool, &stats) == -ECHILD &&
	       ringpool_report(pool, STDERR_FILENO) == -ECHILD &&
	       ringpool_wait_idle(pool, 0) == -ECHILD &&
	       ringpool_await_termination(pool, 0) == -ECHILD &&
	       ringpool_destroy(pool, 0) == -ECHILD;
}

TEST(a_forked_child_is_refused_and_does_the_parent_no_harm)
{
	struct ringpool *pool = pool_default();
	const pid_t child = fork();
	int status;

	if (child == 0)
		_exit(!child_is_refused(pool));
	require_eq(waitpid(child, &status, 0), child);
	require_eq(status, 0);
	use_both_crews(pool);
	pool_finish(pool);
}
