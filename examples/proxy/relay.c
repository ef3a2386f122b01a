/*
 * Each direction has a fiber, so one that stalls does not hold up the other. They wait without a
 * time limit: the caller watches both for silence. All three share a home, and so need no lock.
 */
#include "proxy.h"
#include "server.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/param.h>

/* The kernel would take megabytes for a slow reader, who would seem silent while they drain. */
#define MAX_UNSENT (128 << 10)

/* After a graceful stop, an upload that pauses for this long counts as complete. */
#define UPLOAD_PAUSE RINGPOOL_MS(2000)

struct side {
	int fd;
	struct tls *tls;
	bool is_client;
	bool is_shut;      /* we have told it that nothing more will come */
	uint64_t moved_at; /* when it last sent us bytes, or its end */
	struct side *other;
};

static int64_t receive_from_client(const struct side *client, void *bytes, size_t size)
{
	int64_t n = client->tls ? tls_recv(client->tls, bytes, size, RINGPOOL_FOREVER)
				: ringpool_recv_idle(client->fd, bytes, size, RINGPOOL_FOREVER);

	/* A graceful stop ends the input, once an answer has begun. Until then it may be an upload.
	 */
	if ((n != -ECANCELED && n != -ESHUTDOWN) || client->moved_at < client->other->moved_at)
		return n;
	n = client->tls ? tls_recv(client->tls, bytes, size, UPLOAD_PAUSE)
			: ringpool_recv(client->fd, bytes, size, UPLOAD_PAUSE);
	return n == -ETIMEDOUT || (n > 0 && client->moved_at < client->other->moved_at) ? -ESHUTDOWN
											: n;
}

static int64_t receive(const struct side *from, void *bytes, size_t size)
{
	const int64_t n = from->is_client ? receive_from_client(from, bytes, size)
					  : ringpool_recv(from->fd, bytes, size, RINGPOOL_FOREVER);
	struct sockaddr address;

	/* A socket reports a reset only once. If a send has got that report, we see a plain end. */
	if (n == 0 && !from->tls && !from->is_shut &&
	    getpeername(from->fd, &address, &(socklen_t){sizeof(address)}) < 0)
		return -ECONNRESET;
	return n;
}

/* Copies one side's bytes to the other side, and then passes its end on. */
static int64_t copy(void *arg)
{
	struct side *const from = arg, *const to = from->other;
	char bytes[16 << 10];
	int64_t n;

	setsockopt(to->fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){MAX_UNSENT}, sizeof(int));
	while ((n = receive(from, bytes, sizeof(bytes))) > 0) {
		from->moved_at = ringpool_now();
		n = to->tls ? tls_send(to->tls, bytes, n)
			    : ringpool_send(to->fd, bytes, n, RINGPOOL_FOREVER);
		if (n < 0)
			return n;
	}
	/* The end that a graceful stop makes is passed on too, so the reply still finishes. */
	if (ringpool_stop_requested() || (n < 0 && n != -ECANCELED && n != -ESHUTDOWN))
		return n;

	/* These fail only if that side has gone, and the other fiber finds out how. */
	from->moved_at = ringpool_now();
	if (to->tls)
		tls_end(to->tls);
	shutdown(to->fd, SHUT_WR);
	to->is_shut = true;
	return 0;
}

/* Returns how much longer both sides may stay silent. */
static uint64_t patience(const struct side sides[2])
{
	const uint64_t silence = ringpool_now() - MAX(sides[0].moved_at, sides[1].moved_at);

	if (!server.idle_timeout_ns)
		return RINGPOOL_FOREVER;
	return server.idle_timeout_ns - MIN(silence, server.idle_timeout_ns);
}

int relay(int client, struct tls *tls, int upstream)
{
	struct side sides[2] = {
		{.fd = client, .tls = tls, .is_client = true, .other = &sides[1]},
		{.fd = upstream, .moved_at = ringpool_now(), .other = &sides[0]},
	};
	struct ringpool_job fibers[2] = {{.label = "from client"}, {.label = "from upstream"}};
	struct ringpool_job *running[2] = {NULL, NULL};
	int err = 0;

	for (int i = 0; i < 2 && !err; i++) {
		ringpool_prep_fiber(&fibers[i], copy, &sides[i]);
		err = ringpool_submit(server.pool, &fibers[i], NULL);
		running[i] = err ? NULL : &fibers[i];
	}
	while (!err && (running[0] || running[1])) {
		const int ended = ringpool_wait_any(running, 2, patience(sides));

		if (ended >= 0) {
			err = fibers[ended].result;
			running[ended] = NULL;
		} else if (ended != -ETIMEDOUT || !patience(sides)) {
			err = ended;
		}
	}
	/* The fibers use this stack, so they must end before we return. */
	for (int i = 0; i < 2; i++) {
		if (running[i]) {
			ringpool_cancel(running[i]);
			ringpool_wait(running[i], RINGPOOL_FOREVER);
		}
	}
	return err;
}
