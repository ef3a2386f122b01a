/* Promise 10, for IO: a slow disk, a stuck terminal or a slow close holds up only its own job. */
#include "harness.h"
#include "held_calls.h"

#include <fcntl.h>
#include <sys/stat.h>

static struct ringpool *pool;
static struct gate gate;

static void require_runs(struct ringpool_job *job, int64_t result)
{
	require_eq(ringpool_submit_to(pool, 1, job, NULL), 0);
	require_end(job, RINGPOOL_RAN, result);
}

/* Most of them need one of the kernel's threads. */
static void require_quick_calls_go_on(void)
{
	const int dir = scratch_dir(), file = scratch_file();
	struct ringpool_job job = {0};
	struct statx status;

	ringpool_prep_statx(&job, dir, ".", 0, STATX_SIZE, &status);
	require_runs(&job, 0);
	ringpool_prep_mkdirat(&job, dir, "a", 0700);
	require_runs(&job, 0);
	ringpool_prep_renameat(&job, dir, "a", dir, "b", 0);
	require_runs(&job, 0);
	ringpool_prep_unlinkat(&job, dir, "b", AT_REMOVEDIR);
	require_runs(&job, 0);
	ringpool_prep_write(&job, file, "x", 1, 0);
	require_runs(&job, 1);
	ringpool_prep_close(&job, socket_pair().near);
	require_runs(&job, 0);
}

/* ---- Many at once ---- */

enum {
	SLOW_JOBS = 80 /* more than either set of the kernel's threads */
};

static struct ringpool_job slow[SLOW_JOBS];

TEST_EACH(quick_calls_do_not_wait_behind_a_slow_disk, call, 3)
{
	pool = pool_from(homes_options(1));
	gate_init(&gate);
	for (int i = 0; i < SLOW_JOBS; i++) {
		const int file = memory_file();

		hold_calls(file, &gate);
		if (call == 2)
			ringpool_prep_fallocate(&slow[i], file, 0, 0, 1);
		else
			(call ? ringpool_prep_fdatasync : ringpool_prep_fsync)(&slow[i], file);
		require_eq(ringpool_submit_to(pool, 1, &slow[i], NULL), 0);
	}
	AWAIT(gate.arrived == SLOW_JOBS);
	require_quick_calls_go_on();
	gate_open(&gate);
	for (int i = 0; i < SLOW_JOBS; i++)
		require_end(&slow[i], RINGPOOL_RAN, 0);
	pool_finish(pool);
}

TEST_EACH(quick_calls_do_not_wait_behind_opens_of_a_fifo, creates, 2)
{
	const int dir = scratch_dir();

	pool = pool_from(homes_options(1));
	require_eq(mkfifoat(dir, "fifo", 0600), 0);
	for (int i = 0; i < SLOW_JOBS; i++) {
		slow[i].flags = creates ? 0 : RINGPOOL_OFFLOAD;
		ringpool_prep_openat(&slow[i], dir, "fifo", creates ? O_WRONLY | O_CREAT : O_RDONLY,
				     0600);
		require_eq(ringpool_submit_to(pool, 1, &slow[i], NULL), 0);
	}
	home_sleep(pool, RINGPOOL_MS(5));
	require_quick_calls_go_on();
	require(openat(dir, "fifo", O_RDWR | O_CLOEXEC) >= 0);
	pool_finish(pool);
	for (int i = 0; i < SLOW_JOBS; i++)
		require(slow[i].result > 0);
}

/* ---- Terminals ---- */

enum {
	SCREENFULS = 256 << 10 /* far more than a terminal holds */
};

enum ending {
	BY_TIMEOUT,
	BY_CANCEL,
	BY_CLOSE,
	BY_SHUTDOWN_NOW,
	BY_A_READER,
	ENDINGS
};

TEST_EACH(a_write_to_a_terminal_that_nobody_reads_holds_up_only_itself, variant, 3 * ENDINGS)
{
	static char copy[SCREENFULS];
	const enum ending ending = variant / 3;
	const struct pair ends = terminal_pair();
	struct ringpool_job *job = &slow[0], closer = {0};

	if (ends.near < 0)
		return;

	char *text = random_bytes(SCREENFULS);
	const struct iovec halves[] = {{text, 100}, {text + 100, SCREENFULS - 100}};

	pool = pool_from(homes_options(1));
	require_eq(fcntl(ends.near, F_SETFL, variant % 3 == 2 ? O_NONBLOCK : 0), 0);
	job->flags = RINGPOOL_WAITALL;
	job->timeout_ns = ending == BY_TIMEOUT ? RINGPOOL_MS(10) : 0;
	if (variant % 3 == 1)
		ringpool_prep_writev(job, ends.near, halves, LENGTH(halves), -1);
	else
		ringpool_prep_write(job, ends.near, text, SCREENFULS, -1);
	require_eq(ringpool_submit_to(pool, 1, job, NULL), 0);
	AWAIT(unread_bytes(ends.far) > 0 || ringpool_wait(job, 0) == 0);
	require_quick_calls_go_on();
	require_eq(fcntl(ends.near, F_GETFL) & O_NONBLOCK, variant % 3 == 2 ? O_NONBLOCK : 0);

	if (ending == BY_CANCEL)
		require_eq(ringpool_cancel(job), 0);
	if (ending == BY_SHUTDOWN_NOW)
		ringpool_shutdown_now(pool);
	if (ending == BY_CLOSE) {
		ringpool_prep_close(&closer, ends.near);
		require_runs(&closer, 0);
	}
	if (ending == BY_A_READER) {
		read_all(ends.far, copy, SCREENFULS);
		require_end(job, RINGPOOL_RAN, SCREENFULS);
	} else {
		require_end(job, ending == BY_TIMEOUT ? RINGPOOL_EXPIRED : RINGPOOL_CANCELLED,
			    ending == BY_TIMEOUT ? -ETIMEDOUT : -ECANCELED);
		read_all(ends.far, copy, job->transferred);
		require_eq(unread_bytes(ends.far), 0);
	}
	require_eq(memcmp(copy, text, job->transferred), 0);
	pool_finish(pool);
	free(text);
}

