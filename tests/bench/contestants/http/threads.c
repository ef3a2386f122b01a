/* A thread for each connection, with a small stack and blocking calls. */
#include "http.h"

#include "harness.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define STACK_SIZE ((size_t)128 * 1024)

static void *converse(void *arg)
{
	int *fd = arg;
	struct parser parser = {0};
	int requests;

	do
		requests = receive_requests(*fd, &parser);
	while (requests >= 0 && send_replies(*fd, requests));
	close(*fd);
	free(fd);
	return NULL;
}

void serve_threads(void)
{
	const int listener = open_listener(0);
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	must(-pthread_attr_setstacksize(&attributes, STACK_SIZE), "stack size");
	for (;;) {
		int *fd = new_connection(sizeof(*fd));

		*fd = accept(listener, NULL, NULL);
		must(*fd < 0 ? -errno : 0, "accept");
		must(-pthread_create(&thread, &attributes, converse, fd), "thread");
	}
}
