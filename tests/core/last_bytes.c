/* An end of file that comes together with the last bytes still ends a receive stream. The kernel's
 * multishot receive can miss it on a Unix socket: in a narrow race, and whenever a backlog is so
 * long that the request gives up its turn halfway. */
#include "harness.h"

enum {
	LONGEST = 70, /* in buffers; a turn is 32 */
	RACES = 1000
};

static struct ringpool *pool;
static struct ringpool_job stream;
static struct pair ends;
static size_t size;

static void ignore_item(struct ringpool_job *job UNUSED, void *buffer UNUSED, size_t len UNUSED)
{
}

static void start_stream(void)
{
	ringpool_prep_recv_stream(&stream, ends.near, ignore_item);
	require_eq(ringpool_submit_to(pool, 1, &stream, NULL), 0);
}

/* Of a long backlog, a socket may take only a part. */
static void write_and_half_close(struct ringpool *same_pool UNUSED)
{
	static char bytes[(LONGEST + 1) * RINGPOOL_BUFFER_SIZE];
	const ssize_t sent = send(ends.far, bytes, size, MSG_DONTWAIT);

	require(sent > 0);
	require_eq(shutdown(ends.far, SHUT_WR), 0);
	size = (size_t)sent;
}

static void require_ended(void)
{
	require_end(&stream, RINGPOOL_RAN, 0);
	require_eq(stream.transferred, size);
	close(ends.near);
	close(ends.far);
}

/* Only root may pass the system's limit. */
static void widen(int fd)
{
	const int room = 2 * LONGEST * RINGPOOL_BUFFER_SIZE;

	require(setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof(room)) == 0 ||
		setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &room, sizeof(room)) == 0);
}

TEST_EACH(a_backlog_of_any_length_ends_with_its_end_of_file, stream_comes_first, 2)
{
	pool = pool_from(homes_options(1));
	for (size_t buffers = 0; buffers <= LONGEST; buffers++) {
		ends = socket_pair();
		widen(ends.far);
		size = buffers * RINGPOOL_BUFFER_SIZE + 3;
		if (stream_comes_first) {
			start_stream();
			home_barrier(pool, 1);
			in_callback(pool, 1, write_and_half_close);
		} else {
			write_and_half_close(pool);
			start_stream();
		}
		require_ended();
	}
	pool_finish(pool);
}

TEST_EACH(a_peer_that_writes_and_half_closes_as_the_stream_starts_always_ends_it, seqpacket, 2)
{
	uint32_t seed = 1;

	pool = pool_from(homes_options(1));
	for (int race = 0; race < RACES; race++) {
		ends = unix_pair(seqpacket ? SOCK_SEQPACKET : SOCK_STREAM);
		size = 3;
		start_stream();
		spin_ns(next_random(&seed) % 30000);
		write_and_half_close(pool);
		require_ended();
	}
	pool_finish(pool);
}
