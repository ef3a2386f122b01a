/* What follows an attempt that got nowhere. */
#pragma once

#include "driver/request.h"

/* The call would block: wait for readiness, then make it again. Poll can say "ready" of what is
 * not, such as a Unix datagram socket whose peer is full, so after a few times it also rests. */
enum verdict retry_when_ready(struct request *request, enum readiness readiness)
	SYMBOL(retry_when_ready);

/* It lacks something that cannot be waited for. */
enum verdict retry_later(struct request *request) SYMBOL(retry_later);

/* How long to rest, which doubles with each miss. */
uint64_t retry_rest_ns(const struct request *request) SYMBOL(retry_rest_ns);

/* Whether poll has said "ready" in vain because the socket is shut down for reading. Only a call
 * that blocks reports that, on a listener or a datagram socket. */
bool retry_is_futile(const struct request *request) SYMBOL(retry_is_futile);
