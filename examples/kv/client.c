/*
 * A connection's life: receive, run the lines one at a time, and close when nothing is under way.
 *
 * It uses plain receives rather than a stream: the bytes land where the line is put together, and
 * none arrive while a request that points into the input is away.
 */
#include "kv.h"

#include <string.h>

/* With this much waiting no line is run, so that a client's own answers never get it dropped. */
#define PAUSE_BACKLOG (MAX_BACKLOG / 8)

/* Runs the next line. Returns false if there is no whole one. */
static bool run_line(struct client *client)
{
	char *const line = client->input + client->start;
	char *end = memchr(line, '\n', client->end - client->start);

	if (!end)
		return false;
	client->start = (size_t)(end + 1 - client->input);
	if (end > line && end[-1] == '\r')
		end--;
	*end = '\0';
	if (client->skipping || end - line > MAX_LINE)
		output_line(client, "ERR line too long: at most %d bytes", MAX_LINE);
	else if (strchr(line, '\0') != end)
		output_line(client, "ERR line has a NUL byte");
	else
		command_run(client, line);
	client->skipping = false;
	return true;
}

static void on_received(struct ringpool_job *job, int64_t result)
{
	struct client *const client = job->data;

	client->receiving = false;
	if (result > 0)
		client->end += (size_t)result;
	else
		client->input_ended = true;
	/* It may have been cut short, and half a value must not be stored. */
	if (result == 0 && (client->end || client->skipping))
		output_line(client, "ERR last line has no end");
	client_go_on(client);
}

static void receive(struct client *client)
{
	struct ringpool_job *const job = &client->connection.job;

	client->end -= client->start;
	memmove(client->input, client->input + client->start, client->end);
	client->start = 0;
	if (client->end == sizeof(client->input)) {
		client->skipping = true;
		client->end = 0;
	}
	job->data = client;
	job->flags = RINGPOOL_CANCEL_ON_SHUTDOWN;
	job->timeout_ns = client->subscription_count ? 0 : server.idle_timeout_ns;
	ringpool_prep_recv(job, client->connection.fd, client->input + client->end,
			   sizeof(client->input) - client->end, 0);
	client->receiving = ringpool_submit(server.pool, job, on_received) == 0;
	client->input_ended = !client->receiving;
}

/* Takes every step that can be taken now. It may close the client. */
void client_go_on(struct client *client)
{
	while (!client->request.messages && !client->receiving && !client->input_ended &&
	       !client->dropped) {
		if (client->output.waiting >= PAUSE_BACKLOG && client->output.sending)
			break;
		if (client->output.waiting >= PAUSE_BACKLOG)
			output_flush(client);
		else if (!run_line(client))
			receive(client);
	}
	/* A close cannot call a request back from another home. Meanwhile answers gather. */
	if (client->request.messages)
		return;
	output_flush(client);
	if (client->receiving || !(client->input_ended || client->dropped))
		return;
	channel_leave_all(client);
	if (!client->output.sending)
		server_close(&client->connection);
}

void client_arrive(struct connection *connection)
{
	client_go_on((struct client *)connection);
}
