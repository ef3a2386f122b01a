/* Putting a fixture in a state, and moving it on. */
#include "matrix.h"

#include <fcntl.h>

void digest_add(struct digest *digest, const void *bytes, size_t len)
{
	const unsigned char *const next = bytes;
	uint32_t hash = digest->hash;

	for (size_t i = 0; i < len; i++)
		hash = (hash ^ next[i]) * 16777619U; /* as FNV-1a */
	*digest = (struct digest){digest->len + len, hash};
}

const char *payload(void)
{
	static char bytes[FILE_UNIT + 2 * LARGE_UNIT];

	if (!bytes[0]) {
		uint32_t seed = 1;

		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = (char)('a' + next_random(&seed) % 26);
	}
	return bytes;
}

size_t unit_of(const struct cell *cell)
{
	if (cell->state->then[0] == PEER_READS_ALL)
		return LARGE_UNIT;
	return cell->kind->traits & SEEKS ? FILE_UNIT : WIRE_UNIT;
}

void set_nonblocking(int fd, bool nonblocking)
{
	const int flags = fcntl(fd, F_GETFL) & ~O_NONBLOCK;

	require_eq(fcntl(fd, F_SETFL, flags | (nonblocking ? O_NONBLOCK : 0)), 0);
}

int fixture_keep(struct fixture *fixture, int fd)
{
	require(fixture->extra_count < LENGTH(fixture->extras));
	fixture->extras[fixture->extra_count++] = fd;
	return fd;
}

/* An error or a hang-up will do too. */
static void await_near(const struct fixture *fixture, short events)
{
	struct pollfd near = {.fd = fixture->near, .events = events};

	if (fixture->kind->traits & LAGS)
		AWAIT(poll(&near, 1, 0) == 1);
}

/* The position is at one unit, and an offset at two: a file that is not ready ends there. */
static void prepare_file(const struct fixture *fixture, bool ready)
{
	write_all(fixture->far, payload() + 3 * FILE_UNIT, (ready ? 5 : 2) * FILE_UNIT);
	require_eq(lseek(fixture->far, 0, SEEK_SET), 0);
	require_eq(lseek(fixture->near, FILE_UNIT, SEEK_SET), FILE_UNIT);
}

void fixture_prepare(struct fixture *fixture, bool ready, enum event event)
{
	if (fixture->kind->traits & SEEKS) {
		prepare_file(fixture, ready);
	} else if (!ready && (fixture->needs & (ROOM | SERVER))) {
		fixture->kind->fill(fixture);
	} else if (ready && (fixture->needs & (INPUT | CLIENT))) {
		if (fixture->needs & INPUT)
			write_all(fixture->far, payload(), WIRE_UNIT);
		else
			fixture_connect(fixture);
		await_near(fixture, POLLIN);
	}
	fixture_apply(fixture, event);
	if (event == PEER_LEAVES)
		await_near(fixture, 0);
}

/* More input comes than a transfer asks for, so that some is left, or cut from a message. */
static bool serve(struct fixture *fixture)
{
	if (fixture->needs & (ROOM | SERVER))
		fixture->kind->relieve(fixture);
	else if (fixture->needs & CLIENT)
		fixture_connect(fixture);
	else if ((fixture->needs & INPUT) && !fixture->half_closed)
		write_all(fixture->far, payload() + WIRE_UNIT, 3 * WIRE_UNIT);
	else
		return false;
	return true;
}

bool fixture_apply(struct fixture *fixture, enum event event)
{
	switch (event) {
	case PEER_SERVES:
		return serve(fixture);
	case PEER_HALF_CLOSES:
		require_eq(shutdown(fixture->far, SHUT_WR), 0);
		fixture->half_closed = true;
		if (!(fixture->kind->traits & MESSAGES))
			await_near(fixture, POLLRDHUP);
		return false;
	case PEER_LEAVES:
		fixture->kind->leave(fixture);
		return fixture->kind->traits & LAGS;
	case SHUT_DOWN:
		require_eq(shutdown(fixture->near, SHUT_RDWR), 0);
		return false;
	default:
		return false;
	}
}

/* A reset leaves no port in TIME_WAIT. */
static void discard(const struct fixture *fixture, int fd)
{
	if (fd >= 0 && (fixture->kind->traits & SOCKET))
		tcp_reset(fd);
	else if (fd >= 0)
		close(fd);
}

void fixture_close(struct fixture *fixture)
{
	discard(fixture, fixture->near);
	discard(fixture, fixture->far);
	for (int i = 0; i < fixture->extra_count; i++)
		discard(fixture, fixture->extras[i]);
}
