/* Receive streams: items, pauses, kept buffers, and every way to end. */
#include "harness.h"

#include <fcntl.h>

#define TOTAL (1 << 20)

/* A stream at home 1 that checks its bytes against `expected`. */
static struct probe stream;
static struct pair ends;
static char *expected;
static atomic_size_t received;

static void check_item(struct ringpool_job *job, void *buffer, size_t len)
{
	require_eq(ringpool_home(), 1);
	require(len > 0 && len <= RINGPOOL_BUFFER_SIZE && received + len <= TOTAL);
	require_eq(memcmp(buffer, expected + received, len), 0);
	require_eq(job->transferred, received + len);
	received += len;
}

static struct ringpool *start(struct pair pair, ringpool_recv_fn *on_recv)
{
	struct ringpool *pool = pool_from(homes_options(1));

	ends = pair;
	expected = random_bytes(TOTAL);
	ringpool_prep_recv_stream(&stream.job, ends.near, on_recv);
	require_eq(ringpool_submit_to(pool, 1, &stream.job, probe_done), 0);
	home_barrier(pool, 1);
	return pool;
}

static void finish(struct ringpool *pool, enum ringpool_outcome outcome, int64_t result,
		   size_t size)
{
	require_probe(&stream, outcome, result);
	require_eq(received, size);
	require_eq(stream.job.transferred, size);
	pool_finish(pool);
}

static void pause_stream(struct ringpool *pool UNUSED)
{
	require_eq(ringpool_stream_pause(&stream.job), 0);
}

static void resume_stream(struct ringpool *pool UNUSED)
{
	const size_t before = received;

	require_eq(ringpool_stream_resume(&stream.job), 0);
	require_eq(received, before);
}

TEST_EACH(bytes_arrive_in_order_until_end_of_file, variant, 4)
{
	const struct pair pair = variant & 1 ? tcp_pair() : socket_pair();

	require_eq(fcntl(pair.near, F_SETFL, variant & 2 ? O_NONBLOCK : 0), 0);

	struct ringpool *pool = start(pair, check_item);
	write_all(ends.far, expected, TOTAL);
	close(ends.far);
	finish(pool, RINGPOOL_RAN, 0, TOTAL);
}

TEST(a_reset_is_the_result)
{
	struct ringpool *pool = start(tcp_pair(), check_item);

	tcp_reset(ends.far);
	finish(pool, RINGPOOL_RAN, -ECONNRESET, 0);
}

TEST(a_descriptor_that_is_no_socket_ends_it)
{
	finish(start(pipe_pair(), check_item), RINGPOOL_RAN, -ENOTSOCK, 0);
}

TEST_EACH(a_pause_holds_back_items_and_the_end_of_file, size, 2)
{
	struct ringpool *pool = start(socket_pair(), check_item);

	in_callback(pool, 1, pause_stream);
	write_all(ends.far, expected, (size_t)size);
	close(ends.far);
	home_barrier(pool, 1);
	require_eq(received, 0);
	require_eq(stream.calls, 0);
	in_callback(pool, 1, resume_stream);
	finish(pool, RINGPOOL_RAN, 0, (size_t)size);
}

static void resume_after_errand(struct ringpool_job *job, int64_t result UNUSED)
{
	resume_stream(job->data);
}

static void pause_for_errand(struct ringpool_job *job, void *buffer, size_t len)
{
	static struct ringpool_job errand;

	check_item(job, buffer, len);
	pause_stream(job->data);
	ringpool_prep_nop(&errand);
	require_eq(ringpool_submit(job->data, &errand, resume_after_errand), 0); /* else -EBUSY */
}

