#include "driver/call.h"

#include "driver/known.h"
#include "driver/transfer.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LONGEST_HOW 4096

/* A file without a size, such as /proc/kmsg, may have nothing to read for a long time. A home
 * cannot ask, since on FUSE even a poll waits for the server. */
static bool read_would_wait(const struct request *request)
{
	const struct op *const op = &request->op;

	return op_is(op, OP_IN) && !request->descriptor->facts.size && transfer_would_wait(op);
}

int32_t call_transfer(const struct request *request, int fd, int64_t offset, int flags)
{
	const struct remainder rest = transfer_remainder(request);
	const struct iovec *const iov = rest.is_vector ? rest.iov : &rest.bytes;
	const int count = rest.is_vector ? (int)rest.count : 1;

	return call_result(op_is(&request->op, OP_IN) ? preadv2(fd, iov, count, offset, flags)
						      : pwritev2(fd, iov, count, offset, flags));
}

bool open_never_waits(const struct op *op)
{
	return op_open_flags(op) & (O_NONBLOCK | O_EXCL | O_DIRECTORY | O_PATH);
}

/* As in a ring, which tries an open with O_NONBLOCK unless it creates, truncates or is offloaded.
 */
bool open_waits_for_peer(const struct request *request)
{
	const struct op *const op = &request->op;

	return (request->offload || (op_open_flags(op) & (O_CREAT | O_TRUNC))) &&
	       !open_never_waits(op);
}

/* A newer program's `how` may be longer. The kernel refuses it unless the rest is zero. */
bool open_is_plain(const struct op *op)
{
	if (op->name == OP_OPENAT || !op->path.name)
		return op->path.name;

	const char *const how = (const char *)op->path.how;
	size_t size = op->path.how_size;

	if (!how || size > LONGEST_HOW)
		return false;
	while (size > sizeof(struct open_how) && !how[size - 1])
		size--;
	return size == sizeof(struct open_how);
}

static int32_t call_open_with(const struct op *op, uint64_t flags)
{
	if (op->name == OP_OPENAT)
		return call_result(openat(op->fd, op->path.name, (int)flags, op->path.mode));

	struct open_how how = *op->path.how;

	how.flags = flags;
	if (flags & O_PATH)
		how.mode = 0;
	return call_result(syscall(SYS_openat2, op->fd, op->path.name, &how, sizeof(how)));
}

int32_t call_open_at_once(const struct op *op)
{
	const int32_t fd = call_open_with(op, op_open_flags(op) | O_NONBLOCK);

	if (fd >= 0)
		ioctl(fd, FIONBIO, &(int){0});
	return fd;
}

struct descriptor_facts open_examine(const struct op *op)
{
	const int32_t fd = call_open_with(op, O_PATH | O_CLOEXEC);
	const struct descriptor_facts facts = descriptor_examine(fd);

	if (fd >= 0)
		close(fd);
	return facts;
}

/* A FIFO's open waits for the other end, a serial line's for its carrier, and a drive's for its
 * medium. With O_NONBLOCK they would succeed without. */
static bool leads_to_peer(const struct op *op)
{
	const struct descriptor_facts facts = open_examine(op);

	return facts.type == TYPE_PIPE || is_device(facts.type) || facts.block_device;
}

/* A file's open waits while someone has a lease on it, which O_NONBLOCK turns into an error. */
static int32_t call_open(const struct op *op)
{
	if (!open_is_plain(op) || leads_to_peer(op))
		return CALL_WOULD_WAIT;

	const int32_t fd = call_open_at_once(op);

	return fd == -EWOULDBLOCK || fd == -ENXIO ? CALL_WOULD_WAIT : fd;
}

int32_t call_connect_at_once(const struct op *op)
{
	const int flags = fcntl(op->fd, F_GETFL);
	const bool blocks = !(flags & O_NONBLOCK);

	if (blocks)
		fcntl(op->fd, F_SETFL, flags | O_NONBLOCK);

	const int32_t result = call_result(connect(op->fd, op->connect.address, op->connect.len));

	if (blocks)
		fcntl(op->fd, F_SETFL, flags);
	return result;
}

int32_t call_make(const struct request *request)
{
	const struct op *const op = &request->op;

	switch (op->name) {
	case OP_OPENAT:
	case OP_OPENAT2:
		return call_open(op);
	case OP_CLOSE:
		return call_result(close(op->fd));
	case OP_FSYNC:
		return call_result(fsync(op->fd));
	case OP_FDATASYNC:
		return call_result(fdatasync(op->fd));
	case OP_FALLOCATE:
		return call_result(fallocate(op->fd, (int)op->flags, op->offset, (off_t)op->len));
	default:
		if (read_would_wait(request))
			return -EAGAIN;
		return call_transfer(request, op->fd, transfer_offset(request, op->offset), 0);
	}
}
