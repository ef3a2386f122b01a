#include "driver/op.h"

#include "os/tools.h"

#include <linux/openat2.h>
#include <sys/stat.h>

const struct op_row op_table[OP_NAMES] = {
#define OP_ROW(name, text, traits) [OP_##name] = {text, traits},
	OP_TABLE(OP_ROW)
#undef OP_ROW
};

const struct iovec *op_segments(const struct op *op, size_t *count)
{
	const bool is_vector = op_is(op, OP_VECTOR);

	*count = is_vector ? op->len : (size_t)op->message->msg_iovlen;
	return is_vector ? op->iov : op->message->msg_iov;
}

uint64_t op_size(const struct op *op)
{
	if (!op_is(op, OP_VECTOR | OP_MESSAGE))
		return op->len;

	size_t count;
	const struct iovec *const iov = op_segments(op, &count);
	uint64_t size = 0;

	for (size_t i = 0; i < count; i++)
		size += iov[i].iov_len;
	return size;
}

bool op_fell_short(const struct op *op, uint64_t result)
{
	if (op->name == OP_SQE)
		return result < op_raw_size(op);
	return op_is(op, OP_MOVES) && result < op_size(op);
}

uint64_t op_open_flags(const struct op *op)
{
	if (op->name == OP_OPENAT)
		return op->flags;
	return op->path.how && op->path.how_size >= sizeof(*op->path.how) ? op->path.how->flags : 0;
}

static void mark_defined(const void *addr, size_t len)
{
	(void)VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(addr, len);
}

void op_mark_output(const struct op *op, uint64_t bytes)
{
	if (op->name == OP_STATX) {
		mark_defined(op->path.status, sizeof(struct statx));
	} else if (op->name == OP_ACCEPT && op->accept.address) {
		mark_defined(op->accept.address, *op->accept.len);
	} else if (op->name == OP_READ || op->name == OP_RECV) {
		mark_defined(op->buffer, min_u64(bytes, op->len));
	} else if (op->name == OP_READV || op->name == OP_RECVMSG) {
		size_t count;

		for (const struct iovec *iov = op_segments(op, &count); count--; iov++) {
			mark_defined(iov->iov_base, min_u64(bytes, iov->iov_len));
			bytes = sub_or_zero(bytes, iov->iov_len);
		}
	}
	if (op->name == OP_RECVMSG) {
		const struct msghdr *const message = op->message;

		mark_defined(&message->msg_flags, sizeof(message->msg_flags));
		mark_defined(message->msg_name, message->msg_name ? message->msg_namelen : 0);
		mark_defined(message->msg_control, message->msg_controllen);
	}
}