TEST_EACH(a_pause_around_every_item_loses_nothing, tcp, 2)
{
	struct ringpool *pool = start(tcp ? tcp_pair() : socket_pair(), pause_for_errand);
	uint32_t seed = 7;

	stream.job.data = pool;
	home_barrier(pool, 1);
	for (size_t sent = 0, size; sent < TOTAL; sent += size) {
		size = 1 + next_random(&seed) % (sent < TOTAL / 8 ? 500 : 50000);
		size = size < TOTAL - sent ? size : TOTAL - sent;
		write_all(ends.far, expected + sent, size);
	}
	close(ends.far);
	finish(pool, RINGPOOL_RAN, 0, TOTAL);
}

TEST(a_paused_stream_slows_a_flooding_peer_down)
{
	struct ringpool *pool = start(socket_pair(), check_item);
	size_t sent = 0;

	require_eq(setsockopt(ends.far, SOL_SOCKET, SO_SNDBUF, &(int){16384}, sizeof(int)), 0);
	in_callback(pool, 1, pause_stream);
	for (int round = 0; round < 64; round++) {
		const ssize_t moved = send(ends.far, expected + sent, TOTAL - sent, MSG_DONTWAIT);

		require(moved > 0 || errno == EAGAIN);
		sent += moved > 0 ? (size_t)moved : 0;
		home_barrier(pool, 1);
	}
	require(sent > 0 && sent < TOTAL / 4);
	require_eq(received, 0);

	in_callback(pool, 1, resume_stream);
	write_all(ends.far, expected + sent, TOTAL - sent);
	close(ends.far);
	finish(pool, RINGPOOL_RAN, 0, TOTAL);
}

enum ending {
	BY_CANCEL,
	BY_CLOSE,
	BY_SHUTDOWN,
	BY_SHUTDOWN_NOW,
	ENDINGS
};

TEST_EACH(an_early_end_first_delivers_what_was_taken, variant, 2 * ENDINGS)
{
	const enum ending ending = variant / 2;
	struct ringpool_job closer = {0};

	stream.job.flags = ending == BY_SHUTDOWN ? RINGPOOL_CANCEL_ON_SHUTDOWN : 0;

	struct ringpool *pool = start(socket_pair(), check_item);
	if (variant % 2)
		in_callback(pool, 1, pause_stream);
	write_all(ends.far, expected, 100);
	home_barrier(pool, 1);

	if (ending == BY_CANCEL) {
		require_eq(ringpool_cancel(&stream.job), 0);
	} else if (ending == BY_CLOSE) {
		ringpool_prep_close(&closer, ends.near);
		require_eq(ringpool_run(pool, &closer), 0);
		require_eq(stream.calls, 1);
		require_eq(read(ends.far, &(char){0}, 1), 0);
	} else if (ending == BY_SHUTDOWN) {
		ringpool_shutdown(pool);
	} else {
		ringpool_shutdown_now(pool);
	}
	finish(pool, RINGPOOL_CANCELLED, -ECANCELED, 100);
}

static void cancel_on_item(struct ringpool_job *job, void *buffer, size_t len)
{
	check_item(job, buffer, len);
	require_eq(ringpool_cancel(job), 0);
}

TEST(what_a_cancelled_stream_did_not_deliver_stays_in_the_socket)
{
	static char rest[4 * RINGPOOL_BUFFER_SIZE];
	struct ringpool *pool = start(socket_pair(), cancel_on_item);

	write_all(ends.far, expected, sizeof(rest) - 1);
	require_probe(&stream, RINGPOOL_CANCELLED, -ECANCELED);
	write_all(ends.far, expected + sizeof(rest) - 1, 1);
	read_all(ends.near, rest, sizeof(rest) - received);
	require_eq(memcmp(rest, expected + received, sizeof(rest) - received), 0);
	pool_finish(pool);
}

/* The item's callback waits out the timeout, and has the next byte in the socket by then. */
static void dawdle(struct ringpool_job *job, void *buffer, size_t len)
{
	check_item(job, buffer, len);
	if (received < 4) {
		write_all(ends.far, expected + received, 1);
		pause_ns(job->timeout_ns / 2);
	}
}

