/* The kinds of descriptor: how to make each, take away its room, and have its peer go. */
#include "matrix.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/un.h>
#include <termios.h>

static const char zeros[32 * 1024];

static void set_option(int fd, int name, int value)
{
	require_eq(setsockopt(fd, SOL_SOCKET, name, &value, sizeof(value)), 0);
}

static void close_far(struct fixture *fixture)
{
	close(fixture->far);
	fixture->far = -1;
}

/* ---- Files ---- */

static bool open_file_in(struct fixture *fixture, const char *directory, int flags)
{
	char path[64];

	(void)snprintf(path, sizeof(path), "%s/ringpool-XXXXXX", directory);
	fixture->far = mkostemp(path, O_CLOEXEC);
	if (fixture->far < 0)
		return false;
	fixture->near = open(path, O_RDWR | O_CLOEXEC | flags);
	require_eq(unlink(path), 0);
	return fixture->near >= 0;
}

static bool open_file(struct fixture *fixture)
{
	require(open_file_in(fixture, P_tmpdir, 0));
	return true;
}

static bool open_direct(struct fixture *fixture)
{
	return open_file_in(fixture, P_tmpdir, O_DIRECT);
}

static bool open_appending(struct fixture *fixture)
{
	return open_file_in(fixture, P_tmpdir, O_APPEND);
}

static bool open_tmpfs(struct fixture *fixture)
{
	return open_file_in(fixture, "/dev/shm", 0);
}

/* ---- Pipes and terminals ---- */

static bool take_ends(struct fixture *fixture, int reader, int writer)
{
	require(reader >= 0 && writer >= 0);
	fixture->near = fixture->needs & ROOM ? writer : reader;
	fixture->far = fixture->needs & ROOM ? reader : writer;
	return true;
}

static bool open_pipe(struct fixture *fixture)
{
	const struct pair ends = pipe_pair();

	return take_ends(fixture, ends.near, ends.far);
}

static bool open_fifo(struct fixture *fixture)
{
	char path[64];

	(void)snprintf(path, sizeof(path), P_tmpdir "/ringpool-fifo-%d-%" PRIu64, getpid(),
		       now_ns());
	require_eq(mkfifo(path, 0600), 0);

	const int reader = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	const int writer = open(path, O_WRONLY | O_CLOEXEC);

	require_eq(unlink(path), 0);
	set_nonblocking(reader, false);
	return take_ends(fixture, reader, writer);
}

static void fill_pipe(struct fixture *fixture)
{
	const int size = fcntl(fixture->near, F_SETPIPE_SZ, 1);

	require(size > 0);
	for (; fixture->filler < (size_t)size; fixture->filler += FILE_UNIT)
		write_all(fixture->near, zeros, FILE_UNIT);
}

static void read_filler(struct fixture *fixture)
{
	static char sink[sizeof(zeros)];

	while (fixture->filler) {
		const size_t len = fixture->filler < sizeof(sink) ? fixture->filler : sizeof(sink);

		read_all(fixture->far, sink, len);
		fixture->filler -= len;
	}
}

