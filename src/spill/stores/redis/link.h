/*
 * A connection to Redis that is made when it is needed.
 *
 * hiredis writes and parses the protocol, but the socket is ours: its own would be inherited
 * across exec, would raise SIGPIPE, and would start a time limit afresh at each signal.
 *
 * Functions return 0 or -errno, and a failure of the connection closes it, so that a late reply is
 * never taken for that of the next command. The server may then have run the command, or not.
 */
#pragma once

#include "spill/stores/redis/address.h"

#include <hiredis.h>

struct redis_link {
	const struct redis_url *url;
	int fd;
	redisReader *reader; /* NULL while there is no connection */
	uint64_t patience_ns, deadline;
	bool not_run;      /* the last refusal was of the command itself, or of an unknown script */
	char problem[256]; /* why the last call failed; never has the password */
};

/* Sets one deadline for all that follows. Only a large transfer that keeps moving puts it off. */
void redis_link_allow(struct redis_link *link, uint64_t patience_ns) SYMBOL(redis_link_allow);

/* Sends one command, once. `sizes` may be NULL if the words are strings. */
int redis_link_send(struct redis_link *link, int count, const char **words, const size_t *sizes)
	SYMBOL(redis_link_send);

/* Waits for a reply that the caller frees. An error reply is a failure. */
int redis_link_receive(struct redis_link *link, redisReply **reply) SYMBOL(redis_link_receive);

/* Whether the server has neither hung up nor sent anything that is still to be received. */
bool redis_link_is_quiet(const struct redis_link *link) SYMBOL(redis_link_is_quiet);

void redis_link_close(struct redis_link *link) SYMBOL(redis_link_close);
