/* Bytes to a client: one send at a time, while further lines gather in a bounded backlog. */
#include "demo.h"
#include "kv.h"

#include <stdarg.h>

/* Makes the stream and the send end by themselves, so a failure needs no path of its own. */
void output_drop(struct client *client)
{
	client->dropped = true;
	shutdown(client->connection.fd, SHUT_RDWR);
}

void output_line(struct client *client, const char *format, ...)
{
	struct output *const output = &client->output;
	va_list arguments;

	if (client->dropped)
		return;
	if (!output->backlog)
		output->backlog = open_memstream(&output->text, &output->text_size);

	va_start(arguments, format);
	const int length = output->backlog ? vfprintf(output->backlog, format, arguments) : -1;
	va_end(arguments);

	output->waiting += (size_t)length + 2;
	if (length < 0 || fputs("\r\n", output->backlog) < 0 || output->waiting > MAX_BACKLOG)
		output_drop(client);
}

static void on_sent(struct ringpool_job *job, int64_t result)
{
	struct client *const client = job->data;

	free(client->output.sending);
	client->output.sending = NULL;
	if (result < 0)
		output_drop(client);
	output_flush(client);
	client_go_on(client);
}

/* Sends the backlog, unless a send is under way. A dropped client's is freed. */
void output_flush(struct client *client)
{
	struct output *const output = &client->output;

	if (output->sending || !output->backlog)
		return;
	if (fclose(output->backlog) != 0 || !output->text)
		output_drop(client);
	output->backlog = NULL;
	output->waiting = 0;
	if (client->dropped) {
		free(output->text);
		return;
	}
	output->sending = output->text;
	output->send.data = client;
	output->send.flags = RINGPOOL_WAITALL;
	output->send.timeout_ns = server.idle_timeout_ns;
	ringpool_prep_send(&output->send, client->connection.fd, output->sending, output->text_size,
			   0);
	must(ringpool_submit(server.pool, &output->send, on_sent), "send");
}
