/* The time limit of a call, against servers that are silent or slow. */
#include "direct.h"

#include "spill/stores/redis/redis.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/time.h>

static atomic_int signals;

static void count_signal(int number UNUSED)
{
	signals++;
}

TEST_STORES(a_hung_server_fails_a_call_among_signals_and_close_does_not_ask_again)
{
	struct store *const consumer = open_consumer('a');
	const long long connections = redis_info("total_connections_received:");
	const struct itimerval often = {{0, 10000}, {0, 10000}};

	require_eq(sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL), 0);
	require_eq(kill(redis_pid, SIGSTOP), 0);
	require_eq(setitimer(ITIMER_REAL, &often, NULL), 0);
	require_eq(try_add_jobs(consumer, (struct jobs){.id = 1}), -ETIMEDOUT);
	require_eq(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL), 0);
	require(signals > 0);
	close_store(consumer);
	require_eq(kill(redis_pid, SIGCONT), 0);
	require_eq(redis_info("total_connections_received:"), connections + 1);
}

#define PATIENCE (2 * SECOND)

/* A slow server moves this many pieces, which takes it longer than PATIENCE. */
#define PIECES 50
#define PAUSE (50 * MILLISECOND)

static struct slow_call {
	size_t request_piece, reply_piece, reply_size;
	int result;
	int listener;
} slow_calls[] = {
	{.request_piece = 64 << 10, .result = 0},
	{.reply_piece = 64 << 10, .reply_size = PIECES * (64 << 10), .result = 0},
	{.reply_piece = 1, .reply_size = 1 << 20, .result = -ETIMEDOUT},
};

static void *serve_slowly(void *arg)
{
	const struct slow_call *const call = arg;
	static const char piece[64 << 10];
	const int fd = accept4(call->listener, NULL, NULL, SOCK_CLOEXEC);

	skip_bytes(fd, strlen("*1\r\n$4\r\nPING\r\n"));
	require(dprintf(fd, "+PONG\r\n") > 0);
	require_eq(poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1), 1);
	for (int i = 0; i < PIECES && call->request_piece; i++, pause_ns(PAUSE))
		skip_bytes(fd, call->request_piece);
	require(dprintf(fd, "$%zu\r\n", call->reply_size) > 0);
	for (size_t sent = 0; sent < call->reply_size; sent += call->reply_piece, pause_ns(PAUSE))
		if (send(fd, piece, call->reply_piece, MSG_NOSIGNAL) < 0)
			break;
	send(fd, "\r\n", 2, MSG_NOSIGNAL);

	/* A close with bytes unread would reset the connection. */
	while (recv(fd, (char[64]){0}, 64, 0) > 0)
		;
	close(fd);
	return NULL;
}

static void *call_slow_server(void *arg)
{
	struct slow_call *const call = arg;
	struct redis_url url = {.server.host = "127.0.0.1"};
	struct redis_link link = {.url = &url};
	const size_t size = PIECES * call->request_piece;
	char *const word = calloc(1, size + 1);
	struct sockaddr_in address;
	redisReply *reply;

	call->listener = tcp_listener(&address);
	require_eq(setsockopt(call->listener, SOL_SOCKET, SO_RCVBUF, &(int){64 << 10}, sizeof(int)),
		   0);
	(void)snprintf(url.server.port, sizeof(url.server.port), "%d", ntohs(address.sin_port));

	const pthread_t server = thread_start(serve_slowly, call);

	redis_link_allow(&link, PATIENCE);
	require_eq(redis_link_send(&link, 1, (const char *[]){word}, &size), 0);
	require_eq(redis_link_receive(&link, &reply), call->result);
	freeReplyObject(reply);
	redis_link_close(&link);
	thread_join(server);
	close(call->listener);
	free(word);
	return NULL;
}

TEST(a_large_transfer_may_outlast_the_limit_and_a_trickle_may_not)
{
	pthread_t threads[LENGTH(slow_calls)];

	for (int i = 0; i < LENGTH(threads); i++)
		threads[i] = thread_start(call_slow_server, &slow_calls[i]);
	for (int i = 0; i < LENGTH(threads); i++)
		thread_join(threads[i]);
}
