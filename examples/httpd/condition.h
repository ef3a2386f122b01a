/* The preconditions of a GET or a HEAD, as in section 13 of RFC 9110. No IO. */
#ifndef HTTPD_CONDITION_H
#define HTTPD_CONDITION_H

#include "request.h"

#include <sys/stat.h>
#include <time.h>

/* The validators of a file. */
struct version {
	time_t modified; /* never after the reply's date */
	char etag[sizeof("\"..\"") + 3 * 20];
};

void version_init(struct version *version, const struct stat *file, time_t now);

/* Returns 200, 304 or 412. `version` is NULL for a resource that has no validators. */
enum http_status condition_check(const struct request *request, const struct version *version,
				 time_t now);

/* Whether If-Range is absent, or names this version. */
bool condition_allows_range(const struct request *request, const struct version *version,
			    time_t now);

#endif
