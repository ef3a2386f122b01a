/* RINGPOOL_WAITALL: a short transfer is repeated until done, end of file or an error. */
#include "harness.h"

/* Far more than a pipe or a socket holds. */
enum {
	SIZE = 3 * 1000 * 1000,
	PARTS = 7
};

enum form {
	PLAIN,
	VECTOR,
	MESSAGE,
	FORMS
};

static struct ringpool_job job = {.flags = RINGPOOL_WAITALL};
static char received[SIZE];

/* Cuts `data` unevenly, with empty parts at both ends and in the middle. */
static void cut(struct iovec parts[PARTS], char *data)
{
	static const size_t edges[PARTS + 1] = {0, 0, 1, 70001, 70001, 1234567, SIZE, SIZE};

	for (int i = 0; i < PARTS; i++) {
		parts[i].iov_base = data + edges[i];
		parts[i].iov_len = edges[i + 1] - edges[i];
	}
}

static void require_uncut(const struct iovec parts[PARTS], char *data)
{
	struct iovec expected[PARTS];

	cut(expected, data);
	ck_assert_mem_eq(parts, expected, sizeof(expected));
}

TEST_EACH(a_large_transfer_arrives_whole_and_in_order, i, 2 * FORMS)
{
	const enum form form = i % FORMS;
	const struct pair ends = i < FORMS && form != MESSAGE ? pipe_pair() : socket_pair();
	struct ringpool *pool = pool_default();
	struct ringpool_job sending = {.flags = RINGPOOL_WAITALL};
	struct iovec out[PARTS], in[PARTS];
	char *sent = random_bytes(SIZE);

	cut(out, sent);
	cut(in, received);
	if (form == PLAIN) {
		ringpool_prep_write(&sending, ends.far, sent, SIZE, -1);
		ringpool_prep_read(&job, ends.near, received, SIZE, -1);
	} else if (form == VECTOR) {
		ringpool_prep_writev(&sending, ends.far, out, PARTS, -1);
		ringpool_prep_readv(&job, ends.near, in, PARTS, -1);
	} else {
		const int flags = i < FORMS ? 0 : MSG_WAITALL;

		ringpool_prep_send(&sending, ends.far, sent, SIZE, flags);
		ringpool_prep_recv(&job, ends.near, received, SIZE, flags);
	}
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	require_eq(ringpool_submit(pool, &sending, NULL), 0);
	require_end(&sending, RINGPOOL_RAN, SIZE);
	require_end(&job, RINGPOOL_RAN, SIZE);
	require_eq(job.transferred, SIZE);
	require_eq(memcmp(received, sent, SIZE), 0);
	require_uncut(out, sent);
	require_uncut(in, received);
	pool_finish(pool);
	free(sent);
}

TEST(a_vector_is_resumed_at_every_possible_byte)
{
	static const char text[] = "abcdefghij";
	struct ringpool *pool = pool_default();
	const struct pair ends = pipe_pair();
	const struct iovec parts[] = {
		{received + 7, 3}, {NULL, 0}, {received + 6, 1}, {received, 6}};

	ringpool_prep_readv(&job, ends.near, parts, LENGTH(parts), -1);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	for (const char *next = text; *next; next++) {
		write_all(ends.far, next, 1);
		AWAIT(unread_bytes(ends.near) == 0);
	}
	require_end(&job, RINGPOOL_RAN, 10);
	ck_assert_str_eq(received, "efghijdabc");
	pool_finish(pool);
}

TEST_RINGS(end_of_file_ends_it_with_the_count_so_far, pool)
{
	const int fd = scratch_file();
	struct iovec parts[PARTS];

	write_all(fd, "0123456789", 10);
	ringpool_prep_read(&job, fd, received, SIZE, 4);
	require_eq(ringpool_run(pool, &job), 6);
	ck_assert_str_eq(received, "456789");

	cut(parts, received);
	ringpool_prep_readv(&job, fd, parts, PARTS, 2);
	require_eq(ringpool_run(pool, &job), 8);
	require_eq(job.transferred, 8);
	ck_assert_str_eq(received, "23456789");
}

TEST_RINGS(an_empty_transfer_ends_at_once, pool)
{
	ringpool_prep_write(&job, scratch_file(), "", 0, 0);
	require_eq(ringpool_run(pool, &job), 0);
}

TEST(an_error_is_the_result_and_transferred_tells_how_far_it_got)
{
	struct ringpool *pool = pool_default();
	const struct pair ends = pipe_pair();

	ringpool_prep_write(&job, ends.far, received, SIZE, -1);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	AWAIT(unread_bytes(ends.near) > 0);
	close(ends.near);
	require_end(&job, RINGPOOL_RAN, -EPIPE);
	require(job.transferred > 0 && job.transferred < SIZE);
	pool_finish(pool);
}

TEST_RINGS(a_receive_that_times_out_halfway_tells_how_much_it_got, pool)
{
	const struct pair sockets = socket_pair();

	write_all(sockets.far, "half", 4);
	ringpool_prep_recv(&job, sockets.near, received, 8, 0);

	/* On a busy machine the first timeouts may pass before the receive starts. */
	for (job.timeout_ns = RINGPOOL_MS(10); unread_bytes(sockets.near); job.timeout_ns *= 2)
		require_eq(ringpool_run(pool, &job), -ETIMEDOUT);
	require_eq(job.outcome, RINGPOOL_EXPIRED);
	require_eq(job.transferred, 4);
	ck_assert_str_eq(received, "half");
}

TEST(a_cancelled_send_tells_how_much_the_peer_gets)
{
	struct ringpool *pool = pool_default();
	const struct pair sockets = socket_pair();

	ringpool_prep_send(&job, sockets.far, received, SIZE, 0);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	AWAIT(unread_bytes(sockets.near) > 0);
	require_eq(ringpool_cancel(&job), 0);
	require_end(&job, RINGPOOL_CANCELLED, -ECANCELED);
	require_eq(job.transferred, unread_bytes(sockets.near));
	pool_finish(pool);
}
