#include "driver/call.h"

#include "driver/known.h"
#include "driver/transfer.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A file without a size, such as /proc/kmsg, may have nothing to read for a long time. A home
 * cannot ask, since on FUSE even a poll waits for the server. */
static bool read_would_wait(const struct request *request)
{
	const struct op *const op = &request->op;

	return op_is(op, OP_IN) && op->len && !request->descriptor->facts.size &&
	       !descriptor_events(op->fd, POLLIN) && descriptor_allows(op->fd, O_RDONLY);
}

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

/* The open, with other flags than its own. */
static int open_with(const struct op *op, uint64_t flags)
{
	if (op->name == OP_OPENAT)
		return openat(op->fd, op->path.name, (int)flags, op->path.mode);

	struct open_how how = *op->path.how;

	how.flags = flags;
	if (flags & O_PATH)
		how.mode = 0;
	return (int)syscall(SYS_openat2, op->fd, op->path.name, &how, sizeof(how));
}

/* A FIFO's open waits for the other end, a serial line's for its carrier, and a drive's for its
 * medium. With O_NONBLOCK they would succeed without. */
static bool leads_to_peer(const struct op *op)
{
	const int fd = open_with(op, O_PATH | O_CLOEXEC);

	if (fd < 0)
		return false;

	const struct descriptor_facts facts = descriptor_examine(fd);

	close(fd);
	return facts.type == TYPE_PIPE || is_device(facts.type) || facts.block_device;
}

/* A file's open waits while someone has a lease on it, which O_NONBLOCK turns into an error. */
static int32_t call_open(const struct op *op)
{
	const bool is_known = op->name == OP_OPENAT ||
			      (op->path.how && op->path.how_size == sizeof(*op->path.how));

	if (!op->path.name || !is_known || leads_to_peer(op))
		return CALL_WOULD_WAIT;

	const int fd = open_with(op, op_open_flags(op) | O_NONBLOCK);

	if (fd < 0)
		return errno == EWOULDBLOCK || errno == ENXIO ? CALL_WOULD_WAIT : -errno;
	ioctl(fd, FIONBIO, &(int){0});
	return fd;
}

static long system_call(const struct request *request)
{
	const struct op *const op = &request->op;

	switch (op->name) {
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

	if (op->name == OP_OPENAT || op->name == OP_OPENAT2)
		return call_open(op);
	if (read_would_wait(request))
		return -EAGAIN;

	const long result = system_call(request);

	return result < 0 ? -errno : (int32_t)result;
}
