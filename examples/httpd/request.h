/* One request, as its bytes arrive in pieces of any size. No IO. */
#ifndef HTTPD_REQUEST_H
#define HTTPD_REQUEST_H

#include <http_parser.h>
#include <stdbool.h>

#define MAX_TARGET 8192      /* then 414 */
#define MAX_HEAD (32 * 1024) /* then 431 */
#define MAX_BODY (64 * 1024) /* which is read and dropped; then 413 */
#define MAX_VALUE 255        /* of a field that we read; a longer one counts as empty */
#define MAX_LIST 1023        /* in place of that, for a list of entity tags; then 431 */

/* The header fields that we read. */
enum field {
	FIELD_HOST,
	FIELD_EXPECT,
	FIELD_RANGE,
	FIELD_IF_RANGE,
	FIELD_IF_MATCH,
	FIELD_IF_NONE_MATCH,
	FIELD_IF_UNMODIFIED_SINCE,
	FIELD_IF_MODIFIED_SINCE,
	FIELD_OTHER,
};

enum request_stage {
	REQUEST_AWAITED, /* nothing yet but blank lines */
	REQUEST_IN_HEAD,
	REQUEST_IN_BODY,
	REQUEST_READY, /* to be answered */
};

struct request {
	enum request_stage stage;

	/* once it is ready */
	enum http_status error; /* 0, or the answer that it has earned */
	bool whole;             /* all of it was read, so the next byte starts another */
	bool keep_alive;        /* whole, and the client wants to go on */
	bool head_only;
	bool http_1_0;

	/* the parse */
	http_parser parser;
	size_t allowance; /* bytes left for the head, then for the body */
	enum field field; /* whose value is arriving */
	bool in_value;
	char method[sizeof("HEAD ") - 1]; /* its start */
	size_t method_length, name_length, target_length;
	struct {
		unsigned count, length;
	} seen[FIELD_OTHER];

	/* not initialised beyond their lengths */
	char name[24];
	char values[FIELD_OTHER][MAX_LIST + 1];
	char target[MAX_TARGET];
};

void request_init(struct request *request);

/* Takes at least one byte. Returns how many it used: all, unless the request is now ready. */
size_t request_feed(struct request *request, const char *bytes, size_t length);

/* Gives up on the rest: the request is ready, to be answered with `error`. */
void request_fail(struct request *request, enum http_status error);

/* Returns a field of a request without error, or NULL if it is absent. The lines of a list are
 * joined by commas. Any other field is "" if it is repeated or too long. */
const char *request_field(const struct request *request, enum field field);

#endif
