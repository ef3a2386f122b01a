#include "head.h"

/* For every field but Location at its longest. */
#define FIXED_ROOM 512

size_t head_room(const struct head *head)
{
	const struct target *const directory = head->directory;

	return FIXED_ROOM +
	       (directory ? 3 * (strlen(directory->path) + directory->query_length) : 0);
}

static char *put_now(char *out, time_t now)
{
	static _Thread_local char date[DATE_SIZE];
	static _Thread_local time_t dated;

	if (now != dated || !*date)
		put_date(date, dated = now);
	return mempcpy(out, date, DATE_SIZE - 1);
}

/* The path has no leading slash and backslashes are escaped, so this cannot name another host. */
static char *put_location(char *out, const struct target *directory)
{
	out = put(out, "\r\nLocation: /");
	out = put(put_escaped(out, directory->path, strlen(directory->path), "/-._~"), "/");
	if (directory->query_length)
		out = put_escaped(put(out, "?"), directory->query, directory->query_length,
				  "/-._~%!$&'()*+,;=:@?");
	return out;
}

static char *put_part(char *out, const struct part *part, enum http_status status)
{
	if (status == HTTP_STATUS_PRECONDITION_FAILED)
		return out;
	if (status == HTTP_STATUS_RANGE_NOT_SATISFIABLE)
		return put_number(put(out, "\r\nContent-Range: bytes */"), part->size);
	if (status == HTTP_STATUS_PARTIAL_CONTENT) {
		out = put_number(put(out, "\r\nContent-Range: bytes "), part->offset);
		out = put_number(put(out, "-"), part->offset + part->length - 1);
		out = put_number(put(out, "/"), part->size);
	}
	out = put_date(put(out, "\r\nLast-Modified: "), part->version.modified);
	out = put(put(out, "\r\nETag: "), part->version.etag);
	return put(out, "\r\nAccept-Ranges: bytes");
}

char *head_write(const struct head *head, char *out)
{
	out = put_number(put(out, "HTTP/1.1 "), head->status);
	out = put(put(out, " "), http_status_str(head->status));
	out = put_now(put(out, "\r\nDate: "), head->now);
	if (head->status != HTTP_STATUS_NOT_MODIFIED) {
		out = put(put(out, "\r\nContent-Type: "), head->type);
		out = put_number(put(out, "\r\nContent-Length: "), head->length);
	}
	if (head->part)
		out = put_part(out, head->part, head->status);
	if (head->directory)
		out = put_location(out, head->directory);
	if (head->status == HTTP_STATUS_METHOD_NOT_ALLOWED)
		out = put(out, "\r\nAllow: GET, HEAD");
	if (head->status == HTTP_STATUS_SERVICE_UNAVAILABLE)
		out = put(out, "\r\nRetry-After: 1");
	if (!head->keep_alive)
		out = put(out, "\r\nConnection: close");
	else if (head->http_1_0)
		out = put(out, "\r\nConnection: keep-alive");
	return put(out, "\r\n\r\n");
}
