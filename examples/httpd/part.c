#include "part.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

static void describe(struct part *part, const struct stat *file)
{
	char *etag = put(part->etag, "\"");

	etag = put(put_number(etag, (uint64_t)file->st_mtim.tv_sec), ".");
	etag = put(put_number(etag, (uint64_t)file->st_mtim.tv_nsec), ".");
	*put(put_number(etag, (uint64_t)file->st_size), "\"") = '\0';
	*put_date(part->modified, file->st_mtime) = '\0';
	part->offset = 0;
	part->length = part->size = (uint64_t)file->st_size;
}

/* Dates are compared as text: a cache gives back the one that it was given. */
static bool client_has_it(const struct part *part, const struct request *request)
{
	const char *const tags = request_field(request, FIELD_IF_NONE_MATCH);
	const char *const since = request_field(request, FIELD_IF_MODIFIED_SINCE);

	if (tags)
		return strcmp(tags, "*") == 0 || strstr(tags, part->etag);
	return since && strcmp(since, part->modified) == 0;
}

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
			     const struct stat *file)
{
	const char *const range = request_field(request, FIELD_RANGE);
	const char *const version = request_field(request, FIELD_IF_RANGE);

	describe(part, file);
	if (client_has_it(part, request))
		return HTTP_STATUS_NOT_MODIFIED;
	if (!range || request->head_only ||
	    (version && strcmp(version, part->etag) != 0 && strcmp(version, part->modified) != 0))
		return HTTP_STATUS_OK;
	return apply_range(part, range);
}
