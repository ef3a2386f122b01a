/* Helper threads: their three sets, the cap on each, and their start and end. */
#include "faults.h"
#include "harness.h"
#include "held_calls.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

enum set {
	TRANSFERS,
	SYNCS,
	ENDLESS_WAITS,
	SETS
};

enum {
	CAP = RINGPOOL_MAX_HELPERS,
	EXTRA = 8
};

static struct ringpool *pool;
static struct gate gate;
static int dir;

/* A job that needs a helper. Unless it is an open, it has a file to itself. */
static struct call {
	struct ringpool_job job;
	enum set set;
	int file;
	int64_t result;
	char byte;
} calls[CAP + EXTRA];

static void start(void)
{
	pool = pool_from(homes_options(2));
	gate_init(&gate);
	dir = scratch_dir();
	require_eq(mkfifoat(dir, "held", 0600), 0);
	require_eq(mkfifoat(dir, "free", 0600), 0);
	require(openat(dir, "free", O_RDWR | O_CLOEXEC) >= 0);
}

static int new_program(void)
{
	static int count;
	char name[16];

	(void)snprintf(name, sizeof(name), "%d", count++);
	return openat(dir, name, O_CREAT | O_RDWR | O_CLOEXEC, 0700);
}

/* A held call blocks until release_calls(). `form` chooses among the set's operations. */
static void prep_call(struct call *call, enum set set, int form, bool held)
{
	struct ringpool_job *job = &call->job;

	call->set = set;
	call->result = set == TRANSFERS;
	if (set == ENDLESS_WAITS) {
		job->flags |= RINGPOOL_OFFLOAD;
		ringpool_prep_openat(job, dir, held ? "held" : "free", O_RDONLY, 0);
		return;
	}
	call->file = set == TRANSFERS && form % 3 == 1 ? new_program() : memory_file();
	if (held)
		hold_calls(call->file, &gate);
	if (set == SYNCS && form % 3 == 0) {
		ringpool_prep_fallocate(job, call->file, 0, 0, 1);
	} else if (set == SYNCS) {
		(form % 3 == 1 ? ringpool_prep_fsync : ringpool_prep_fdatasync)(job, call->file);
	} else if (form % 3 == 0) {
		ringpool_prep_write(job, call->file, "x", 1, -1);
	} else if (form % 3 == 1) {
		ringpool_prep_write(job, call->file, "x", 1, 0);
	} else {
		require_eq(pwrite(call->file, "x", 1, 0), 1);
		ringpool_prep_read(job, call->file, &call->byte, 1, -1);
	}
}

static void submit_calls(enum set set, int first, int count, bool held)
{
	for (int i = first; i < first + count; i++) {
		prep_call(&calls[i], set, i, held);
		require_eq(ringpool_submit_to(pool, 1 + i % 2, &calls[i].job, NULL), 0);
	}
}

static bool is_file(int fd, const struct statx *file)
{
	struct statx status;

	return statx(fd, "", AT_EMPTY_PATH, STATX_INO, &status) == 0 &&
	       status.stx_ino == file->stx_ino && status.stx_dev_major == file->stx_dev_major &&
	       status.stx_dev_minor == file->stx_dev_minor;
}

/* Helpers open and close descriptors meanwhile, so it looks twice, and with calls that
 * ThreadSanitizer does not watch. */
static int readers_of_held_fifo(void)
{
	struct statx fifo;
	int count = 0;

	require_eq(statx(dir, "held", 0, STATX_INO, &fifo), 0);
	for (int fd = 0; fd < 8 * CAP; fd++)
		count += is_file(fd, &fifo) &&
			 (fcntl(fd, F_GETFL) & (O_PATH | O_ACCMODE)) == O_RDONLY &&
			 is_file(fd, &fifo);
	return count;
}

/* An open passes no gate. So that it can be interrupted, its helper has a kernel thread make it, or
 * with epoll opens the FIFO at once and then waits. */
