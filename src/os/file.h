#pragma once

#include "os/base.h"

/* Reads the start of a file in /proc or /sys as a string. The path is a printf format. */
__attribute__((format(printf, 3, 4))) bool file_read(char *text, size_t size, const char *path, ...)
	SYMBOL(file_read);

/* Writes all of it, without SIGPIPE. Returns 0, -errno, or -ETIMEDOUT if `fd` takes nothing for a
 * second. */
int file_write(int fd, const char *text, size_t len) SYMBOL(file_write);
