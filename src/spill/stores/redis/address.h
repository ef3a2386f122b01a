/* redis://[[USER:]PASSWORD@]HOST[:PORT][/DATABASE][/STREAM][?db=DATABASE] */
#pragma once

#include "spill/stores/url.h"

/* Decoded, and empty if left out. */
struct redis_url {
	struct url_server server;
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
