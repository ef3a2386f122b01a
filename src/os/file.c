#include "os/file.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define WRITE_PATIENCE_MS 1000

bool file_read(char *text, size_t size, const char *path, ...)
{
	char name[PATH_MAX];
	va_list args;

	va_start(args, path);
	vsnprintf(name, sizeof(name), path, args);
	va_end(args);

	const int fd = open(name, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	const ssize_t len = read(fd, text, size - 1);

	close(fd);
	if (len <= 0)
		return false;
	text[len] = '\0';
	return true;
}

/* A pipe that polls writable takes PIPE_BUF bytes without blocking. */
static int write_patiently(int fd, const char *text, size_t len)
{
	while (len) {
		const int ready =
			poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, WRITE_PATIENCE_MS);
		const ssize_t written = ready > 0 ? write(fd, text, min_u64(len, PIPE_BUF)) : -1;

		if (!ready)
			return -ETIMEDOUT;
		if (written < 0 && errno != EINTR && errno != EAGAIN)
			return -errno;
		if (written > 0) {
			text += written;
			len -= (size_t)written;
		}
	}
	return 0;
}

int file_write(int fd, const char *text, size_t len)
{
	sigset_t pipe;
	sigset_t saved;

	sigemptyset(&pipe);
	sigaddset(&pipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &pipe, &saved);

	const int err = write_patiently(fd, text, len);

	if (err == -EPIPE && !sigismember(&saved, SIGPIPE))
		sigtimedwait(&pipe, NULL, &(struct timespec){0});
	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return err;
}
