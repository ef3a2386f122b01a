/* A relay between a store and the server, for one connection at a time. */
#include "use.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

static struct {
	int listener;
	struct sockaddr_in server;
	const char *_Atomic trigger;
	enum mishap mishap;

	/* The connection to the server that was cut off from its client, and its last request. */
	atomic_int orphan;
	char request[1 << 16];
	size_t size;
} relay;

/* The server has run all of a request once it has seen the end of the connection after it. */
static void finish(int server)
{
	char reply[4096];

	write_all(server, relay.request, relay.size);
	require_eq(shutdown(server, SHUT_WR), 0);
	while (read(server, reply, sizeof(reply)) > 0)
		;
	close(server);
}

/* Returns whether it came to the trigger. The requests of these tests fit one read. */
static bool carry(int client, int server)
{
	struct pollfd ends[] = {{.fd = client, .events = POLLIN}, {.fd = server, .events = POLLIN}};
	char bytes[sizeof(relay.request)];

	while (poll(ends, 2, -1) > 0) {
		const bool is_request = ends[0].revents;
		const ssize_t size = read(is_request ? client : server, bytes, sizeof(bytes));
		const char *const trigger = relay.trigger;

		if (size <= 0)
			break;
		if (is_request && trigger &&
		    memmem(bytes, (size_t)size, trigger, strlen(trigger))) {
			relay.trigger = NULL;
			relay.size = (size_t)size;
			memcpy(relay.request, bytes, relay.size);
			return true;
		}
		if (send(is_request ? server : client, bytes, (size_t)size, MSG_NOSIGNAL) != size)
			break;
	}
	return false;
}

static void *serve(void *arg UNUSED)
{
	for (int client; (client = accept(relay.listener, NULL, NULL)) >= 0; close(client)) {
		const int server = tcp_client(&relay.server);

		setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
		setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
		if (!carry(client, server))
			close(server);
		else if (relay.mishap == LOSE_REPLY)
			finish(server);
		else
			relay.orphan = server;
	}
	return NULL;
}

void use_relay(void)
{
	const int port = server_port;

	relay.listener = tcp_listener(&relay.server);
	server_port = ntohs(relay.server.sin_port);
	set_store("root", "127.0.0.1", "");
	server_port = port;
	relay.server.sin_port = htons((uint16_t)port);
	require_eq(pthread_detach(thread_start(serve, NULL)), 0);
}

void relay_cut_at(const char *bytes, enum mishap mishap)
{
	relay.mishap = mishap;
	relay.trigger = bytes;
}

void relay_deliver(void)
{
	const int server = atomic_exchange(&relay.orphan, 0);

	require(server > 0);
	finish(server);
}
