#include "spill/stores/mysql/address.h"

#include <string.h>

static bool is_word(struct url_part part, const char *word)
{
	const size_t len = strlen(word);

	return (size_t)(part.end - part.start) == len && memcmp(part.start, word, len) == 0;
}

static const char *parse_option(struct mysql_address *address, struct url_part value)
{
	const struct url_part name = url_split(&value, '=');

	if (is_word(name, "socket"))
		return URL_DECODE(address->socket, value) && *address->socket
			       ? NULL
			       : "socket= needs a path of at most 107 bytes";
	address->tls = true;
	if (is_word(name, "tls"))
		return is_word(value, "verify") ? NULL : "the only value for tls= is verify";
	if (is_word(name, "tls_ca"))
		return URL_DECODE(address->tls_ca, value) && *address->tls_ca
			       ? NULL
			       : "tls_ca= needs the path of a file";
	return "an option is unknown; there are socket=PATH, tls=verify and tls_ca=FILE";
}

const char *mysql_address_parse(struct mysql_address *address, const char *text)
{
	struct url_part path, query;

	*address = (struct mysql_address){.queue = "ringpool"};

	const char *problem = url_parse(text, URL_LONE_USER, &address->server, &path, &query);

	if (problem)
		return problem;
	if (!*address->server.user)
		return "the user is missing, as in mysql://USER@HOST/DATABASE";
	if (!URL_DECODE(address->database, url_split(&path, '/')) || !*address->database)
		return "the database is missing or too long, or has a % that is not written %25";

	/* It becomes part of the tables' names, which cannot be bound as values. */
	if (!url_is_empty(path) &&
	    !(URL_DECODE(address->queue, path) && url_made_of(address->queue, URL_NAME_BYTES)))
		return "the queue's name may have up to 48 letters, digits and -_.:";

	while (!problem && !url_is_empty(query))
		problem = parse_option(address, url_split(&query, '&'));
	if (!problem && address->tls && *address->socket)
		return "TLS checks a host's name, so it does not go with socket=";
	return problem;
}
