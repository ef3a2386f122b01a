/* Each operation as an entry of the submission queue. */
#include "driver/splice.h"
#include "driver/transfer.h"
#include "driver/uring/uring.h"

static ALWAYS_INLINE void prepare_read_write(struct io_uring_sqe *sqe,
					     const struct request *request)
{
	const struct op *const op = &request->op;
	const struct remainder rest = transfer_remainder(request);
	const uint64_t offset = (uint64_t)transfer_offset(request, op->offset);
	const unsigned len = (unsigned)rest.bytes.iov_len;

	if (rest.is_vector && op_is(op, OP_IN))
		io_uring_prep_readv(sqe, op->fd, rest.iov, rest.count, offset);
	else if (rest.is_vector)
		io_uring_prep_writev(sqe, op->fd, rest.iov, rest.count, offset);
	else if (op_is(op, OP_IN))
		io_uring_prep_read(sqe, op->fd, rest.bytes.iov_base, len, offset);
	else
		io_uring_prep_write(sqe, op->fd, rest.bytes.iov_base, len, offset);
}

/* The pipes never block: driver/splice.h waits for them. */
static void prepare_splice(struct io_uring_sqe *sqe, const struct request *request)
{
	const struct op *const op = &request->op;

	io_uring_prep_splice(sqe, op->other_fd, transfer_offset(request, op->source_offset), op->fd,
			     transfer_offset(request, op->offset), splice_len(request),
			     op->flags | SPLICE_F_NONBLOCK);
}

NOINLINE static void prepare_other(struct io_uring_sqe *sqe, const struct request *request)
{
	const struct op *const op = &request->op;
	const int flags = (int)op->flags;

	switch (op->name) {
	case OP_SPLICE:
		prepare_splice(sqe, request);
		break;
	case OP_SOCKET:
		io_uring_prep_socket(sqe, op->socket.domain, op->socket.type, op->socket.protocol,
				     0);
		break;
	case OP_ACCEPT:
		io_uring_prep_accept(sqe, op->fd, op->accept.address, op->accept.len, flags);
		break;
	case OP_ACCEPT_STREAM:
		io_uring_prep_accept(sqe, op->fd, NULL, NULL, flags);
		break;
	case OP_CONNECT:
		io_uring_prep_connect(sqe, op->fd, op->connect.address, op->connect.len);
		break;
	case OP_SHUTDOWN:
		io_uring_prep_shutdown(sqe, op->fd, flags);
		break;
	case OP_OPENAT:
		io_uring_prep_openat(sqe, op->fd, op->path.name, flags, op->path.mode);
		break;
	case OP_OPENAT2:
		io_uring_prep_rw(IORING_OP_OPENAT2, sqe, op->fd, op->path.name,
				 (unsigned)op->path.how_size, (uintptr_t)op->path.how);
		break;
	case OP_CLOSE:
		io_uring_prep_close(sqe, op->fd);
		break;
	case OP_STATX:
		io_uring_prep_statx(sqe, op->fd, op->path.name, flags, op->path.mask,
				    op->path.status);
		break;
	case OP_RENAMEAT:
		io_uring_prep_renameat(sqe, op->fd, op->path.name, op->other_fd, op->path.new_name,
				       op->flags);
		break;
	case OP_UNLINKAT:
		io_uring_prep_unlinkat(sqe, op->fd, op->path.name, flags);
		break;
	case OP_MKDIRAT:
		io_uring_prep_mkdirat(sqe, op->fd, op->path.name, op->path.mode);
		break;
	default:
		check(op->name == OP_SQE);
		entry_prepare_raw(sqe, op);
	}
}

ALWAYS_INLINE void entry_prepare(struct io_uring_sqe *sqe, const struct request *request)
{
	const struct op *const op = &request->op;

	if (op->name == OP_NOP)
		io_uring_prep_nop(sqe);
	else if (op_is(op, OP_SEEKS) && op->name != OP_SPLICE)
		prepare_read_write(sqe, request);
	else
		prepare_other(sqe, request);
}
