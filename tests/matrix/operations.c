/* The operations, each as its system call and as its job. */
#include "matrix.h"

#include <fcntl.h>

/* ---- Arguments ---- */

static int fd_of(const struct side *side)
{
	return side->fixture.near;
}

static int flags_of(const struct side *side)
{
	return side->cell->variant->flags;
}

static char *rest_of(const struct side *side)
{
	return side->buffer + side->transferred;
}

static size_t len_of(const struct side *side)
{
	return 2 * unit_of(side->cell) - side->transferred;
}

static int64_t offset_of(const struct side *side)
{
	if (!side->cell->variant->at_offset || (side->differences & IGNORES_OFFSET))
		return -1;
	return (int64_t)(2 * unit_of(side->cell) + side->transferred);
}

/* The buffer's second half, and then its first, less what is done. */
static struct iovec *parts_of(struct side *side)
{
	const size_t unit = unit_of(side->cell);
	const size_t first = side->transferred < unit ? side->transferred : unit;
	const size_t second = side->transferred - first;

	side->parts[0] = (struct iovec){side->buffer + unit + first, unit - first};
	side->parts[1] = (struct iovec){side->buffer + second, unit - second};
	return side->parts;
}

static struct msghdr *message_of(struct side *side)
{
	side->message = (struct msghdr){.msg_iov = parts_of(side), .msg_iovlen = 2};
	if (side->cell->operation->needs & INPUT) {
		side->message.msg_name = &side->from;
		side->message.msg_namelen = sizeof(side->from);
	} else if (side->cell->kind->traits & ADDRESSED) {
		side->message.msg_name = &side->fixture.address;
		side->message.msg_namelen = side->fixture.address_len;
	}
	return &side->message;
}

static struct sockaddr *from_of(struct side *side)
{
	side->from_len = sizeof(side->from);
	return (struct sockaddr *)&side->from;
}

static const struct sockaddr *address_of(const struct side *side)
{
	return (const struct sockaddr *)&side->fixture.address;
}

static int if_close_on_exec(const struct side *side, int flag)
{
	return side->differences & CLOSE_ON_EXEC ? flag : 0;
}

void side_open_arguments(struct side *side)
{
	const struct operation *const operation = side->cell->operation;
	const size_t len = len_of(side);

	side->buffer = aligned_alloc(len == 2 * FILE_UNIT ? FILE_UNIT : 16, len);
	require(side->buffer);
	memcpy(side->buffer, payload() + FILE_UNIT, len);
	side->pipe = operation->traits & SPLICES ? pipe_pair() : (struct pair){-1, -1};
	if ((operation->traits & SPLICES) && (operation->needs & ROOM))
		write_all(side->pipe.far, side->buffer, len);
}

void side_close_arguments(struct side *side)
{
	free(side->buffer);
	if (side->pipe.near >= 0) {
		close(side->pipe.near);
		close(side->pipe.far);
	}
	for (int i = 0; i < side->accepted_count; i++)
		close(side->accepted[i]);
}

/* ---- Transfers ---- */

/* Defines call_NAME and prep_NAME, in which the arguments may use `side`. */
#define FORMS(name, plain, pooled, ...)                                      \
	static int64_t call_##name(struct side *side)                        \
	{                                                                    \
		return plain(__VA_ARGS__);                                   \
	}                                                                    \
	static void prep_##name(struct ringpool_job *job, struct side *side) \
	{                                                                    \
		ringpool_prep_##pooled(job, __VA_ARGS__);                    \
	}

static ssize_t read_at(int fd, void *buffer, size_t len, int64_t offset)
{
	return offset < 0 ? read(fd, buffer, len) : pread(fd, buffer, len, offset);
}

static ssize_t write_at(int fd, const void *buffer, size_t len, int64_t offset)
{
	return offset < 0 ? write(fd, buffer, len) : pwrite(fd, buffer, len, offset);
}

static ssize_t readv_at(int fd, const struct iovec *parts, int count, int64_t offset)
{
	return offset < 0 ? readv(fd, parts, count) : preadv(fd, parts, count, offset);
}

static ssize_t writev_at(int fd, const struct iovec *parts, int count, int64_t offset)
{
	return offset < 0 ? writev(fd, parts, count) : pwritev(fd, parts, count, offset);
}

static ssize_t splice_at(int in, loff_t from, int out, loff_t to, size_t len, unsigned flags)
{
	return splice(in, from < 0 ? NULL : &from, out, to < 0 ? NULL : &to, len, flags);
}

