/*
 * A TCP echo server.
 *
 * An idle connection is one job, its receive stream, and has no buffer. Bytes go back from the
 * buffer they came in. Meanwhile the stream is paused, so a peer that does not read is not read,
 * and busy, so a stop waits for the reply.
 */
#include "demo.h"
#include "server.h"

struct echo {
	struct connection connection; /* its job is the stream */
	void *reply;                  /* the buffer that is being sent, or NULL */
	bool too_late, stream_ended;
};

/* Makes the stream and every send end by themselves, so a failure needs no path of its own. */
static void hang_up(const struct echo *echo)
{
	shutdown(echo->connection.fd, SHUT_RDWR);
}

static void on_sent(struct ringpool_job *send, int64_t result)
{
	struct echo *const echo = send->data;

	free(send);
	ringpool_buffer_release(echo->reply);
	echo->reply = NULL;
	if (result < 0)
		hang_up(echo);
	if (echo->stream_ended) {
		server_finish(&echo->connection);
	} else {
		ringpool_stream_resume(&echo->connection.job);
		ringpool_stream_set_busy(&echo->connection.job, false);
	}
}

static void on_bytes(struct ringpool_job *stream, void *buffer, size_t len)
{
	struct echo *const echo = stream->data;

	/* Only a stream that is ending delivers during a reply. The echo stops here. */
	echo->too_late |= echo->reply != NULL;
	if (echo->too_late)
		return;

	struct ringpool_job *const send = malloc(sizeof(*send));

	if (!send) {
		warn("cannot serve a client");
		hang_up(echo);
		return;
	}
	echo->reply = buffer;
	ringpool_buffer_keep(buffer);
	ringpool_stream_pause(stream);
	ringpool_stream_set_busy(stream, true);

	*send = (struct ringpool_job){
		.data = echo,
		.flags = RINGPOOL_WAITALL,
		.timeout_ns = server.idle_timeout_ns,
	};
	ringpool_prep_send(send, echo->connection.fd, buffer, len, 0);
	must(ringpool_submit(server.pool, send, on_sent), "send");
}

/* End of file, an error, silence or a stop. */
static void on_stream_end(struct ringpool_job *stream, int64_t result)
{
	struct echo *const echo = stream->data;

	echo->stream_ended = true;
	if (!echo->reply)
		server_finish(&echo->connection);
	(void)result;
}

static void on_arrival(struct connection *connection)
{
	connection->job = (struct ringpool_job){
		.data = connection,
		.flags = RINGPOOL_CANCEL_ON_SHUTDOWN,
		.timeout_ns = server.idle_timeout_ns,
	};
	ringpool_prep_recv_stream(&connection->job, connection->fd, on_bytes);
	if (ringpool_submit(server.pool, &connection->job, on_stream_end) < 0)
		server_close(connection);
}

int main(int argc, char **argv)
{
	static const struct service service = {
		.name = "ringpool-echo",
		.summary = "Sends back whatever each TCP client sends.",
		.default_port = 7777,
		.connection_size = sizeof(struct echo),
		.on_arrival = on_arrival,
	};

	server_parse(&service, argc, argv);
	return server_run();
}
