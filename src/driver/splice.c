#include "driver/splice.h"

#include "driver/transfer.h"
#include "os/file.h"

#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>

struct end {
	int fd;
	int64_t offset;
	enum descriptor_type type;
	int events; /* poll's */
};

/* A file is always ready, and on FUSE a poll would wait for its server. */
static struct end examine_end(int fd, int64_t offset, short events)
{
	const enum descriptor_type type = descriptor_examine(fd).type;

	return (struct end){fd, offset, type,
			    type == TYPE_FILE ? events : descriptor_events(fd, events)};
}

/* `access` is O_RDONLY or O_WRONLY. */
static bool is_valid_end(const struct end *end, int access)
{
	if (end->type != TYPE_PIPE && end->type != TYPE_SOCKET)
		return descriptor_allows(end->fd, access);
	if (end->offset != OWN_POSITION)
		return false;
	return end->type == TYPE_PIPE ? descriptor_allows(end->fd, access)
				      : !socket_option(end->fd, SO_ACCEPTCONN);
}

/* Bad arguments get their error at once, whether or not the ends are ready. */
static bool is_valid_splice(struct request *request, const struct end *source,
			    const struct end *sink)
{
	if (!request_knows(request, LEARNED_VALID_SPLICE) && request->op.len &&
	    (source->type == TYPE_PIPE || sink->type == TYPE_PIPE) &&
	    is_valid_end(source, O_RDONLY) && is_valid_end(sink, O_WRONLY))
		request_learn(request, LEARNED_VALID_SPLICE);
	return request_knows(request, LEARNED_VALID_SPLICE);
}

bool splice_is_valid(struct request *request)
{
	const struct op *const op = &request->op;

	if (request_knows(request, LEARNED_VALID_SPLICE))
		return true;

	const struct end source = examine_end(op->other_fd, op->source_offset, POLLIN);
	const struct end sink = examine_end(op->fd, op->offset, POLLOUT);

	return is_valid_splice(request, &source, &sink);
}

/* A connection with a notice in its error queue ends every poll at once, though a call would wait.
 */
static bool only_has_notice(const struct end *end)
{
	return end->type == TYPE_SOCKET && end->events == POLLERR && !socket_has_messages(end->fd);
}

/* A pipe that has lost its other end may give end of file or -EPIPE though the second descriptor is
 * not ready, so that is tried once. */
static enum readiness missing_readiness(const struct request *request, const struct end *source,
					const struct end *sink)
{
	const int input = source->events, room = sink->events;
	const bool is_broken = input == POLLHUP || (sink->type == TYPE_PIPE && (room & POLLERR));

	if (is_broken && !request_knows(request, LEARNED_NEEDS_BOTH))
		return READINESS_NONE;
	if (!input)
		return READINESS_OF_SOURCE;
	return room ? READINESS_NONE : READINESS_OF_FD;
}

/* The value of a TCP option, or 0. */
static uint32_t tcp_option(int fd, int name)
{
	uint32_t value;

	return getsockopt(fd, IPPROTO_TCP, name, &value, &(socklen_t){sizeof(value)}) ? 0 : value;
}

static uint32_t default_unsent_limit(struct driver *driver)
{
	char text[16];

	if (!driver->unsent_limit &&
	    file_read(text, sizeof(text), "/proc/sys/net/ipv4/tcp_notsent_lowat"))
		driver->unsent_limit = (uint32_t)strtoul(text, NULL, 10);
	return driver->unsent_limit ? driver->unsent_limit : UINT32_MAX;
}

/* TCP can limit the bytes that wait to be sent, whatever the size of the buffer. It checks that
 * only before it begins a segment, so one whole segment always fits. */
static uint64_t room_for_unsent(struct driver *driver, int fd)
{
	const uint32_t own = tcp_option(fd, TCP_NOTSENT_LOWAT);
	const uint32_t limit = own ? own : default_unsent_limit(driver);
	int unsent;

	if (limit == UINT32_MAX || ioctl(fd, SIOCOUTQNSD, &unsent))
		return UINT32_MAX;
	return sub_or_zero(max_u64(limit, tcp_option(fd, TCP_MAXSEG)), (uint64_t)unsent);
}

/* What a stream socket that polls as writable is sure to take, or 0 if that is not known. Only half
 * of its free buffer counts, which leaves room for the kernel's overhead. */
static uint32_t socket_room(struct driver *driver, int fd)
{
	uint32_t memory[SK_MEMINFO_VARS];

	if (getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof(memory)}))
		return 0;

	const uint64_t used =
		max_u64(memory[SK_MEMINFO_WMEM_QUEUED], memory[SK_MEMINFO_WMEM_ALLOC]);
	const uint64_t room = sub_or_zero(memory[SK_MEMINFO_SNDBUF], used) / 2;

	return (uint32_t)max_u64(min_u64(room, room_for_unsent(driver, fd)), 1);
}

enum splice_plan splice_plan(struct driver *driver, struct request *request)
{
	const struct op *const op = &request->op;
	const struct end source = examine_end(op->other_fd, op->source_offset, POLLIN);
	const struct end sink = examine_end(op->fd, op->offset, POLLOUT);
	const enum readiness missing = missing_readiness(request, &source, &sink);

	if (missing && is_valid_splice(request, &source, &sink)) {
		request->attempts.waits = (uint8_t)missing;
		return SPLICE_AWAITS;
	}
	if ((only_has_notice(&source) || only_has_notice(&sink)) &&
	    is_valid_splice(request, &source, &sink))
		return SPLICE_RESTS;

	const bool clips = sink.type == TYPE_SOCKET && descriptor_blocks(sink.fd) &&
			   !socket_has_messages(sink.fd);
	const uint32_t room = clips ? socket_room(driver, sink.fd) : 0;

	request->clipped_len = room < op->len - request->done ? room : 0;
	return is_device(sink.type) && descriptor_blocks(sink.fd) ? SPLICE_TO_DEVICE : SPLICE_GOES;
}

uint32_t splice_len(const struct request *request)
{
	return (uint32_t)min_u64(request->op.len - request->done,
				 request->clipped_len ? request->clipped_len : MAX_TRANSFER);
}

enum verdict splice_finish(struct driver *driver, struct request *request, int32_t *result)
{
	(void)driver;
	if (*result == -EAGAIN) {
		request_learn(request, LEARNED_NEEDS_BOTH);
		/* The next start finds out which end to wait for. */
		return retry_transfer(request, READINESS_NONE, result);
	}
	if (*result < 0)
		return REQUEST_DONE;

	const enum verdict verdict = transfer_moved(request, (uint32_t)*result);
	const bool was_clipped = *result && (uint32_t)*result == request->clipped_len;

	/* splice(2) would have gone on until the pipe was empty. */
	if (verdict == REQUEST_DONE && was_clipped &&
	    (descriptor_events(request->op.other_fd, POLLIN) & POLLIN))
		return REQUEST_AGAIN;
	return verdict;
}
