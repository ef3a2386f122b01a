/* splice: offsets, waiting at either end, and ending early. */
#include "harness.h"

#include <fcntl.h>
#include <netinet/tcp.h>

#define SIZE (1 << 20)

static struct ringpool_job job;

TEST_RINGS(offsets_are_by_value_and_minus_one_is_the_position, pool)
{
	const struct pair pipe = pipe_pair();
	const int from = scratch_file();
	const int to = scratch_file();

	write_all(from, "0123456789", 10);
	write_all(to, "....", 4);
	ringpool_prep_splice(&job, from, 6, pipe.far, -1, 100, 0);
	require_eq(ringpool_run(pool, &job), 4);
	ringpool_prep_splice(&job, pipe.near, -1, to, 1, 2, 0);
	require_eq(ringpool_run(pool, &job), 2);
	ringpool_prep_splice(&job, pipe.near, -1, to, -1, 2, 0);
	require_eq(ringpool_run(pool, &job), 2);
	ck_assert_str_eq(file_text(to), ".67.89");

	ringpool_prep_splice(&job, from, 0, to, 0, 1, 0);
	require_eq(ringpool_run(pool, &job), -EINVAL);
}

TEST_EACH(waitall_carries_a_file_through_a_pipe_to_a_socket, nonblocking, 2)
{
	struct ringpool *pool = pool_default();
	const struct pair pipe = pipe_pair();
	const struct pair ends = tcp_pair();
	const int file = scratch_file();
	const int fds[] = {pipe.near, pipe.far, ends.near};
	char *source = random_bytes(SIZE + 5);
	static char copy[SIZE];
	struct ringpool_job fill = {.flags = RINGPOOL_WAITALL};
	struct ringpool_job drain = fill;

	for (int i = 0; i < LENGTH(fds); i++)
		require_eq(fcntl(fds[i], F_SETFL, nonblocking ? O_NONBLOCK : 0), 0);
	write_all(file, source, SIZE + 5);
	ringpool_prep_splice(&drain, pipe.near, -1, ends.near, -1, SIZE, 0);
	require_eq(ringpool_submit(pool, &drain, NULL), 0);
	ringpool_prep_splice(&fill, file, 5, pipe.far, -1, SIZE, 0);
	require_eq(ringpool_submit(pool, &fill, NULL), 0);
	read_all(ends.far, copy, SIZE);
	require_end(&fill, RINGPOOL_RAN, SIZE);
	require_end(&drain, RINGPOOL_RAN, SIZE);
	require_eq(memcmp(source + 5, copy, SIZE), 0);
	free(source);
	pool_finish(pool);
}

enum ending {
	BY_TIMEOUT,
	BY_CANCEL,
	BY_CLOSING_THE_SOURCE,
	BY_CLOSING_THE_SINK,
	ENDINGS
};

TEST_EACH(a_splice_that_waits_can_be_ended, variant, 2 * ENDINGS)
{
	const enum ending ending = variant / 2;
	struct ringpool *pool = pool_from(homes_options(1));
	const struct pair source = pipe_pair();
	const struct pair sink = socket_pair();
	struct ringpool_job closer = {0};

	require_eq(fcntl(source.near, F_SETFL, variant % 2 ? O_NONBLOCK : 0), 0);
	job.timeout_ns = ending == BY_TIMEOUT ? RINGPOOL_MS(5) : 0;
	ringpool_prep_splice(&job, source.near, -1, sink.near, -1, 1, 0);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	home_barrier(pool, 1);

	if (ending == BY_CANCEL) {
		require_eq(ringpool_cancel(&job), 0);
	} else if (ending != BY_TIMEOUT) {
		ringpool_prep_close(&closer,
				    ending == BY_CLOSING_THE_SINK ? sink.near : source.near);
		require_eq(ringpool_run(pool, &closer), 0);
		require_eq(ringpool_wait(&job, 0), 0);
	}
	if (ending == BY_TIMEOUT)
		require_end(&job, RINGPOOL_EXPIRED, -ETIMEDOUT);
	else
		require_end(&job, RINGPOOL_CANCELLED, -ECANCELED);
	pool_finish(pool);
}

/* A splice that blocked would keep the pipe locked, and the home would wait for that lock. */
TEST(a_socket_that_takes_few_unsent_bytes_does_not_hold_up_the_home)
{
	struct ringpool *pool = pool_from(homes_options(1));
	const struct pair pipe = pipe_pair(), ends = tcp_pair();
	const int few = 4096, size = SIZE / 2;
	char *source = random_bytes(SIZE);
	static char copy[SIZE];
	struct ringpool_job drain = {.flags = RINGPOOL_WAITALL};

	require_eq(setsockopt(ends.near, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &few, sizeof(few)), 0);
	require_eq(setsockopt(ends.far, SOL_SOCKET, SO_RCVBUF, &(int){65536}, sizeof(int)), 0);
	require(fcntl(pipe.far, F_SETPIPE_SZ, SIZE) >= SIZE);
	write_all(pipe.far, source, size);
	ringpool_prep_splice(&drain, pipe.near, -1, ends.near, -1, size + 1, 0);
	require_eq(ringpool_submit_to(pool, 1, &drain, NULL), 0);
	AWAIT(poll(&(struct pollfd){.fd = ends.near, .events = POLLOUT}, 1, 0) == 0);

	ringpool_prep_write(&job, pipe.far, source + size, 1, -1);
	require_eq(ringpool_submit_to(pool, 1, &job, NULL), 0);
	require_end(&job, RINGPOOL_RAN, 1);
	read_all(ends.far, copy, size + 1);
	require_end(&drain, RINGPOOL_RAN, size + 1);
	require_eq(memcmp(source, copy, size + 1), 0);
	free(source);
	pool_finish(pool);
}

/* A zero-copy send leaves a notice in the socket's error queue, for which poll reports POLLERR. */
TEST(a_notice_in_the_error_queue_is_not_taken_for_input)
{
	struct ringpool *pool = pool_from(homes_options(1));
	const struct pair pipe = pipe_pair(), ends = tcp_pair();
	struct ringpool_job fill = {0};
	char byte;

	require_eq(setsockopt(ends.near, SOL_SOCKET, SO_ZEROCOPY, &(int){1}, sizeof(int)), 0);
	require_eq(send(ends.near, "x", 1, MSG_ZEROCOPY), 1);
	read_all(ends.far, &byte, 1);
	AWAIT(poll(&(struct pollfd){.fd = ends.near}, 1, 0) == 1);
	ringpool_prep_splice(&fill, ends.near, -1, pipe.far, -1, 1, 0);
	require_eq(ringpool_submit_to(pool, 1, &fill, NULL), 0);
	home_barrier(pool, 1);
	require_eq(kernel_threads(), 0);

	write_all(ends.far, "y", 1);
	require_end(&fill, RINGPOOL_RAN, 1);
	pool_finish(pool);
}
