/* The listener lives at home 1. It hands each connection to the least loaded home, and pauses while
 * the server is full; the home whose close makes room tells it so. */
#include "server.h"

#include "demo.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#define LISTENER_HOME 1
#define ADDRESS_TEXT 96

/* Descriptors that are not for connections: the standard ones, and a few for each worker. */
#define SPARE_DESCRIPTORS 512
#define MOST_DESCRIPTORS (1 << 20)

struct server server;

static struct {
	struct ringpool_job accept; /* the stream */
	struct ringpool_job room;   /* a message to it, from any home */
	_Atomic uint32_t connections;
	int fd;
	int last_error; /* LISTENER_HOME */
	int status;     /* LISTENER_HOME; read after the pool has terminated */
} listener;

/* Connections */

static void on_room(struct ringpool_job *job, int64_t result)
{
	/* Not a plain load, which could pass the store that freed the message for on_closed(). */
	if (atomic_fetch_add(&listener.connections, 0) < server.max_connections)
		ringpool_stream_resume(&listener.accept);
	(void)job, (void)result;
}

static void on_closed(struct ringpool_job *job, int64_t result)
{
	free(job);
	/* If this gives -EBUSY, a message is on its way already, and will see the new count. */
	if (atomic_fetch_sub(&listener.connections, 1) == server.max_connections)
		ringpool_submit_to(server.pool, LISTENER_HOME, &listener.room, on_room);
	(void)result;
}

void server_close(struct connection *connection)
{
	connection->job = (struct ringpool_job){0};
	ringpool_prep_close(&connection->job, connection->fd);
	must(ringpool_submit(server.pool, &connection->job, on_closed), "close");
}

static void on_arrival(struct ringpool_job *job, int64_t result)
{
	struct connection *const connection = (struct connection *)job;

	if (result < 0)
		server_close(connection);
	else
		server.service->on_arrival(connection);
}

static void on_accept(struct ringpool_job *stream, int fd)
{
	if (fd < 0) {
		/* The stream rests and tries again. Once is enough to say so. */
		if (fd != listener.last_error)
			warnx("clients have to wait: %s", strerror(-fd));
		listener.last_error = fd;
		return;
	}

	struct connection *const connection = calloc(1, server.service->connection_size);

	if (!connection) {
		warn("cannot serve a client");
		close(fd);
		return;
	}
	if (atomic_fetch_add(&listener.connections, 1) + 1 >= server.max_connections)
		ringpool_stream_pause(stream);
	connection->fd = fd;
	ringpool_prep_nop(&connection->job);
	if (ringpool_submit_to(server.pool, RINGPOOL_ANY_HOME, &connection->job, on_arrival) < 0)
		server_close(connection);
}

/* The listener */

static void on_accept_end(struct ringpool_job *job, int64_t result)
{
	close(listener.fd); /* from now on clients are refused, not left in the backlog */
	if (job->outcome == RINGPOOL_CANCELLED)
		return;
	warnx("accept: %s", strerror((int)-result));
	listener.status = EXIT_FAILURE;
	kill(getpid(), SIGTERM);
}

static const char *address_text(char text[static ADDRESS_TEXT])
{
	char host[64] = "", port[8] = "";

	getnameinfo((const struct sockaddr *)&server.address, server.address_size, host,
		    sizeof(host), port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(text, ADDRESS_TEXT, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
	return text;
}

static int open_listener(void)
{
	struct sockaddr *const address = (struct sockaddr *)&server.address;
	char text[ADDRESS_TEXT];
	const char *const name = address_text(text);
	const int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	const int on = 1;

	/* Connections inherit TCP_NODELAY. */
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
	    bind(fd, address, server.address_size) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, address, &server.address_size) < 0)
		err(EXIT_FAILURE, "cannot listen on %s", name);
	return fd;
}

/* The process */

/* Raises the soft limit on descriptors. Returns how many connections fit under it. */
static uint32_t make_room_for_connections(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);

	const rlim_t all = limit.rlim_cur < MOST_DESCRIPTORS ? limit.rlim_cur : MOST_DESCRIPTORS;
	const rlim_t spare = all / 4 < SPARE_DESCRIPTORS ? all / 4 : SPARE_DESCRIPTORS;

	return (uint32_t)((all - spare) / (1 + server.service->files));
}

static void on_sigusr1(int number)
{
	ringpool_request_report(server.pool);
	(void)number;
}

static void serve_until_stopped(void)
{
	const struct sigaction report = {.sa_handler = on_sigusr1, .sa_flags = SA_RESTART};
	char text[ADDRESS_TEXT];
	sigset_t stops;
	int number;

	sigemptyset(&stops);
	sigaddset(&stops, SIGTERM);
	sigaddset(&stops, SIGINT);
	pthread_sigmask(SIG_BLOCK, &stops, NULL);
	sigaction(SIGUSR1, &report, NULL);

	must(ringpool_submit_to(server.pool, LISTENER_HOME, &listener.accept, on_accept_end),
	     "accept");
	if (printf("listening on %s\n", address_text(text)) < 0 || fflush(stdout))
		warn("standard output"); /* a full log is no reason to turn clients away */

	sigwait(&stops, &number);
	pthread_sigmask(SIG_UNBLOCK, &stops, NULL); /* a second one ends the process */
	ringpool_shutdown(server.pool);
	must(ringpool_await_termination(server.pool, RINGPOOL_FOREVER), "wait");
	signal(SIGUSR1, SIG_IGN);
}

int server_run(void)
{
	const uint32_t connections_that_fit = make_room_for_connections();

	if (!server.max_connections)
		server.max_connections = connections_that_fit;
	/* The limit on connections is the one that binds, even if they all share a home. */
	server.options.io.max_inflight += CONNECTION_JOBS * server.max_connections;
	server.options.report_interval_ns = 0;

	listener.fd = open_listener();
	server.pool = must_create(&server.options);
	say_driver(server.pool);

	listener.accept.label = "listener";
	listener.accept.flags = RINGPOOL_CANCEL_ON_SHUTDOWN;
	ringpool_prep_nop(&listener.room);
	ringpool_prep_accept_stream(&listener.accept, listener.fd, 0, on_accept);

	serve_until_stopped();
	must(ringpool_destroy(server.pool, RINGPOOL_FOREVER), "destroy");
	return listener.status;
}
