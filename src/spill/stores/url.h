/* What the servers' addresses share: //[LOGIN@]HOST[:PORT][/PATH][?NAME=VALUE&...] */
#pragma once

#include "os/base.h"

#define URL_DIGITS "0123456789"
#define URL_NAME_BYTES URL_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_.:"

/* A piece of the text, with its escapes still in it. */
struct url_part {
	const char *start, *end;
};

/* Decoded, and empty if left out. */
struct url_server {
	char user[256];
	char password[1024];
	char host[256]; /* an IPv6 address has lost its brackets */
	char port[6];
};

/* What a login without a colon is. */
enum url_login {
	URL_LONE_USER,
	URL_LONE_PASSWORD
};

/*
 * Parses what follows the scheme and its colon. `path` and `query` are without their / and ?.
 *
 * Returns NULL, or what is wrong. That never quotes the text: in a malformed URL any part may be
 * the password.
 */
const char *url_parse(const char *text, enum url_login login, struct url_server *server,
		      struct url_part *path, struct url_part *query) SYMBOL(url_parse);

/* Returns what `part` has before its first `separator`, and leaves there what comes after it. */
struct url_part url_split(struct url_part *part, char separator) SYMBOL(url_split);

/* False if the text does not fit, or has a bad escape or one for NUL. */
bool url_decode(char *to, size_t size, struct url_part part) SYMBOL(url_decode);

#define URL_DECODE(array, part) url_decode(array, sizeof(array), part)

/* Whether `text` is not empty, and has only those bytes. */
bool url_made_of(const char *text, const char *bytes) SYMBOL(url_made_of);

static inline bool url_is_empty(struct url_part part)
{
	return part.start == part.end;
}