FORMS(read, read_at, read, fd_of(side), rest_of(side), len_of(side), offset_of(side))
FORMS(write, write_at, write, fd_of(side), rest_of(side), len_of(side), offset_of(side))
FORMS(readv, readv_at, readv, fd_of(side), parts_of(side), 2, offset_of(side))
FORMS(writev, writev_at, writev, fd_of(side), parts_of(side), 2, offset_of(side))
FORMS(recv, recv, recv, fd_of(side), rest_of(side), len_of(side), flags_of(side))
FORMS(send, send, send, fd_of(side), rest_of(side), len_of(side), flags_of(side))
FORMS(send_zc, send, send_zc, fd_of(side), rest_of(side), len_of(side), flags_of(side))
FORMS(recvmsg, recvmsg, recvmsg, fd_of(side), message_of(side),
      flags_of(side) | if_close_on_exec(side, MSG_CMSG_CLOEXEC))
FORMS(sendmsg, sendmsg, sendmsg, fd_of(side), message_of(side), flags_of(side))
FORMS(splice_in, splice_at, splice, fd_of(side), offset_of(side), side->pipe.far, -1, len_of(side),
      0)
FORMS(splice_out, splice_at, splice, side->pipe.near, -1, fd_of(side), offset_of(side),
      len_of(side), 0)

/* ---- Other calls ---- */

static int poll_one(int fd, int events)
{
	struct pollfd one = {.fd = fd, .events = (short)events};

	return poll(&one, 1, -1) < 0 ? -1 : one.revents;
}

FORMS(poll, poll_one, poll, fd_of(side), flags_of(side))
FORMS(accept, accept4, accept, fd_of(side), from_of(side), &side->from_len,
      if_close_on_exec(side, SOCK_CLOEXEC))
FORMS(connect, connect, connect, fd_of(side), address_of(side), side->fixture.address_len)
FORMS(shutdown, shutdown, shutdown, fd_of(side), flags_of(side))
FORMS(fsync, fsync, fsync, fd_of(side))
FORMS(fdatasync, fdatasync, fdatasync, fd_of(side))
FORMS(fallocate, fallocate, fallocate, fd_of(side), flags_of(side), FILE_UNIT, 5 * FILE_UNIT)
FORMS(statx, statx, statx, fd_of(side), "", AT_EMPTY_PATH, STATX_BASIC_STATS, &side->status)
FORMS(close, close, close, fd_of(side))

/* ---- Streams, whose plain form is a loop ---- */

static void take_connection(struct side *side, int fd)
{
	require(fd >= 0 && side->accepted_count < MAX_ACCEPTED);
	side->accepted[side->accepted_count++] = fd;
	side->delivered++;
}

static void take_bytes(struct side *side, const void *bytes, size_t len)
{
	digest_add(&side->items, bytes, len);
	side->transferred += len;
	side->delivered += len;
}

static int64_t call_accept_stream(struct side *side)
{
	for (int fd; (fd = (int)call_accept(side)) >= 0; side->returns++)
		take_connection(side, fd);
	side->from_len = 0; /* a stream gives no address */
	side->from.ss_family = 0;
	return -1;
}

static void on_accept(struct ringpool_job *job, int fd)
{
	take_connection(job->data, fd);
}

static void prep_accept_stream(struct ringpool_job *job, struct side *side)
{
	ringpool_prep_accept_stream(job, fd_of(side), 0, on_accept);
}

static int64_t call_recv_stream(struct side *side)
{
	char bytes[1024];
	ssize_t len;

	for (; (len = recv(fd_of(side), bytes, sizeof(bytes), 0)) > 0; side->returns++)
		take_bytes(side, bytes, (size_t)len);
	return len;
}

static void on_recv(struct ringpool_job *job, void *bytes, size_t len)
{
	take_bytes(job->data, bytes, len);
}

static void prep_recv_stream(struct ringpool_job *job, struct side *side)
{
	ringpool_prep_recv_stream(job, fd_of(side), on_recv);
}

static void take_datagram(struct side *side, const void *bytes, size_t len, socklen_t from_len)
{
	const size_t edges[] = {len, from_len};

	digest_add(&side->items, edges, sizeof(edges));
	take_bytes(side, bytes, len);
}

/* No fixture sends an empty message, so 0 is the end. */
static int64_t call_datagram_stream(struct side *side)
{
	for (;; side->returns++) {
		char bytes[1024];
		struct sockaddr_storage from;
		socklen_t from_len = sizeof(from);
		const ssize_t len = recvfrom(fd_of(side), bytes, sizeof(bytes), 0,
					     (struct sockaddr *)&from, &from_len);

		if (len <= 0)
			return len;
		take_datagram(side, bytes, (size_t)len, from_len);
	}
}

