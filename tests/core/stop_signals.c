/* Ctrl-Z and `fg` interrupt every call that is blocked, in the kernel's threads too. No job
 * notices. */
#include "harness.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum wait {
	SPLICE_FROM_A_PIPE,
	SPLICE_FROM_A_SOCKET,
	SPLICE_TO_A_SOCKET,
	OPEN_TO_READ,
	OPEN_TO_WRITE,
	OPEN_TO_CREATE,
	OFFLOADED_READ,
	OFFLOADED_RECV,
	TERMINAL_READ,
	WAITS
};

static struct ringpool *pool;
static struct ringpool_job job;
static struct pair ends;
static size_t backlog;
static int dir;

/* Returns false if this system cannot wait in that way. */
static bool prep_wait(enum wait wait)
{
	static char byte;

	if (wait == SPLICE_FROM_A_PIPE || wait == SPLICE_FROM_A_SOCKET) {
		ends = wait == SPLICE_FROM_A_PIPE ? pipe_pair() : tcp_pair();
		ringpool_prep_splice(&job, ends.near, -1, pipe_pair().far, -1, 1, 0);
	} else if (wait == SPLICE_TO_A_SOCKET) {
		const struct pair source = pipe_pair();

		ends = socket_pair();
		backlog = fill_up(ends.near);
		write_all(source.far, "x", 1);
		ringpool_prep_splice(&job, source.near, -1, ends.near, -1, 1, 0);
	} else if (wait <= OPEN_TO_CREATE) {
		const int flags[] = {O_RDONLY, O_WRONLY, O_WRONLY | O_CREAT};

		dir = scratch_dir();
		require_eq(mkfifoat(dir, "fifo", 0600), 0);
		job.flags = wait == OPEN_TO_CREATE ? 0 : RINGPOOL_OFFLOAD;
		ringpool_prep_openat(&job, dir, "fifo", flags[wait - OPEN_TO_READ], 0600);
	} else if (wait == OFFLOADED_RECV) {
		ends = socket_pair();
		job.flags = RINGPOOL_OFFLOAD;
		ringpool_prep_recv(&job, ends.near, &byte, 1, 0);
	} else {
		ends = wait == TERMINAL_READ ? terminal_pair() : pipe_pair();
		job.flags = wait == TERMINAL_READ ? 0 : RINGPOOL_OFFLOAD;
		ringpool_prep_read(&job, ends.near, &byte, 1, -1);
	}
	return ends.near >= 0;
}

static void end_wait(enum wait wait)
{
	if (wait == SPLICE_TO_A_SOCKET)
		skip_bytes(ends.far, backlog);
	else if (wait >= OPEN_TO_READ && wait <= OPEN_TO_CREATE)
		require(openat(dir, "fifo", O_RDWR | O_CLOEXEC) >= 0);
	else
		write_all(ends.far, "x", 1);
}

/* A child plays the shell. It repeats, in case its first signal comes before the stop. A periodic
 * timer would not: newer kernels suspend one whose signal is ignored. */
static void stop_and_continue(void)
{
	const pid_t self = getpid(), shell = fork();

	require(shell >= 0);
	if (!shell) {
		do
			pause_ns(RINGPOOL_MS(2));
		while (kill(self, SIGCONT) == 0);
		_exit(0);
	}
	require_eq(raise(SIGSTOP), 0);
	require_eq(kill(shell, SIGKILL), 0);
	require_eq(waitpid(shell, NULL, 0), shell);
}

static int64_t run_job(void *arg UNUSED)
{
	return ringpool_run(pool, &job);
}

/* Returns the future to wait for. Nothing shows when a call has blocked, so there are several
 * stops, each after a pause. */
static struct ringpool_job *submit_and_stop(bool own_ring)
{
	static struct ringpool_job task;
	struct ringpool_job *future = own_ring ? &task : &job;

	pool = pool_from(homes_options(1));
	ringpool_prep_task(&task, run_job, NULL);
	require_eq(ringpool_submit(pool, future, NULL), 0);
	for (int stop = 0; stop < 3; stop++) {
		home_sleep(pool, RINGPOOL_MS(1));
		stop_and_continue();
	}
	home_barrier(pool, 1);
	if (ringpool_wait(future, 0) == 0)
		fail_at(__FILE__, __LINE__, "it has ended with %" PRId64, future->result);
	return future;
}

TEST_EACH(a_blocked_job_goes_on_after_a_stop, i, 2 * WAITS)
{
	const enum wait wait = i / 2;

	if (!prep_wait(wait))
		return;

	struct ringpool_job *future = submit_and_stop(i % 2);

	end_wait(wait);
	require_eq(ringpool_wait(future, hang_ns()), 0);
	require_eq(future->outcome, RINGPOOL_RAN);
	require(future->result > 0);
	pool_finish(pool);
}

TEST_EACH(a_cancel_after_a_stop_still_ends_it, wait, WAITS)
{
	if (!prep_wait(wait))
		return;
	require_eq(ringpool_cancel(submit_and_stop(false)), 0);
	require_end(&job, RINGPOOL_CANCELLED, -ECANCELED);
	pool_finish(pool);
}
