/* Which part of a file a request asks for. No IO. */
#ifndef HTTPD_PART_H
#define HTTPD_PART_H

#include "condition.h"

struct part {
	uint64_t offset, length;
	uint64_t size; /* of the whole file */
	struct version version;
};

/* Returns 200, 206, 304, 412 or 416. A Range that is malformed or names several is ignored. */
enum http_status part_select(struct part *part, const struct request *request,
			     const struct stat *file, time_t now);

#endif
