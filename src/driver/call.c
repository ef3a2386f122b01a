#include "driver/call.h"

#include "driver/transfer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static ssize_t call_transfer(const struct request *request)
{
	const struct op *const op = &request->op;
	const struct remainder rest = transfer_remainder(request);
	const struct iovec *const iov = rest.is_vector ? rest.iov : &rest.bytes;
	const int count = rest.is_vector ? (int)rest.count : 1;
	const int64_t offset = transfer_offset(request, op->offset);

	return op_is(op, OP_IN) ? preadv2(op->fd, iov, count, offset, 0)
				: pwritev2(op->fd, iov, count, offset, 0);
}

/* A FIFO's open waits for the other end, and a serial line's for its carrier. */
static bool open_may_wait(const struct op *op)
{
	struct stat status;

	return fstatat(op->fd, op->path.name, &status, 0) == 0 &&
	       (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode));
}

static long system_call(const struct request *request)
{
	const struct op *const op = &request->op;

	switch (op->name) {
	case OP_OPENAT:
		return openat(op->fd, op->path.name, (int)op->flags, op->path.mode);
	case OP_OPENAT2:
		return syscall(SYS_openat2, op->fd, op->path.name, op->path.how, op->path.how_size);
	case OP_CLOSE:
		return close(op->fd);
	case OP_FSYNC:
		return fsync(op->fd);
	case OP_FDATASYNC:
		return fdatasync(op->fd);
	case OP_FALLOCATE:
		return fallocate(op->fd, (int)op->flags, op->offset, (off_t)op->len);
	default:
		return call_transfer(request);
	}
}

int32_t call_make(const struct request *request)
{
	const struct op *const op = &request->op;

	if ((op->name == OP_OPENAT || op->name == OP_OPENAT2) && op->path.name && open_may_wait(op))
		return CALL_WOULD_WAIT;

	const long result = system_call(request);

	return result < 0 ? -errno : (int32_t)result;
}
