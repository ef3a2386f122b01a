/* ringpool-httpd: static files over HTTP/1.1. */
#include "client.h"
#include "exchange.h"
#include "quote.h"

#include <malloc.h>
#include <stdlib.h>

/* How many requests for /_work run at once, as if each needed a connection to a database. */
#define TASK_WORKERS 16

/* Exchanges come and go in waves, and malloc should not return their pages after each. */
#define KEEP_FREE_MEMORY (8 << 20)

static const struct service httpd = {
	.name = "ringpool-httpd",
	.summary =
		"Serve the files in DIR over HTTP/1.1, and these:\n"
		"  /_ping       a fixed reply\n"
		"  /_work?ms=N  blocks in a task for up to 10 s; 16 run, and the excess gets 503\n"
		"  /_health     an urgent task, which gets the next free worker\n"
		"  /_metrics    the pool's statistics, for Prometheus",
	.operand = "DIR",
	.default_port = 8080,
	.files = OUTPUT_FILES,
	.connection_size = sizeof(struct client),
	.on_arrival = client_arrived,
};

int main(int argc, char **argv)
{
	server_parse(&httpd, argc, argv);

	const int err = beneath_set_root(server.operand);

	if (err) {
		fprintf(stderr, "%s: cannot serve ", httpd.name);
		print_quoted(stderr, server.operand);
		fprintf(stderr, ": %s\n", strerror(-err));
		return EXIT_FAILURE;
	}
	mallopt(M_TRIM_THRESHOLD, KEEP_FREE_MEMORY);
	server.options.flags = RINGPOOL_HISTOGRAMS;
	ringpool_preset_server(&server.options); /* a prompt 503 is of more use than a late 200 */
	server.options.tasks.max_workers = TASK_WORKERS;
	server.options.tasks.growth = RINGPOOL_GROW_EAGER;
	return server_run();
}