TEST(the_timeout_limits_the_silence_and_not_the_stream)
{
	const struct pair pair = socket_pair();
	char *first = random_bytes(1);
	const uint64_t began = now_ns();

	write_all(pair.far, first, 1);
	free(first);
	stream.job.timeout_ns = RINGPOOL_MS(200);
	finish(start(pair, dawdle), RINGPOOL_EXPIRED, -ETIMEDOUT, 4);
	require(now_ns() - began >= stream.job.timeout_ns * 5 / 2);
}

static void submit_paused(struct ringpool *pool)
{
	require_eq(ringpool_submit(pool, &stream.job, probe_done), 0);
	pause_stream(pool);
}

TEST(the_timeout_does_not_run_during_a_pause)
{
	struct ringpool *pool = pool_from(homes_options(1));
	struct ringpool_job nap = {0};

	stream.job.timeout_ns = RINGPOOL_MS(5);
	ringpool_prep_recv_stream(&stream.job, socket_pair().near, check_item);
	in_callback(pool, 1, submit_paused);
	ringpool_prep_sleep(&nap, 4 * stream.job.timeout_ns);
	require_eq(ringpool_run(pool, &nap), 0);
	require_eq(stream.calls, 0);

	const uint64_t resumed = now_ns();
	in_callback(pool, 1, resume_stream);
	finish(pool, RINGPOOL_EXPIRED, -ETIMEDOUT, 0);
	require(now_ns() - resumed >= stream.job.timeout_ns);
}

static void shorten_timeout(struct ringpool *pool UNUSED)
{
	require_eq(ringpool_stream_set_timeout(&stream.job, RINGPOOL_MS(5)), 0);
}

TEST_EACH(a_timeout_can_be_set_or_shortened, variant, 4)
{
	const bool paused = variant & 1;

	stream.job.timeout_ns = variant & 2 ? AN_HOUR : 0;

	struct ringpool *pool = start(socket_pair(), check_item);
	const uint64_t began = now_ns();

	require_eq(ringpool_stream_set_timeout(&stream.job, 1), -EINVAL); /* not at its home */
	if (paused)
		in_callback(pool, 1, pause_stream);
	in_callback(pool, 1, shorten_timeout);
	if (paused)
		in_callback(pool, 1, resume_stream);
	finish(pool, RINGPOOL_EXPIRED, -ETIMEDOUT, 0);
	require(now_ns() - began >= RINGPOOL_MS(5));
	require_eq(ringpool_stream_set_timeout(&stream.job, 1), -ENOENT);
}

static void lift_timeout(struct ringpool *pool)
{
	shorten_timeout(pool);
	require_eq(ringpool_stream_set_timeout(&stream.job, 0), 0);
}

TEST(a_timeout_can_be_lifted)
{
	struct ringpool *pool = start(socket_pair(), check_item);
	struct ringpool_job nap = {0};

	in_callback(pool, 1, lift_timeout);
	ringpool_prep_sleep(&nap, RINGPOOL_MS(20));
	require_eq(ringpool_run(pool, &nap), 0);
	write_all(ends.far, expected, 1);
	close(ends.far);
	finish(pool, RINGPOOL_RAN, 0, 1);
}

/* More than a home has. */
static char *kept[600];

static void keep_item(struct ringpool_job *job, void *buffer, size_t len)
{
	require_eq(ringpool_buffer_keep((char *)buffer + 1), -EINVAL);
	require_eq(ringpool_buffer_keep(buffer), 0);
	require_eq(ringpool_buffer_keep(buffer), -EINVAL);
	kept[received] = buffer;
	check_item(job, buffer, len);
}

TEST(kept_buffers_are_replaced_and_outlive_the_pool)
{
	int fds[2];

	require_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds), 0); /* one item per write */

	struct ringpool *pool = start((struct pair){fds[0], fds[1]}, keep_item);
	for (int i = 0; i < LENGTH(kept); i++)
		write_all(ends.far, expected + i, 1);
	AWAIT(received == LENGTH(kept));
	close(ends.far);
	finish(pool, RINGPOOL_RAN, 0, LENGTH(kept));
	for (int i = 0; i < LENGTH(kept); i++) {
		require_eq(kept[i][0], expected[i]);
		require_eq(ringpool_buffer_keep(kept[i]), -EINVAL);
		ringpool_buffer_release(kept[i]);
		kept[i] = NULL;
	}
}

