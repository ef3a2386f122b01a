/* Accept streams: every connection is delivered or stays in the backlog. */
#include "harness.h"

#include <fcntl.h>

#define CLIENTS 64

static struct probe stream;
static struct sockaddr_in address;
static int listener;
static atomic_int accepted, shortages;

static void take_connection(struct ringpool_job *job UNUSED, int fd)
{
	require_eq(ringpool_home(), 1);
	if (fd < 0) {
		require_eq(fd, -EMFILE);
		shortages++;
		return;
	}
	require_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
	require(fcntl(fd, F_GETFL) & O_NONBLOCK);
	close(fd);
	accepted++;
}

static struct ringpool *prepare(ringpool_accept_fn *on_accept)
{
	listener = tcp_listener(&address);
	ringpool_prep_accept_stream(&stream.job, listener, SOCK_NONBLOCK, on_accept);
	return pool_from(homes_options(1));
}

static void start(struct ringpool *pool)
{
	require_eq(ringpool_submit_to(pool, 1, &stream.job, probe_done), 0);
	home_barrier(pool, 1);
}

static void finish(struct ringpool *pool)
{
	require_eq(ringpool_cancel(&stream.job), 0);
	require_probe(&stream, RINGPOOL_CANCELLED, -ECANCELED);
	pool_finish(pool);
}

static void *connect_clients(void *arg UNUSED)
{
	for (int i = 0; i < CLIENTS; i++)
		close(tcp_client(&address));
	return NULL;
}

/* Accepts the clients that the stream did not deliver, and checks that there are no more. */
static void drain_backlog(void)
{
	for (int left = CLIENTS - accepted; left > 0; left--)
		require_eq(close(accept(listener, NULL, NULL)), 0);
	require_eq(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 0), 0);
}

static void pause_stream(struct ringpool *pool UNUSED)
{
	require_eq(ringpool_stream_pause(&stream.job), 0);
}

static void resume_stream(struct ringpool *pool UNUSED)
{
	require_eq(ringpool_stream_resume(&stream.job), 0);
}

TEST_EACH(one_job_accepts_every_client, nonblocking, 2)
{
	struct ringpool *pool = prepare(take_connection);

	require_eq(fcntl(listener, F_SETFL, nonblocking ? O_NONBLOCK : 0), 0);
	connect_clients(NULL);
	start(pool);
	connect_clients(NULL);
	AWAIT(accepted == 2 * CLIENTS);
	require_eq(stream.calls, 0);
	finish(pool);
}

TEST_EACH(a_cancel_while_clients_connect_loses_none, round, 8)
{
	struct ringpool *pool = prepare(take_connection);

	start(pool);

	const pthread_t clients = thread_start(connect_clients, NULL);
	AWAIT(accepted >= round * 4);
	finish(pool);
	thread_join(clients);
	drain_backlog();
}

TEST_EACH(during_a_pause_clients_wait_in_the_backlog, resumes, 2)
{
	struct ringpool *pool = prepare(take_connection);

	start(pool);
	in_callback(pool, 1, pause_stream);

	const int descriptors = open_descriptors();
	for (int i = 0; i < CLIENTS; i++) {
		close(tcp_client(&address));
		home_barrier(pool, 1);
	}
	require_eq(accepted, 0);
	require(open_descriptors() - descriptors < CLIENTS / 2);
	if (resumes) {
		in_callback(pool, 1, resume_stream);
		AWAIT(accepted == CLIENTS);
	}
	finish(pool);
	drain_backlog();
}

static void take_one_and_pause(struct ringpool_job *job, int fd)
{
	pause_stream(NULL);
	take_connection(job, fd);
}

TEST(each_resume_lets_one_through_when_the_callback_pauses)
{
	struct ringpool *pool = prepare(take_one_and_pause);

	connect_clients(NULL);
	start(pool);
	for (int i = 1; i <= CLIENTS; i++) {
		AWAIT(accepted >= i);
		home_barrier(pool, 1);
		require_eq(accepted, i);
		in_callback(pool, 1, resume_stream);
	}
	finish(pool);
}

TEST_EACH(running_out_of_descriptors_neither_spins_nor_ends_it, recovers, 2)
{
	struct ringpool *pool = prepare(take_connection);
	const uint64_t began = now_ns();

	connect_clients(NULL);
	forbid_descriptors();
	start(pool);
	AWAIT(shortages >= 3);

	const uint64_t rests = (uint64_t)shortages - 1;
	require(now_ns() - began >= rests * RINGPOOL_MS(50));
	require_eq(accepted, 0);
	if (!recovers) {
		require_eq(ringpool_cancel(&stream.job), 0);
		require_probe(&stream, RINGPOOL_CANCELLED, -ECANCELED);
	}
	allow_descriptors();
	if (recovers) {
		AWAIT(accepted == CLIENTS);
		require_eq(ringpool_cancel(&stream.job), 0);
	}
	pool_finish(pool);
	drain_backlog();
}

TEST(silence_expires_it)
{
	struct ringpool *pool = prepare(take_connection);

	stream.job.timeout_ns = RINGPOOL_MS(5);
	start(pool);
	require_probe(&stream, RINGPOOL_EXPIRED, -ETIMEDOUT);
	pool_finish(pool);
}

TEST(a_listener_that_stops_listening_ends_it)
{
	struct ringpool *pool = prepare(take_connection);

	start(pool);
	require_eq(shutdown(listener, SHUT_RD), 0);
	require_probe(&stream, RINGPOOL_RAN, -EINVAL);
	pool_finish(pool);
}

TEST_EACH(after_a_close_or_a_shutdown_the_port_is_free, by_close, 2)
{
	struct ringpool *pool = prepare(take_connection);
	struct ringpool_job closer = {0};

	stream.job.flags = RINGPOOL_CANCEL_ON_SHUTDOWN;
	start(pool);
	if (by_close) {
		ringpool_prep_close(&closer, listener);
		require_eq(ringpool_run(pool, &closer), 0);
	} else {
		ringpool_shutdown(pool);
	}
	require_probe(&stream, RINGPOOL_CANCELLED, -ECANCELED);
	pool_finish(pool);
	if (!by_close)
		close(listener);

	const int fd = socket(AF_INET, SOCK_STREAM, 0);
	require(fd >= 0);
	require_eq(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
}

TEST(a_stream_needs_a_callback_for_its_items)
{
	struct ringpool *pool = prepare(NULL);

	require_eq(ringpool_submit(pool, &stream.job, probe_done), -EINVAL);
	ringpool_prep_recv_stream(&stream.job, listener, NULL);
	require_eq(ringpool_submit(pool, &stream.job, probe_done), -EINVAL);
	pool_finish(pool);
}
