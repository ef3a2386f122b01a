/* What a paused stream may have taken from the kernel. The rest waits there. */
#include "harness.h"

#include <assert.h>

enum {
	MOST_CONNECTIONS = 8,
	MOST_BYTES = 64 << 10
};

static_assert(MOST_CONNECTIONS == RINGPOOL_MAX_HELD_CONNECTIONS, "as the header says");
static_assert(MOST_BYTES == RINGPOOL_MAX_HELD_BYTES, "as the header says");

/* When the pause comes. */
enum moment {
	AT_THE_FIRST_ITEM,       /* of many that were waiting before the stream began */
	AT_THE_FIRST_OF_A_BURST, /* which meets a stream that has been idle */
	IN_FULL_FLOW,
	BEFORE_A_BURST,
	MOMENTS
};

static struct ringpool *pool;
static enum moment moment;

/* ---- Accept streams ---- */

enum {
	CLIENTS = 400
};

static struct ringpool_job acceptor;
static struct sockaddr_storage address;
static socklen_t address_size = sizeof(address);
static atomic_int accepted, pause_at;

static int unix_listener(void)
{
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	/* An address without a path has the kernel pick an unused name. */
	require_eq(bind(fd, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)), 0);
	require_eq(listen(fd, LONG_BACKLOG), 0);
	return fd;
}

static void connect_clients(struct ringpool *same_pool UNUSED)
{
	for (int i = 0; i < CLIENTS; i++) {
		const int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

		require_eq(connect(fd, (struct sockaddr *)&address, address_size), 0);
		close(fd);
	}
}

static void take_connection(struct ringpool_job *job, int fd)
{
	require_eq(close(fd), 0);
	if (++accepted == pause_at)
		require_eq(ringpool_stream_pause(job), 0);
}

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

static void pause_acceptor(struct ringpool *same_pool UNUSED)
{
	require_eq(ringpool_stream_pause(&acceptor), 0);
}

static void resume_acceptor(struct ringpool *same_pool UNUSED)
{
	require_eq(ringpool_stream_resume(&acceptor), 0);
}

TEST_EACH(a_paused_accept_stream_has_taken_at_most_eight_connections, i, 2 * MOMENTS)
{
	const int listener = i % 2 ? unix_listener() : tcp_listener(&(struct sockaddr_in){0});

	moment = i / 2;
	pause_at = moment == BEFORE_A_BURST ? 0 : moment == IN_FULL_FLOW ? CLIENTS / 2 : 1;
	pool = pool_from(homes_options(1));
	require_eq(getsockname(listener, (struct sockaddr *)&address, &address_size), 0);

	const int descriptors = open_descriptors();

	if (moment == AT_THE_FIRST_ITEM)
		connect_clients(pool);
	ringpool_prep_accept_stream(&acceptor, listener, 0, take_connection);
	require_eq(ringpool_submit_to(pool, 1, &acceptor, NULL), 0);
	home_barrier(pool, 1);
	if (moment == BEFORE_A_BURST)
		in_callback(pool, 1, pause_acceptor);
	if (moment != AT_THE_FIRST_ITEM)
		in_callback(pool, 1, connect_clients);

	/* What it holds must not add up over pauses either. */
	for (int round = 0; round < 4; round++) {
		AWAIT(accepted >= pause_at);
		home_sleep(pool, RINGPOOL_MS(1));
		require_eq(accepted, pause_at);

		const int taken = open_descriptors() - descriptors + (accepted > 0);

		if (taken > MOST_CONNECTIONS)
			fail_at(__FILE__, __LINE__, "it has taken %d connections", taken);
		pause_at = round < 3 ? pause_at + 1 + 10 * round : -1;
		in_callback(pool, 1, resume_acceptor);
	}
	AWAIT(accepted == CLIENTS);
	require_eq(ringpool_cancel(&acceptor), 0);
	pool_finish(pool);
}

TEST_EACH(cancelled_at_its_bound_an_accept_stream_loses_no_connection, unix_domain, 2)
{
	const int listener = unix_domain ? unix_listener() : tcp_listener(&(struct sockaddr_in){0});
	int waiting = 0;

	pool = pool_from(homes_options(1));
	require_eq(getsockname(listener, (struct sockaddr *)&address, &address_size), 0);
	ringpool_prep_accept_stream(&acceptor, listener, 0, take_connection);
	require_eq(ringpool_submit_to(pool, 1, &acceptor, NULL), 0);
	home_barrier(pool, 1);
	in_callback(pool, 1, pause_acceptor);
	in_callback(pool, 1, connect_clients);
	home_barrier(pool, 1);
	require_eq(accepted, 0);

	require_eq(ringpool_cancel(&acceptor), 0);
	require_end(&acceptor, RINGPOOL_CANCELLED, -ECANCELED);
	require(accepted <= MOST_CONNECTIONS);
	for (; accepted + waiting < CLIENTS; waiting++) {
		AWAIT(is_readable(listener));
		require_eq(close(accept(listener, NULL, NULL)), 0);
	}
	require(!is_readable(listener));
	pool_finish(pool);
}

/* ---- Receive streams ---- */

/* More than could each have MOST_BYTES of a home's buffers. */
static struct reader {
	struct ringpool_job job;
	struct pair ends;
	size_t sent, pause_at;
	atomic_size_t received;
	atomic_bool paused;
} readers[80];

static int reader_count;

static void take_bytes(struct ringpool_job *job, void *buffer UNUSED, size_t len)
{
	struct reader *reader = (struct reader *)job;

	require(!reader->paused);
	reader->received += len;
	if (reader->received >= reader->pause_at) {
		require_eq(ringpool_stream_pause(job), 0);
		reader->paused = true;
	}
}

