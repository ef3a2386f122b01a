/*
 * A TCP echo server.
 *
 * An idle connection is one job, its receive stream, and has no buffer. Bytes go back from the
 * buffer they came in, and the stream is paused meanwhile: a peer that does not read is not read.
 */
#include "demo.h"
#include "server.h"

#include <sys/queue.h>

struct reply {
	struct ringpool_job send;
	void *buffer;
	STAILQ_ENTRY(reply) link;
};

struct echo {
	struct connection connection; /* its job is the stream */
	/* The first is being sent. There are more only if a stop makes the stream empty itself. */
	STAILQ_HEAD(, reply) replies;
	bool stream_ended;
};

/* Makes the stream and every send end by themselves, so a failure needs no path of its own. */
static void hang_up(const struct echo *echo)
{
	shutdown(echo->connection.fd, SHUT_RDWR);
}

static void on_sent(struct ringpool_job *job, int64_t result);

/* Takes the connection's next step, while no send is under way. */
static void go_on(struct echo *echo)
{
	struct reply *const reply = STAILQ_FIRST(&echo->replies);

	if (reply)
		must(ringpool_submit(server.pool, &reply->send, on_sent), "send");
	else if (echo->stream_ended)
		server_close(&echo->connection);
	else
		ringpool_stream_resume(&echo->connection.job);
}

static void on_sent(struct ringpool_job *job, int64_t result)
{
	struct echo *const echo = job->data;
	struct reply *const reply = STAILQ_FIRST(&echo->replies);

	if (result < 0)
		hang_up(echo);
	STAILQ_REMOVE_HEAD(&echo->replies, link);
	ringpool_buffer_release(reply->buffer);
	free(reply);
	go_on(echo);
}

static void on_bytes(struct ringpool_job *stream, void *buffer, size_t len)
{
	struct echo *const echo = stream->data;
	const bool sending = !STAILQ_EMPTY(&echo->replies);
	struct reply *const reply = malloc(sizeof(*reply));

	if (!reply) {
		hang_up(echo);
		return;
	}
	*reply = (struct reply){
		.send = {.data = echo,
			 .flags = RINGPOOL_WAITALL,
			 .timeout_ns = server.idle_timeout_ns},
		.buffer = buffer,
	};
	ringpool_buffer_keep(buffer);
	ringpool_prep_send(&reply->send, echo->connection.fd, buffer, len, 0);
	STAILQ_INSERT_TAIL(&echo->replies, reply, link);
	ringpool_stream_pause(stream);
	if (!sending)
		go_on(echo);
}

/* End of file, an error, silence or a stop: what was received still goes back. */
static void on_stream_end(struct ringpool_job *stream, int64_t result)
{
	struct echo *const echo = stream->data;

	echo->stream_ended = true;
	if (STAILQ_EMPTY(&echo->replies))
		go_on(echo);
	(void)result;
}

static void on_arrival(struct connection *connection)
{
	struct echo *const echo = (struct echo *)connection;

	STAILQ_INIT(&echo->replies);
	connection->job = (struct ringpool_job){
		.data = echo,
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
