/* redis://[[USER:]PASSWORD@]HOST[:PORT][/DATABASE][/STREAM] */
#pragma once

#include "os/base.h"

/* Decoded, and empty if left out. */
struct redis_url {
	char user[256];
	char password[1024];
	char host[256]; /* an IPv6 address has lost its brackets */
	char port[6];
	char database[10];
	char stream[201];
};

/*
 * Parses what follows "redis:", and fills in the default port and stream.
 *
 * Returns NULL, or what is wrong. That never quotes the text: in a malformed URL any part may be
 * the password.
 */
const char *redis_url_parse(struct redis_url *url, const char *text) SYMBOL(redis_url_parse);
