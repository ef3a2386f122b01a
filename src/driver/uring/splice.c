/* A splice always runs on a kernel thread, and keeps it for as long as it blocks. So it starts only
 * when both ends are ready, and asks for no more than a socket that blocks has room for. */
#include "driver/retry.h"
#include "driver/transfer.h"
#include "driver/uring/uring.h"

#include <linux/sock_diag.h>
#include <poll.h>

static bool takes_offset(enum descriptor_type type, int64_t offset)
{
	return offset == OWN_POSITION || (type != TYPE_PIPE && type != TYPE_SOCKET);
}

/* Bad arguments get their error at once, whether or not the ends are ready. */
static bool may_wait(const struct driver *driver, struct request *request,
		     enum descriptor_type sink)
{
	const struct op *const op = &request->op;

	if (request_knows(request, LEARNED_MAY_WAIT))
		return true;

	const enum descriptor_type source =
		sink == TYPE_PIPE && known_hints_socket(&driver->known, op->other_fd)
			? TYPE_SOCKET
			: descriptor_examine(op->other_fd).type;

	if (!op->len || (source != TYPE_PIPE && sink != TYPE_PIPE) ||
	    !takes_offset(source, op->source_offset) || !takes_offset(sink, op->offset) ||
	    (source != TYPE_SOCKET && !descriptor_allows(op->other_fd, O_RDONLY)) ||
	    (sink != TYPE_SOCKET && !descriptor_allows(op->fd, O_WRONLY)))
		return false;
	request_learn(request, LEARNED_MAY_WAIT);
	return true;
}

/* A pipe that has lost its other end may decide the result alone, and finding out does not block.
 */
static enum readiness missing_readiness(const struct request *request, enum descriptor_type sink)
{
	struct pollfd ends[] = {{.fd = request->op.other_fd, .events = POLLIN},
				{.fd = request->op.fd, .events = POLLOUT}};

	if (poll(ends, ARRAY_SIZE(ends), 0) < 0)
		return READINESS_NONE;

	const bool is_broken =
		ends[0].revents == POLLHUP || (sink == TYPE_PIPE && (ends[1].revents & POLLERR));

	if (is_broken && !request_knows(request, LEARNED_TRY_FAILS))
		return READINESS_NONE;
	if (!ends[0].revents)
		return READINESS_OF_SOURCE;
	return ends[1].revents ? READINESS_NONE : READINESS_OF_FD;
}

/* Half of what its buffer has free, which leaves room for the kernel's overhead. 0 if it is no
 * socket. */
static uint32_t socket_room(int fd)
{
	uint32_t memory[SK_MEMINFO_VARS];
	socklen_t len = sizeof(memory);

	if (getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &len))
		return 0;

	const uint64_t used =
		max_u64(memory[SK_MEMINFO_WMEM_QUEUED], memory[SK_MEMINFO_WMEM_ALLOC]);

	return (uint32_t)max_u64(sub_or_zero(memory[SK_MEMINFO_SNDBUF], used) / 2, 1);
}

static enum descriptor_type examine_sink(struct driver *driver, int fd, uint32_t *room)
{
	*room = known_hints_socket(&driver->known, fd) ? socket_room(fd) : 0;
	if (*room)
		return TYPE_SOCKET;

	const enum descriptor_type type = descriptor_examine(fd).type;

	known_set_hint(&driver->known, fd, type == TYPE_SOCKET);
	if (type == TYPE_SOCKET)
		*room = socket_room(fd);
	return type;
}

void splice_start(struct driver *driver, struct request *request)
{
	const struct op *const op = &request->op;
	uint32_t room;
	const enum descriptor_type sink = examine_sink(driver, op->fd, &room);
	const enum readiness missing = missing_readiness(request, sink);

	if (missing && may_wait(driver, request, sink)) {
		request->attempts.waits = (uint8_t)missing;
		readiness_start(driver, request);
		return;
	}

	const bool clips = room && room < op->len - request->done && descriptor_blocks(op->fd) &&
			   socket_option(op->fd, SO_TYPE) == SOCK_STREAM;

	request->clipped_len = clips ? room : 0;
	if (sink == TYPE_TERMINAL || sink == TYPE_DEVICE)
		aside_wait(driver, request, WAY_PEER_HELPER);
	else
		attempt_plainly(driver, request, WAY_RING);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): a finish_fn */
enum verdict splice_finish(struct driver *driver, struct request *request, int32_t *result)
{
	(void)driver;
	if (*result == -EAGAIN) {
		request_learn(request, LEARNED_TRY_FAILS);
		return retry_when_ready(request,
					READINESS_NONE); /* the next start sees for which */
	}
	if (*result < 0)
		return REQUEST_DONE;

	const enum verdict verdict = transfer_moved(request, (uint32_t)*result);
	const bool was_clipped = *result && (uint32_t)*result == request->clipped_len;

	/* splice(2) would have gone on until the pipe was empty. */
	if (verdict == REQUEST_DONE && was_clipped && socket_unread(request->op.other_fd))
		return REQUEST_AGAIN;
	return verdict;
}
