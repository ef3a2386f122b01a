#include "spill/redis_url.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define NAME_BYTES DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_.:"

/* False if the text does not fit, or has a bad escape or one for NUL. */
static bool decode(char *to, size_t size, const char *from, const char *end)
{
	for (; size > 1 && from < end; size--) {
		char byte = *from++;

		if (byte == '%') {
			if (end - from < 2 || !isxdigit((unsigned char)from[0]) ||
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
	return from == end;
}

#define DECODE(array, from, end) decode(array, sizeof(array), from, end)

static bool made_of(const char *text, const char *bytes)
{
	return *text && !text[strspn(text, bytes)];
}

static const char *parse_login(struct redis_url *url, const char *text, const char *end)
{
	const char *colon = memchr(text, ':', (size_t)(end - text));

	if (colon && !DECODE(url->user, text, colon))
		return "the user is over 255 bytes, or has a % that is not written %25";
	if (!DECODE(url->password, colon ? colon + 1 : text, end))
		return "the password is over 1023 bytes, or has a % that is not written %25";
	return NULL;
}

static const char *parse_server(struct redis_url *url, const char *text, const char *end)
{
	const bool bracketed = *text == '[';
	const char *host = text + bracketed;
	const char *host_end = host + strcspn(host, bracketed ? "]/" : ":/");

	if (bracketed && *host_end != ']')
		return "an IPv6 address lacks its ]";
	if (!DECODE(url->host, host, host_end) || !made_of(url->host, NAME_BYTES "%"))
		return "the host is not a name, an IPv4 address, or an IPv6 address in brackets";

	const char *port = host_end + bracketed;
	if (port == end)
		return NULL;
	if (*port == ':' && DECODE(url->port, port + 1, end) && made_of(url->port, DIGITS)) {
		const long number = strtol(url->port, NULL, 10);

		if (number >= 1 && number <= UINT16_MAX)
			return NULL;
	}
	return "the port is not a number from 1 to 65535 (an IPv6 address needs brackets)";
}

/* As for other Redis clients, a leading number selects a database. */
static const char *parse_path(struct redis_url *url, const char *text)
{
	const char *number_end = text + strspn(text, DIGITS);

	if (!*number_end || *number_end == '/') {
		if (!DECODE(url->database, text, number_end))
			return "the database number is too large";
		text = number_end + !!*number_end;
	}
	if (*text &&
	    !(DECODE(url->stream, text, strchr(text, '\0')) && made_of(url->stream, NAME_BYTES)))
		return "the stream's name may have up to 200 letters, digits and any of - _ . :";
	return NULL;
}

const char *redis_url_parse(struct redis_url *url, const char *text)
{
	*url = (struct redis_url){.port = "6379", .stream = "ringpool"};
	if (strncmp(text, "//", 2) != 0)
		return "it must start with redis://";
	text += 2;

	/* The last one, so that a password may be pasted with its own @, : and / in it. */
	const char *at = strrchr(text, '@');
	const char *server = at ? at + 1 : text;
	const char *path = strchrnul(server, '/');
	const char *problem = at ? parse_login(url, text, at) : NULL;

	if (!problem)
		problem = parse_server(url, server, path);
	if (!problem && *path)
		problem = parse_path(url, path + 1);
	return problem;
}
