/* Writing protocol text. Each call returns the end of what it wrote, and adds no terminator. */
#ifndef HTTPD_TEXT_H
#define HTTPD_TEXT_H

#include <stdint.h>
#include <string.h>
#include <time.h>

#define DATE_SIZE sizeof("Sun, 06 Nov 1994 08:49:37 GMT")

static inline char *put(char *out, const char *text)
{
	return mempcpy(out, text, strlen(text));
}

/* At most 20 bytes. */
char *put_number(char *out, uint64_t number);

/* DATE_SIZE - 1 bytes, whatever the time. */
char *put_date(char *out, time_t time);

/* Percent-encodes all but letters, digits and `plain`: at most 3 * `length` bytes. */
char *put_escaped(char *out, const char *text, size_t length, const char *plain);

#endif
