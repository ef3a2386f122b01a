/* One home, with an accept stream, and a receive stream and a send for each connection. */
#include "http.h"

#include "harness.h"

#include <ringpool.h>
#include <stdlib.h>

struct connection {
	struct ringpool_job receive, send;
	int fd;
	struct parser parser;
	unsigned replies_owed; /* the first is being sent */
};

static struct ringpool *pool;

static void on_sent(struct ringpool_job *send, int64_t result)
{
	struct connection *connection = send->data;

	/* After a failure replies stay owed, so no other is started. */
	if (result == REPLY_SIZE && --connection->replies_owed > 0)
		must(ringpool_submit(pool, send, on_sent), "send");
}

static void on_bytes(struct ringpool_job *receive, void *bytes, size_t len)
{
	struct connection *connection = receive->data;
	const bool sending = connection->replies_owed > 0;

	connection->replies_owed += count_requests(&connection->parser, bytes, len);
	if (!sending && connection->replies_owed > 0)
		must(ringpool_submit(pool, &connection->send, on_sent), "send");
}

static void on_closed(struct ringpool_job *job, int64_t result)
{
	must(result, "close");
	free(job->data);
}

static void on_receive_end(struct ringpool_job *job, int64_t result)
{
	struct connection *connection = job->data;

	(void)result;
	if (connection->replies_owed > 0)
		connection->replies_owed = 1;
	ringpool_prep_close(job, connection->fd);
	must(ringpool_submit(pool, job, on_closed), "close");
}

static void on_accept(struct ringpool_job *stream, int fd)
{
	struct connection *connection = new_connection(sizeof(*connection));

	(void)stream;
	must(fd, "accept");
	connection->fd = fd;
	connection->receive.data = connection->send.data = connection;
	connection->send.flags = RINGPOOL_WAITALL;
	ringpool_prep_send(&connection->send, fd, REPLY, REPLY_SIZE, 0);
	ringpool_prep_recv_stream(&connection->receive, fd, on_bytes);
	must(ringpool_submit(pool, &connection->receive, on_receive_end), "receive");
}

void serve_ringpool(void)
{
	struct ringpool_options options;
	struct ringpool_job accept = {0};

	ringpool_options_init(&options);
	options.io.max_workers = 1;
	if (ringpool_create(&pool, &options) < 0)
		fail("%s", ringpool_last_error());
	ringpool_prep_accept_stream(&accept, open_listener(0), 0, on_accept);
	must(ringpool_run(pool, &accept), "accept");
}
