/* Promise 7: timeouts and cancels reach the queue and the kernel, and lose nothing. */
#include "harness.h"

#include <fcntl.h>

static struct ringpool_job job;

TEST_CREWS(a_cancel_reaches_any_place_in_the_queue, crew)
{
	struct full_pool full;

	full_pool_start(&full, crew, sized_options(crew, 1, 5));
	for (int i = 0; i < 5; i += 2) {
		require_eq(ringpool_cancel(&full.queued[i]), 0);
		require_end(&full.queued[i], RINGPOOL_CANCELLED, -ECANCELED);
	}
	full_pool_finish(&full);
	require_eq(full.queued[1].result, GATE_PASSED);
	require_eq(full.queued[3].result, GATE_PASSED);
	require_eq(full.gate.arrived, crew == RINGPOOL_TASK_CREW ? 3 : 0);
}

TEST_CREWS(a_queued_job_expires_while_the_worker_is_stuck, crew)
{
	struct full_pool full;

	full_pool_start(&full, crew, sized_options(crew, 1, 2));
	for (int i = 0; i < 2; i++) {
		require_eq(ringpool_cancel(&full.queued[i]), 0);
		require_end(&full.queued[i], RINGPOOL_CANCELLED, -ECANCELED);
	}

	/* The later job has the earlier deadline. */
	const uint64_t start = now_ns();
	full.queued[0].timeout_ns = AN_HOUR;
	full.queued[1].timeout_ns = RINGPOOL_MS(10);
	submit_gated(full.pool, crew, &full.gate, full.queued, 2);
	require_end(&full.queued[1], RINGPOOL_EXPIRED, -ETIMEDOUT);
	require(now_ns() - start >= RINGPOOL_MS(10));
	full_pool_finish(&full);
	require_eq(full.queued[0].result, GATE_PASSED);
}

enum endless {
	RECV,
	READ,
	WRITE,
	ACCEPT,
	POLL,
	SLEEP,
	ENDLESS_KINDS
};

static void prep_endless(enum endless kind)
{
	static char buffer[4096];
	const struct pair ends = pipe_pair();
	struct sockaddr_in address;

	if (kind == RECV)
		ringpool_prep_recv(&job, socket_pair().near, buffer, 1, 0);
	if (kind == READ)
		ringpool_prep_read(&job, ends.near, buffer, 1, -1);
	if (kind == WRITE) {
		for (int room = fcntl(ends.far, F_GETPIPE_SZ); room > 0; room -= LENGTH(buffer))
			write_all(ends.far, buffer, sizeof(buffer));
		ringpool_prep_write(&job, ends.far, buffer, sizeof(buffer), -1);
	}
	if (kind == ACCEPT)
		ringpool_prep_accept(&job, tcp_listener(&address), NULL, NULL, 0);
	if (kind == POLL)
		ringpool_prep_poll(&job, ends.near, POLLIN);
	if (kind == SLEEP)
		ringpool_prep_sleep(&job, RINGPOOL_FOREVER);
}

TEST_EACH(a_cancel_reaches_the_kernel, kind, ENDLESS_KINDS)
{
	struct ringpool *pool = pool_default();

	prep_endless(kind);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	require_eq(ringpool_wait(&job, RINGPOOL_MS(5)), -ETIMEDOUT);
	require_eq(ringpool_cancel(&job), 0);
	require_end(&job, RINGPOOL_CANCELLED, -ECANCELED);
	require_eq(ringpool_cancel(&job), -ENOENT);
	pool_finish(pool);
}

static void run_until_expired(struct ringpool *pool)
{
	const uint64_t start = now_ns();

	job.timeout_ns = RINGPOOL_MS(5);
	require_eq(ringpool_run(pool, &job), -ETIMEDOUT);
	require_eq(job.outcome, RINGPOOL_EXPIRED);
	require(now_ns() - start >= job.timeout_ns);
}

