/*
 * Where a job may differ from its system call. Each row quotes the header that says so, and the
 * plain call imitates it. A difference that no header states is a fault, and gets no row.
 */
#include "matrix.h"

#include <sys/epoll.h>
#include <sys/uio.h>

static bool is(const struct cell *cell, unsigned traits)
{
	return (cell->kind->traits & traits) == traits;
}

static bool does(const struct cell *cell, unsigned traits)
{
	return cell->operation->traits & traits;
}

static bool has_flag(const struct cell *cell, int flag)
{
	return does(cell, MSG_FLAGS) && (cell->variant->flags & flag);
}

static bool connects_unix(const struct cell *cell)
{
	return is(cell, UNIX) && cell->operation->needs == SERVER;
}

static bool connects_tcp(const struct cell *cell)
{
	return cell->kind->meets == SERVER && !is(cell, UNIX) && cell->operation->needs == SERVER;
}

static bool always(const struct cell *cell UNUSED)
{
	return true;
}

static bool may_wait(const struct cell *cell)
{
	return !has_flag(cell, MSG_DONTWAIT) && !connects_unix(cell);
}

static bool transfers_without_position(const struct cell *cell)
{
	return (is(cell, PIPE) || is(cell, TERMINAL)) && !does(cell, SPLICES);
}

static bool wants_all(const struct cell *cell)
{
	return cell->variant->waitall && !is(cell, MESSAGES) && !has_flag(cell, MSG_PEEK);
}

static bool peeks_at_all(const struct cell *cell)
{
	return cell->variant->waitall && !is(cell, MESSAGES) && has_flag(cell, MSG_PEEK);
}

static bool wants_datagrams_of_stream(const struct cell *cell)
{
	return does(cell, DATAGRAMS) && is(cell, SOCKET) && !is(cell, MESSAGES);
}

static bool overfills_blocking_terminal(const struct cell *cell)
{
	return is(cell, TERMINAL) && !cell->nonblocking && cell->state->then[0] == PEER_READS_ALL;
}

static bool refuses_nowait(const struct kind *kind)
{
	struct fixture fixture = {kind, .needs = ROOM, .near = -1, .far = -1};
	const struct iovec byte = {(void *)payload(), 1};

	require(kind->open(&fixture));

	const bool refuses =
		pwritev2(fixture.near, &byte, 1, -1, RWF_NOWAIT) < 0 && errno == EOPNOTSUPP;

	fixture_close(&fixture);
	return refuses;
}

static bool overfills_old_blocking_pipe(const struct cell *cell)
{
	return is(cell, PIPE) && !does(cell, SPLICES) && !cell->nonblocking &&
	       cell->state->then[0] == PEER_READS_ALL && refuses_nowait(cell->kind);
}

/* The kernel tells a call that was waiting one thing, and a call that comes afterwards another. */
static bool sees_peer_go(const struct cell *cell)
{
	return cell->state->then[0] == PEER_LEAVES;
}

static const struct {
	enum difference difference;
	bool (*applies)(const struct cell *);
	const char *reason;
} stated[] = {
	{WAITS_ANYWAY, may_wait,
	 "ops.h: A job waits until its descriptor is ready, O_NONBLOCK or not, unless it has "
	 "MSG_DONTWAIT. With O_NONBLOCK, a Unix socket whose listener is full gives -EAGAIN."},
	{CALLS_LATE, sees_peer_go,
	 "ops.h: If the peer goes while a job waits, the result is that of a call made just "
	 "afterwards."},
	{ENDS_IF_REFUSED, connects_tcp, "ops.h: A TCP socket that was refused reads as ended."},
	{IGNORES_OFFSET, transfers_without_position,
	 "ops.h: A pipe or a terminal ignores the offset."},
	{CLOSE_ON_EXEC, always, "ops.h: New descriptors are close-on-exec."},
	{REPEATS, wants_all,
	 "ops.h: RINGPOOL_WAITALL repeats any short transfer, but never joins two messages."},
	{PEEKS_AT_ALL, peeks_at_all,
	 "ops.h: With MSG_PEEK it waits until all the bytes are there."},
	{WRONG_TYPE, wants_datagrams_of_stream, "stream.h: A stream socket gives -EPROTOTYPE."},
	{TAKES_A_THREAD, overfills_blocking_terminal,
	 "ops.h: A call that would hold up a home is made by one of the pool's helper threads."},
	{TAKES_A_THREAD, overfills_old_blocking_pipe,
	 "ops.h: On older kernels, such as 6.1, a write that partly fits into a pipe without "
	 "O_NONBLOCK waits for the rest on a kernel thread."},
};

unsigned differences_of(const struct cell *cell)
{
	unsigned differences = 0;

	for (int i = 0; i < LENGTH(stated); i++)
		if (stated[i].applies(cell))
			differences |= stated[i].difference;
	return differences;
}

static int64_t call_once(struct side *side)
{
	const int64_t result = side->cell->operation->call(side);
	const int error = errno;

	side->returns++;
	return result < 0 ? -error : result;
}

static int64_t wanted(const struct side *side)
{
	return 2 * (int64_t)unit_of(side->cell);
}

/* MSG_WAITALL would do this on TCP, but not on a Unix socket. */
static int64_t peek_at_all(struct side *side)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLRDHUP | EPOLLET};
	const int changes = epoll_create1(EPOLL_CLOEXEC);
	int64_t result = call_once(side);
	bool ended = false;

	if (result > 0)
		require_eq(epoll_ctl(changes, EPOLL_CTL_ADD, side->fixture.near, &event), 0);
	while (result > 0 && result < wanted(side) && !ended) {
		result = epoll_wait(changes, &event, 1, -1) < 0 ? -errno : call_once(side);
		ended = event.events & EPOLLRDHUP;
	}
	close(changes);
	return result;
}

int64_t call_plainly(struct side *side)
{
	if (side->differences & WRONG_TYPE)
		return -EPROTOTYPE;
	for (;;) {
		const int64_t result =
			side->differences & PEEKS_AT_ALL ? peek_at_all(side) : call_once(side);

		if (result == -ECONNREFUSED && (side->differences & ENDS_IF_REFUSED))
			side->remains[NEAR].end = 0;
		if (result < 0 || !does(side->cell, MOVES))
			return result;
		side->transferred += (uint64_t)result;
		if (!(side->differences & REPEATS) || !result ||
		    (int64_t)side->transferred == wanted(side))
			return (int64_t)side->transferred;
	}
}
