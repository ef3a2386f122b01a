/* Preloaded into the server. It adds to its wall clock the seconds in the file clock-offset. */
#include <fcntl.h>
#include <stdint.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static int offset_fd = -1;

__attribute__((constructor)) static void open_offset(void)
{
	offset_fd = open("clock-offset", O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
	struct timespec now;
	int64_t offset;

	(void)zone;
	if (pread(offset_fd, &offset, sizeof(offset), 0) != sizeof(offset))
		offset = 0;
	clock_gettime(CLOCK_REALTIME, &now);
	*time = (struct timeval){now.tv_sec + offset, now.tv_nsec / 1000};
	return 0;
}