TEST_EACH(a_timeout_reaches_the_kernel_on_either_kind_of_ring, kind, ENDLESS_KINDS)
{
	struct ringpool *pool = pool_default();

	prep_endless(kind);
	run_until_expired(pool);
	in_task(pool, run_until_expired);
	pool_finish(pool);
}

static int64_t run_job(void *pool)
{
	return ringpool_run(pool, &job);
}

TEST(a_cancel_reaches_io_that_a_task_runs)
{
	struct ringpool *pool = pool_default();
	struct ringpool_job task = {0};

	prep_endless(RECV);
	ringpool_prep_task(&task, run_job, pool);
	require_eq(ringpool_submit(pool, &task, NULL), 0);
	AWAIT(ringpool_cancel(&job) == 0);
	require_end(&task, RINGPOOL_RAN, -ECANCELED);
	pool_finish(pool);
}

TEST_CREWS(the_longest_timeout_does_not_wrap, crew)
{
	struct ringpool *pool = pool_default();
	struct gate gate;

	gate_init(&gate);
	job.timeout_ns = UINT64_MAX - 1;
	submit_gated(pool, crew, &gate, &job, 1);
	require_eq(ringpool_wait(&job, RINGPOOL_MS(5)), -ETIMEDOUT);
	gate_open(&gate);
	require_eq(ringpool_wait(&job, UINT64_MAX - 1), 0);
	require_eq(job.outcome, RINGPOOL_RAN);
	pool_finish(pool);
}

/* Lets `job` race with a cancel or a timeout. Returns its result, or 0 if it lost. */
static int64_t race(struct ringpool *pool, uint32_t *seed)
{
	const bool cancel = next_random(seed) % 2;

	job.timeout_ns = cancel ? 0 : 1 + next_random(seed) % 100000;
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	if (cancel) {
		spin_ns(next_random(seed) % 100000);
		ringpool_cancel(&job);
	}
	require_eq(ringpool_wait(&job, hang_ns()), 0);
	require_eq(job.outcome == RINGPOOL_RAN, job.result > 0);
	return job.result > 0 ? job.result : 0;
}

TEST(a_receive_that_wins_the_race_keeps_its_byte)
{
	struct ringpool *pool = pool_default();
	const struct pair sockets = socket_pair();
	uint32_t seed = 7;

	for (int i = 0; i < 1000; i++) {
		const char sent = (char)i;
		char received = (char)~sent;

		write_all(sockets.far, &sent, 1);
		ringpool_prep_recv(&job, sockets.near, &received, 1, 0);
		if (race(pool, &seed) == 0)
			require_eq(recv(sockets.near, &received, 1, MSG_DONTWAIT), 1);
		require_eq(received, sent);
	}
	pool_finish(pool);
}

/* More than a home reaps before it starts what their callbacks have submitted. */
static struct receiver {
	struct ringpool_job receive, close;
	struct pair sockets;
	int copy; /* of `near` */
	char byte;
} receivers[64];

static void close_the_copies(struct ringpool_job *first, int64_t result UNUSED)
{
	for (struct receiver *r = receivers; r < receivers + LENGTH(receivers); r++) {
		ringpool_prep_close(&r->close, r->copy);
		require_eq(ringpool_submit(first->data, &r->close, NULL), 0);
	}
}

static void receive_from_the_copies(struct ringpool *pool)
{
	for (struct receiver *r = receivers; r < receivers + LENGTH(receivers); r++) {
		r->receive.data = pool;
		ringpool_prep_recv(&r->receive, r->copy, &r->byte, 1, 0);
		require_eq(ringpool_submit(pool, &r->receive,
					   r == receivers ? close_the_copies : NULL),
			   0);
	}
}

TEST(a_receive_that_is_stopped_before_its_result_is_reaped_keeps_its_byte)
{
	struct ringpool *pool = pool_from(homes_options(1));

	for (struct receiver *r = receivers; r < receivers + LENGTH(receivers); r++) {
		r->sockets = socket_pair();
		r->copy = fcntl(r->sockets.near, F_DUPFD_CLOEXEC, 0);
		write_all(r->sockets.far, "x", 1);
	}
	in_callback(pool, 1, receive_from_the_copies);
	pool_finish(pool);
	for (struct receiver *r = receivers; r < receivers + LENGTH(receivers); r++) {
		if (r->receive.outcome != RINGPOOL_RAN)
			require_eq(recv(r->sockets.near, &r->byte, 1, MSG_DONTWAIT), 1);
		require_eq(r->byte, 'x');
	}
}

