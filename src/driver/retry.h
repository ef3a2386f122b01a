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

/* A listener or a datagram socket that is shut down polls as ready, but only a call that blocks is
 * told why. So after a few misses these two give the result of such a call. Otherwise they do as
 * retry_when_ready(). */
enum verdict retry_accept(struct request *request, int32_t *result) SYMBOL(retry_accept);
enum verdict retry_transfer(struct request *request, enum readiness readiness, int32_t *result)
	SYMBOL(retry_transfer);
