#include "driver/transfer.h"

#include "driver/call.h"
#include "driver/descriptor.h"
#include "driver/retry.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define CONTROL_PIDFD 4 /* SCM_PIDFD, from Linux 6.5 */
#define SMALLEST_BLOCK 512

static struct remainder bytes_after(void *base, uint64_t len, uint64_t done)
{
	char *const start = done ? (char *)base + done : base;

	return (struct remainder){.bytes = {start, min_u64(len - done, MAX_TRANSFER)}};
}

ALWAYS_INLINE struct remainder transfer_remainder(const struct request *request)
{
	const struct op *const op = &request->op;
	uint64_t done = request->done;

	if (!op_is(op, OP_VECTOR | OP_MESSAGE))
		return bytes_after(op->buffer, op->len, done);

	size_t count;
	const struct iovec *iov = op_segments(op, &count);

	for (; request->done && done >= iov->iov_len; iov++, count--)
		done -= iov->iov_len;
	if (done)
		return bytes_after(iov->iov_base, iov->iov_len, done);
	return (struct remainder){.is_vector = true, .iov = iov, .count = (uint32_t)count};
}

struct iovec transfer_next_bytes(const struct request *request)
{
	struct remainder rest = transfer_remainder(request);

	if (!rest.is_vector)
		return rest.bytes;
	while (!rest.iov->iov_len)
		rest.iov++;
	return *rest.iov;
}

static struct cmsghdr *find_control(struct msghdr *message, int type)
{
	for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part))
		if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == type)
			return part;
	return NULL;
}

/* With SO_PASSPIDFD each call makes a descriptor. Returns the one in `message`, or less than 0. */
static int pidfd_in(struct msghdr *message)
{
	struct cmsghdr *const part = find_control(message, CONTROL_PIDFD);
	int fd = -1;

	if (part && part->cmsg_len >= CMSG_LEN(sizeof(fd)))
		memcpy(&fd, CMSG_DATA(part), sizeof(fd));
	return fd;
}

/* Two messages must not be joined, and recvmsg(2) itself stops where descriptors came. */
static bool input_ends_here(struct request *request)
{
	const struct op *const op = &request->op;

	if (op_is(op, OP_MSG_FLAGS) && (op->flags & (MSG_OOB | MSG_ERRQUEUE)))
		return true;
	if (op->name == OP_RECVMSG && (!request->whole || (op->flags & MSG_PEEK)) &&
	    find_control(op->message, SCM_RIGHTS))
		return true;
	if (request_knows(request, LEARNED_BYTE_STREAM))
		return false;
	if (socket_has_messages(op_source(op)))
		return true;
	request_learn(request, LEARNED_BYTE_STREAM);
	return false;
}

/* A peek gives the same bytes again, unless the socket keeps an offset for it. */
static bool starts_over(const struct op *op)
{
	return op_is(op, OP_MSG_FLAGS) && op_is(op, OP_IN) && (op->flags & MSG_PEEK) &&
	       socket_option(op->fd, SO_PEEK_OFF) < 0;
}

/* Makes the user's message as it was before the first call. */
static void reset_message(const struct request *request)
{
	struct msghdr *const message = request->op.message;
	const int pidfd = pidfd_in(message);

	if (pidfd >= 0)
		close(pidfd);
	message->msg_namelen = request->name_size;
	message->msg_controllen = request->control_size;
}

/* The socket stays readable, so poll cannot wait for more. */
static enum verdict peek_again(struct request *request)
{
	const struct op *const op = &request->op;

	if ((op->flags & MSG_DONTWAIT) || request_knows(request, LEARNED_LAST_PEEK))
		return REQUEST_DONE;
	request->done = 0;
	if (op->name == OP_RECVMSG)
		reset_message(request);
	if (socket_is_shut(op->fd) || socket_unread(op->fd) >= op_size(op))
		return request_learn(request, LEARNED_LAST_PEEK);
	return retry_later(request);
}

NOINLINE static enum verdict after_short_transfer(struct request *request)
{
	if (op_has_source(&request->op) && input_ends_here(request))
		return REQUEST_DONE;
	if (starts_over(&request->op))
		return peek_again(request);
	request->attempts.misses = 0;
	return REQUEST_AGAIN;
}

ALWAYS_INLINE enum verdict transfer_moved(struct request *request, uint32_t bytes)
{
	request->done += bytes;
	if (!bytes || !transfer_repeats(request) || likely(request->done >= op_size(&request->op)))
		return REQUEST_DONE;
	return after_short_transfer(request);
}

void transfer_note_room(struct request *request)
{
	const struct msghdr *const message = request->op.message;

	if (!message)
		return;
	request->name_size =
		(uint8_t)min_u64(message->msg_namelen, sizeof(struct sockaddr_storage));
	request->control_size = (uint32_t)min_u64(message->msg_controllen, UINT32_MAX);
}

/* Descriptors that have come stay. Other control data comes with each part, and is replaced. */
static ssize_t receive_message_part(const struct request *request, struct remainder *rest,
				    int flags)
{
	struct msghdr *const message = request->op.message;
	const size_t kept = find_control(message, SCM_RIGHTS) ? message->msg_controllen : 0;
	const int replaced_pidfd = kept ? -1 : pidfd_in(message);
	struct msghdr part = {
		.msg_iov = rest->is_vector ? (struct iovec *)rest->iov : &rest->bytes,
		.msg_iovlen = rest->is_vector ? rest->count : 1,
		.msg_control = kept ? (char *)message->msg_control + kept : message->msg_control,
		.msg_controllen = request->control_size - kept,
	};
	const ssize_t result = recvmsg(request->op.fd, &part, flags);

	if (result < 0)
		return result;
	if (part.msg_controllen && replaced_pidfd >= 0)
		close(replaced_pidfd);
	if (part.msg_controllen)
		message->msg_controllen = kept + part.msg_controllen;
	message->msg_flags |= part.msg_flags;
	return result;
}

int32_t transfer_receive_more(const struct request *request)
{
	const struct op *const op = &request->op;

	if (!request->whole) {
		const int events = descriptor_events(op->fd, POLLIN);

		if (!events)
			return -EAGAIN;
		if ((events & POLLERR) && (events & POLLHUP) && !socket_unread(op->fd))
			return 0;
	}

	struct remainder rest = transfer_remainder(request);
	const int flags = (int)(transfer_flags(op) | MSG_DONTWAIT);
	const ssize_t result = op->name == OP_RECVMSG ? receive_message_part(request, &rest, flags)
						      : recv(op->fd, rest.bytes.iov_base,
							     rest.bytes.iov_len, flags);

	return call_result(result);
}

bool transfer_would_wait(const struct op *op)
{
	return transfer_size_if_valid(op) &&
	       !descriptor_events(op->fd, op_is(op, OP_IN) ? POLLIN : POLLOUT) &&
	       descriptor_allows(op->fd, op_is(op, OP_IN) ? O_RDONLY : O_WRONLY);
}

/* The cache never ends inside a block. */
ALWAYS_INLINE bool transfer_stopped_at_cache(const struct op *op, uint64_t done)
{
	const uint64_t reached = (uint64_t)op->offset + done;

	if (likely(done >= op_size(op)) || reached % SMALLEST_BLOCK)
		return false;

	const struct descriptor_facts facts = descriptor_examine(op->fd);

	return facts.type == TYPE_FILE && reached < facts.size;
}
