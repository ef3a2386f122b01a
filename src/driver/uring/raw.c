/* A user's own entry. A job keeps all of it but `user_data`. */
#include "driver/uring/uring.h"

#include <string.h>

#define TAG_AT offsetof(struct io_uring_sqe, user_data)
#define TAIL_AT (TAG_AT + sizeof(uint64_t))
#define BODY_AT offsetof(struct io_uring_sqe, off)
#define BODY_WORDS ((TAG_AT - BODY_AT) / sizeof(uint64_t))

/* The opcode, flags and priority fill the entry's first word, and `fd` its second. */
static_assert(sizeof(((struct op *)0)->raw) ==
		      TAG_AT - BODY_AT + sizeof(struct io_uring_sqe) - TAIL_AT,
	      "an operation must hold the rest");

bool op_from_sqe(struct op *op, const struct io_uring_sqe *sqe)
{
	*op = (struct op){.name = OP_SQE, .fd = sqe->fd};
	memcpy(&op->flags, sqe, sizeof(op->flags));
	memcpy(op->raw, (const char *)sqe + BODY_AT, TAG_AT - BODY_AT);
	memcpy(op->raw + BODY_WORDS, (const char *)sqe + TAIL_AT, sizeof(*sqe) - TAIL_AT);
	return !(sqe->flags & ~IOSQE_ASYNC);
}

void entry_prepare_raw(struct io_uring_sqe *sqe, const struct op *op)
{
	memcpy(sqe, &op->flags, sizeof(op->flags));
	sqe->fd = op->fd;
	memcpy((char *)sqe + BODY_AT, op->raw, TAG_AT - BODY_AT);
	memcpy((char *)sqe + TAIL_AT, op->raw + BODY_WORDS, sizeof(*sqe) - TAIL_AT);
}

/* Newer than the oldest liburing that will do. */
#define OPCODE_READV_FIXED 60
#define OPCODE_WRITEV_FIXED 61

/* How many bytes it asks for, or 0 if it is no transfer. */
uint64_t op_raw_size(const struct op *op)
{
	struct io_uring_sqe sqe;

	entry_prepare_raw(&sqe, op);

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's format */
	void *const address = (void *)(uintptr_t)sqe.addr;

	switch (sqe.opcode) {
	case IORING_OP_READ:
	case IORING_OP_WRITE:
	case IORING_OP_READ_FIXED:
	case IORING_OP_WRITE_FIXED:
	case IORING_OP_RECV:
	case IORING_OP_SEND:
	case IORING_OP_SEND_ZC:
	case IORING_OP_SPLICE:
	case IORING_OP_TEE:
		return sqe.len;
	case IORING_OP_READV:
	case IORING_OP_WRITEV:
	case OPCODE_READV_FIXED:
	case OPCODE_WRITEV_FIXED:
		return op_size(&(struct op){.name = OP_READV, .iov = address, .len = sqe.len});
	case IORING_OP_RECVMSG:
	case IORING_OP_SENDMSG:
	case IORING_OP_SENDMSG_ZC:
		return op_size(&(struct op){.name = OP_RECVMSG, .message = address});
	default:
		return 0;
	}
}
