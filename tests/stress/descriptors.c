/* Actions that make and close descriptors. The round counts those that are left. */
#include "stress.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

static int listener;
static struct sockaddr_un address;
static socklen_t address_size = sizeof(address);
static _Atomic int64_t callers; /* connected and not yet accepted */
static atomic_bool accepting;

/* An address without a path has the kernel pick an unused name. */
void listener_open(void)
{
	listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	address.sun_family = AF_UNIX;
	require_eq(bind(listener, (struct sockaddr *)&address, sizeof(sa_family_t)), 0);
	require_eq(getsockname(listener, (struct sockaddr *)&address, &address_size), 0);
	require_eq(listen(listener, 32), 0);
}

void listener_close(void)
{
	for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd))
		add(callers, -1);
	require_eq(peek(callers), 0);
	close(listener);
}

static void close_landed(struct parcel *parcel)
{
	if (parcel->job.outcome) {
		require_eq(parcel->job.outcome, RINGPOOL_RAN);
		require_eq(parcel->job.result, 0);
	} else {
		require(peek(trial.stage) != OPEN);
		require_eq(close(parcel->fd), 0);
	}
}

static struct parcel *close_parcel(int fd)
{
	struct parcel *parcel = parcel_new((struct lineage){0}, close_landed);

	parcel->fd = fd;
	parcel->closes = true;
	ringpool_prep_close(&parcel->job, fd);
	return parcel;
}

/* Closes what a job has made, if anything. */
static void made_landed(struct parcel *parcel)
{
	if (parcel->job.outcome == RINGPOOL_RAN) {
		require_eq(fcntl((int)parcel->job.result, F_GETFD), FD_CLOEXEC);
		launch(close_parcel((int)parcel->job.result), false);
	}
}

void open_and_close(struct lineage lineage)
{
	struct parcel *parcel = parcel_new(lineage, made_landed);

	if (one_in(2))
		ringpool_prep_openat(&parcel->job, AT_FDCWD, "/dev/null", O_RDONLY, 0);
	else
		ringpool_prep_socket(&parcel->job, AF_UNIX, SOCK_DGRAM, 0);
	launch(parcel, false);
}

static void accept_landed(struct parcel *parcel)
{
	add(callers, -(parcel->job.outcome == RINGPOOL_RAN));
	made_landed(parcel);
	accepting = false;
}

static void take_caller(struct ringpool_job *job, int fd)
{
	struct parcel *parcel = (struct parcel *)job;

	callback_begin(parcel->home);
	require(fd >= 0 && !peek(parcel->landings));
	add(callers, -1);
	launch(close_parcel(fd), false);
	if (one_in(4))
		hold_stream(parcel);
	callback_end();
}

static void call_listener(void)
{
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (connect(fd, (struct sockaddr *)&address, address_size) == 0)
		add(callers, 1);
	else
		require_eq(errno, EAGAIN);
	close(fd);
}

void accept_some(struct lineage lineage)
{
	if (one_in(2) || atomic_exchange(&accepting, true)) {
		call_listener();
		return;
	}

	struct parcel *parcel = parcel_new(lineage, accept_landed);

	parcel->streams = one_in(2);
	if (parcel->streams)
		ringpool_prep_accept_stream(&parcel->job, listener, 0, take_caller);
	else
		ringpool_prep_accept(&parcel->job, listener, NULL, NULL, 0);
	launch(parcel, true);
}

static void receive_landed(struct parcel *parcel)
{
	require(parcel->job.outcome != RINGPOOL_RAN);
	require_eq(close(parcel->fd), 0);
}

/* Only from a callback, where the close cannot be refused once the receive is out. */
void close_under_a_receive(struct lineage lineage UNUSED)
{
	if (!ringpool_home())
		return;

	const struct pair pair = socket_pair();
	struct parcel *receive = parcel_new((struct lineage){0}, receive_landed);
	const uint32_t home = 1 + below(trial.homes);

	receive->fd = pair.far;
	receive->doomed = true;
	receive->buffer = block_new(1);
	ringpool_prep_recv(&receive->job, pair.near, receive->buffer->bytes, 1, 0);
	launch_at(receive, home);
	launch_at(close_parcel(pair.near), home);
}
