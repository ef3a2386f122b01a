/* Sends, receives and connects.
 *
 * A send never lets the ring wait. Its own wait ends at once when the peer has stopped sending, and
 * after some such rounds it blocks a kernel thread. So a send only tries, and
 * driver/uring/readiness.c does the waiting. */
#include "driver/transfer.h"
#include "driver/uring/uring.h"

static void prepare_send_vector(struct uring_driver *driver, struct io_uring_sqe *sqe, int fd,
				const struct remainder *rest, uint32_t flags)
{
	struct msghdr *const header =
		&driver->headers[driver->headers_used++ % driver->header_count];

	*header = (struct msghdr){.msg_iov = (struct iovec *)rest->iov, .msg_iovlen = rest->count};
	io_uring_prep_sendmsg(sqe, fd, header, flags);
}

/* A message's address and control data go with its first part only. */
ALWAYS_INLINE void socket_push_send(struct uring_driver *driver, struct request *request,
				    enum way way)
{
	const struct op *const op = &request->op;
	const uint32_t flags = transfer_flags(op) | MSG_DONTWAIT | MSG_NOSIGNAL;
	struct io_uring_sqe *const sqe = attempt_entry(driver);

	if (op->name == OP_SENDMSG && !request->done) {
		io_uring_prep_sendmsg(sqe, op->fd, op->message, flags);
	} else {
		const struct remainder rest = transfer_remainder(request);

		if (rest.is_vector)
			prepare_send_vector(driver, sqe, op->fd, &rest, flags);
		else if (op->name == OP_SEND_ZC && !request_knows(request, LEARNED_NO_ZERO_COPY))
			io_uring_prep_send_zc(sqe, op->fd, rest.bytes.iov_base, rest.bytes.iov_len,
					      (int)flags, 0);
		else
			io_uring_prep_send(sqe, op->fd, rest.bytes.iov_base, rest.bytes.iov_len,
					   (int)flags);
	}
	attempt_push(driver, request, sqe, way);
}

static ALWAYS_INLINE void push_receive(struct uring_driver *driver, struct request *request)
{
	const struct op *const op = &request->op;
	struct io_uring_sqe *const sqe = attempt_entry(driver);

	if (op->name == OP_RECVMSG) {
		if (transfer_repeats(request))
			transfer_note_room(request);
		io_uring_prep_recvmsg(sqe, op->fd, op->message, transfer_flags(op));
	} else {
		const struct iovec rest = transfer_remainder(request).bytes;

		io_uring_prep_recv(sqe, op->fd, rest.iov_base, rest.iov_len,
				   (int)transfer_flags(op));
	}
	attempt_push(driver, request, sqe, usual_way(request));
}

void socket_start(struct uring_driver *driver, struct request *request)
{
	if (op_is(&request->op, OP_OUT))
		socket_push_send(driver, request, usual_way(request));
	else if (unlikely(transfer_receives_itself(request)))
		aside_settle(&driver->base.aside, request, transfer_receive_more(request));
	else
		push_receive(driver, request);
}

/* Zero copy needs the protocol's support, and memory that can be locked. */
enum verdict send_zc_finish(struct driver *driver, struct request *request, int32_t *result)
{
	if ((*result == -EOPNOTSUPP || *result == -ENOMEM) &&
	    !request_knows(request, LEARNED_NO_ZERO_COPY))
		return request_learn(request, LEARNED_NO_ZERO_COPY);
	return socket_finish(driver, request, result);
}

static bool connects_to_unix_listener(const struct op *op)
{
	return op->connect.len >= sizeof(sa_family_t) && op->connect.address &&
	       op->connect.address->sa_family == AF_UNIX &&
	       socket_option(op->fd, SO_DOMAIN) == AF_UNIX &&
	       socket_option(op->fd, SO_TYPE) != SOCK_DGRAM;
}

/* Nothing can poll for room in a Unix listener's backlog, and the ring would wait on a kernel
 * thread. */
void connect_start(struct uring_driver *driver, struct request *request)
{
	const struct op *const op = &request->op;

	if (request->offload || !connects_to_unix_listener(op) || !descriptor_blocks(op->fd)) {
		attempt_plainly(driver, request, usual_way(request));
		return;
	}

	const int32_t err = call_connect_at_once(op);

	if (err == -EAGAIN)
		aside_postpone(&driver->base.aside, request);
	else
		aside_settle(&driver->base.aside, request, err);
}
