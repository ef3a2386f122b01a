/* Whichever call fails, nothing leaks or hangs and no job is lost. Leaks of memory show under
 * AddressSanitizer. */
#include "faults.h"

#include "callers.h"

#include <fcntl.h>
#include <sys/socket.h>

static const int usual_error[] = {
	[FAULT_ALLOCATION] = ENOMEM,
	[FAULT_THREAD] = EAGAIN,
	[FAULT_EVENTFD] = EMFILE,
	[FAULT_RING] = ENOMEM,
};

static bool succeeds(int err)
{
	require(err == 0 || err == -ENOMEM || err == -EMFILE || err == -EAGAIN);
	return !err;
}

static int64_t meet_two_others(void *counter)
{
	atomic_int *arrived = counter;

	++*arrived;
	AWAIT(*arrived == 3);
	return 0;
}

static void grow_both_crews(struct ringpool *pool)
{
	struct ringpool_options options;

	require_eq(ringpool_get_options(pool, &options), 0);
	options.tasks.max_workers = options.io.max_workers = 3;
	while (!succeeds(ringpool_reconfigure(pool, &options)))
		require_text(ringpool_last_error(), "memory");

	struct ringpool_job tasks[3] = {0};
	struct probe far = {0};
	atomic_int arrived = 0;

	for (int i = 0; i < LENGTH(tasks); i++) {
		ringpool_prep_task(&tasks[i], meet_two_others, &arrived);
		require_eq(ringpool_submit(pool, &tasks[i], NULL), 0);
	}
	ringpool_prep_nop(&far.job);
	require_eq(ringpool_submit_to(pool, 3, &far.job, probe_done), 0);
	require_probe(&far, RINGPOOL_RAN, 0);
	require_eq(far.home, 3);
	pool_settle(pool);
}

static void execute_past_a_slab(struct ringpool *pool)
{
	atomic_int runs = 0;
	int accepted = 0;

	for (int i = 0; i < 1100; i++)
		accepted += succeeds(ringpool_execute(pool, count_call, &runs));
	pool_settle(pool);
	require_eq(runs, accepted);
}

static void use_a_group_and_an_inbox(struct ringpool *pool)
{
	struct probe probe = {0};

	while (!succeeds(ringpool_group_create(&probe.job.group)))
		require(!probe.job.group);
	while (!succeeds(ringpool_inbox_create(&probe.job.inbox)))
		require(!probe.job.inbox);
	ringpool_prep_nop(&probe.job);
	require_eq(ringpool_submit(pool, &probe.job, probe_done), 0);
	AWAIT(ringpool_inbox_drain(probe.job.inbox, 1) == 1);
	require_eq(ringpool_group_destroy(probe.job.group), 0);
	require_eq(ringpool_inbox_destroy(probe.job.inbox), 0);
}

/* Enough descriptors for a worker's index of them to grow. */
static void close_under_many_polls(struct ringpool *pool)
{
	static struct ringpool_job polls[150];
	struct ringpool_job closing = {0};
	const struct pair pipe = pipe_pair();
	int fds[LENGTH(polls)];

	for (int i = 0; i < LENGTH(polls); i++) {
		fds[i] = fcntl(pipe.near, F_DUPFD_CLOEXEC, 0);
		ringpool_prep_poll(&polls[i], fds[i], POLLIN);
		require_eq(ringpool_submit_to(pool, 1, &polls[i], NULL), 0);
	}
	for (int i = 0; i < LENGTH(polls); i++) {
		ringpool_prep_close(&closing, fds[i]);
		require_eq(ringpool_run(pool, &closing), 0);
		require_end(&polls[i], RINGPOOL_CANCELLED, -ECANCELED);
	}
	close(pipe.near);
	close(pipe.far);
}

static void expect_hello(struct ringpool_job *job UNUSED, void *bytes, size_t size)
{
	require(size == 5 && memcmp(bytes, "hello", size) == 0);
}

static void receive_a_stream(struct ringpool *pool)
{
	const struct pair pair = socket_pair();
	struct ringpool_job stream = {0};

	write_all(pair.far, "hello", 5);
	close(pair.far);
	ringpool_prep_recv_stream(&stream, pair.near, expect_hello);
	require_eq(ringpool_submit(pool, &stream, NULL), 0);
	require_end(&stream, RINGPOOL_RAN, 0);
	require_eq(stream.transferred, 5);
	close(pair.near);
}