static int calls_begun(enum set set)
{
	if (set != ENDLESS_WAITS)
		return gate.arrived;
	return on_uring() ? kernel_threads() : readers_of_held_fifo();
}

static void await_begun(enum set set, int count)
{
	AWAIT(calls_begun(set) >= count);
}

static void release_calls(void)
{
	gate_open(&gate);
	require(openat(dir, "held", O_RDWR | O_CLOEXEC) >= 0);
}

static void require_done(struct call *call)
{
	require_eq(ringpool_wait(&call->job, hang_ns()), 0);
	require_eq(call->job.outcome, RINGPOOL_RAN);
	if (call->set == ENDLESS_WAITS)
		require_eq(close((int)call->job.result), 0);
	else
		require_eq(call->job.result, call->result);
}

static void run_one_of(enum set set)
{
	struct call call = {0};

	prep_call(&call, set, 0, false);
	require_eq(ringpool_submit_to(pool, 1, &call.job, NULL), 0);
	require_done(&call);
}

/* ---- The cap ---- */

/* Its form is one that would have made the file longer. */
static void require_ends_without_a_helper(enum set set, bool by_timeout)
{
	struct call call = {.job.timeout_ns = by_timeout ? RINGPOOL_MS(2) : 0};

	prep_call(&call, set, 0, false);
	require_eq(ringpool_submit_to(pool, 1, &call.job, NULL), 0);
	home_barrier(pool, 1);
	if (!by_timeout)
		require_eq(ringpool_cancel(&call.job), 0);
	require_end(&call.job, by_timeout ? RINGPOOL_EXPIRED : RINGPOOL_CANCELLED,
		    by_timeout ? -ETIMEDOUT : -ECANCELED);
	require(set == ENDLESS_WAITS || lseek(call.file, 0, SEEK_END) == 0);
}

/* Unlike an open, it needs only a helper of the last set. */
static void run_lingering_close(void)
{
	const struct linger linger = {.l_onoff = 1, .l_linger = 1};
	const int fd = tcp_pair().near;
	struct ringpool_job job = {0};

	require_eq(setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)), 0);
	ringpool_prep_close(&job, fd);
	require_eq(ringpool_submit_to(pool, 1, &job, NULL), 0);
	require_end(&job, RINGPOOL_RAN, 0);
}

static void fill_set(enum set set, bool extras_held)
{
	start();
	submit_calls(set, 0, CAP, true);
	await_begun(set, CAP);
	submit_calls(set, CAP, EXTRA, extras_held);
}

TEST_EACH(at_the_cap_jobs_wait_and_the_other_sets_go_on, set, SETS)
{
	struct ringpool_job quick = {0};
	struct statx status;

	fill_set(set, false);
	require_ends_without_a_helper(set, false);
	require_ends_without_a_helper(set, true);
	require_eq(calls_begun(set), CAP);
	if (set != ENDLESS_WAITS) /* A helper of the first set looks at each path, too. */
		require_eq(helper_threads(), CAP);

	if (set != TRANSFERS)
		run_one_of(TRANSFERS);
	if (set != SYNCS)
		run_one_of(SYNCS);
	if (set != ENDLESS_WAITS)
		run_lingering_close();
	if (set != TRANSFERS ||
	    on_uring()) { /* With epoll, this needs a helper of the first set. */
		ringpool_prep_statx(&quick, dir, ".", 0, STATX_SIZE, &status);
		require_eq(ringpool_submit(pool, &quick, NULL), 0);
		require_end(&quick, RINGPOOL_RAN, 0);
	}
	for (int i = 0; i < LENGTH(calls); i++)
		require_eq(ringpool_wait(&calls[i].job, 0), -ETIMEDOUT);

	release_calls();
	for (int i = 0; i < LENGTH(calls); i++)
		require_done(&calls[i]);
	pool_finish(pool);
}

