/* A UDP echo server on 127.0.0.1. One job receives from all senders. */
#include "demo.h"
#include "parse.h"

#include <arpa/inet.h>
#include <signal.h>

static struct ringpool *pool;
static int fd;

/* UDP may lose a datagram, so a reply that finds no room is dropped, and none has to be kept. */
static void on_datagram(struct ringpool_job *stream, const struct ringpool_datagram *datagram)
{
	sendto(fd, datagram->bytes, datagram->len, MSG_DONTWAIT, datagram->from,
	       datagram->from_len);
	(void)stream;
}

static void on_stop(int number)
{
	ringpool_shutdown(pool);
	(void)number;
}

int main(int argc, char **argv)
{
	const struct sigaction stop = {.sa_handler = on_stop};
	struct ringpool_job stream = {.flags = RINGPOOL_CANCEL_ON_SHUTDOWN};
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof(address);
	uint64_t port;

	if (argc != 3 || strcmp(argv[1], "--port") != 0 ||
	    parse_number(argv[2], 0, UINT16_MAX, &port) < 0)
		errx(2, "takes --port and a number from 0 to 65535; 0 picks a free one");
	must_have_output();
	address.sin_port = htons((uint16_t)port);
	fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &size) < 0)
		err(EXIT_FAILURE, "cannot listen on port %s", argv[2]);

	pool = must_create(NULL);
	say_driver(pool);
	ringpool_prep_datagram_stream(&stream, fd, on_datagram);
	must(ringpool_submit(pool, &stream, NULL), "receive");
	sigaction(SIGTERM, &stop, NULL);
	sigaction(SIGINT, &stop, NULL);
	say("listening on 127.0.0.1:%u\n", ntohs(address.sin_port));

	must(ringpool_wait(&stream, RINGPOOL_FOREVER), "wait");
	signal(SIGTERM, SIG_IGN); /* the handler must not outlive the pool */
	signal(SIGINT, SIG_IGN);
	must(ringpool_destroy(pool, RINGPOOL_FOREVER), "destroy");
	if (stream.outcome != RINGPOOL_CANCELLED)
		must(stream.result, "receive");
	return EXIT_SUCCESS;
}
