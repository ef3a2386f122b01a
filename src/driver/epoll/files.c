/* Opens, closes and calls on paths. What may wait for a disk goes to a helper. */
#include "driver/closing.h"
#include "driver/epoll/epoll.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int32_t epolled_open_as_asked(const struct op *op)
{
	if (op->name == OP_OPENAT)
		return call_result(
			syscall(SYS_openat, op->fd, op->path.name, op->flags, op->path.mode));
	return call_result(
		syscall(SYS_openat2, op->fd, op->path.name, op->path.how, op->path.how_size));
}

/* Gives CALL_WOULD_WAIT for what only a peer can let it open. */
int32_t epolled_open_file(const struct request *request)
{
	const struct op *const op = &request->op;

	if (!open_is_plain(op) || open_never_waits(op))
		return epolled_open_as_asked(op);
	if (op->name == OP_OPENAT2 && (op->path.how->resolve & RESOLVE_CACHED))
		return call_open_at_once(op); /* its -EAGAIN is for the user */
	if (open_waits_for_peer(request))
		return call_make(request);

	const int32_t fd = call_open_at_once(op);

	return fd == -EWOULDBLOCK ? CALL_WOULD_WAIT : fd;
}

/* Opens a path whose every step is in the cache. An error says nothing: openat2(2) is stricter than
 * openat(2). */
static int32_t open_cached(struct epoll_driver *driver, const struct request *request)
{
	const struct op *const op = &request->op;

	if (driver->lacks_cached_open || driver->base.aside.may_block || op->name != OP_OPENAT ||
	    request->offload || (op->flags & (O_CREAT | O_TRUNC | O_PATH)))
		return -EAGAIN;

	const struct open_how how = {.flags = op->flags | O_NONBLOCK, .resolve = RESOLVE_CACHED};
	const int32_t fd =
		call_result(syscall(SYS_openat2, op->fd, op->path.name, &how, sizeof(how)));

	driver->lacks_cached_open = fd == -ENOSYS;
	if (fd >= 0 && !(op->flags & O_NONBLOCK))
		ioctl(fd, FIONBIO, &(int){0});
	return fd;
}

void epolled_open_start(struct epoll_driver *driver, struct request *request)
{
	struct aside *const aside = &driver->base.aside;

	if (request_knows(request, LEARNED_WAITS_FOR_PEER)) {
		aside_call_cancellably(aside, request, WAY_PEER_HELPER);
		return;
	}

	const int32_t fd = open_cached(driver, request);

	if (fd >= 0)
		aside_settle(aside, request, fd);
	else
		aside_call_plainly(aside, request, WAY_QUICK_HELPER);
}

void epolled_close_start(struct epoll_driver *driver, struct request *request)
{
	struct aside *const aside = &driver->base.aside;
	const enum way way = way_to_close(&driver->base, request->op.fd);

	if (request_knows(request, LEARNED_NO_HELPER) || (way == WAY_SETTLED && !request->offload))
		aside_settle(aside, request, call_make(request));
	else
		aside_call_plainly(aside, request, way == WAY_SETTLED ? WAY_QUICK_HELPER : way);
}

/* The kernel gives -EFAULT for a NULL path, which the C library's calls need not pass on. */
int32_t epolled_path_call(const struct request *request)
{
	const struct op *const op = &request->op;
	const char *const name = op->path.name;

	switch (op->name) {
	case OP_STATX:
		return call_result(syscall(SYS_statx, op->fd, name, op->flags, op->path.mask,
					   op->path.status));
	case OP_RENAMEAT:
		return call_result(syscall(SYS_renameat2, op->fd, name, op->other_fd,
					   op->path.new_name, op->flags));
	case OP_UNLINKAT:
		return call_result(syscall(SYS_unlinkat, op->fd, name, op->flags));
	default:
		check(op->name == OP_MKDIRAT);
		return call_result(syscall(SYS_mkdirat, op->fd, name, op->path.mode));
	}
}
