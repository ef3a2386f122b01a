#include "driver/retry.h"

#include "driver/descriptor.h"
#include "os/clock.h"

/* Misses that need no rest. The first is why it waits at all, and by the second, another thread may
 * simply have taken what poll announced. */
#define FREE_MISSES 2

#define FIRST_REST (250 * MICROSECOND)
#define REST_DOUBLINGS 7 /* up to 32 ms */

enum verdict retry_later(struct request *request)
{
	request->attempts.misses += request->attempts.misses <= REST_DOUBLINGS;
	return REQUEST_LATER;
}

/* If poll no longer says "ready", it told the truth, and somebody else was quicker. */
static bool has_lost_a_race(const struct request *request)
{
	return request->attempts.waits &&
	       !descriptor_events(request_awaited_fd(request),
				  (short)request_awaited_events(request));
}

enum verdict retry_when_ready(struct request *request, enum readiness readiness)
{
	request->attempts.waits = (uint8_t)readiness;
	retry_later(request);
	if (request->attempts.misses > FREE_MISSES && has_lost_a_race(request))
		request->attempts.misses = FREE_MISSES;
	return request->attempts.misses > FREE_MISSES ? REQUEST_LATER : REQUEST_AGAIN;
}

uint64_t retry_rest_ns(const struct request *request)
{
	return FIRST_REST << (request->attempts.misses - 1);
}

static bool misses_since_shut(const struct request *request, int fd)
{
	return request->attempts.misses >= FREE_MISSES && socket_is_shut(fd);
}

enum verdict retry_accept(struct request *request, int32_t *result)
{
	if (!misses_since_shut(request, request->op.fd))
		return retry_when_ready(request, READINESS_OF_FD);
	*result = -EINVAL;
	return REQUEST_DONE;
}

enum verdict retry_transfer(struct request *request, enum readiness readiness, int32_t *result)
{
	const struct op *const op = &request->op;
	const int source = op_source(op);

	if (!op_has_source(op) || !misses_since_shut(request, source) ||
	    !socket_has_messages(source) || socket_unread(source))
		return retry_when_ready(request, readiness);
	if (op->name == OP_RECVMSG) {
		op->message->msg_namelen = 0;
		op->message->msg_controllen = 0;
		op->message->msg_flags = (int)(op->flags & MSG_CMSG_CLOEXEC);
	}
	*result = 0;
	return REQUEST_DONE;
}