static void live_a_whole_life(int report_fd)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 2000);
	struct ringpool *pool;
	char *metrics;

	options.io.max_workers = 1;
	options.report_fd = report_fd;
	if (!succeeds(ringpool_create(&pool, &options))) {
		require(!pool && *ringpool_last_error());
		return;
	}
	grow_both_crews(pool);
	execute_past_a_slab(pool);
	use_a_group_and_an_inbox(pool);
	close_under_many_polls(pool);
	receive_a_stream(pool);
	ringpool_request_report(pool);
	while (ringpool_format_metrics(&pool, 1, &metrics) == -ENOMEM)
		require(!metrics);
	require(strncmp(metrics, "# HELP", 6) == 0);
	require_eq(count_text(metrics, "\n# TYPE "), count_text(metrics, "# HELP "));
	require_text(metrics, "# TYPE ringpool_run_seconds histogram\n");
	free(metrics);
	succeeds(ringpool_report(pool, report_fd));
	pool_finish(pool);
}

/* Once alone, and once with the next calls failing too. */
TEST_EACH(the_nth_call_fails_for_every_n, i, 2 * LENGTH(usual_error))
{
	const enum fault fault = i / 2;
	const int report_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	const int descriptors = open_descriptors();
	uint64_t n = 0, hits;

	do {
		hits = fault_hits(fault);
		fault_after(fault, n++, i % 2 ? 3 : 1, usual_error[fault]);
		live_a_whole_life(report_fd);
		faults_stop();
		require_eq(open_descriptors(), descriptors);
		AWAIT(threads_named("ringpool-") == 0);
	} while (fault_hits(fault) > hits);
	require(n > 7); /* a supervisor and six workers */
}

/* More futures than ringpool_wait_any() can wait for without allocating. */
static void acquire_many(struct ringpool *pool)
{
	struct ringpool_job jobs[12] = {0}, *entries[LENGTH(jobs)];
	struct ringpool_semaphore *semaphore;
	int index;

	while (!succeeds(ringpool_semaphore_create(&semaphore, 0)))
		require(!semaphore);
	for (int i = 0; i < LENGTH(jobs); i++) {
		entries[i] = &jobs[i];
		ringpool_prep_acquire(&jobs[i], semaphore, 1);
		require_eq(ringpool_submit_to(pool, 1, &jobs[i], NULL), 0);
	}
	while ((index = ringpool_wait_any(entries, LENGTH(entries), 1000)) == -ENOMEM)
		continue;
	require_eq(index, -ETIMEDOUT);
	require_eq(ringpool_semaphore_release(semaphore, LENGTH(jobs)), 0);
	for (int i = 0; i < LENGTH(jobs); i++)
		require_end(&jobs[i], RINGPOOL_RAN, 0);
	require_eq(ringpool_semaphore_destroy(semaphore), 0);
}

static atomic_int fibers_done;

static void acquire_in_fiber(void *gate)
{
	require_eq(gate_fiber(gate), GATE_PASSED);
	acquire_many(ringpool_current());
	fibers_done++;
}

static int64_t spawn_another(void *gate)
{
	while (!succeeds(ringpool_spawn(ringpool_current(), 1, acquire_in_fiber, gate)))
		require(*ringpool_last_error());
	return 0;
}

static void live_with_fibers(struct ringpool *pool, int report_fd)
{
	struct ringpool_job fiber = {0};
	struct gate gate;

	fibers_done = 0;
	gate_init(&gate);
	ringpool_prep_fiber(&fiber, spawn_another, &gate);
	for (int i = 0; i < 2; i++)
		while (!succeeds(ringpool_run(pool, &fiber)))
			require(fiber.outcome == 0 && *ringpool_last_error());
	AWAIT(gate.arrived == 2);
	succeeds(ringpool_report(pool, report_fd));
	gate_open(&gate);
	acquire_many(pool);
	pool_finish(pool);
	require_eq(fibers_done, 2);
	close(gate.fd);
}

/* Allocations and guards; alone and three in a row; with either kind of guard. */
TEST_EACH(the_nth_call_fails_for_fibers_semaphores_and_waits, i, 8)
{
	const enum fault fault = i % 2 ? FAULT_GUARD : FAULT_ALLOCATION;
	const int report_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	uint64_t n = 0, hits;

	if (i / 4)
		pretend_old_guards();
	do {
		struct ringpool *pool = pool_from(homes_options(1));

		hits = fault_hits(fault);
		fault_after(fault, n++, i / 2 % 2 ? 3 : 1, ENOMEM);
		live_with_fibers(pool, report_fd);
		faults_stop();
	} while (fault_hits(fault) > hits);
	require(n > 3); /* three fibers at once */
}

