/* What a request's target names. No IO. */
#ifndef HTTPD_TARGET_H
#define HTTPD_TARGET_H

#include <http_parser.h>
#include <limits.h>
#include <stdbool.h>

struct target {
	const char *query; /* as it was sent, without the "?" */
	size_t query_length;
	bool index; /* it named a directory, so `path` ends in index.html */
	/* Decoded, with no leading slash. It may contain "..": beneath.c keeps it inside the root.
	 */
	char path[PATH_MAX];
};

/* Takes "/path?query" or "http://host/path?query", which must last. Returns 0, 400 or 414. */
enum http_status target_parse(struct target *target, const char *text, size_t length);

/* Finds `name`=DIGITS in the query. A number above `max` counts as `max`. */
bool target_number(const struct target *target, const char *name, uint32_t max, uint32_t *number);

/* Returns the Content-Type for its file name. */
const char *target_type(const struct target *target);

#endif
