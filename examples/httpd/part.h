/* Which part of a file a request asks for: conditions and ranges. No IO. */
#ifndef HTTPD_PART_H
#define HTTPD_PART_H

#include "request.h"
#include "text.h"

#include <sys/stat.h>

struct part {
	uint64_t offset, length;
	uint64_t size; /* of the whole file */
	char modified[DATE_SIZE];
	char etag[sizeof("\"..\"") + 3 * 20];
};

/* Returns 200, 206, 304 or 416. A Range that is malformed or names several is ignored. */
enum http_status part_select(struct part *part, const struct request *request,
			     const struct stat *file);

#endif