static void on_datagram(struct ringpool_job *job, const struct ringpool_datagram *datagram)
{
	take_datagram(job->data, datagram->bytes, datagram->len, datagram->from_len);
}

static void prep_datagram_stream(struct ringpool_job *job, struct side *side)
{
	ringpool_prep_datagram_stream(job, fd_of(side), on_datagram);
}

/* ---- The tables ---- */

static const struct variant only[] = {{.name = ""}, {0}};

static const struct variant positions[] = {
	{.name = " at -1"},
	{" at -1, WAITALL", .waitall = true},
	{" at an offset", .at_offset = true},
	{" at an offset, WAITALL", .at_offset = true, .waitall = true},
	{0},
};

static const struct variant receives[] = {
	{.name = ""},
	{", WAITALL", .waitall = true},
	{", MSG_WAITALL", .flags = MSG_WAITALL},
	{", MSG_PEEK", .flags = MSG_PEEK},
	{", MSG_PEEK, WAITALL", .waitall = true, .flags = MSG_PEEK},
	{", MSG_DONTWAIT", .flags = MSG_DONTWAIT},
	{", MSG_DONTWAIT, WAITALL", .waitall = true, .flags = MSG_DONTWAIT},
	{0},
};

static const struct variant sends[] = {
	{.name = ""},
	{", WAITALL", .waitall = true},
	{", MSG_DONTWAIT", .flags = MSG_DONTWAIT},
	{0},
};

static const struct variant input_events[] = {
	{" for POLLIN", .flags = POLLIN},
	{" for POLLIN and POLLRDHUP", .flags = POLLIN | POLLRDHUP},
	{0},
};

static const struct variant output_events[] = {{" for POLLOUT", .flags = POLLOUT}, {0}};

static const struct variant directions[] = {
	{", SHUT_RD", .flags = SHUT_RD},
	{", SHUT_WR", .flags = SHUT_WR},
	{", SHUT_RDWR", .flags = SHUT_RDWR},
	{0},
};

static const struct variant allocations[] = {
	{.name = ""},
	{", punching a hole", .flags = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE},
	{0},
};

const struct operation operations[] = {
	{"read", INPUT, MOVES, call_read, prep_read, positions},
	{"readv", INPUT, MOVES, call_readv, prep_readv, positions},
	{"write", ROOM, MOVES, call_write, prep_write, positions},
	{"writev", ROOM, MOVES, call_writev, prep_writev, positions},
	{"recv", INPUT, MOVES | MSG_FLAGS, call_recv, prep_recv, receives},
	{"recvmsg", INPUT, MOVES | MSG_FLAGS, call_recvmsg, prep_recvmsg, receives},
	{"send", ROOM, MOVES | MSG_FLAGS, call_send, prep_send, sends},
	{"send_zc", ROOM, MOVES | MSG_FLAGS, call_send_zc, prep_send_zc, sends},
	{"sendmsg", ROOM, MOVES | MSG_FLAGS, call_sendmsg, prep_sendmsg, sends},
	{"splice_in", INPUT, MOVES | SPLICES, call_splice_in, prep_splice_in, positions},
	{"splice_out", ROOM, MOVES | SPLICES, call_splice_out, prep_splice_out, positions},
	{"poll", INPUT | CLIENT, POLLS, call_poll, prep_poll, input_events},
	{"poll", ROOM, POLLS, call_poll, prep_poll, output_events},
	{"accept", CLIENT, OPENS, call_accept, prep_accept, only},
	{"connect", SERVER, 0, call_connect, prep_connect, only},
	{"shutdown", 0, 0, call_shutdown, prep_shutdown, directions},
	{"fsync", 0, 0, call_fsync, prep_fsync, only},
	{"fdatasync", 0, 0, call_fdatasync, prep_fdatasync, only},
	{"fallocate", 0, 0, call_fallocate, prep_fallocate, allocations},
	{"statx", 0, 0, call_statx, prep_statx, only},
	{"close", 0, CLOSES, call_close, prep_close, only},
	{"accept_stream", CLIENT, STREAM, call_accept_stream, prep_accept_stream, only},
	{"recv_stream", INPUT, STREAM, call_recv_stream, prep_recv_stream, only},
	{"datagram_stream", INPUT, STREAM | DATAGRAMS, call_datagram_stream, prep_datagram_stream,
	 only},
	{0},
};
