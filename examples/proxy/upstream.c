/* Finds the upstream server and connects to it. getaddrinfo() blocks, so it runs as a task. */
#include "demo.h"
#include "proxy.h"
#include "server.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>

#define MAX_ADDRESSES 16
#define REFRESH_NS RINGPOOL_MS(10000)

struct addresses {
	int count;
	struct sockaddr_storage each[MAX_ADDRESSES];
};

static char host[NI_MAXHOST], port[NI_MAXSERV];

/* All homes share the last answer. Nothing waits with the lock held. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct addresses known;
static _Atomic uint64_t refresh_at;

/* Updates `known`, or says why not and leaves it as it was. */
static int64_t resolve(void *unused)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
	struct addrinfo *found;
	const int err = getaddrinfo(host, port, &hints, &found);

	if (err) {
		warnx("cannot resolve '%s': %s", host,
		      err == EAI_SYSTEM ? strerror(errno) : gai_strerror(err));
		return -ENOENT;
	}
	pthread_mutex_lock(&lock);
	known.count = 0;
	for (struct addrinfo *a = found; a && known.count < MAX_ADDRESSES; a = a->ai_next)
		memcpy(&known.each[known.count++], a->ai_addr, a->ai_addrlen);
	pthread_mutex_unlock(&lock);
	freeaddrinfo(found);
	(void)unused;
	return 0;
}

void upstream_init(const char *target)
{
	const char *const colon = strrchr(target, ':');

	if (!colon || strchr(colon, ']'))
		server_refuse("there is no port in", target);

	const bool brackets = target[0] == '[' && colon[-1] == ']';

	snprintf(host, sizeof(host), "%.*s", (int)(colon - target) - 2 * brackets,
		 target + brackets);
	if (!host[0])
		server_refuse("there is no host in", target);
	if (!brackets && strchr(host, ':'))
		server_refuse("an IPv6 address needs brackets, as in [::1]:80, not", target);
	snprintf(port, sizeof(port), "%u",
		 server_number(colon + 1, 1, UINT16_MAX, "PORT is a number from 1 to 65535, not"));
	if (resolve(NULL) < 0)
		exit(EXIT_FAILURE);
}

int upstream_connect(uint64_t timeout_ns)
{
	const uint64_t now = ringpool_now();
	int err = -ENOENT;

	/* Now and then one client looks the name up again. The others go on with the last answer.
	 */
	if (now >= refresh_at) {
		refresh_at = now + REFRESH_NS;
		ringpool_call(resolve, NULL);
	}
	pthread_mutex_lock(&lock);
	const struct addresses addresses = known;
	pthread_mutex_unlock(&lock);

	for (int i = 0; i < addresses.count; i++) {
		const struct sockaddr *const address = (const struct sockaddr *)&addresses.each[i];
		const int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

		if (fd < 0) {
			err = -errno;
			continue;
		}
		setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
		err = ringpool_connect(fd, address, sizeof(addresses.each[i]), timeout_ns);
		if (!err)
			return fd;
		ringpool_close(fd);
	}
	return err;
}
