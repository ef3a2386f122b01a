/* Operations that the user describes with liburing. */
#include "harness.h"

#include <ringpool/uring.h>

#include <liburing.h>

static struct ringpool_job job;
static struct io_uring_sqe sqe;

TEST_RINGS(an_operation_without_a_prep_call_runs_from_a_copy, pool)
{
	const int dir = scratch_dir();
	char target[16] = "";

	io_uring_prep_symlinkat(&sqe, "target", dir, "link");
	sqe.user_data = 42;
	ringpool_prep_sqe(&job, &sqe);
	memset(&sqe, 0xff, sizeof(sqe));
	require_eq(ringpool_run(pool, &job), 0);
	require_eq(readlinkat(dir, "link", target, sizeof(target)), 6);
	ck_assert_str_eq(target, "target");
	require_eq(ringpool_run(pool, &job), -EEXIST);
}

TEST_RINGS(a_second_descriptor_reaches_the_kernel, pool)
{
	const struct pair from = pipe_pair();
	const struct pair to = pipe_pair();
	char text[4] = "";

	write_all(from.far, "tee", 3);
	io_uring_prep_tee(&sqe, from.near, to.far, 3, 0);
	sqe.flags = IOSQE_ASYNC;
	ringpool_prep_sqe(&job, &sqe);
	require_eq(ringpool_run(pool, &job), 3);
	read_all(to.near, text, 3);
	ck_assert_str_eq(text, "tee");
}

/* The kernel also ends that poll when it fires into a full completion queue. */
TEST(a_worker_still_wakes_after_its_bell_was_cancelled)
{
	struct ringpool *pool = pool_from(homes_options(1));

	io_uring_prep_cancel64(&sqe, 0, IORING_ASYNC_CANCEL_ANY);
	ringpool_prep_sqe(&job, &sqe);
	AWAIT(ringpool_run(pool, &job) == 1); /* once the worker has slept, and so has a poll */
	for (int i = 0; i < 20; i++) {
		pause_ns(RINGPOOL_MS(1));
		home_barrier(pool, 1);
	}
	pool_finish(pool);
}

TEST(it_can_be_cancelled_closed_and_timed_out)
{
	struct ringpool *pool = pool_from(homes_options(1));
	const struct pair ends = socket_pair();
	struct ringpool_job closer = {0};
	char byte;

	io_uring_prep_recv(&sqe, ends.near, &byte, 1, 0);
	ringpool_prep_sqe(&job, &sqe);
	job.timeout_ns = RINGPOOL_MS(2);
	require_eq(ringpool_run(pool, &job), -ETIMEDOUT);

	job.timeout_ns = 0;
	ringpool_prep_close(&closer, ends.near);
	for (int by_close = 0; by_close <= 1; by_close++) {
		require_eq(ringpool_submit(pool, &job, NULL), 0);
		home_barrier(pool, 1);
		require_eq(by_close ? ringpool_run(pool, &closer) : ringpool_cancel(&job), 0);
		require_end(&job, RINGPOOL_CANCELLED, -ECANCELED);
	}
	pool_finish(pool);
}

TEST_RINGS(what_a_job_cannot_carry_is_refused, pool)
{
	ringpool_prep_sqe(&job, NULL);
	require_eq(ringpool_run(pool, &job), -EINVAL);
	for (unsigned flag = 1; flag <= UINT8_MAX; flag <<= 1) {
		sqe.flags = (uint8_t)flag;
		ringpool_prep_sqe(&job, &sqe);
		require_eq(ringpool_run(pool, &job), flag == IOSQE_ASYNC ? 0 : -EINVAL);
		require_eq(job.outcome, flag == IOSQE_ASYNC ? RINGPOOL_RAN : 0);
	}

	sqe = (struct io_uring_sqe){.opcode = UINT8_MAX};
	ringpool_prep_sqe(&job, &sqe);
	require_eq(ringpool_run(pool, &job), -EINVAL);
	require_eq(job.outcome, RINGPOOL_RAN);
}
