/* ringpool-httpd: static files over HTTP/1.1. */
#include "client.h"
#include "exchange.h"
#include "quote.h"

#include <malloc.h>
#include <stdlib.h>

/* For /_work. The queue is short, since a prompt 503 is of more use than a late answer. */
#define TASK_WORKERS 16
#define TASK_QUEUE 16

/* Exchanges come and go in waves, and malloc should not return their pages after each. */
#define KEEP_FREE_MEMORY (8 << 20)

static const struct service httpd = {
	.name = "ringpool-httpd",
	.summary = "Serve the files in DIR over HTTP/1.1. /_ping is a fixed reply. /_work?ms=N "
		   "blocks\n"
		   "in a task for up to 10 s; with 16 running and 16 waiting, the answer is 503.\n"
		   "/_metrics has the pool's statistics, for Prometheus.",
	.operand = "DIR",
	.default_port = 8080,
	.files = OUTPUT_FILES,
	.connection_size = sizeof(struct client),
	.on_arrival = client_arrived,
};

int main(int argc, char **argv)
{
	server_parse(&httpd, argc, argv);

	const int err = exchange_set_root(server.operand);

	if (err) {
		fprintf(stderr, "%s: cannot serve ", httpd.name);
		print_quoted(stderr, server.operand);
		fprintf(stderr, ": %s\n", strerror(-err));
		return EXIT_FAILURE;
	}
	mallopt(M_TRIM_THRESHOLD, KEEP_FREE_MEMORY);
	server.options.flags = RINGPOOL_HISTOGRAMS;
	server.options.tasks.max_workers = TASK_WORKERS;
	server.options.tasks.queue_limit = TASK_QUEUE;
	server.options.tasks.growth = RINGPOOL_GROW_EAGER;
	return server_run();
}
