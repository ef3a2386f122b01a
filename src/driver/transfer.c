#include "driver/transfer.h"

#include "driver/descriptor.h"
#include "driver/retry.h"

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

static bool has_descriptors(struct msghdr *message)
{
	for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part))
		if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS)
			return true;
	return false;
}

/* Two messages must not be joined, and recvmsg(2) itself stops where descriptors came. */
static bool input_ends_here(struct request *request)
{
	const struct op *const op = &request->op;

	if (op_is(op, OP_MSG_FLAGS) && (op->flags & (MSG_OOB | MSG_ERRQUEUE)))
		return true;
	if (op->name == OP_RECVMSG && (!request->whole || (op->flags & MSG_PEEK)) &&
	    has_descriptors(op->message))
		return true;
	if (request_knows(request, LEARNED_BYTE_STREAM))
		return false;

	const int type = socket_option(op->fd, SO_TYPE);

	request_learn(request, LEARNED_BYTE_STREAM);
	return type >= 0 && type != SOCK_STREAM;
}

/* A peek gives the same bytes again, unless the socket keeps an offset for it. */
static bool starts_over(const struct op *op)
{
	return op_is(op, OP_MSG_FLAGS) && op_is(op, OP_IN) && (op->flags & MSG_PEEK) &&
	       socket_option(op->fd, SO_PEEK_OFF) < 0;
}

/* The socket stays readable, so poll cannot wait for more. */
static enum verdict peek_again(struct request *request)
{
	const struct op *const op = &request->op;

	if ((op->flags & MSG_DONTWAIT) || request_knows(request, LEARNED_LAST_PEEK))
		return REQUEST_DONE;
	request->done = 0;
	if (op->name == OP_RECVMSG)
		op->message->msg_controllen = request->control_size;
	if (socket_is_shut(op->fd) || socket_unread(op->fd) >= op_size(op))
		return request_learn(request, LEARNED_LAST_PEEK);
	return retry_later(request);
}

NOINLINE static enum verdict after_short_transfer(struct request *request)
{
	if (op_is(&request->op, OP_IN) && input_ends_here(request))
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

void transfer_note_control(struct request *request)
{
	const struct msghdr *const message = request->op.message;

	if (message)
		request->control_size = (uint32_t)min_u64(message->msg_controllen, UINT32_MAX);
}

/* Descriptors that have come stay. Other control data comes anew with each part, and is replaced.
 */
int32_t transfer_receive_more(const struct request *request)
{
	struct msghdr *const message = request->op.message;
	struct remainder rest = transfer_remainder(request);
	const size_t kept = has_descriptors(message) ? message->msg_controllen : 0;
	struct msghdr part = {
		.msg_iov = rest.is_vector ? (struct iovec *)rest.iov : &rest.bytes,
		.msg_iovlen = rest.is_vector ? rest.count : 1,
		.msg_control = kept ? (char *)message->msg_control + kept : message->msg_control,
		.msg_controllen = request->control_size - kept,
	};
	const ssize_t result =
		recvmsg(request->op.fd, &part, (int)(transfer_flags(&request->op) | MSG_DONTWAIT));

	if (result < 0)
		return -errno;
	if (part.msg_controllen)
		message->msg_controllen = kept + part.msg_controllen;
	message->msg_flags |= part.msg_flags;
	return (int32_t)result;
}
