#include "kv.h"

int main(int argc, char **argv)
{
	static const struct service service = {
		.name = "ringpool-kv",
		.summary = "Keeps keys in memory, and passes messages to subscribers. Commands:\n"
			   "GET key, SET key value, DEL key, SUB channel, PUB channel text.",
		.default_port = 7379,
		.connection_size = sizeof(struct client),
		.on_arrival = client_arrive,
	};

	server_parse(&service, argc, argv);
	homes_create();

	const int status = server_run();

	homes_destroy();
	return status;
}
