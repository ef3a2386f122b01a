/* The head of a reply. No IO. */
#ifndef HTTPD_HEAD_H
#define HTTPD_HEAD_H

#include "part.h"
#include "target.h"
#include "text.h"

struct head {
	enum http_status status;
	bool keep_alive, http_1_0;
	time_t now;
	const char *type;
	uint64_t length;                /* of the body, whether it is sent or not */
	const struct part *part;        /* if the reply is about a file */
	const struct target *directory; /* if it redirects there */
};

/* Returns a bound on what head_write() writes. */
size_t head_room(const struct head *head);

/* Returns the end of what it wrote. */
char *head_write(const struct head *head, char *out);

#endif
