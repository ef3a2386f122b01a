/* RINGPOOL_PROFILING: workers take the signals of the profiling timers. */
#include "harness.h"

#include <signal.h>
#include <sys/time.h>

#ifndef RINGPOOL_PROFILING
#define RINGPOOL_PROFILING (1U << 17)
#endif

static const struct {
	int timer, signal;
} profilers[] = {{ITIMER_PROF, SIGPROF}, {ITIMER_VIRTUAL, SIGVTALRM}};

static bool profiled;

static struct ringpool_options options_with(bool profiling)
{
	struct ringpool_options options = default_options();

	options.io.max_workers = 2;
	options.flags = profiling ? RINGPOOL_PROFILING : 0;
	profiled = profiling;
	return options;
}

static void require_mask(struct ringpool *pool UNUSED)
{
	sigset_t mask;

	require_eq(pthread_sigmask(SIG_BLOCK, NULL, &mask), 0);
	require_eq(sigismember(&mask, SIGPROF), !profiled);
	require_eq(sigismember(&mask, SIGVTALRM), !profiled);
	require(sigismember(&mask, SIGALRM) && sigismember(&mask, SIGTERM) &&
		sigismember(&mask, SIGPIPE));
}

/* Of each crew, a worker that starts with the pool and one that starts later. */
static void on_each_kind_of_worker(struct ringpool *pool, void (*fn)(struct ringpool *))
{
	struct agent first;

	in_task(pool, fn);
	agent_start(&first, pool);
	in_task(pool, fn);
	agent_stop(&first);
	in_callback(pool, 1, fn);
	in_callback(pool, 2, fn);
}

TEST_EACH(only_the_flag_unblocks_the_profiling_signals_and_no_others, profiling, 2)
{
	struct ringpool *pool = pool_from(options_with(profiling));

	on_each_kind_of_worker(pool, require_mask);
	pool_finish(pool);
}

static _Thread_local volatile sig_atomic_t own_samples;
static atomic_int samples;

static void take_sample(int number UNUSED)
{
	own_samples++;
	samples++;
}

/* Without SA_RESTART, so that every wait which the signal meets is interrupted. */
static void handle(int signal)
{
	require_eq(sigaction(signal, &(struct sigaction){.sa_handler = take_sample}, NULL), 0);
}

static void compute_until_sampled(struct ringpool *pool UNUSED)
{
	const uint64_t start = now_ns();

	for (own_samples = 0; !own_samples;) {
		for (volatile int i = 0; i < 10000; i++)
			continue;
		require(now_ns() - start < hang_ns());
	}
}

TEST_EACH(a_profiling_timer_samples_tasks_and_callbacks, i, LENGTH(profilers))
{
	const struct timeval period = {.tv_usec = 1000};
	struct ringpool *pool = pool_from(options_with(true));

	handle(profilers[i].signal);
	require_eq(setitimer(profilers[i].timer, &(struct itimerval){period, period}, NULL), 0);
	on_each_kind_of_worker(pool, compute_until_sampled);
	require_eq(setitimer(profilers[i].timer, &(struct itimerval){0}, NULL), 0);
	pool_finish(pool);
}

static _Atomic pid_t workers[256];
static atomic_int worker_count;
static atomic_bool calm;

static void note_worker(enum ringpool_crew crew UNUSED, uint32_t number UNUSED, void *arg UNUSED)
{
	workers[worker_count++ % LENGTH(workers)] = gettid();
}

/* A timer signals threads that run. This reaches those that sleep too. */
static void *signal_every_worker(void *signal)
{
	for (; !calm; pause_ns(RINGPOOL_MS(0.3)))
		for (int i = 0; i < LENGTH(workers); i++)
			if (workers[i])
				tgkill(getpid(), workers[i], (int)(intptr_t)signal);
	return NULL;
}

#define A_WHILE RINGPOOL_MS(3)

/* Requires that a call gives `result`, and not before A_WHILE has passed. */
#define require_lasts(call, result)                   \
	do {                                          \
		const uint64_t start = now_ns();      \
		require_eq(call, result);             \
		require(now_ns() - start >= A_WHILE); \
	} while (0)

static void wait_in_every_way(struct ringpool *pool)
{
	const struct pair sockets = socket_pair();
	struct ringpool_job sleep = {0}, timed = {.timeout_ns = A_WHILE};
	struct ringpool_job pending = {.group = group_new()};
	char byte = 0;

	ringpool_prep_sleep(&sleep, A_WHILE);
	require_lasts(ringpool_run(pool, &sleep), 0);
	ringpool_prep_recv(&timed, sockets.near, &byte, 1, 0);
	require_lasts(ringpool_run(pool, &timed), -ETIMEDOUT);

	ringpool_prep_recv(&pending, sockets.near, &byte, 1, 0);
	require_eq(ringpool_submit(pool, &pending, NULL), 0);
	require_lasts(ringpool_wait(&pending, A_WHILE), -ETIMEDOUT);
	require_lasts(ringpool_group_wait(pending.group, A_WHILE), -ETIMEDOUT);
	write_all(sockets.far, "x", 1);
	require_end(&pending, RINGPOOL_RAN, 1);
	require_eq(byte, 'x');

	require_eq(ringpool_group_destroy(pending.group), 0);
	close(sockets.near);
	close(sockets.far);
}

static void write_and_read_a_file(struct ringpool *pool)
{
	const size_t size = 256 << 10;
	char *written = random_bytes(size), *read = malloc(size);
	const int fd = scratch_file();

	for (int offload = 0; offload < 2; offload++) {
		struct ringpool_job job = {.flags = offload ? RINGPOOL_OFFLOAD : 0};

		ringpool_prep_write(&job, fd, written, size, 0);
		require_eq(ringpool_run(pool, &job), size);
		ringpool_prep_read(&job, fd, read, size, 0);
		require_eq(ringpool_run(pool, &job), size);
		require_eq(memcmp(written, read, size), 0);
	}
	close(fd);
	free(written);
	free(read);
}

TEST_EACH(io_and_sleeps_go_on_unharmed_under_the_signal, i, LENGTH(profilers))
{
	struct ringpool_options options = options_with(true);
	struct load load;

	options.on_worker_start = note_worker;
	handle(profilers[i].signal);
	load_start(&load, pool_from(options));

	const pthread_t signaller =
		thread_start(signal_every_worker, (void *)(intptr_t)profilers[i].signal);

	AWAIT(samples > 0);
	for (int round = 0; round < 5; round++) {
		wait_in_every_way(load.pool);
		in_task(load.pool, wait_in_every_way);
		write_and_read_a_file(load.pool);
		in_task(load.pool, write_and_read_a_file);
	}
	load_finish(&load);
	calm = true;
	thread_join(signaller);
}
