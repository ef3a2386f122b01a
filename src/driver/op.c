#include "driver/op.h"

#include "driver/buffers.h"
#include "os/tools.h"

#include <liburing.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

/* The most that read(2) moves. A request's length has 32 bits, so 4 GiB would become 0. */
#define MAX_TRANSFER 0x7ffff000U

/* A cached transfer is copied inline, at about 1 ms for 1 MiB, while the ring's other jobs wait. */
#define MAX_INLINE (UINT64_C(1) << 20)

#define OWN_POSITION UINT64_MAX

const struct op_row op_table[OP_NAMES] = {
#define OP_ROW(name, text, opcode, traits) [OP_##name] = {text, IORING_OP_##opcode, traits},
	OP_TABLE(OP_ROW)
#undef OP_ROW
};

static void *pointer(uint64_t addr)
{
	return (void *)(uintptr_t)addr; /* NOLINT(performance-no-int-to-ptr): the kernel's format */
}

static const struct iovec *segments(const struct op *op, size_t *count)
{
	if (op_is(op, OP_VECTOR)) {
		*count = op->len;
		return pointer(op->addr);
	}

	const struct msghdr *const msg = pointer(op->addr);

	*count = msg->msg_iovlen;
	return msg->msg_iov;
}

uint64_t op_size(const struct op *op)
{
	if (!op_is(op, OP_VECTOR | OP_MESSAGE))
		return op->len;

	size_t count;
	const struct iovec *const iov = segments(op, &count);
	uint64_t size = 0;

	for (size_t i = 0; i < count; i++)
		size += iov[i].iov_len;
	return size;
}

/* The vector is the user's, so a segment that is partly done goes as a plain transfer. */
static void skip_segments(const struct op *op, uint64_t done, struct io_uring_sqe *sqe)
{
	size_t count;
	const struct iovec *iov = segments(op, &count);

	for (; done >= iov->iov_len; iov++, count--)
		done -= iov->iov_len;

	if (op_is(op, OP_VECTOR) && !done) {
		sqe->addr = (uintptr_t)iov;
		sqe->len = (uint32_t)count;
		return;
	}
	if (op_is(op, OP_VECTOR))
		sqe->opcode = op_is(op, OP_IN) ? IORING_OP_READ : IORING_OP_WRITE;
	else
		sqe->opcode = op_is(op, OP_IN) ? IORING_OP_RECV : IORING_OP_SEND;
	sqe->addr = (uintptr_t)iov->iov_base + done;
	sqe->len = (uint32_t)min_u64(iov->iov_len - done, MAX_TRANSFER);
}

static void fill_transfer(const struct op *op, bool plain, uint64_t done, struct io_uring_sqe *sqe)
{
	if (op_is(op, OP_SEEKS) && op->off != OWN_POSITION && !plain)
		sqe->off += done;
	if (op->name == OP_SEND_ZC && plain)
		sqe->opcode = IORING_OP_SEND;

	if (!op_is(op, OP_VECTOR | OP_MESSAGE)) {
		if (op->name != OP_SPLICE || op->addr != OWN_POSITION)
			sqe->addr += done;
		sqe->len = (uint32_t)min_u64(op->len - done, MAX_TRANSFER);
	} else if (done) {
		skip_segments(op, done, sqe);
	}
}

static void fill_stream(const struct op *op, bool plain, struct io_uring_sqe *sqe)
{
	if (op->name == OP_RECV_STREAM) {
		sqe->flags = IOSQE_BUFFER_SELECT;
		sqe->buf_group = BUFFER_GROUP;
	}
	if (!plain)
		sqe->ioprio = op->name == OP_RECV_STREAM ? IORING_RECV_MULTISHOT
							 : IORING_ACCEPT_MULTISHOT;
}

/* The kernel runs these inline, however long they take. */
static bool is_slow(const struct op *op)
{
	if (op->name == OP_CLOSE) {
		struct linger linger;
		socklen_t len = sizeof(linger);

		return getsockopt(op->fd, SOL_SOCKET, SO_LINGER, &linger, &len) == 0 &&
		       linger.l_onoff && linger.l_linger;
	}
	if (op_is(op, OP_VECTOR) && (!op->addr || op->len > UIO_MAXIOV))
		return false; /* for the kernel to refuse */
	return op_is(op, OP_SEEKS) && op_size(op) > MAX_INLINE;
}

