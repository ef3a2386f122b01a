/* Sends, receives and connects. MSG_DONTWAIT keeps a call from blocking, whatever the socket's own
 * flags are. A zero-copy send is a plain one.
 *
 * A user's message goes straight to the kernel, as it does in a ring. musl's own calls copy it
 * first, and so crash on NULL and refuse much control data. */
#include "driver/epoll/epoll.h"
#include "driver/transfer.h"

#include <sys/syscall.h>
#include <unistd.h>

/* A message's address and control data go with its first part only. */
static ssize_t send_once(const struct request *request, int flags)
{
	const struct op *const op = &request->op;

	if (op->name == OP_SENDMSG && !request->done)
		return syscall(SYS_sendmsg, op->fd, op->message, flags);

	const struct remainder rest = transfer_remainder(request);

	if (!rest.is_vector)
		return send(op->fd, rest.bytes.iov_base, rest.bytes.iov_len, flags);
	return sendmsg(
		op->fd,
		&(struct msghdr){.msg_iov = (struct iovec *)rest.iov, .msg_iovlen = rest.count},
		flags);
}

static ssize_t receive_once(const struct request *request, int flags)
{
	const struct op *const op = &request->op;

	if (op->name == OP_RECVMSG)
		return syscall(SYS_recvmsg, op->fd, op->message, flags);

	const struct remainder rest = transfer_remainder(request);

	if (!rest.is_vector)
		return recv(op->fd, rest.bytes.iov_base, rest.bytes.iov_len, flags);
	return recvmsg(
		op->fd,
		&(struct msghdr){.msg_iov = (struct iovec *)rest.iov, .msg_iovlen = rest.count},
		flags);
}

int32_t epolled_send_receive(const struct request *request)
{
	const struct op *const op = &request->op;
	const int flags = (int)transfer_flags(op) | MSG_DONTWAIT;

	if (op_is(op, OP_OUT))
		return call_result(send_once(request, flags | MSG_NOSIGNAL));
	if (unlikely(transfer_receives_itself(request)))
		return transfer_receive_more(request);
	return call_result(receive_once(request, flags));
}

void epolled_recvmsg_start(struct epoll_driver *driver, struct request *request)
{
	if (transfer_repeats(request) && !request->done)
		transfer_note_room(request);
	epolled_try(driver, request);
}

static bool is_connected(int fd)
{
	struct sockaddr_storage peer;

	return getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) == 0;
}

/* A datagram socket's connect never waits, and other threads may be using that socket. */
int32_t epolled_connect(const struct request *request)
{
	const struct op *const op = &request->op;

	if (request_knows(request, LEARNED_CONNECTING)) {
		if (!descriptor_events(op->fd, POLLOUT))
			return -EINPROGRESS;

		const int err = socket_option(op->fd, SO_ERROR);

		if (err)
			return err > 0 ? -err : err;
		/* Another call on the socket may have taken its error. So says connect(2) then. */
		return is_connected(op->fd) ? 0 : -ECONNABORTED;
	}

	const int type = socket_option(op->fd, SO_TYPE);

	if (type == SOCK_STREAM || type == SOCK_SEQPACKET)
		return call_connect_at_once(op);
	return call_result(connect(op->fd, op->connect.address, op->connect.len));
}

/* Nothing can poll for room in a Unix listener's backlog. */
/* NOLINTNEXTLINE(readability-non-const-parameter): a finish_fn */
enum verdict epolled_connect_finish(struct driver *driver, struct request *request, int32_t *result)
{
	const int fd = request->op.fd;

	(void)driver;
	if (*result == -EINPROGRESS || *result == -EALREADY) {
		request_learn(request, LEARNED_CONNECTING);
		return retry_when_ready(request, READINESS_OF_FD);
	}
	if (*result == -EAGAIN && socket_option(fd, SO_DOMAIN) == AF_UNIX && descriptor_blocks(fd))
		return retry_later(request);
	return REQUEST_DONE;
}
