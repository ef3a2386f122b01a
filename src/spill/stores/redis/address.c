#include "spill/stores/redis/address.h"

#include <string.h>

/* As for other Redis clients, a leading number selects a database. */
static const char *parse_path(struct redis_url *url, struct url_part path)
{
	struct url_part rest = path;
	const struct url_part first = url_split(&rest, '/');

	if (first.start + strspn(first.start, URL_DIGITS) >= first.end) {
		if (!URL_DECODE(url->database, first))
			return "the database number is too large";
		path = rest;
	}
	if (!url_is_empty(path) &&
	    !(URL_DECODE(url->stream, path) && url_made_of(url->stream, URL_NAME_BYTES)))
		return "the stream's name may have up to 200 letters, digits and any of - _ . :";
	return NULL;
}

static const char *parse_option(struct redis_url *url, struct url_part option)
{
	char name[sizeof("db")];

	if (!URL_DECODE(name, url_split(&option, '=')) || strcmp(name, "db") != 0)
		return "the only option after the ? is db=NUMBER; a password goes before an @";
	if (*url->database)
		return "the database is given twice";
	if (!URL_DECODE(url->database, option) || !url_made_of(url->database, URL_DIGITS))
		return "the database after db= is not a number of up to 9 digits";
	return NULL;
}

const char *redis_url_parse(struct redis_url *url, const char *text)
{
	struct url_part path, query;

	*url = (struct redis_url){.stream = "ringpool"};

	const char *problem = url_parse(text, URL_LONE_PASSWORD, &url->server, &path, &query);

	if (!problem)
		problem = parse_path(url, path);
	while (!problem && !url_is_empty(query))
		problem = parse_option(url, url_split(&query, '&'));
	if (!*url->server.port)
		strcpy(url->server.port, "6379");
	return problem;
}
