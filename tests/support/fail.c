/* Failing a test. */
#include "harness.h"

#include <stdarg.h>
#include <stdio.h>

void fail_at(const char *file, int line, const char *format, ...)
{
	char message[3072]; /* Check drops messages over 4 KiB. */
	va_list args;

	va_start(args, format);
	(void)vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	ck_abort_msg("%s:%d: %s", last_part(file), line, message);
	abort();
}

void require_eq_at(int64_t actual, int64_t expected, const char *what, const char *file, int line)
{
	if (actual != expected)
		fail_at(file, line, "%s is %" PRId64 ", not %" PRId64, what, actual, expected);
}

void require_text_at(const char *text, const char *part, const char *file, int line)
{
	if (!strstr(text, part))
		fail_at(file, line, "no \"%s\" in \"%s\"", part, text);
}
