#include "os/last_error.h"

#include <ringpool/pool.h>

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char last_error[320];

const char *ringpool_last_error(void)
{
	return last_error;
}

void error_clear(void)
{
	last_error[0] = '\0';
}

int error_say(int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(last_error, sizeof(last_error), format, args);
	va_end(args);
	return err;
}