/* The extra calls are held too, since one may get the helper of an open that has been cancelled. */
TEST_EACH(shutdown_now_ends_the_jobs_that_wait_for_a_helper, set, SETS)
{
	fill_set(set, true);
	ringpool_shutdown_now(pool);
	for (int i = set == ENDLESS_WAITS ? 0 : CAP; i < LENGTH(calls); i++)
		require_end(&calls[i].job, RINGPOOL_CANCELLED, -ECANCELED);
	release_calls();
	for (int i = 0; i < CAP && set != ENDLESS_WAITS; i++)
		require_done(&calls[i]);
	pool_finish(pool);
}

TEST(a_wait_that_is_interrupted_makes_room_for_the_next)
{
	fill_set(ENDLESS_WAITS, false);
	require_eq(ringpool_cancel(&calls[0].job), 0);
	require_end(&calls[0].job, RINGPOOL_CANCELLED, -ECANCELED);
	for (int i = CAP; i < LENGTH(calls); i++)
		require_done(&calls[i]);
	ringpool_shutdown_now(pool);
	pool_finish(pool);
}

/* ---- Calls that have begun ---- */

enum ending {
	BY_CANCEL,
	BY_CLOSE,
	BY_SHUTDOWN_NOW,
	BY_TIMEOUT,
	ENDINGS
};

TEST_EACH(a_call_on_a_file_that_has_begun_keeps_its_result, i, 2 * ENDINGS)
{
	const enum ending ending = i / 2;
	struct ringpool_job *job = &calls[0].job, closer = {0};

	start();
	prep_call(&calls[0], i % 2 ? SYNCS : TRANSFERS, 0, true);

	/* On a busy machine the first timeouts may pass before a helper has it. */
	for (uint64_t timeout = RINGPOOL_MS(5); !gate.arrived; timeout *= 2) {
		job->timeout_ns = ending == BY_TIMEOUT ? timeout : 0;
		require_eq(ringpool_submit_to(pool, 1, job, NULL), 0);
		AWAIT(gate.arrived || ringpool_wait(job, 0) == 0);
	}
	if (ending == BY_CANCEL)
		require_eq(ringpool_cancel(job), 0);
	if (ending == BY_CLOSE) {
		ringpool_prep_close(&closer, calls[0].file);
		require_eq(ringpool_submit_to(pool, 1, &closer, NULL), 0);
	}
	home_sleep(pool, job->timeout_ns);
	if (ending == BY_SHUTDOWN_NOW)
		ringpool_shutdown_now(pool);
	require_eq(ringpool_wait(job, RINGPOOL_MS(5)), -ETIMEDOUT);
	require_eq(gate.arrived, 1); /* The close has not overtaken it. */
	release_calls();
	require_done(&calls[0]);
	pool_finish(pool);
}

/* The cancel comes at any moment from before the helper has started to after it has blocked. */
TEST_EACH(an_endless_wait_is_interrupted_whenever_the_end_comes, by_timeout, 2)
{
	struct ringpool_job *job = &calls[0].job;
	uint32_t seed = 1;

	start();
	prep_call(&calls[0], ENDLESS_WAITS, 0, true);
	for (int round = 0; round < 100; round++) {
		const uint64_t delay = 1 + next_random(&seed) % 200000;

		job->timeout_ns = by_timeout ? delay : 0;
		require_eq(ringpool_submit_to(pool, 1, job, NULL), 0);
		if (!by_timeout) {
			spin_ns(delay);
			require_eq(ringpool_cancel(job), 0);
		}
		require_end(job, by_timeout ? RINGPOOL_EXPIRED : RINGPOOL_CANCELLED,
			    by_timeout ? -ETIMEDOUT : -ECANCELED);
	}

	/* No reader is left behind. */
	require_eq(openat(dir, "held", O_WRONLY | O_NONBLOCK), -1);
	require_eq(errno, ENXIO);
	pool_finish(pool);
}

static void run_calls_on_files(struct ringpool *same_pool UNUSED)
{
	for (int i = 0; i < 6; i++) {
		prep_call(&calls[i], i % 2 ? SYNCS : TRANSFERS, i / 2, false);
		require_eq(ringpool_run(pool, &calls[i].job), calls[i].result);
	}
}

