/* The short calls, in fibers. Their jobs and buffers are on the fiber's stack, and the books have
 * only their results to go by. */
#include "stress.h"

#define LARGEST 2000
#define POISON 0x5a
#define ANSWER 44

/* Follows each call of IO, and returns its result. `ends_at_shutdown` is the call's own trait. */
static int64_t book(const struct absence *absence, int64_t result, bool ends_at_shutdown)
{
	struct books *books = &trial.books[RINGPOOL_IO_CREW];

	come_back(absence);
	if (result == -ECANCELED || result == -ESHUTDOWN) {
		require(ringpool_stop_requested() ||
			(ends_at_shutdown && peek(trial.stage) != OPEN));
		add(*(result == -ECANCELED ? &books->stopped : &books->refused), 1);
	} else {
		add(books->accepted, 1);
		add(books->ended[result == -ETIMEDOUT ? RINGPOOL_EXPIRED : RINGPOOL_RAN], 1);
	}
	return result;
}

void take_a_nap(void)
{
	const uint64_t length = one_in(2) ? 0 : up_to(200000), start = now_ns();
	const bool stopping = ringpool_stop_requested();
	const struct absence absence = step_aside();
	const int err = ringpool_sleep(length);

	if (length)
		book(&absence, err, false);
	else
		come_back(&absence);
	if (err)
		require(err == -ECANCELED && ringpool_stop_requested());
	else
		require(!stopping && now_ns() - start >= length);
}

/* ---- Sockets ---- */

static int64_t receive(int fd, char *bytes, size_t size, uint64_t timeout_ns)
{
	const struct absence absence = step_aside();

	return book(&absence, ringpool_recv(fd, bytes, size, timeout_ns), false);
}

static int64_t receive_idly(int fd, char *bytes, size_t size)
{
	const struct absence absence = step_aside();

	return book(&absence, ringpool_recv_idle(fd, bytes, size, RINGPOOL_FOREVER), true);
}

static bool send_all(int fd, const char *bytes, size_t size)
{
	const struct absence absence = step_aside();
	const int64_t sent =
		book(&absence, ringpool_send(fd, bytes, size, RINGPOOL_FOREVER), false);

	require(sent == (int64_t)size || sent == -ECANCELED || sent == -EPIPE ||
		sent == -ECONNRESET);
	return sent > 0;
}

static void hang_up(int fd)
{
	const struct absence absence = step_aside();

	require_eq(book(&absence, ringpool_close(fd), false), 0);
}

static void echo(struct parcel *parcel)
{
	char bytes[LARGEST];
	int64_t got;

	do
		got = receive_idly(parcel->fd, bytes, up_to(sizeof(bytes) - 100) + 100);
	while (got > 0 && send_all(parcel->fd, bytes, (size_t)got));
	hang_up(parcel->fd);
}

static void close_if_refused(struct parcel *parcel)
{
	require_eq(parcel->offset, parcel->job.outcome == RINGPOOL_RAN);
	if (!parcel->job.outcome)
		require_eq(close(parcel->fd), 0);
}

/* A spawned fiber always runs, so the descriptor is closed whatever happens. */
static void spawn_with(int fd, void (*body)(struct parcel *), uint32_t home)
{
	struct parcel *parcel = fiber_parcel((struct lineage){0}, body);

	parcel->fd = fd;
	parcel->landed = close_if_refused;
	spawn_fiber(parcel, home);
}

/* A receive that gives up must take no byte, then or later. */
void talk_to_an_echo(void)
{
	const struct pair pair = socket_pair();
	const size_t size = up_to(LARGEST);
	const uint32_t offset = below(UINT32_MAX);
	char bytes[LARGEST];
	size_t heard = 0;

	spawn_with(pair.far, echo, ONE_OF(RINGPOOL_ANY_HOME, 1 + below(trial.homes)));
	pattern_fill(bytes, size, offset);

	bool goes_on = send_all(pair.near, bytes, size);

	memset(bytes, POISON, size);
	while (goes_on && heard < size) {
		const int64_t got = receive(pair.near, bytes + heard, size - heard,
					    ONE_OF(RINGPOOL_FOREVER, up_to(100000)));

		heard += got > 0 ? (size_t)got : 0;
		goes_on = got > 0 || got == -ETIMEDOUT;
	}
	hang_up(pair.near);
	pattern_check(bytes, heard, offset);
	for (size_t i = heard; i < size; i++)
		require_eq(bytes[i], POISON);
	if (heard == size)
		witness(ECHOES);
}

static void wait_for_shutdown(struct parcel *parcel)
{
	const int64_t result = receive_idly(parcel->fd, &(char){0}, 1);

	require(result == -ECANCELED || result == -ESHUTDOWN);
	hang_up(parcel->fd);
}

void keep_vigil_in_a_fiber(void)
{
	struct sockaddr_in address;

	spawn_with(udp_socket(&address), wait_for_shutdown, 1 + below(trial.homes));
}

/* ---- Tasks ---- */

static int64_t count_run(void *runs)
{
	++*(int *)runs;
	work(NULL, 0);
	return ANSWER;
}

void call_a_task(void)
{
	struct books *books = &trial.books[RINGPOOL_TASK_CREW];
	const struct parcel stand_in = {.submitted_at = now_ns()};
	int runs = 0;
	const struct absence absence = step_aside();
	const int64_t result = ringpool_call(count_run, &runs);

	come_back(&absence);
	require_eq(runs, result == ANSWER);
	if (result == -ECANCELED) {
		require(ringpool_stop_requested());
		add(books->stopped, 1);
	} else if (result == -EAGAIN) {
		add(books->refused, 1);
	} else {
		require(result == ANSWER || result == -ENOBUFS);
		if (!runs)
			check_discarded_task(&stand_in);
		add(books->accepted, 1);
		add(books->ended[runs ? RINGPOOL_RAN : RINGPOOL_DISCARDED], 1);
	}
}
