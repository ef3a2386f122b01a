/* Why this thread's last call failed. */
#include "spill/store.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char spill_error[WORDS_SIZE];
static _Thread_local int spill_error_code;

const char *ringpool_spill_last_error(void)
{
	return spill_error;
}

int store_last_failure(void)
{
	return spill_error_code;
}

int store_fail(int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(spill_error, sizeof(spill_error), format, args);
	va_end(args);
	spill_error_code = err;
	return err;
}