static void write_to_a_stuck_terminal(struct ringpool *same_pool)
{
	static const char text[SCREENFULS];
	struct ringpool_job job = {.flags = RINGPOOL_WAITALL, .timeout_ns = RINGPOOL_MS(5)};
	const struct pair ends = terminal_pair();

	ringpool_prep_write(&job, ends.near, text, sizeof(text), -1);
	if (ends.near >= 0)
		require_eq(ringpool_run(same_pool, &job), -ETIMEDOUT);
}

TEST(a_timeout_frees_a_task_from_a_terminal_that_nobody_reads)
{
	with_default_pool(write_to_a_stuck_terminal, true);
}

/* What a home knows of a descriptor lasts while any job uses it, but the flag can change. */
TEST(a_terminal_that_loses_o_nonblock_while_a_job_waits_does_not_hold_up_the_home)
{
	static char text[SCREENFULS], key;
	const struct pair ends = terminal_pair();

	if (ends.near < 0)
		return;
	pool = pool_from(homes_options(1));
	require_eq(fcntl(ends.near, F_SETFL, O_NONBLOCK), 0);
	ringpool_prep_read(&slow[0], ends.near, &key, 1, -1);
	require_eq(ringpool_submit_to(pool, 1, &slow[0], NULL), 0);
	home_barrier(pool, 1);

	require_eq(fcntl(ends.near, F_SETFL, 0), 0);
	ringpool_prep_write(&slow[1], ends.near, text, SCREENFULS, -1);
	require_eq(ringpool_submit_to(pool, 1, &slow[1], NULL), 0);
	AWAIT(unread_bytes(ends.far) > 0);
	require_quick_calls_go_on();
	ringpool_shutdown_now(pool);
	pool_finish(pool);
}

/* ---- Closes ---- */

TEST_EACH(the_home_goes_on_during_the_last_close_of_a_large_nameless_file, in_memory, 2)
{
	const int file = in_memory ? memory_file() : scratch_file();

	/* Of a file system that cannot reserve space, there is nothing to learn quickly. */
	if (fallocate(file, 0, 0, 32 << 20) != 0)
		return;
	pool = pool_from(homes_options(1));
	gate_init(&gate);
	hold_calls(file, &gate);
	ringpool_prep_close(&slow[0], file);
	require_eq(ringpool_submit_to(pool, 1, &slow[0], NULL), 0);
	AWAIT(gate.arrived == 1);
	require_quick_calls_go_on();
	require_eq(ringpool_wait(&slow[0], 0), -ETIMEDOUT);
	gate_open(&gate);
	require_end(&slow[0], RINGPOOL_RAN, 0);
	require_eq(fcntl(file, F_GETFD), -1);
	pool_finish(pool);
}

TEST(quick_calls_do_not_wait_behind_lingering_closes)
{
	const struct linger an_hour = {.l_onoff = 1, .l_linger = 3600};
	struct pair ends[SLOW_JOBS];
	size_t backlogs[SLOW_JOBS];

	pool = pool_from(homes_options(1));
	for (int i = 0; i < SLOW_JOBS; i++) {
		ends[i] = tcp_pair();
		require_eq(
			setsockopt(ends[i].near, SOL_SOCKET, SO_SNDBUF, &(int){65536}, sizeof(int)),
			0);
		require_eq(
			setsockopt(ends[i].near, SOL_SOCKET, SO_LINGER, &an_hour, sizeof(an_hour)),
			0);
		backlogs[i] = fill_up(ends[i].near);
		ringpool_prep_close(&slow[i], ends[i].near);
		require_eq(ringpool_submit_to(pool, 1, &slow[i], NULL), 0);
	}
	home_sleep(pool, RINGPOOL_MS(5));
	require_quick_calls_go_on();
	for (int i = 0; i < SLOW_JOBS; i++) {
		skip_bytes(ends[i].far, backlogs[i]);
		require_eq(read(ends[i].far, &(char){0}, 1), 0);
		close(ends[i].far);
	}
	for (int i = 0; i < SLOW_JOBS; i++)
		require_end(&slow[i], RINGPOOL_RAN, 0);
	pool_finish(pool);
}
