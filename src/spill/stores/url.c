#include "spill/stores/url.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool url_decode(char *to, size_t size, struct url_part part)
{
	const char *from = part.start;

	for (; size > 1 && from < part.end; size--) {
		char byte = *from++;

		if (byte == '%') {
			if (part.end - from < 2 || !isxdigit((unsigned char)from[0]) ||
			    !isxdigit((unsigned char)from[1]))
				return false;
			byte = (char)strtol((char[]){from[0], from[1], '\0'}, NULL, 16);
			from += 2;
		}
		if (!byte)
			return false;
		*to++ = byte;
	}
	*to = '\0';
	return from == part.end;
}

bool url_made_of(const char *text, const char *bytes)
{
	return *text && !text[strspn(text, bytes)];
}

static const char *find_byte(struct url_part part, char byte)
{
	return memchr(part.start, byte, (size_t)(part.end - part.start));
}

struct url_part url_split(struct url_part *part, char separator)
{
	const char *const found = find_byte(*part, separator);
	const struct url_part before = {part->start, found ? found : part->end};

	part->start = found ? found + 1 : part->end;
	return before;
}

static const char *parse_login(struct url_server *server, struct url_part text,
			       enum url_login login)
{
	if ((login == URL_LONE_USER || find_byte(text, ':')) &&
	    !URL_DECODE(server->user, url_split(&text, ':')))
		return "the user is over 255 bytes, or has a % that is not written %25";
	if (!URL_DECODE(server->password, text))
		return "the password is over 1023 bytes, or has a % that is not written %25";
	return NULL;
}

static const char *parse_host(struct url_server *server, struct url_part text)
{
	const bool bracketed = *text.start == '[';

	if (bracketed && !find_byte(text, ']'))
		return "an IPv6 address lacks its ]";
	text.start += bracketed;

	const struct url_part host = url_split(&text, bracketed ? ']' : ':');
	const char *const colon = host.end + bracketed;

	if (!URL_DECODE(server->host, host) || !url_made_of(server->host, URL_NAME_BYTES "%"))
		return "the host is not a name, an IPv4 address, or an IPv6 address in brackets";
	if (colon == text.end)
		return NULL;
	text.start = colon + 1;
	if (*colon == ':' && URL_DECODE(server->port, text) &&
	    url_made_of(server->port, URL_DIGITS)) {
		const long number = strtol(server->port, NULL, 10);

		if (number >= 1 && number <= UINT16_MAX)
			return NULL;
	}
	return "the port is not a number from 1 to 65535 (an IPv6 address needs brackets)";
}

const char *url_parse(const char *text, enum url_login login, struct url_server *server,
		      struct url_part *path, struct url_part *query)
{
	*server = (struct url_server){0};
	if (strncmp(text, "//", 2) != 0)
		return "// must follow the scheme, as in redis:// and mysql://";
	text += 2;

	/* The last one, so that a password may be pasted with its own @, :, / and ? in it. */
	const char *const at = strrchr(text, '@');
	const char *const problem =
		at ? parse_login(server, (struct url_part){text, at}, login) : NULL;

	*query = (struct url_part){at ? at + 1 : text, strchr(text, '\0')};
	*path = url_split(query, '?');
	return problem ? problem : parse_host(server, url_split(path, '/'));
}
