/* Operations that the user describes with liburing. */
#include "harness.h"

#include <ringpool/uring.h>

#include <fcntl.h>
#include <liburing.h>
#include <signal.h>
#include <sys/resource.h>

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

static const uint8_t transfers[] = {
	IORING_OP_READ, IORING_OP_READV, IORING_OP_RECV,   IORING_OP_RECVMSG, IORING_OP_SPLICE,
	IORING_OP_TEE,  IORING_OP_WRITE, IORING_OP_WRITEV, IORING_OP_SEND,    IORING_OP_SENDMSG,
};

/* Asks for `size` bytes, where four can be read and some thousands written. */
static void prep_transfer(uint8_t opcode, unsigned size)
{
	static char bytes[1 << 20];
	static struct iovec parts[2];
	static struct msghdr message = {.msg_iov = parts, .msg_iovlen = LENGTH(parts)};
	const bool of_pipes = opcode == IORING_OP_SPLICE || opcode == IORING_OP_TEE;
	const struct pair ends = of_pipes ? pipe_pair() : unix_pair(SOCK_STREAM | SOCK_NONBLOCK);

	parts[0] = (struct iovec){bytes, 1};
	parts[1] = (struct iovec){bytes + 1, size - 1};
	write_all(ends.far, "four", 4);
	if (opcode == IORING_OP_SPLICE)
		io_uring_prep_splice(&sqe, ends.near, -1, pipe_pair().far, -1, size, 0);
	else if (opcode == IORING_OP_TEE)
		io_uring_prep_tee(&sqe, ends.near, pipe_pair().far, size, 0);
	else if (opcode == IORING_OP_READV || opcode == IORING_OP_WRITEV)
		io_uring_prep_rw(opcode, &sqe, ends.near, parts, LENGTH(parts), 0);
	else if (opcode == IORING_OP_RECVMSG || opcode == IORING_OP_SENDMSG)
		io_uring_prep_rw(opcode, &sqe, ends.near, &message, 1, 0);
	else
		io_uring_prep_rw(opcode, &sqe, ends.near, bytes, size, 0);
	ringpool_prep_sqe(&job, &sqe);
}

/* Runs `job` and then a rename, and returns whether the file has been published. */
static bool publishes(void)
{
	struct ringpool *pool = pool_default();
	struct ringpool_job publish = {0};
	const int dir = scratch_dir();

	require_eq(close(openat(dir, "draft", O_CREAT | O_WRONLY, 0600)), 0);
	ringpool_prep_renameat(&publish, dir, "draft", dir, "final", 0);
	require_eq(
		ringpool_submit_sequence(pool, (struct ringpool_job *[]){&job, &publish}, 2, NULL),
		0);
	pool_finish(pool);
	require_eq(job.outcome, RINGPOOL_RAN);

	const bool published = faccessat(dir, "final", F_OK, 0) == 0;

	require_eq(publish.outcome, published ? RINGPOOL_RAN : RINGPOOL_CANCELLED);
	return published;
}

TEST_EACH(a_short_transfer_cancels_the_rest_of_its_sequence, i, LENGTH(transfers))
{
	prep_transfer(transfers[i], 1 << 20);
	require(!publishes());
	require(job.result > 0 && job.result < 1 << 20);
}

TEST_EACH(a_whole_transfer_lets_its_sequence_go_on, i, LENGTH(transfers))
{
	prep_transfer(transfers[i], 4);
	require(publishes());
	require_eq(job.result, 4);
}

TEST(a_write_that_meets_the_size_limit_is_not_published)
{
	static const char bytes[1 << 20];
	const struct rlimit half = {sizeof(bytes) / 2, sizeof(bytes) / 2};

	require(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
	require_eq(setrlimit(RLIMIT_FSIZE, &half), 0);
	io_uring_prep_write(&sqe, scratch_file(), bytes, sizeof(bytes), 0);
	ringpool_prep_sqe(&job, &sqe);
	require(!publishes());
	require_eq(job.result, half.rlim_cur);
}

/* Its `len` is a count of bytes too, and its result is 0. */
TEST(what_is_no_transfer_is_never_short)
{
	io_uring_prep_fadvise(&sqe, scratch_file(), 0, 4096, POSIX_FADV_NORMAL);
	ringpool_prep_sqe(&job, &sqe);
	require(publishes());
}
