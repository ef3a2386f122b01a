#include "os/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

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
