#include "part.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A number that is too large for 64 bits is as good as the largest. */
static bool take_number(const char **text, uint64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	*number = strtoull(*text, &end, 10);
	*text = end;
	return true;
}

static enum http_status apply_range(struct part *part, const char *text)
{
	static const char unit[] = "bytes=";
	uint64_t first = 0, last = UINT64_MAX;

	if (strncasecmp(text, unit, strlen(unit)) != 0)
		return HTTP_STATUS_OK;
	text += strlen(unit);

	const bool has_first = take_number(&text, &first);

	if (*text++ != '-')
		return HTTP_STATUS_OK;

	const bool has_last = take_number(&text, &last);

	if (*text || (!has_first && !has_last) || last < first)
		return HTTP_STATUS_OK;
	if (!has_first && last && !part->size) /* satisfiable, but no Content-Range can say so */
		return HTTP_STATUS_OK;
	if (!has_first) { /* the last so many bytes */
		first = last < part->size ? part->size - last : 0;
		last = UINT64_MAX;
	}
	if (first >= part->size)
		return HTTP_STATUS_RANGE_NOT_SATISFIABLE;
	part->offset = first;
	part->length = (last < part->size ? last + 1 : part->size) - first;
	return HTTP_STATUS_PARTIAL_CONTENT;
}

enum http_status part_select(struct part *part, const struct request *request,
			     const struct stat *file, time_t now)
{
	const char *const range = request_field(request, FIELD_RANGE);

	version_init(&part->version, file, now);
	part->offset = 0;
	part->length = part->size = (uint64_t)file->st_size;

	const enum http_status status = condition_check(request, &part->version, now);

	if (status != HTTP_STATUS_OK || !range || request->head_only ||
	    !condition_allows_range(request, &part->version, now))
		return status;
	return apply_range(part, range);
}
