#include "driver/retry.h"

#include "driver/descriptor.h"
#include "os/clock.h"

/* The first is the reason to wait, and the second may be another thread's luck. */
#define FREE_MISSES 2

#define FIRST_REST (250 * MICROSECOND)
#define REST_DOUBLINGS 7 /* up to 32 ms */

enum verdict retry_later(struct request *request)
{
	request->attempts.misses += request->attempts.misses <= REST_DOUBLINGS;
	return REQUEST_LATER;
}

enum verdict retry_when_ready(struct request *request, enum readiness readiness)
{
	request->attempts.waits = (uint8_t)readiness;
	retry_later(request);
	return request->attempts.misses > FREE_MISSES ? REQUEST_LATER : REQUEST_AGAIN;
}

uint64_t retry_rest_ns(const struct request *request)
{
	return FIRST_REST << (request->attempts.misses - 1);
}

bool retry_is_futile(const struct request *request)
{
	return request->attempts.misses >= FREE_MISSES && socket_is_shut(request->op.fd);
}
