#include "condition.h"

#include "date.h"
#include "text.h"

enum comparison {
	STRONG,
	WEAK
};

void version_init(struct version *version, const struct stat *file, time_t now)
{
	const time_t modified = file->st_mtime < now ? file->st_mtime : now;
	char *etag = put(version->etag, "\"");

	etag = put(put_number(etag, (uint64_t)file->st_mtim.tv_sec), ".");
	etag = put(put_number(etag, (uint64_t)file->st_mtim.tv_nsec), ".");
	*put(put_number(etag, (uint64_t)file->st_size), "\"") = '\0';
	version->modified = modified > 0 ? modified : 0;
}

/* Takes "*" or a list of entity tags, which ends at the first that is malformed. */
static bool is_listed(const struct version *version, const char *list, enum comparison comparison)
{
	if (strcmp(list, "*") == 0)
		return true;
	while (version) {
		list += strspn(list, ", \t");

		const bool weak = strncmp(list, "W/", 2) == 0;
		const char *const tag = weak ? list + 2 : list;
		const char *const last = *tag == '"' ? strchr(tag + 1, '"') : NULL;

		if (!last)
			break;
		list = last + 1 + strspn(last + 1, " \t");
		if (*list && *list != ',')
			break;
		if ((!weak || comparison == WEAK) &&
		    strncmp(tag, version->etag, (size_t)(last + 1 - tag)) == 0)
			return true;
	}
	return false;
}

static bool has_date(const struct request *request, enum field field, time_t now, time_t *date)
{
	const char *const text = request_field(request, field);

	return text && date_parse(text, now, date);
}

/* In each pair of fields, the date counts only if there are no tags. */
enum http_status condition_check(const struct request *request, const struct version *version,
				 time_t now)
{
	const char *const wanted = request_field(request, FIELD_IF_MATCH);
	const char *const cached = request_field(request, FIELD_IF_NONE_MATCH);
	time_t date;

	if (wanted ? !is_listed(version, wanted, STRONG)
		   : version && has_date(request, FIELD_IF_UNMODIFIED_SINCE, now, &date) &&
			     version->modified > date)
		return HTTP_STATUS_PRECONDITION_FAILED;
	if (cached ? is_listed(version, cached, WEAK)
		   : version && has_date(request, FIELD_IF_MODIFIED_SINCE, now, &date) &&
			     version->modified <= date)
		return HTTP_STATUS_NOT_MODIFIED;
	return HTTP_STATUS_OK;
}

bool condition_allows_range(const struct request *request, const struct version *version,
			    time_t now)
{
	const char *const text = request_field(request, FIELD_IF_RANGE);
	time_t date;

	if (!text || strcmp(text, version->etag) == 0)
		return true;
	/* Until its second is over, a date may yet stand for another version too. */
	return date_parse(text, now, &date) && date == version->modified && date < now;
}
