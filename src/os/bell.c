#include "os/bell.h"

#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

int bell_open(struct bell *bell)
{
	bell->claims = 0;
	bell->fd = eventfd(0, EFD_CLOEXEC);
	return bell->fd < 0 ? -errno : 0;
}

/* The ring's poll fires on every write, so nothing else reads the eventfd: it counts the strikes.
 */
void bell_close(struct bell *bell)
{
	while (bell->claims) {
		eventfd_t strikes;

		if (eventfd_read(bell->fd, &strikes) == 0)
			bell->claims -= strikes;
		else if (errno != EINTR)
			break;
	}
	close(bell->fd);
}

/* Not write(), which is a cancellation point: a claim must always be struck. */
void bell_write(int fd)
{
	const eventfd_t one = 1;
	const int saved = errno;

	race_point();
	syscall(SYS_write, fd, &one, sizeof(one));
	errno = saved;
}