TEST_CREWS(queued_jobs_run_when_threads_can_start_again, crew)
{
	struct ringpool *pool = pool_from(sized_options(crew, 4, 4));
	struct ringpool_job jobs[8] = {0};
	struct gate gate;

	gate_init(&gate);
	fault_after(FAULT_THREAD, 0, FOR_GOOD, EAGAIN);
	submit_gated(pool, crew, &gate, jobs, LENGTH(jobs));
	AWAIT(crew_stats(pool, crew).start_failures > 6);
	require_eq(crew_stats(pool, crew).workers, 1);

	faults_stop();
	AWAIT(crew_stats(pool, crew).running == 4);
	gate_open(&gate);
	for (int i = 0; i < LENGTH(jobs); i++)
		require_end(&jobs[i], RINGPOOL_RAN, GATE_PASSED);

	const struct ringpool_crew_stats stats = crew_stats(pool, crew);

	require_eq(stats.workers, 4);
	require_eq(stats.workers_started, 4);
	require_eq(stats.start_failures, fault_hits(FAULT_THREAD));
	pool_finish(pool);
}

/* Both would go to a helper. */
TEST(without_threads_a_close_goes_through_and_a_sync_waits)
{
	struct ringpool *pool = pool_from(homes_options(1));
	const int large = scratch_file(), synced = scratch_file();
	struct ringpool_job closing = {0}, sync = {0};

	require_eq(ftruncate(large, 64 << 20), 0);
	home_barrier(pool, 1);
	fault_after(FAULT_THREAD, 0, FOR_GOOD, EAGAIN);
	ringpool_prep_fsync(&sync, synced);
	require_eq(ringpool_submit(pool, &sync, NULL), 0);
	ringpool_prep_close(&closing, large);
	require_eq(ringpool_submit(pool, &closing, NULL), 0);
	require_end(&closing, RINGPOOL_RAN, 0);
	require(fault_hits(FAULT_THREAD) > 0);
	require_eq(lseek(large, 0, SEEK_CUR), -1);

	faults_stop();
	require_end(&sync, RINGPOOL_RAN, 0);
	pool_finish(pool);
}

TEST(a_home_that_gets_no_ring_keeps_no_descriptor)
{
	struct ringpool *pool = pool_from(sized_options(RINGPOOL_IO_CREW, 2, 0));
	const int descriptors = open_descriptors();
	struct ringpool_job job = {0};

	fault_after(FAULT_RING, 0, FOR_GOOD, ENOMEM);
	ringpool_prep_nop(&job);
	require_eq(ringpool_submit_to(pool, 2, &job, NULL), 0);
	AWAIT(crew_stats(pool, RINGPOOL_IO_CREW).start_failures);
	AWAIT(open_descriptors() == descriptors);
	faults_stop();
	require_end(&job, RINGPOOL_RAN, 0);
	pool_finish(pool);
}

static const int enter_errors[] = {EINTR, EAGAIN, EBUSY, ENOMEM, SHORT_SUBMIT};

TEST_EACH(every_other_enter_fails, i, LENGTH(enter_errors))
{
	struct load load;

	fault_sometimes(FAULT_ENTER, 2, enter_errors[i]);
	load_start(&load, pool_from(homes_options(2)));
	while (fault_hits(FAULT_ENTER) < 500)
		load_await_progress(&load);
	load_finish(&load);
}

/* More jobs than the submission queue holds, some of which are cancelled while they wait for it. */
TEST_EACH(a_ring_that_takes_nothing_for_a_while_loses_nothing, i, LENGTH(enter_errors) - 1)
{
	static struct ringpool_job jobs[1000];
	static uint16_t numbers[LENGTH(jobs)];
	struct ringpool *pool = pool_default();
	const struct pair pipe = pipe_pair();

	fault_after(FAULT_ENTER, 0, FOR_GOOD, enter_errors[i]);
	for (int n = 0; n < LENGTH(jobs); n++) {
		numbers[n] = (uint16_t)n;
		ringpool_prep_write(&jobs[n], pipe.far, &numbers[n], sizeof(*numbers), -1);
		require_eq(ringpool_submit_to(pool, 1, &jobs[n], NULL), 0);
		if (n % 7 == 0)
			ringpool_cancel(&jobs[n]);
	}

	const uint64_t hits = fault_hits(FAULT_ENTER);

	AWAIT(fault_hits(FAULT_ENTER) > hits + 10);
	faults_stop();
	pool_settle(pool);
	close(pipe.far);

	bool written[LENGTH(jobs)] = {0};

	for (uint16_t n; read(pipe.near, &n, sizeof(n)) == sizeof(n); written[n] = true)
		require(!written[n]);
	for (int n = 0; n < LENGTH(jobs); n++) {
		require_eq(written[n], jobs[n].outcome == RINGPOOL_RAN);
		require(written[n] || n % 7 == 0);
	}
	pool_finish(pool);
}
