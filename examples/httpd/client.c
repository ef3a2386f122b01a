/* The receive stream is busy from the first byte of a request to the last of its reply, so that
 * neither a stop nor the idle timeout ends it. It is also paused during the reply, so a client that
 * sends faster than it reads is held up by TCP. */
#include "client.h"

#include "demo.h"
#include "exchange.h"

/* Some clients send a blank line after a request. More bytes than this count as the next one. */
#define MAX_BLANK 4

static void on_replied(struct output *output, bool sent);

static bool is_mid_request(const struct client *client)
{
	const struct request *const request = client->exchange ? &client->exchange->request : NULL;

	return request &&
	       (request->stage != REQUEST_AWAITED || MAX_HEAD - request->allowance > MAX_BLANK);
}

/* Ending */

static void drop_exchange(struct client *client)
{
	free(client->exchange);
	client->exchange = NULL;
}

static void drop_backlog(struct client *client)
{
	free(client->backlog);
	client->backlog = NULL;
	client->backlog_start = client->backlog_end = 0;
}

/* No request may be under way. */
static void leave(struct client *client, void (*close)(struct connection *connection))
{
	drop_exchange(client);
	drop_backlog(client);
	client->state = CLIENT_LEAVING;
	client->close = close;
	if (client->receiving)
		ringpool_cancel(&client->connection.job);
	else
		close(&client->connection);
}

/* A reset tells the client that its reply is not whole, and frees what the kernel has queued. */
static void abort_connection(struct client *client)
{
	static const struct linger reset = {.l_onoff = 1};

	setsockopt(client->connection.fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
	leave(client, server_close);
}

/* Requests */

static void answer(struct client *client)
{
	client->state = CLIENT_REPLYING;
	ringpool_stream_pause(&client->connection.job);
	if (client->timing)
		ringpool_cancel(&client->exchange->output.job); /* on_deadline() comes back here */
	else
		exchange_answer(client->exchange);
}

static void refuse(struct client *client, enum http_status status)
{
	request_fail(&client->exchange->request, status);
	answer(client);
}

static void on_deadline(struct ringpool_job *job, int64_t result)
{
	struct client *const client = ((struct exchange *)job->data)->client;

	client->timing = false;
	if (client->state == CLIENT_REPLYING)
		answer(client);
	else
		refuse(client, HTTP_STATUS_REQUEST_TIMEOUT);
	(void)result;
}

/* However its bytes trickle in, a request has one idle timeout to arrive in. */
static void set_deadline(struct client *client)
{
	struct ringpool_job *const job = &client->exchange->output.job;

	if (client->timing || !server.idle_timeout_ns)
		return;
	client->timing = true;
	ringpool_prep_sleep(job, server.idle_timeout_ns);
	must(ringpool_submit(server.pool, job, on_deadline), "deadline");
}

static bool begin_exchange(struct client *client)
{
	struct exchange *const exchange = malloc(sizeof(*exchange));

	if (!exchange) {
		warn("cannot serve a client");
		return false;
	}
	output_init(&exchange->output, client->connection.fd, on_replied);
	request_init(&exchange->request);
	exchange->client = client;
	client->exchange = exchange;
	return true;
}

/* Returns how many bytes it used: all, unless a reply is now under way. */
static size_t read_request(struct client *client, const char *bytes, size_t length)
{
	struct request *const request = &client->exchange->request;
	const size_t used = request_feed(request, bytes, length);

	client->exchange->pipelined = used < length;
	ringpool_stream_set_busy(&client->connection.job, is_mid_request(client));
	if (request->stage == REQUEST_READY)
		answer(client);
	else if (is_mid_request(client))
		set_deadline(client);
	return used;
}

static void keep_for_later(struct client *client, const char *bytes, size_t length)
{
	char *const backlog = realloc(client->backlog, client->backlog_end + length);

	if (!backlog) { /* input is lost, so this reply is the last */
		warn("cannot serve a client");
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

/* No more input will come. */
static void end_input(struct client *client, enum http_status status_if_mid_request)
{
	if (is_mid_request(client))
		refuse(client, status_if_mid_request);
	else
		leave(client, server_finish);
}

static void read_on(struct client *client)
{
	client->state = CLIENT_READING;
	ringpool_stream_resume(&client->connection.job);
	if (!client->backlog)
		ringpool_stream_set_busy(&client->connection.job, false);
	else if (begin_exchange(client))
		read_backlog(client);
	else
		leave(client, server_linger);
	if (client->state == CLIENT_READING && !client->receiving)
		end_input(client, HTTP_STATUS_REQUEST_TIMEOUT);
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

		leave(client, said_goodbye ? server_close : server_linger);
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
			leave(client, server_close);
	}
	/* A stream that is cancelled delivers what it holds, paused or not. */
	if (client->state == CLIENT_REPLYING && used < length)
		keep_for_later(client, (const char *)bytes + used, length - used);
}

static void on_stream_end(struct ringpool_job *stream, int64_t result)
{
	struct client *const client = stream->data;

	client->receiving = false;
	if (client->state == CLIENT_LEAVING)
		client->close(&client->connection);
	else if (client->state == CLIENT_READING)
		end_input(client, result ? HTTP_STATUS_REQUEST_TIMEOUT : HTTP_STATUS_BAD_REQUEST);
}

void client_arrived(struct connection *connection)
{
	struct client *const client = (struct client *)connection;

	connection->job = (struct ringpool_job){
		.data = client,
		.label = "client",
		.flags = RINGPOOL_CANCEL_ON_SHUTDOWN,
		.timeout_ns = server.idle_timeout_ns,
	};
	ringpool_prep_recv_stream(&connection->job, connection->fd, on_bytes);
	client->receiving = ringpool_submit(server.pool, &connection->job, on_stream_end) == 0;
	if (!client->receiving)
		server_close(connection);
}
