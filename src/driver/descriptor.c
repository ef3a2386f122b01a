#include "driver/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define MEMORY_DEVICES 1 /* the major number of /dev/null, /dev/zero and /dev/urandom */

static enum descriptor_type type_of(int fd, const struct statx *status)
{
	switch (status->stx_mode & S_IFMT) {
	case S_IFREG:
	case S_IFBLK:
		return TYPE_FILE;
	case S_IFSOCK:
		return TYPE_SOCKET;
	case S_IFIFO:
		return TYPE_PIPE;
	case S_IFCHR:
		if (status->stx_rdev_major == MEMORY_DEVICES)
			return TYPE_OTHER;
		return isatty(fd) ? TYPE_TERMINAL : TYPE_DEVICE;
	default:
		return TYPE_OTHER;
	}
}

/* fstat() would ask a network file system's server. */
struct descriptor_facts descriptor_examine(int fd)
{
	struct statx status;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
			    STATX_TYPE | STATX_MODE | STATX_NLINK | STATX_SIZE, &status))
		return (struct descriptor_facts){.type = TYPE_OTHER};
	return (struct descriptor_facts){
		.type = type_of(fd, &status),
		.executable = status.stx_nlink && (status.stx_mode & (S_IXUSR | S_IXGRP | S_IXOTH)),
		.nameless = !status.stx_nlink,
		.block_device = S_ISBLK(status.stx_mode),
		.memory_device =
			S_ISCHR(status.stx_mode) && status.stx_rdev_major == MEMORY_DEVICES,
		.size = S_ISBLK(status.stx_mode) ? UINT64_MAX : status.stx_size,
	};
}

int descriptor_events(int fd, short events)
{
	struct pollfd asked = {.fd = fd, .events = events};

	if (fd < 0 || (poll(&asked, 1, 0) < 0 && errno != EINTR))
		return POLLNVAL;
	return asked.revents;
}

bool descriptor_allows(int fd, int access)
{
	const int flags = fcntl(fd, F_GETFL);

	return flags >= 0 && ((flags & O_ACCMODE) == access || (flags & O_ACCMODE) == O_RDWR);
}

/* Only files in memory have seals. fstatfs() would ask a network file system's server. */
bool descriptor_is_resident(int fd)
{
	struct sysinfo system;

	return fcntl(fd, F_GET_SEALS) >= 0 && sysinfo(&system) == 0 && !system.totalswap;
}

bool descriptor_blocks(int fd)
{
	return !(fcntl(fd, F_GETFL) & O_NONBLOCK);
}

int socket_option(int fd, int name)
{
	int value = 0;
	socklen_t len = sizeof(value);

	return getsockopt(fd, SOL_SOCKET, name, &value, &len) ? -errno : value;
}

bool socket_has_messages(int fd)
{
	const int type = socket_option(fd, SO_TYPE);

	return type >= 0 && type != SOCK_STREAM;
}

bool socket_is_shut(int fd)
{
	return descriptor_events(fd, POLLRDHUP) & (POLLRDHUP | POLLHUP);
}

uint64_t socket_unread(int fd)
{
	int bytes = 0;

	return ioctl(fd, FIONREAD, &bytes) ? 0 : (uint64_t)bytes;
}
