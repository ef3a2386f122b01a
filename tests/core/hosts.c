/* A pool in a process that forks, takes signals, is stopped, or has many pools. */
#include "harness.h"

#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <sys/wait.h>

static void require_success(pid_t child)
{
	int status;

	require(child > 0);
	require_eq(waitpid(child, &status, 0), child);
	require_eq(status, 0);
}

/* The parent's threads may hold any of the pool's locks at the fork. */
static bool is_refused(struct load *load)
{
	struct ringpool_job job = {0};
	struct ringpool_options options;
	struct ringpool_stats stats;
	const int cancelled = ringpool_cancel(&load->relays[0].job);

	ringpool_prep_nop(&job);
	return (cancelled == -ECHILD || cancelled == -ENOENT || cancelled == 0) &&
	       ringpool_submit(load->pool, &job, NULL) == -ECHILD &&
	       ringpool_get_options(load->pool, &options) == -ECHILD &&
	       ringpool_get_stats(load->pool, &stats) == -ECHILD &&
	       ringpool_destroy(load->pool, 0) == -ECHILD;
}

TEST(forks_under_load_harm_neither_side)
{
	struct load load;

	load_start(&load, pool_from(homes_options(2)));
	for (int i = 0; i < 50; i++) {
		const pid_t child = fork();

		if (child == 0)
			_exit(!is_refused(&load));
		require_success(child);
		load_await_progress(&load);
	}
	load_finish(&load);
}

/* ThreadSanitizer allows no threads in the child of a process that has them. */
TEST_EACH(a_forked_child_can_make_a_pool_of_its_own, run UNUSED, !SANITIZED)
{
	struct load load, own;

	load_start(&load, pool_default());

	const pid_t child = fork();

	if (child == 0) {
		load_start(&own, pool_default());
		load_finish(&own);
		_exit(0);
	}
	require_success(child);
	load_finish(&load);
}

static int64_t list_descriptors_in_a_child(void *listing)
{
	const pid_t child = fork();

	if (child == 0) {
		dup2(*(const int *)listing, STDOUT_FILENO);
		execl("/bin/ls", "ls", "-l", "/proc/self/fd/", NULL);
		_exit(1);
	}
	require_success(child);
	return 0;
}

/* Workers keep starting and retiring meanwhile, and making descriptors as they do. */
TEST(programs_started_under_load_inherit_nothing)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 8, 100);
	struct ringpool_job job = {0};
	struct load load;
	int listing = scratch_file();

	options.tasks.idle_timeout_ns = 1;
	load_start(&load, pool_from(options));
	for (int i = 0; i < 10; i++) {
		list_descriptors_in_a_child(&listing);
		ringpool_prep_task(&job, list_descriptors_in_a_child, &listing);
		require_eq(ringpool_run(load.pool, &job), 0);
	}
	load_finish(&load);
	require_eq(count_text(file_text(listing), " 1 -> "), 20);
	require_eq(count_text(file_text(listing), "anon_inode"), 0);
}

static atomic_int signals;
static _Atomic pid_t handled_by;

static void count_signal(int number UNUSED)
{
	signals++;
	if (gettid() != getpid())
		handled_by = gettid();
}

static void storm_every(suseconds_t microseconds)
{
	const struct timeval period = {.tv_usec = microseconds};

	require_eq(sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL), 0);
	require_eq(setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL), 0);
}

static int64_t pause_briefly(void *arg UNUSED)
{
	return usleep(1000);
}

TEST(a_storm_of_signals_cuts_no_wait_short)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 0);
	struct ringpool_job first = {.group = group_new()}, second = {0};

	options.tasks.policy.kind = RINGPOOL_BLOCK;
	storm_every(200);
	while (signals < 2000) {
		struct ringpool *pool = pool_from(options);

		ringpool_prep_task(&first, pause_briefly, NULL);
		ringpool_prep_task(&second, pause_briefly, NULL);
		require_eq(ringpool_submit(pool, &first, NULL), 0);
		require_eq(ringpool_run(pool, &second), 0);
		require_eq(ringpool_submit(pool, &first, NULL), 0);
		require_eq(ringpool_group_wait(first.group, hang_ns()), 0);

		const uint64_t start = now_ns();

		ringpool_prep_sleep(&second, AN_HOUR);
		require_eq(ringpool_submit(pool, &second, NULL), 0);
		require_eq(ringpool_wait(&second, RINGPOOL_MS(1)), -ETIMEDOUT);
		require_eq(ringpool_wait_idle(pool, RINGPOOL_MS(1)), -ETIMEDOUT);
		require_eq(ringpool_destroy(pool, RINGPOOL_MS(1)), -ETIMEDOUT);
		require(now_ns() - start >= RINGPOOL_MS(3));
	}
	storm_every(0);
	require_eq(handled_by, 0);
	require_eq(ringpool_group_destroy(first.group), 0);
}

