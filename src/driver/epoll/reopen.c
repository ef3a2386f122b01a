/* A second opening of a pipe or a terminal has flags of its own, so it can be non-blocking without
 * anyone else's noticing. It takes /proc, and permission to open the file. */
#include "driver/epoll/epoll.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

/* Opening /dev/ptmx or /dev/tty again would give another terminal, as would one that was hung up.
 */
static bool is_terminals_own_node(int fd)
{
	struct stat status;
	unsigned device;

	return ioctl(fd, TIOCGDEV, &device) == 0 && fstat(fd, &status) == 0 &&
	       status.st_rdev == device;
}

/* Closing any descriptor of a file drops the process's record locks on it. */
static bool has_record_lock(int fd)
{
	struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int epolled_reopen(int fd, enum descriptor_type type, int access)
{
	char path[sizeof("/proc/thread-self/fd/") + 3 * sizeof(fd)];

	if (!(type == TYPE_PIPE || (type == TYPE_TERMINAL && is_terminals_own_node(fd))) ||
	    !descriptor_allows(fd, access) || has_record_lock(fd))
		return -EOPNOTSUPP;
	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", fd);

	const int own = open(path, access | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (own < 0)
		return -errno;
	if (fcntl(fd, F_GETFL) & O_DIRECT) /* a pipe of packets */
		fcntl(own, F_SETFL, O_NONBLOCK | O_DIRECT);
	return own;
}
