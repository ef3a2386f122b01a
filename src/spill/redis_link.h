/*
 * A connection to Redis that is made when it is needed.
 *
 * hiredis writes and parses the protocol, but the socket is ours: its own would be inherited
 * across exec, and would raise SIGPIPE.
 */
#pragma once

#include "spill/redis_url.h"

#include <hiredis.h>

struct redis_link {
	struct redis_url url;
	int fd;
	redisReader *reader; /* NULL while there is no connection */
	char problem[256];   /* why the last call failed; never has the password */
};

/*
 * Sends one command, once, and waits a bounded time for a reply that the caller frees.
 *
 * Returns 0 or -errno; an error reply is a failure. If the connection failed, the server may or
 * may not have run the command.
 */
int redis_link_call(struct redis_link *link, int count, const char **words, const size_t *sizes,
		    redisReply **reply) SYMBOL(redis_link_call);

void redis_link_close(struct redis_link *link) SYMBOL(redis_link_close);
