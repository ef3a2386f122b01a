/* The protocol: each line gets one line in answer. docs/servers.md has the table. */
#include "kv.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

static struct client *client_of(struct request *request)
{
	return (struct client *)((char *)request - offsetof(struct client, request));
}

static int subscribe(struct request *request)
{
	struct client *const client = client_of(request);
	const int err = channel_subscribe(client, request->name);

	if (!err) /* a subscriber may be silent for ever */
		ringpool_stream_set_timeout(&client->connection.job, 0);
	return err;
}

static const struct command {
	const char *word, *operands;
	bool has_text;
	int (*start)(struct request *request);
	visit_fn *visit;
} commands[] = {
	{"GET", "key", false, request_to_key, store_get},
	{"SET", "key value", true, request_to_key, store_set},
	{"DEL", "key", false, request_to_key, store_delete},
	{"SUB", "channel", false, subscribe, NULL},
	{"PUB", "channel text", true, request_to_all, channel_publish},
};

static void answer(struct client *client, int result)
{
	const struct request *const request = &client->request;

	if (result == -ENOSPC)
		output_line(client, "ERR too many keys: a home holds %d", MAX_KEYS);
	else if (result == -EMLINK)
		output_line(client, "ERR too many subscriptions: at most %d", MAX_SUBSCRIPTIONS);
	else if (result < 0)
		output_line(client, "ERR out of memory");
	else if (request->visit == store_get && result)
		output_line(client, "VALUE %s", request->value);
	else if (request->visit == store_get)
		output_line(client, "NONE");
	else if (request->visit == store_delete || request->visit == channel_publish)
		output_line(client, "OK %d", result);
	else
		output_line(client, "OK");
}

static void on_return(struct request *request)
{
	answer(client_of(request), request->result);
	client_go_on(client_of(request));
}

static const struct command *find_command(const char *word)
{
	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++)
		if (strcasecmp(word, commands[i].word) == 0)
			return &commands[i];
	return NULL;
}

/* The request points into `line`, which must hold still until it has returned. */
void command_run(struct client *client, char *line)
{
	struct request *const request = &client->request;
	const struct command *const command = find_command(strsep(&line, " "));

	request->name = strsep(&line, " ");
	request->text = line;
	if (!command) {
		output_line(client, "ERR unknown command: try GET, SET, DEL, SUB or PUB");
	} else if (!request->name || !*request->name || command->has_text != (line != NULL)) {
		output_line(client, "ERR usage: %s %s", command->word, command->operands);
	} else if (strlen(request->name) > MAX_NAME) {
		output_line(client, "ERR name too long: at most %d bytes", MAX_NAME);
	} else {
		request->visit = command->visit;
		request->on_return = on_return;

		const int result = command->start(request);

		if (!request->messages)
			answer(client, result);
	}
}
