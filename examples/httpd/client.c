/* The receive stream is paused during each reply, so a client that sends faster than it reads is
 * held up by TCP. */
#include "client.h"

#include "demo.h"
#include "exchange.h"

/* Closing a socket with unread input resets it, which can destroy a reply on its way. So we say
 * that we have finished, and drop input until the client has too, falls silent, or overstays. */
#define LINGER_SILENCE_NS RINGPOOL_MS(1000)
#define LINGER_SECONDS 5

static void on_bytes(struct ringpool_job *stream, void *bytes, size_t length);
static void on_stream_end(struct ringpool_job *stream, int64_t result);
static void on_replied(struct output *output, bool sent);

static bool is_mid_request(const struct client *client)
{
	return client->exchange && client->exchange->request.stage != REQUEST_AWAITED;
}

/* Returns false if a shutdown refuses it. */
static bool start_stream(struct client *client, uint64_t timeout_ns, uint32_t flags)
{
	struct ringpool_job *const stream = &client->connection.job;

	stream->data = client;
	stream->label = "client";
	stream->flags = flags;
	stream->timeout_ns = timeout_ns;
	ringpool_prep_recv_stream(stream, client->connection.fd, on_bytes);
	client->receiving = ringpool_submit(server.pool, stream, on_stream_end) == 0;
	return client->receiving;
}

/* Returns false if the server is stopping, and this client has nothing under way. */
static bool await_input(struct client *client)
{
	struct ringpool_job *const stream = &client->connection.job;

	if (!client->receiving)
		return start_stream(client, server.idle_timeout_ns, RINGPOOL_CANCEL_ON_SHUTDOWN) ||
		       (is_mid_request(client) && start_stream(client, server.idle_timeout_ns, 0));
	ringpool_stream_resume(stream);
	return (stream->flags & RINGPOOL_CANCEL_ON_SHUTDOWN) || is_mid_request(client);
}

/* Ending */

static void drop_exchange(struct client *client)
{
	free(client->exchange);
	client->exchange = NULL;
	client->deadline = 0;
}

static void drop_backlog(struct client *client)
{
	free(client->backlog);
	client->backlog = NULL;
	client->backlog_start = client->backlog_end = 0;
}

static bool linger(struct client *client)
{
	client->state = CLIENT_LINGERING;
	client->deadline = seconds_now() + LINGER_SECONDS;
	return shutdown(client->connection.fd, SHUT_WR) == 0 &&
	       start_stream(client, LINGER_SILENCE_NS, 0);
}

/* Takes CLIENT_FINISHED or CLIENT_CLOSING. No reply may be under way. */
static void leave(struct client *client, enum client_state state)
{
	drop_exchange(client);
	drop_backlog(client);
	client->state = state;
	if (client->receiving)
		ringpool_cancel(&client->connection.job);
	else if (state == CLIENT_CLOSING || !linger(client))
		server_close(&client->connection);
}

/* A reset tells the client that its reply is not whole, and frees what the kernel has queued. */
static void abort_connection(struct client *client)
{
	static const struct linger reset = {.l_onoff = 1};

	setsockopt(client->connection.fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
	leave(client, CLIENT_CLOSING);
}

/* Requests */

static void answer(struct client *client, bool pipelined)
{
	client->state = CLIENT_REPLYING;
	client->exchange->pipelined = pipelined;
	ringpool_stream_pause(&client->connection.job);
	exchange_answer(client->exchange);
}

static bool begin_exchange(struct client *client)
{
	struct exchange *const exchange = malloc(sizeof(*exchange));

	if (!exchange)
		return false;
	output_init(&exchange->output, client->connection.fd, on_replied);
	request_init(&exchange->request);
	exchange->client = client;
	client->exchange = exchange;
	return true;
}

/* However its bytes trickle in, a request has one idle timeout to arrive in. */
static bool is_overdue(struct client *client)
{
	const double now = seconds_now();

	if (!client->deadline)
		client->deadline = now + (double)server.idle_timeout_ns / 1e9;
	return server.idle_timeout_ns && now > client->deadline;
}

/* Returns how many bytes it used: all, unless a reply is now under way. */
static size_t read_request(struct client *client, const char *bytes, size_t length)
{
	struct request *const request = &client->exchange->request;
	const size_t used = request_feed(request, bytes, length);

	if (request->stage != REQUEST_READY && is_overdue(client))
		request_fail(request, HTTP_STATUS_REQUEST_TIMEOUT);
	if (request->stage == REQUEST_READY)
		answer(client, used < length);
	return used;
}

static void keep_for_later(struct client *client, const char *bytes, size_t length)
{
	char *const backlog = realloc(client->backlog, client->backlog_end + length);

	if (!backlog) { /* input is lost, so this reply is the last */
		client->exchange->request.whole = false;
		return;
	}
	memcpy(backlog + client->backlog_end, bytes, length);
	client->backlog = backlog;
	client->backlog_end += length;
}

static void read_backlog(struct client *client)
{
	client->backlog_start += read_request(client, client->backlog + client->backlog_start,
					      client->backlog_end - client->backlog_start);
	if (client->backlog_start == client->backlog_end)
		drop_backlog(client);
}

static void read_on(struct client *client)
{
	client->state = CLIENT_READING;
	if (client->backlog && !begin_exchange(client)) {
		leave(client, CLIENT_FINISHED);
		return;
	}
	if (client->backlog)
		read_backlog(client);
	if (client->state == CLIENT_READING && !await_input(client))
		leave(client, CLIENT_FINISHED);
}

/* Events */

static void on_replied(struct output *output, bool sent)
{
	const struct exchange *const exchange = (struct exchange *)output;
	const struct request *const request = &exchange->request;
	struct client *const client = exchange->client;

	if (!sent) {
		abort_connection(client);
	} else if (request->whole && exchange->keep_alive) {
		drop_exchange(client);
		read_on(client);
	} else {
		const bool said_goodbye =
			request->whole && !request->keep_alive && !client->backlog;

		leave(client, said_goodbye ? CLIENT_CLOSING : CLIENT_FINISHED);
	}
}

static void on_bytes(struct ringpool_job *stream, void *bytes, size_t length)
{
	struct client *const client = stream->data;
	size_t used = 0;

	if (client->state == CLIENT_READING) {
		if (client->exchange || begin_exchange(client))
			used = read_request(client, bytes, length);
		else
			leave(client, CLIENT_CLOSING);
	}
	/* A stream that is cancelled delivers what it holds, paused or not. */
	if (client->state == CLIENT_REPLYING && used < length)
		keep_for_later(client, (const char *)bytes + used, length - used);
	if (client->state == CLIENT_LINGERING && seconds_now() > client->deadline)
		leave(client, CLIENT_CLOSING);
}

static void on_stream_end(struct ringpool_job *stream, int64_t result)
{
	struct client *const client = stream->data;

	client->receiving = false;
	if (client->state == CLIENT_REPLYING)
		return; /* read_on() starts another, which meets the same end */

	if (client->state != CLIENT_READING || !is_mid_request(client)) {
		leave(client, client->state == CLIENT_FINISHED ? CLIENT_FINISHED : CLIENT_CLOSING);
	} else if (stream->outcome == RINGPOOL_CANCELLED) {
		read_on(client); /* the server is stopping, but lets a request finish */
	} else {
		request_fail(&client->exchange->request,
			     result ? HTTP_STATUS_REQUEST_TIMEOUT : HTTP_STATUS_BAD_REQUEST);
		answer(client, false);
	}
}

void client_arrived(struct connection *connection)
{
	if (!await_input((struct client *)connection))
		server_close(connection);
}