/* A stop cannot be blocked, and interrupts every thread's system call. */
TEST(stopping_and_continuing_loses_nothing)
{
	const struct pair ready = pipe_pair(), enough = pipe_pair();
	const pid_t child = fork();
	int status;

	if (child == 0) {
		struct ringpool *pool = pool_from(homes_options(2));
		struct ringpool_job job = {.flags = RINGPOOL_OFFLOAD}, sleep = {0};
		struct load load;
		char byte;

		load_start(&load, pool);
		ringpool_prep_sleep(&sleep, AN_HOUR);
		require_eq(ringpool_submit(pool, &sleep, NULL), 0);
		write_all(ready.far, "r", 1);
		ringpool_prep_read(&job, enough.near, &byte, 1, -1);
		require_eq(ringpool_run(pool, &job), 1);
		require_eq(ringpool_cancel(&sleep), 0);
		require_end(&sleep, RINGPOOL_CANCELLED, -ECANCELED);
		load_finish(&load);
		_exit(0);
	}
	read_all(ready.near, &status, 1);
	for (int i = 0; i < 100; i++) {
		require_eq(kill(child, SIGSTOP), 0);
		require_eq(waitpid(child, &status, WUNTRACED), child);
		require(WIFSTOPPED(status));
		require_eq(kill(child, SIGCONT), 0);
		pause_ns(RINGPOOL_MS(0.02) * i);
	}
	write_all(enough.far, "e", 1);
	require_success(child);
}

TEST(a_signal_that_the_host_blocks_later_waits_for_the_host)
{
	struct load load;
	sigset_t term;
	int number;

	load_start(&load, pool_from(homes_options(2)));
	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	require_eq(pthread_sigmask(SIG_BLOCK, &term, NULL), 0);
	require_eq(kill(getpid(), SIGTERM), 0);
	load_await_progress(&load);
	require_eq(sigwait(&term, &number), 0);
	require_eq(number, SIGTERM);
	load_finish(&load);
}

/* The kernel tears a ring down a little later, and interrupts each thread that has used it. Unlike
 * a plain sleep, epoll_wait() is not restarted then. */
TEST(a_sleep_after_destroy_is_not_interrupted)
{
	const int epoll = epoll_create1(EPOLL_CLOEXEC);
	struct load load;

	load_start(&load, pool_default());
	load_finish(&load);
	require_eq(epoll_wait(epoll, &(struct epoll_event){0}, 1, 200), 0);
}

TEST(many_pools_work_side_by_side)
{
	static struct load loads[24];
	const int descriptors = open_descriptors();

	for (int i = 0; i < LENGTH(loads); i++) {
		struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 2, 100);

		options.io.max_workers = 2;
		load_start(&loads[i], pool_from(options));
	}
	for (int i = 0; i < LENGTH(loads); i++)
		load_finish(&loads[i]);
	require_eq(open_descriptors(), descriptors);
}

static bool kernel_can_opt_out_of_iowait(void)
{
	struct utsname names;

	return uname(&names) == 0 && strverscmp(names.release, "6.15") >= 0;
}

static long threads_in_iowait(void)
{
	FILE *stat = fopen("/proc/stat", "re");
	char word[32];

	require(stat);
	while (fscanf(stat, "%31s", word) == 1 && strcmp(word, "procs_blocked") != 0)
		continue;
	require_eq(fscanf(stat, "%31s", word), 1);
	fclose(stat);
	return strtol(word, NULL, 10);
}

/* The count is the whole machine's, so the pool is large enough to stand out. */
TEST_EACH(an_idle_pool_does_not_count_as_waiting_for_io, run UNUSED, kernel_can_opt_out_of_iowait())
{
	struct ringpool *pool = pool_from(homes_options(64));

	for (uint32_t home = 1; home <= 64; home++)
		home_barrier(pool, home);
	AWAIT(threads_in_iowait() < 32);
	pool_finish(pool);
}
