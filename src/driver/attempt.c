#include "driver/attempt.h"

#include "driver/call.h"
#include "driver/transfer.h"

#define KERNEL_ERESTARTSYS 512 /* what an interrupted kernel thread may give for EINTR */

NOINLINE enum verdict attempt_after_error(struct request *request, int32_t err)
{
	if (request->attempts.way == WAY_POSTPONED)
		return retry_later(request);
	if (err == CALL_NO_HELPER)
		return request_learn(request, LEARNED_NO_HELPER);
	if (err == -ECANCELED && request->attempts.cancelled)
		return REQUEST_AGAIN;
	/* Stopping the process interrupts some calls. A close has happened all the same. */
	if ((err == -EINTR || err == -KERNEL_ERESTARTSYS) && request->op.name != OP_CLOSE)
		return REQUEST_AGAIN;
	return REQUEST_DONE;
}

enum verdict socket_finish(struct driver *driver, struct request *request, int32_t *result)
{
	(void)driver;
	if (likely(*result >= 0))
		return transfer_moved(request, (uint32_t)*result);
	if (*result == -EAGAIN && !(request->op.flags & MSG_DONTWAIT))
		return retry_transfer(request, READINESS_OF_FD, result);
	return REQUEST_DONE;
}

enum verdict accept_finish(struct driver *driver, struct request *request, int32_t *result)
{
	(void)driver;
	if (*result == CALL_WOULD_WAIT) /* for its turn at a listener: driver/epoll/accept.c */
		return retry_when_ready(request, READINESS_OF_FD);
	return *result == -EAGAIN ? retry_accept(request, result) : REQUEST_DONE;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): a finish_fn */
enum verdict open_finish(struct driver *driver, struct request *request, int32_t *result)
{
	(void)driver;
	return *result == CALL_WOULD_WAIT ? request_learn(request, LEARNED_WAITS_FOR_PEER)
					  : REQUEST_DONE;
}