TEST(an_open_that_wins_the_race_delivers_its_descriptor)
{
	struct ringpool *pool = pool_from(homes_options(1));
	const int dir = scratch_dir();
	const int before = open_descriptors();
	uint32_t seed = 7;

	for (int i = 0; i < 500; i++) {
		ringpool_prep_openat(&job, dir, "file", O_CREAT | O_RDWR, 0600);

		const int fd = (int)race(pool, &seed);
		if (fd > 0)
			require_eq(close(fd), 0);
	}
	require_eq(open_descriptors(), before);
	pool_finish(pool);
}

static int64_t work_until_told_to_stop(void *started)
{
	count_call(started);
	AWAIT(ringpool_stop_requested());
	return 42;
}

TEST(a_started_task_is_asked_to_stop_and_counts_as_ran)
{
	struct ringpool *pool = pool_default();
	atomic_int started = 0;

	ringpool_prep_task(&job, work_until_told_to_stop, &started);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	AWAIT(started == 1);
	require_eq(ringpool_wait(&job, RINGPOOL_MS(2)), -ETIMEDOUT);
	require(!ringpool_stop_requested());
	require_eq(ringpool_cancel(&job), 0);
	require_end(&job, RINGPOOL_RAN, 42);

	/* A timeout that passes in the queue proves nothing here, so the next one is longer. */
	for (job.timeout_ns = RINGPOOL_MS(5); ringpool_run(pool, &job) != 42; job.timeout_ns *= 2)
		require_eq(started, 1);
	require_eq(job.outcome, RINGPOOL_RAN);
	pool_finish(pool);
}

TEST(a_close_is_neither_cancelled_nor_expired)
{
	struct ringpool *pool = pool_default();

	for (int i = 0; i < 100; i++) {
		const struct pair ends = pipe_pair();
		char byte;

		job.timeout_ns = i % 2;
		ringpool_prep_close(&job, ends.far);
		require_eq(ringpool_submit(pool, &job, NULL), 0);
		ringpool_cancel(&job);
		require_end(&job, RINGPOOL_RAN, 0);
		require_eq(read(ends.near, &byte, 1), 0);
		close(ends.near);
	}
	pool_finish(pool);
}

static struct probe victims[3];

static void closed_last(struct ringpool_job *closing, int64_t result)
{
	for (int i = 0; i < LENGTH(victims); i++)
		require_eq(victims[i].calls, 1);
	probe_done(closing, result);
}

TEST(a_close_first_cancels_the_jobs_on_its_descriptor)
{
	struct ringpool *pool = pool_default();
	const struct pair sockets = socket_pair();
	struct probe closing = {0};
	char byte;

	prep_endless(RECV);
	require_eq(ringpool_submit_to(pool, 1, &job, NULL), 0);
	for (int i = 0; i < LENGTH(victims); i++) {
		ringpool_prep_recv(&victims[i].job, sockets.near, &byte, 1, 0);
		require_eq(ringpool_submit_to(pool, 1, &victims[i].job, probe_done), 0);
		if (i == 0)
			AWAIT(crew_stats(pool, RINGPOOL_IO_CREW).running == 2);
	}
	ringpool_prep_close(&closing.job, sockets.near);
	require_eq(ringpool_submit_to(pool, 1, &closing.job, closed_last), 0);
	require_probe(&closing, RINGPOOL_RAN, 0);
	for (int i = 0; i < LENGTH(victims); i++)
		require_probe(&victims[i], RINGPOOL_CANCELLED, -ECANCELED);
	require_eq(read(sockets.far, &byte, 1), 0);
	require_eq(ringpool_cancel(&job), 0);
	pool_finish(pool);
}
