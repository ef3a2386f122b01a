/* A connection's life: receive, run the lines one at a time, and close when nothing is under way.
 */
#include "kv.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

/* With this much waiting no line is run, so that a client's own answers never get it dropped. */
#define PAUSE_BACKLOG (MAX_BACKLOG / 8)

/* Moves input to the line. Returns whether that is now whole. */
static bool gather_line(struct client *client)
{
	const char *const from = client->input + client->start;
	const char *const end = memchr(from, '\n', client->end - client->start);
	const size_t length = end ? (size_t)(end - from) : client->end - client->start;

	if (client->length + length < sizeof(client->line))
		memcpy(client->line + client->length, from, length);
	client->length += length;
	client->start += length + (end != NULL);
	return end != NULL;
}

static void run_line(struct client *client)
{
	char *const line = client->line;
	size_t length = client->length;

	client->length = 0;
	if (length && length < sizeof(client->line) && line[length - 1] == '\r')
		length--;
	if (length > MAX_LINE) {
		output_line(client, "ERR line too long: at most %d bytes", MAX_LINE);
	} else if (memchr(line, '\0', length)) {
		output_line(client, "ERR line has a NUL byte");
	} else {
		line[length] = '\0';
		command_run(client, line);
	}
}

/* Returns whether all of the input has been run and answered. */
static bool run_input(struct client *client)
{
	while (!client->request.messages && !client->dropped && client->start < client->end) {
		if (client->output.waiting >= PAUSE_BACKLOG && client->output.sending)
			return false;
		if (client->output.waiting >= PAUSE_BACKLOG)
			output_flush(client);
		else if (gather_line(client))
			run_line(client);
	}
	/* A close cannot call a request back from another home. Meanwhile answers gather. */
	if (client->request.messages)
		return false;
	free(client->input);
	client->input = NULL;
	client->start = client->end = 0;
	output_flush(client);
	return true;
}

/* Takes every step that can be taken now. It may close the client. */
void client_go_on(struct client *client)
{
	struct ringpool_job *const stream = &client->connection.job;
	const bool answered = run_input(client);
	const bool busy = !answered || client->output.sending;

	if (!client->stream_ended) {
		/* A client whose requests overlap its answers would keep a stop waiting for ever.
		 */
		if (!answered || (busy && ringpool_is_shutdown(server.pool)))
			ringpool_stream_pause(stream);
		else
			ringpool_stream_resume(stream);
		ringpool_stream_set_busy(stream, busy);
	} else if (answered) {
		channel_leave_all(client);
		if (!busy)
			server_finish(&client->connection);
	}
}

/* There is earlier input only if the stream is ending, and so delivers although it is paused. */
static void on_bytes(struct ringpool_job *stream, void *bytes, size_t length)
{
	struct client *const client = stream->data;
	char *const input = realloc(client->input, client->end + length);

	if (input) {
		memcpy(input + client->end, bytes, length);
		client->input = input;
		client->end += length;
	} else {
		warn("cannot serve a client");
		output_drop(client);
	}
	client_go_on(client);
}

static void on_stream_end(struct ringpool_job *stream, int64_t result)
{
	struct client *const client = stream->data;

	client->stream_ended = true;
	/* It may have been cut short, and half a value must not be stored. */
	if (result == 0 && client->length)
		output_line(client, "ERR last line has no end");
	client_go_on(client);
}

void client_arrive(struct connection *connection)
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
