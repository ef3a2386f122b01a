/* How an idle consumer hears of other processes' jobs: a second connection, blocked in XREAD. */
#pragma once

#include "spill/stores/redis/link.h"

struct redis_bell {
	struct redis_link link;
	bool listening;       /* the reply to an XREAD is still to be received */
	uint64_t overdue;     /* when the connection counts as dead without that reply */
	uint64_t rests_until; /* after a failure */
};

/*
 * Returns a descriptor that becomes readable once the stream has an entry after `stream_id`, or the
 * key of script/bell.lua has one after `bell_id`, which may be NULL. The ids come from a claim, so
 * nothing that happened since is missed.
 *
 * Returns -1 if it cannot listen, which is no failure: the poll finds the jobs too.
 */
int redis_bell_listen(struct redis_bell *bell, const char *stream_id, const char *bell_id)
	SYMBOL(redis_bell_listen);