static void pause_from_elsewhere(struct ringpool *pool UNUSED)
{
	require_eq(ringpool_stream_pause(&stream.job), -EINVAL);
	require_eq(ringpool_stream_resume(&stream.job), -EINVAL);
}

TEST(only_a_live_stream_can_be_paused_and_only_at_its_home)
{
	struct ringpool *pool = pool_from(homes_options(2));

	require_eq(ringpool_stream_pause(NULL), -EINVAL);
	ringpool_prep_recv_stream(&stream.job, socket_pair().near, check_item);
	require_eq(ringpool_stream_pause(&stream.job), -ENOENT);
	require_eq(ringpool_submit_to(pool, 1, &stream.job, NULL), 0);
	pause_from_elsewhere(pool);
	in_callback(pool, 2, pause_from_elsewhere);
	require_eq(ringpool_cancel(&stream.job), 0);
	require_end(&stream.job, RINGPOOL_CANCELLED, -ECANCELED);

	ringpool_prep_sleep(&stream.job, AN_HOUR);
	require_eq(ringpool_submit_to(pool, 1, &stream.job, probe_done), 0);
	in_callback(pool, 1, pause_from_elsewhere);
	require_eq(ringpool_cancel(&stream.job), 0);
	pool_finish(pool);
}

/* ---- Sockets that carry messages ---- */

enum {
	MESSAGE_SOCKETS = 3
};

static struct pair message_pair(int kind)
{
	return kind ? unix_pair(kind == 1 ? SOCK_DGRAM : SOCK_SEQPACKET) : udp_pair();
}

TEST_EACH(a_message_that_no_buffer_can_hold_ends_it, variant, 4 * MESSAGE_SOCKETS)
{
	struct ringpool *pool = start(message_pair(variant / 4), check_item);
	const bool paused = variant & 1;

	if (paused)
		in_callback(pool, 1, pause_stream);
	write_all(ends.far, expected, RINGPOOL_BUFFER_SIZE);
	write_all(ends.far, expected + RINGPOOL_BUFFER_SIZE,
		  variant & 2 ? 20000 : RINGPOOL_BUFFER_SIZE + 1);
	home_barrier(pool, 1);
	if (paused)
		in_callback(pool, 1, resume_stream);
	finish(pool, RINGPOOL_RAN, -EMSGSIZE, RINGPOOL_BUFFER_SIZE);
}

TEST_EACH(an_empty_message_is_no_end_of_file, kind, MESSAGE_SOCKETS)
{
	struct ringpool *pool = start(message_pair(kind), check_item);

	for (size_t sent = 0; sent < 3; sent++) {
		for (size_t empty = 0; empty <= sent; empty++)
			require_eq(send(ends.far, "", 0, 0), 0);
		write_all(ends.far, expected + sent, 1);
		AWAIT(received == sent + 1 || stream.calls);
	}
	require_eq(ringpool_cancel(&stream.job), 0);
	finish(pool, RINGPOOL_CANCELLED, -ECANCELED, 3);
}

static void send_around_an_empty_message_and_close(struct ringpool *pool UNUSED)
{
	write_all(ends.far, expected, 1);
	require_eq(send(ends.far, "", 0, 0), 0);
	write_all(ends.far, expected + 1, 1);
	close(ends.far);
}

TEST(an_empty_message_from_a_peer_that_has_gone_hides_none_behind_it)
{
	struct ringpool *pool = start(unix_pair(SOCK_SEQPACKET), check_item);

	in_callback(pool, 1, send_around_an_empty_message_and_close);
	finish(pool, RINGPOOL_RAN, 0, 2);
}
