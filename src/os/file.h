#pragma once

#include "os/base.h"

/* Reads the start of a file in /proc or /sys as a string. The path is a printf format. */
__attribute__((format(printf, 3, 4))) bool file_read(char *text, size_t size, const char *path, ...)
	SYMBOL(file_read);