static struct gate open_gate;

/* It holds up the home, which therefore cannot look for helpers that are stuck. */
static void await_next_read(struct ringpool_job *job UNUSED, int64_t result UNUSED)
{
	static int reads = 1;

	reads++;
	AWAIT(open_gate.arrived == reads);
}

static void submit_read_and_await_it(struct ringpool *same_pool UNUSED)
{
	static struct ringpool_job nop;

	require_eq(ringpool_submit(pool, &calls[1].job, NULL), 0);
	ringpool_prep_nop(&nop);
	require_eq(ringpool_submit(pool, &nop, await_next_read), 0);
}

TEST(once_a_read_is_found_stuck_later_ones_start_at_once)
{
	const int file = memory_file();

	pretend_swap(true);
	start();
	write_all(file, "x", 1);
	hold_calls(file, &gate);
	ringpool_prep_read(&calls[0].job, file, &calls[0].byte, 1, 0);
	require_eq(ringpool_submit_to(pool, 1, &calls[0].job, NULL), 0);
	AWAIT(gate.arrived == 1);

	gate_init(&open_gate);
	gate_open(&open_gate);
	hold_calls(file, &open_gate);
	ringpool_prep_read(&calls[1].job, file, &calls[1].byte, 1, 0);
	require_eq(ringpool_submit_to(pool, 1, &calls[1].job, NULL), 0);
	require_end(&calls[1].job, RINGPOOL_RAN, 1);
	for (int i = 0; i < 20; i++) {
		in_callback(pool, 1, submit_read_and_await_it);
		require_end(&calls[1].job, RINGPOOL_RAN, 1);
		home_barrier(pool, 1);
	}
	gate_open(&gate);
	require_end(&calls[0].job, RINGPOOL_RAN, 1);
	pool_finish(pool);
}

static atomic_bool has_read_enough;

static void read_on(struct ringpool_job *job, int64_t result)
{
	require_eq(result, 1);
	if (!has_read_enough)
		require_eq(ringpool_submit(pool, job, read_on), 0);
}

/* The reads overlap, so the home never forgets the descriptor. */
TEST(a_home_reads_from_tmpfs_itself_only_while_there_is_no_swap)
{
	const int file = memory_file();

	start();
	write_all(file, "x", 1);
	for (int i = 0; i < 64; i++) {
		ringpool_prep_read(&calls[i].job, file, &calls[i].byte, 1, 0);
		require_eq(ringpool_submit_to(pool, 1, &calls[i].job, read_on), 0);
	}
	AWAIT(crew_stats(pool, RINGPOOL_IO_CREW).accepted > 1000);
	require_eq(helper_threads(), 0);

	pretend_swap(true);
	AWAIT(helper_threads() > 0);
	has_read_enough = true;
	pool_finish(pool);
}

TEST(a_task_makes_its_calls_on_files_itself)
{
	start();
	in_task(pool, run_calls_on_files);
	require_eq(helper_threads(), 0);
	pool_finish(pool);
}

/* ---- Starting and ending ---- */

TEST(helpers_start_on_demand_retire_when_idle_and_come_back)
{
	start();
	require_eq(helper_threads(), 0);
	submit_calls(ENDLESS_WAITS, 0, 4, true);
	await_begun(ENDLESS_WAITS, 4);
	submit_calls(TRANSFERS, 4, 4, true);
	submit_calls(SYNCS, 8, 4, true);
	await_begun(SYNCS, 8);
	release_calls();
	for (int i = 0; i < 12; i++)
		require_done(&calls[i]);
	AWAIT(helper_threads() == 0);
	for (int set = 0; set < SETS; set++)
		run_one_of(set);
	pool_finish(pool);
}

TEST_EACH(one_call_after_another_needs_few_helpers, set, SETS)
{
	start();
	for (int i = 0; i < 50; i++)
		run_one_of(set);
	require(helper_threads() <= 10);
	pool_finish(pool);
}

