/* The server of http/http.h as a user would first write it, with a fiber for each connection. */
#include "workloads.h"

#include "harness.h"
#include "http/http.h"

static bool reply(int fd, unsigned count)
{
	for (; count > 0; count--) {
		if (ringpool_send(fd, REPLY, REPLY_SIZE, PEER_TIMEOUT_NS) < 0)
			return false;
	}
	return true;
}

static void converse(void *arg)
{
	const int fd = (int)(intptr_t)arg;
	struct parser parser = {0};
	char bytes[RECEIVE_SIZE];
	int64_t len;

	do
		len = ringpool_recv_idle(fd, bytes, sizeof(bytes), PEER_TIMEOUT_NS);
	while (len > 0 && reply(fd, count_requests(&parser, bytes, len)));
	must(ringpool_close(fd), "close");
}

static int64_t accept_all(void *arg)
{
	const int listener = open_listener(0);
	intptr_t fd;

	(void)arg;
	while ((fd = ringpool_accept(listener, RINGPOOL_FOREVER)) >= 0)
		must(ringpool_spawn(pool, RINGPOOL_ANY_HOME, converse, (void *)fd), "spawn");
	return fd;
}

void run_server(void)
{
	start_pool(0);
	run_fiber(accept_all);
}