static void fill_sockets(struct ringpool *same_pool UNUSED)
{
	for (int i = 0; i < reader_count; i++)
		readers[i].sent += fill_up(readers[i].ends.far);
}

static void pause_readers(struct ringpool *same_pool UNUSED)
{
	for (int i = 0; i < reader_count; i++) {
		require_eq(ringpool_stream_pause(&readers[i].job), 0);
		readers[i].paused = true;
	}
}

static void resume_readers(struct ringpool *same_pool UNUSED)
{
	for (int i = 0; i < reader_count; i++) {
		readers[i].pause_at = SIZE_MAX;
		readers[i].paused = false;
		require_eq(ringpool_stream_resume(&readers[i].job), 0);
	}
}

static bool all_paused_after_a_refill(void)
{
	bool paused = true;

	in_callback(pool, 1, fill_sockets);
	for (int i = 0; i < reader_count; i++)
		paused &= readers[i].paused;
	return paused;
}

static void start_readers(bool tcp, int count)
{
	pool = pool_from(homes_options(1));
	reader_count = count;
	for (int i = 0; i < count; i++) {
		readers[i].ends = tcp ? tcp_pair() : socket_pair();
		readers[i].pause_at = moment == IN_FULL_FLOW ? 8 * MOST_BYTES : 1;
		require_eq(setsockopt(readers[i].ends.far, SOL_SOCKET, SO_SNDBUF,
				      &(int){2 * MOST_BYTES}, sizeof(int)),
			   0);
		ringpool_prep_recv_stream(&readers[i].job, readers[i].ends.near, take_bytes);
	}
	if (moment == AT_THE_FIRST_ITEM)
		fill_sockets(pool);
	for (int i = 0; i < count; i++)
		require_eq(ringpool_submit_to(pool, 1, &readers[i].job, NULL), 0);
	home_barrier(pool, 1);
	if (moment == BEFORE_A_BURST)
		in_callback(pool, 1, pause_readers);
}

/* Empties the socket behind the stream's back. What is missing then, the stream holds. */
static size_t bytes_held(struct reader *reader)
{
	static char bytes[MOST_BYTES];
	ssize_t got;

	require_eq(shutdown(reader->ends.far, SHUT_WR), 0);
	while ((got = read(reader->ends.near, bytes, sizeof(bytes))) > 0)
		reader->sent -= (size_t)got;
	require_eq(got, 0);
	return reader->sent - reader->received;
}

TEST_EACH(a_paused_receive_stream_holds_at_most_64_kib, i, 3 * MOMENTS)
{
	moment = i / 3;
	start_readers(i % 3 == 0, i % 3 == 2 ? LENGTH(readers) : 2);
	AWAIT(all_paused_after_a_refill());
	for (int round = 0; round < 4; round++) {
		home_barrier(pool, 1);
		in_callback(pool, 1, fill_sockets);
	}
	home_barrier(pool, 1);
	for (int reader = 0; reader < reader_count; reader++) {
		const size_t held = bytes_held(&readers[reader]);

		if (held > MOST_BYTES)
			fail_at(__FILE__, __LINE__, "stream %d holds %zu bytes", reader, held);
	}
	in_callback(pool, 1, resume_readers);
	for (int reader = 0; reader < reader_count; reader++) {
		require_end(&readers[reader].job, RINGPOOL_RAN, 0);
		require_eq(readers[reader].received, readers[reader].sent);
	}
	pool_finish(pool);
}

static void count_bytes(struct ringpool_job *job, void *buffer UNUSED, size_t len)
{
	((struct reader *)job)->received += len;
}

static struct reader *start_paused(struct pair ends)
{
	struct reader *reader = &readers[0];

	pool = pool_from(homes_options(1));
	reader_count = 1;
	reader->ends = ends;
	ringpool_prep_recv_stream(&reader->job, ends.near, count_bytes);
	require_eq(ringpool_submit_to(pool, 1, &reader->job, NULL), 0);
	home_barrier(pool, 1);
	in_callback(pool, 1, pause_readers);
	return reader;
}

/* A cancel delivers what the stream has taken, which shows how much that was. */
static size_t bytes_from_a_cancel(struct reader *reader)
{
	home_barrier(pool, 1);
	require_eq(reader->received, 0);
	require_eq(ringpool_cancel(&reader->job), 0);
	require_end(&reader->job, RINGPOOL_CANCELLED, -ECANCELED);
	require_eq(reader->job.transferred, reader->received);
	return reader->received;
}

TEST_EACH(cancelled_at_its_bound_a_receive_stream_loses_no_byte, tcp, 2)
{
	struct reader *reader = start_paused(tcp ? tcp_pair() : socket_pair());

	in_callback(pool, 1, fill_sockets);
	require(reader->sent > MOST_BYTES);
	require(bytes_from_a_cancel(reader) <= MOST_BYTES);
	require_eq(bytes_held(reader), 0);
	pool_finish(pool);
}

TEST_EACH(a_paused_receive_stream_holds_at_most_one_message, kind, 3)
{
	const size_t messages = 8;
	struct reader *reader = start_paused(
		kind ? unix_pair(kind == 1 ? SOCK_DGRAM : SOCK_SEQPACKET) : udp_pair());

	for (size_t i = 0; i < messages; i++)
		write_all(reader->ends.far, "x", 1);

	const size_t held = bytes_from_a_cancel(reader);

	require(held <= 1);
	for (size_t i = held; i < messages; i++) {
		AWAIT(is_readable(reader->ends.near));
		skip_bytes(reader->ends.near, 1);
	}
	require(!is_readable(reader->ends.near));
	pool_finish(pool);
}
