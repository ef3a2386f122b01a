/* ringpool-proxy: a TCP proxy that can terminate TLS. A fiber sees each client through. */
#include "demo.h"
#include "proxy.h"
#include "server.h"

#include <errno.h>

static const char *cert, *key, *max_upstream = "4096", *connect_timeout = "10";
static struct ringpool_semaphore *upstream_permits;
static uint64_t connect_timeout_ns;

/* Makes the socket's close a reset, so that its peer cannot take a failure for the end. */
static void reset_on_close(int fd)
{
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
		   sizeof(struct linger));
}

/* Waits for a permit, connects, and relays until both sides have finished. */
static int forward(int client, struct tls *tls)
{
	struct ringpool_job permit = {
		.flags = RINGPOOL_CANCEL_ON_SHUTDOWN,
		.timeout_ns = server.idle_timeout_ns,
	};

	ringpool_prep_acquire(&permit, upstream_permits, 1);

	int err = ringpool_run(server.pool, &permit);

	if (err == -ETIMEDOUT)
		warnx("a client has waited too long: all %s upstream connections are in use",
		      max_upstream);
	if (err)
		return err;

	const int upstream = upstream_connect(connect_timeout_ns);

	if (upstream < 0) {
		warnx("cannot connect to %s: %s", server.operand, strerror(-upstream));
		err = upstream;
	} else {
		err = relay(client, tls, upstream);
		if (err)
			reset_on_close(upstream);
		ringpool_close(upstream);
	}
	ringpool_semaphore_release(upstream_permits, 1);
	return err;
}

/* The handshake comes first, so that a client that stalls in it holds no permit. */
static int64_t serve(void *arg)
{
	const struct connection *const client = arg;
	struct tls *tls = NULL;
	int err = cert ? tls_accept(&tls, client->fd, connect_timeout_ns) : 0;

	if (!err)
		err = forward(client->fd, tls);
	tls_free(tls);
	return err;
}

static void on_served(struct ringpool_job *fiber, int64_t result)
{
	struct connection *const client = fiber->data;

	if (result == -ENOMEM)
		warnx("out of memory for a client: %s", ringpool_last_error());
	if (result < 0) {
		reset_on_close(client->fd);
		server_close(client);
	} else {
		server_finish(client);
	}
}

static void on_arrival(struct connection *client)
{
	client->job = (struct ringpool_job){.data = client, .label = "client"};
	ringpool_prep_fiber(&client->job, serve, client);

	const int err = ringpool_submit(server.pool, &client->job, on_served);

	if (err)
		on_served(&client->job, err);
}

static const struct service proxy = {
	.name = "ringpool-proxy",
	.summary = "Connects each TCP client to HOST:PORT, such as localhost:8080 or [::1]:80.",
	.operand = "HOST:PORT",
	.own_options = {{"cert", &cert},
			{"key", &key},
			{"max-upstream", &max_upstream},
			{"connect-timeout", &connect_timeout}},
	.own_help =
		"      --cert FILE --key FILE  speak TLS to clients, with this PEM chain and key\n"
		"      --max-upstream N        connections to HOST; further clients wait (4096)\n"
		"      --connect-timeout SECONDS\n"
		"                              for a handshake, or a connect; 0 is for ever (10)\n",
	.default_port = 8000,
	.files = 1,
	.connection_size = sizeof(struct connection),
	.on_arrival = on_arrival,
};

int main(int argc, char **argv)
{
	server_parse(&proxy, argc, argv);

	const uint32_t permits = server_number(
		max_upstream, 1, 1000000, "--max-upstream takes a number from 1 to 1000000, not");

	connect_timeout_ns = server_seconds(connect_timeout,
					    "--connect-timeout takes seconds from 0 to 86400, not");
	if (!connect_timeout_ns)
		connect_timeout_ns = RINGPOOL_FOREVER;
	if (!cert != !key)
		server_refuse(cert ? "--cert also needs" : "--key also needs",
			      cert ? "--key" : "--cert");
	if (cert)
		tls_init(cert, key);
	upstream_init(server.operand);
	must(ringpool_semaphore_create(&upstream_permits, permits), "semaphore");

	const int status = server_run();

	ringpool_semaphore_destroy(upstream_permits);
	return status;
}
