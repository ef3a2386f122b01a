/* mysql://USER[:PASSWORD]@HOST[:PORT]/DATABASE[/QUEUE][?OPTION&...] */
#pragma once

#include "spill/stores/url.h"

#include <limits.h>

/* A table's name has at most 64 characters, and the queue's is only the start of it. */
#define MAX_QUEUE_NAME 48

struct mysql_address {
	struct url_server server;
	char database[256];
	char queue[MAX_QUEUE_NAME + 1];
	char socket[108]; /* as in a sockaddr_un; empty for TCP */
	bool tls;
	char tls_ca[PATH_MAX]; /* empty for the system's authorities */
};

/* `text` follows the scheme and its colon. Returns NULL, or what is wrong without quoting it. */
const char *mysql_address_parse(struct mysql_address *address, const char *text)
	SYMBOL(mysql_address_parse);