TEST_EACH(nothing_is_lost_while_no_helper_can_start, set, SETS)
{
	start();
	fault_after(FAULT_THREAD, 0, FOR_GOOD, EAGAIN);
	submit_calls(set, 0, EXTRA, false);
	AWAIT(fault_hits(FAULT_THREAD) > 0);
	require_ends_without_a_helper(set, false);
	require_ends_without_a_helper(set, true);
	faults_stop();
	for (int i = 0; i < EXTRA; i++)
		require_done(&calls[i]);
	pool_finish(pool);
}

/* Not for an open, which needs a helper of two sets. */
TEST_EACH(one_helper_serves_all_while_no_second_can_start, set, ENDLESS_WAITS)
{
	start();
	fault_after(FAULT_THREAD, 1, FOR_GOOD, EAGAIN);
	submit_calls(set, 0, 1, true);
	await_begun(set, 1);
	submit_calls(set, 1, EXTRA, false);
	AWAIT(fault_hits(FAULT_THREAD) > 0);
	release_calls();
	for (int i = 0; i <= EXTRA; i++)
		require_done(&calls[i]);
	pool_finish(pool);
}

TEST_EACH(destroy_does_not_wait_for_a_helper_that_cannot_start, set, SETS)
{
	start();
	fault_after(FAULT_THREAD, 0, FOR_GOOD, EAGAIN);
	submit_calls(set, 0, EXTRA, false);
	AWAIT(fault_hits(FAULT_THREAD) > 0);
	require_eq(ringpool_destroy(pool, 0), -ETIMEDOUT);
	for (int i = 0; i < EXTRA; i++)
		require_eq(calls[i].job.outcome, RINGPOOL_CANCELLED);
}

static void *destroy_pool(void *arg UNUSED)
{
	const int err = ringpool_destroy(pool, 0);

	require(err == 0 || err == -ETIMEDOUT);
	return NULL;
}

/* A thread that has been joined may still be listed for a moment, but not as asleep. */
TEST_EACH(destroy_leaves_no_helper_and_no_descriptor, i, 2 * SETS)
{
	const enum set set = i / 2;
	const bool busy = i % 2;
	const int before_pool = open_descriptors();

	pool = pool_from(homes_options(2));

	const int of_a_pool = open_descriptors() - before_pool;

	pool_finish(pool);
	start();
	for (int call = 0; call < EXTRA; call++)
		prep_call(&calls[call], set, call, busy);

	const int descriptors = open_descriptors() - of_a_pool;

	for (int call = 0; call < EXTRA; call++)
		require_eq(ringpool_submit_to(pool, 1, &calls[call].job, NULL), 0);
	for (int call = 0; call < EXTRA && !busy; call++)
		require_done(&calls[call]);
	if (busy)
		await_begun(set, EXTRA);

	const pthread_t destroyer = thread_start(destroy_pool, NULL);

	pause_ns(RINGPOOL_MS(5)); /* A destroy that does not wait gets the time to show it. */
	gate_open(&gate);
	thread_join(destroyer);
	require(!thread_sleeps("ringpool-"));
	AWAIT(threads_named("ringpool-") == 0);
	require_eq(open_descriptors(), descriptors);
	for (int call = 0; call < EXTRA; call++)
		require_eq(calls[call].job.outcome,
			   busy && set == ENDLESS_WAITS ? RINGPOOL_CANCELLED : RINGPOOL_RAN);
}

/* The signal would end the process, on any thread that let it in. */
TEST_EACH(a_helper_takes_no_signal_of_the_hosts, set, SETS)
{
	sigset_t signals;

	start();
	submit_calls(set, 0, 1, true);
	await_begun(set, 1);
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	require_eq(pthread_sigmask(SIG_BLOCK, &signals, NULL), 0);
	require_eq(kill(getpid(), SIGUSR1), 0);
	release_calls();
	require_done(&calls[0]);
	pool_finish(pool);
	require_eq(sigtimedwait(&signals, NULL, &(struct timespec){0}), SIGUSR1);
}
