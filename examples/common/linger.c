/* Closing a socket with unread input resets it, which can destroy a reply on its way. So we say
 * that we have finished, and drop input until the peer has too, falls silent, or overstays. */
#include "server.h"

#include "demo.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#define LINGER_SILENCE_NS RINGPOOL_MS(1000)
#define LINGER_SECONDS 5

static void on_bytes(struct ringpool_job *stream, void *bytes, size_t length)
{
	const struct connection *const connection = stream->data;

	if (seconds_now() > connection->linger_until)
		ringpool_cancel(stream);
	(void)bytes, (void)length;
}

static void on_stream_end(struct ringpool_job *stream, int64_t result)
{
	server_close(stream->data);
	(void)result;
}

void server_linger(struct connection *connection)
{
	connection->linger_until = seconds_now() + LINGER_SECONDS;
	connection->job = (struct ringpool_job){
		.data = connection,
		.label = "linger",
		.timeout_ns = LINGER_SILENCE_NS,
	};
	ringpool_prep_recv_stream(&connection->job, connection->fd, on_bytes);
	if (shutdown(connection->fd, SHUT_WR) < 0 ||
	    ringpool_submit(server.pool, &connection->job, on_stream_end) < 0)
		server_close(connection);
}

void server_finish(struct connection *connection)
{
	int unread = 0, unsent = 0;

	ioctl(connection->fd, SIOCINQ, &unread);
	ioctl(connection->fd, SIOCOUTQNSD, &unsent);
	if (unread || unsent)
		server_linger(connection);
	else
		server_close(connection);
}
