/* Operations on sockets. */
#include "harness.h"

#include <fcntl.h>

static struct ringpool_job job;

TEST_RINGS(connect_and_accept_make_a_working_connection, pool)
{
	struct sockaddr_in server, client = {0}, peer = {0};
	socklen_t size = sizeof(peer);
	const int listener = tcp_listener(&server);
	const int fd = socket(AF_INET, SOCK_STREAM, 0);
	char text[8] = "";

	ringpool_prep_connect(&job, fd, (struct sockaddr *)&server, sizeof(server));
	require_eq(ringpool_run(pool, &job), 0);
	ringpool_prep_accept(&job, listener, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK);
	const int accepted = (int)ringpool_run(pool, &job);
	require(accepted >= 0);
	require_eq(fcntl(accepted, F_GETFD), FD_CLOEXEC);
	require(fcntl(accepted, F_GETFL) & O_NONBLOCK);
	require_eq(size, sizeof(peer));
	require_eq(getsockname(fd, (struct sockaddr *)&client, &size), 0);
	require_eq(peer.sin_port, client.sin_port);

	ringpool_prep_send(&job, fd, "hello", 5, 0);
	require_eq(ringpool_run(pool, &job), 5);
	ringpool_prep_recv(&job, accepted, text, sizeof(text), 0);
	require_eq(ringpool_run(pool, &job), 5);
	require_eq(job.transferred, 5);
	ck_assert_str_eq(text, "hello");
	close(fd);
	require_eq(ringpool_run(pool, &job), 0);
}

TEST_RINGS(connect_reports_a_refusal, pool)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof(address);
	const int deaf = socket(AF_INET, SOCK_STREAM, 0);

	/* Bound, so that the port is ours, and not listening. */
	require(deaf >= 0);
	require_eq(bind(deaf, (struct sockaddr *)&address, size), 0);
	require_eq(getsockname(deaf, (struct sockaddr *)&address, &size), 0);
	for (int flags = 0; flags <= SOCK_NONBLOCK; flags += SOCK_NONBLOCK) {
		const int fd = socket(AF_INET, SOCK_STREAM | flags, 0);

		ringpool_prep_connect(&job, fd, (struct sockaddr *)&address, size);
		require_eq(ringpool_run(pool, &job), -ECONNREFUSED);
	}
}

TEST_EACH(accept_and_recv_wait_nonblocking_or_not, nonblocking, 2)
{
	struct ringpool *pool = pool_default();
	struct sockaddr_in address;
	const int listener = tcp_listener(&address);
	char byte = 0;

	require_eq(fcntl(listener, F_SETFL, nonblocking ? O_NONBLOCK : 0), 0);
	ringpool_prep_accept(&job, listener, NULL, NULL, nonblocking ? SOCK_NONBLOCK : 0);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	require_eq(ringpool_wait(&job, RINGPOOL_MS(5)), -ETIMEDOUT);
	const int client = tcp_client(&address);
	require_eq(ringpool_wait(&job, hang_ns()), 0);

	ringpool_prep_recv(&job, (int)job.result, &byte, 1, 0);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	require_eq(ringpool_wait(&job, RINGPOOL_MS(5)), -ETIMEDOUT);
	write_all(client, "x", 1);
	require_end(&job, RINGPOOL_RAN, 1);
	require_eq(byte, 'x');
	pool_finish(pool);
}

TEST_RINGS(message_flags_reach_the_kernel, pool)
{
	const struct pair sockets = socket_pair();
	char byte;

	write_all(sockets.far, "x", 1);
	ringpool_prep_recv(&job, sockets.near, &byte, 1, MSG_PEEK);
	require_eq(ringpool_run(pool, &job), 1);
	ringpool_prep_recv(&job, sockets.near, &byte, 1, MSG_DONTWAIT);
	require_eq(ringpool_run(pool, &job), 1);
	require_eq(ringpool_run(pool, &job), -EAGAIN);
	require_eq(job.outcome, RINGPOOL_RAN);

	while (send(sockets.near, &byte, 1, MSG_DONTWAIT) == 1)
		continue;
	ringpool_prep_send(&job, sockets.near, &byte, 1, MSG_DONTWAIT);
	require_eq(ringpool_run(pool, &job), -EAGAIN);
}

enum {
	CONNECTIONS = 100,
	ROUNDS = 20
};

static struct connection {
	struct ringpool_job job;
	struct ringpool *pool;
	struct pair sockets;
	uint32_t home;
	int number;
} connections[CONNECTIONS];

static void echo(struct ringpool_job *done, int64_t result);

static void receive(struct ringpool_job *done, int64_t result)
{
	struct connection *connection = (struct connection *)done;

	require(result >= 0);
	if (connection->home == 0)
		connection->home = ringpool_home();
	ringpool_prep_recv(done, connection->sockets.near, &connection->number, sizeof(int), 0);
	require_eq(ringpool_submit(connection->pool, done, echo), 0);
}

static void echo(struct ringpool_job *done, int64_t result)
{
	struct connection *connection = (struct connection *)done;

	require_eq(ringpool_home(), connection->home);
	if (result == 0)
		ringpool_prep_close(done, connection->sockets.near);
	else
		ringpool_prep_send(done, connection->sockets.near, &connection->number, result, 0);
	require_eq(ringpool_submit(connection->pool, done, result ? receive : NULL), 0);
}

TEST(connections_echo_at_their_homes_until_they_close)
{
	struct ringpool *pool = pool_from(homes_options(3));
	int number;

	for (int i = 0; i < CONNECTIONS; i++) {
		connections[i] = (struct connection){.pool = pool, .sockets = socket_pair()};
		ringpool_prep_nop(&connections[i].job);
		require_eq(
			ringpool_submit_to(pool, RINGPOOL_ANY_HOME, &connections[i].job, receive),
			0);
	}
	for (int first = 0; first < ROUNDS * CONNECTIONS; first += CONNECTIONS) {
		for (int i = 0; i < CONNECTIONS; i++)
			write_all(connections[i].sockets.far, &(int){first + i}, sizeof(int));
		for (int i = 0; i < CONNECTIONS; i++) {
			read_all(connections[i].sockets.far, &number, sizeof(number));
			require_eq(number, first + i);
		}
	}
	for (int i = 0; i < CONNECTIONS; i++) {
		require_eq(shutdown(connections[i].sockets.far, SHUT_WR), 0);
		require_eq(read(connections[i].sockets.far, &number, 1), 0);
	}
	pool_finish(pool);
}