static bool open_terminal(struct fixture *fixture)
{
	struct termios modes;

	fixture->far = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (fixture->far < 0)
		return false;
	require_eq(unlockpt(fixture->far), 0);
	fixture->near = ioctl(fixture->far, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	require_eq(tcgetattr(fixture->near, &modes), 0);
	cfmakeraw(&modes);
	require_eq(tcsetattr(fixture->near, TCSANOW, &modes), 0);
	return true;
}

/* As Ctrl-S does. A full buffer would not stay full, since the kernel moves it on by itself. */
static void stop_output(struct fixture *fixture)
{
	require_eq(tcflow(fixture->near, TCOOFF), 0);
}

static void start_output(struct fixture *fixture)
{
	require_eq(tcflow(fixture->near, TCOON), 0);
}

/* ---- Sockets ---- */

static int new_socket(int family, int type)
{
	const int fd = socket(family, type | SOCK_CLOEXEC, 0);

	require(fd >= 0);
	return fd;
}

/* The kernel chooses the address, which becomes the fixture's. */
static int bound_socket(struct fixture *fixture, int family, int type)
{
	const struct sockaddr_in any = {.sin_family = family, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	const socklen_t len = family == AF_UNIX ? sizeof(sa_family_t) : sizeof(any);
	const int fd = new_socket(family, type);

	require_eq(bind(fd, (const struct sockaddr *)&any, len), 0);
	fixture->address_len = sizeof(fixture->address);
	require_eq(getsockname(fd, (struct sockaddr *)&fixture->address, &fixture->address_len), 0);
	return fd;
}

static void connect_to(int fd, const struct fixture *fixture)
{
	require_eq(connect(fd, (const struct sockaddr *)&fixture->address, fixture->address_len),
		   0);
}

static int accept_from(int listener)
{
	const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	require(fd >= 0);
	return fd;
}

void fixture_connect(struct fixture *fixture)
{
	connect_to(fixture_keep(fixture, new_socket(fixture->address.ss_family, SOCK_STREAM)),
		   fixture);
}

static int listener(struct fixture *fixture, int backlog)
{
	const int family = fixture->kind->traits & UNIX ? AF_UNIX : AF_INET;
	const int fd = bound_socket(fixture, family, SOCK_STREAM);

	set_option(fd, SO_RCVBUF, 4096);
	require_eq(listen(fd, backlog), 0);
	return fd;
}

static bool open_tcp(struct fixture *fixture)
{
	const int server = listener(fixture, 1);

	fixture->near = new_socket(AF_INET, SOCK_STREAM);
	connect_to(fixture->near, fixture);
	fixture->far = accept_from(server);
	close(server);
	return true;
}

/*
 * It queues far more than the peer's window, then shrinks the buffer, so that no late
 * acknowledgement makes room. MSG_EOR keeps the next bytes out of the last segment.
 */
static void fill_tcp(struct fixture *fixture)
{
	set_option(fixture->near, SO_SNDBUF, 4 * sizeof(zeros));
	require_eq(send(fixture->near, zeros, sizeof(zeros), MSG_EOR), sizeof(zeros));
	set_option(fixture->near, SO_SNDBUF, 1);
	fixture->filler = sizeof(zeros);
}

static void reset_far(struct fixture *fixture)
{
	tcp_reset(fixture->far);
	fixture->far = -1;
}

static bool open_udp(struct fixture *fixture)
{
	fixture->near = bound_socket(fixture, AF_INET, SOCK_DGRAM);

	const struct fixture first = *fixture;

	fixture->far = bound_socket(fixture, AF_INET, SOCK_DGRAM);
	connect_to(fixture->far, &first);
	connect_to(fixture->near, fixture);
	return true;
}

/* The peer keeps its port from strangers, but hears only itself. A probe fetches the refusal. */
static void refuse_udp(struct fixture *fixture)
{
	connect_to(fixture->far, fixture);
	require_eq(send(fixture->near, "", 0, 0), 0);
}

static bool open_unix(struct fixture *fixture, int type)
{
	int fds[2];

	require_eq(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, fds), 0);
	fixture->near = fds[0];
	fixture->far = fds[1];
	return true;
}

static bool open_unix_stream(struct fixture *fixture)
{
	return open_unix(fixture, SOCK_STREAM);
}

static bool open_unix_datagram(struct fixture *fixture)
{
	return open_unix(fixture, SOCK_DGRAM);
}

static bool open_unix_seqpacket(struct fixture *fixture)
{
	return open_unix(fixture, SOCK_SEQPACKET);
}

static void fill_unix(struct fixture *fixture)
{
	set_option(fixture->near, SO_SNDBUF, 1);
	for (ssize_t sent; (sent = send(fixture->near, zeros, 2000, MSG_DONTWAIT)) > 0;)
		fixture->filler += (size_t)sent;
	require_eq(errno, EAGAIN);
}

/* On Linux 6.1 a splice joins the last bytes, room or not, unless their credentials differ. */
static void fill_unix_stream(struct fixture *fixture)
{
	set_option(fixture->near, SO_PASSCRED, 1);
	fill_unix(fixture);
	set_option(fixture->near, SO_PASSCRED, 0);
}

static bool open_unconnected(struct fixture *fixture)
{
	fixture->near = new_socket(AF_UNIX, SOCK_DGRAM);
	fixture->far = bound_socket(fixture, AF_UNIX, SOCK_DGRAM);
	return true;
}

/* Others fill the receiver's queue, so poll calls the sender writable although it is not. */
static void fill_receiver(struct fixture *fixture)
{
	size_t before;

	do {
		const int fd = new_socket(AF_UNIX, SOCK_DGRAM);

		before = fixture->filler;
		connect_to(fd, fixture);
		while (send(fd, zeros, 1, MSG_DONTWAIT) == 1)
			fixture->filler++;
		close(fd);
	} while (fixture->filler > before);
}

static bool open_listener(struct fixture *fixture)
{
	fixture->near = listener(fixture, MAX_ACCEPTED);
	return true;
}

/* An accepted connection keeps the port from strangers after the listener has gone. */
static bool open_client(struct fixture *fixture)
{
	fixture->far = listener(fixture, 0);
	fixture_connect(fixture);
	fixture_keep(fixture, accept_from(fixture->far));
	fixture->near = new_socket(fixture->address.ss_family, SOCK_STREAM);
	return true;
}

/* A backlog of 0 holds one connection. */
static void fill_backlog(struct fixture *fixture)
{
	struct pollfd queued = {.fd = fixture->far, .events = POLLIN};

	fixture_connect(fixture);
	AWAIT(poll(&queued, 1, 0) == 1);
}

static void accept_one(struct fixture *fixture)
{
	fixture_keep(fixture, accept_from(fixture->far));
}

#define BOTH (INPUT | ROOM)
#define CONNECTED (SOCKET | HALF_CLOSES | SHUTS_DOWN)

/* clang-format off */
const struct kind kinds[KINDS] = {
	{"file", SEEKS, BOTH, 0, open_file, NULL, NULL, NULL},
	{"O_DIRECT file", SEEKS, BOTH, 0, open_direct, NULL, NULL, NULL},
	{"O_APPEND file", SEEKS, BOTH, 0, open_appending, NULL, NULL, NULL},
	{"tmpfs file", SEEKS, BOTH, 0, open_tmpfs, NULL, NULL, NULL},
	{"pipe", PIPE, BOTH, BOTH, open_pipe, fill_pipe, read_filler, close_far},
	{"FIFO", PIPE, BOTH, BOTH, open_fifo, fill_pipe, read_filler, close_far},
	{"terminal", TERMINAL | LAGS, BOTH, BOTH,
	 open_terminal, stop_output, start_output, close_far},
	{"TCP", CONNECTED | LAGS, BOTH, BOTH, open_tcp, fill_tcp, read_filler, reset_far},
	{"UDP", CONNECTED | MESSAGES | LAGS, BOTH, INPUT, open_udp, NULL, NULL, refuse_udp},
	{"Unix stream", CONNECTED | UNIX, BOTH, BOTH,
	 open_unix_stream, fill_unix_stream, read_filler, close_far},
	{"Unix datagram", CONNECTED | UNIX | MESSAGES, BOTH, BOTH,
	 open_unix_datagram, fill_unix, read_filler, close_far},
	{"Unix seqpacket", CONNECTED | UNIX | MESSAGES, BOTH, BOTH,
	 open_unix_seqpacket, fill_unix, read_filler, close_far},
	{"unconnected Unix datagram", SOCKET | UNIX | MESSAGES | ADDRESSED, ROOM, ROOM,
	 open_unconnected, fill_receiver, read_filler, close_far},
	{"TCP listener", SOCKET | SHUTS_DOWN | LAGS, CLIENT, CLIENT,
	 open_listener, NULL, NULL, NULL},
	{"Unix listener", SOCKET | SHUTS_DOWN | UNIX, CLIENT, CLIENT,
	 open_listener, NULL, NULL, NULL},
	{"TCP client", SOCKET | SLOW_RETRY, SERVER, SERVER,
	 open_client, fill_backlog, accept_one, close_far},
	{"Unix client", SOCKET | UNIX, SERVER, SERVER,
	 open_client, fill_backlog, accept_one, close_far},
};
/* clang-format on */