void op_to_sqe(const struct op *op, struct attempt attempt, uint64_t done, struct io_uring_sqe *sqe)
{
	*sqe = (struct io_uring_sqe){
		.opcode = op_table[op->name].opcode,
		.fd = op->fd,
		.addr = op->addr,
		.off = op->off,
		.len = (uint32_t)op->len,
		.rw_flags = (int)op->flags,
		.splice_fd_in = op->fd_in,
	};
	if (unlikely(attempt.step != STEP_OPERATE)) {
		const bool source = attempt.step == STEP_POLL_SOURCE;

		io_uring_prep_poll_add(sqe, source ? op->fd_in : op->fd,
				       source || op_is(op, OP_IN) ? POLLIN : POLLOUT);
		sqe->splice_fd_in = 0;
		return;
	}
	if (op_is(op, OP_STREAM)) {
		fill_stream(op, attempt.plain, sqe);
		return;
	}
	if (op_is(op, OP_MOVES)) {
		fill_transfer(op, attempt.plain, done, sqe);
	} else if (op->name == OP_POLL) {
		io_uring_prep_poll_add(sqe, op->fd, op->flags); /* knows the field's byte order */
	} else if (op->name == OP_FDATASYNC) {
		sqe->fsync_flags = IORING_FSYNC_DATASYNC;
	} else if (op->name == OP_SQE) {
		sqe->opcode = op->opcode;
		sqe->flags = op->sqe_flags;
		sqe->ioprio = op->ioprio;
		sqe->buf_index = op->buf_index;
		sqe->personality = op->personality;
		sqe->addr3 = op->tail[0];
		sqe->__pad2[0] = op->tail[1];
	}
	if (attempt.offload || is_slow(op))
		sqe->flags |= IOSQE_ASYNC;
}

bool op_from_sqe(struct op *op, const struct io_uring_sqe *sqe)
{
	*op = (struct op){
		.name = OP_SQE,
		.opcode = sqe->opcode,
		.sqe_flags = sqe->flags,
		.fd = sqe->fd,
		.addr = sqe->addr,
		.off = sqe->off,
		.len = sqe->len,
		.flags = (uint32_t)sqe->rw_flags,
		.fd_in = sqe->splice_fd_in,
		.ioprio = sqe->ioprio,
		.buf_index = sqe->buf_index,
		.personality = sqe->personality,
		.tail = {sqe->addr3, sqe->__pad2[0]},
	};
	return !(sqe->flags & ~IOSQE_ASYNC);
}

/* A ring's poll also ends, unasked, on a socket whose peer has stopped sending. */
int32_t op_poll_result(const struct op *op, int32_t events)
{
	const uint32_t asked = op->name == OP_POLL ? op->flags : POLLIN | POLLOUT;

	return events & (int32_t)(asked | POLLERR | POLLHUP | POLLNVAL);
}

static enum retry after_poll(const struct op *op, struct attempt *attempt, int32_t result)
{
	if (result < 0)
		return RETRY_NEVER;
	if (!op_poll_result(op, result))
		return RETRY_LATER;
	if (op->name == OP_POLL)
		return RETRY_NEVER;
	attempt->step = attempt->step == STEP_POLL_SOURCE ? STEP_POLL : STEP_OPERATE;
	attempt->rests = 0;
	return RETRY_NOW;
}

/* The kernel cancels a request for which it cannot start a thread. Only a timerfd, after the clock
 * was set, and some raw requests give that error themselves. */
static bool found_no_thread(const struct op *op, int32_t result)
{
	struct itimerspec timer;

	return result == -ECANCELED && op->name != OP_SQE && timerfd_gettime(op->fd, &timer) != 0;
}

enum retry op_retry(const struct op *op, struct attempt *attempt, uint64_t done, int32_t result)
{
	if (found_no_thread(op, result))
		return RETRY_LATER;
	if (attempt->step != STEP_OPERATE || op->name == OP_POLL)
		return after_poll(op, attempt, result);
	/* A socket waits even with O_NONBLOCK, and some files do not. Make them all wait. */
	if (result == -EAGAIN && op_is(op, OP_IN | OP_OUT)) {
		attempt->step = op->name == OP_SPLICE ? STEP_POLL_SOURCE : STEP_POLL;
		return op_is(op, OP_MSG_FLAGS) && (op->flags & MSG_DONTWAIT) ? RETRY_NEVER
									     : RETRY_NOW;
	}
	if (attempt->plain)
		return RETRY_NEVER;
	/* Zero copy needs the protocol's support and lockable memory. A socket takes offset 0 only.
	 */
	attempt->plain = (op->name == OP_SEND_ZC && (result == -EOPNOTSUPP || result == -ENOMEM)) ||
			 (op_is(op, OP_SEEKS) && result == -ESPIPE && done);
	return attempt->plain ? RETRY_NOW : RETRY_NEVER;
}

static void mark_defined(const void *addr, size_t len)
{
	(void)VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(addr, len);
}

void op_mark_output(const struct op *op, uint64_t bytes)
{
	if (op->name == OP_STATX) {
		mark_defined(pointer(op->off), sizeof(struct statx));
	} else if (op->name == OP_ACCEPT && op->addr) {
		mark_defined(pointer(op->addr), *(const socklen_t *)pointer(op->off));
	} else if (op->name == OP_READ || op->name == OP_RECV) {
		mark_defined(pointer(op->addr), min_u64(bytes, op->len));
	} else if (op->name == OP_READV || op->name == OP_RECVMSG) {
		size_t count;

		for (const struct iovec *iov = segments(op, &count); count--; iov++) {
			mark_defined(iov->iov_base, min_u64(bytes, iov->iov_len));
			bytes = sub_or_zero(bytes, iov->iov_len);
		}
	}
	if (op->name == OP_RECVMSG) {
		const struct msghdr *const msg = pointer(op->addr);

		mark_defined(&msg->msg_flags, sizeof(msg->msg_flags));
		mark_defined(msg->msg_name, msg->msg_name ? msg->msg_namelen : 0);
		mark_defined(msg->msg_control, msg->msg_controllen);
	}
}
