/* Waiting until a descriptor is ready: for a poll job, or between two tries of a call.
 *
 * A ring's poll also ends, unasked, on a socket whose peer has stopped sending, and would do so
 * again at once. A multishot poll reports that once and then only changes, so it takes over. */
#include "driver/uring/uring.h"

#include <poll.h>

/* Those that poll(2) would report. */
static int32_t reported_events(const struct request *request, int32_t events)
{
	return events & (int32_t)(request_awaited_events(request) | POLLERR | POLLHUP | POLLNVAL);
}

void readiness_start(struct uring_driver *driver, struct request *request)
{
	const int fd = request_awaited_fd(request);
	const bool watches = request_knows(request, LEARNED_FALSE_WAKE);
	struct io_uring_sqe *const sqe = attempt_entry(driver);

	if (watches)
		io_uring_prep_poll_multishot(sqe, fd, request_awaited_events(request));
	else
		io_uring_prep_poll_add(sqe, fd, request_awaited_events(request));
	attempt_push(driver, request, sqe, watches ? WAY_WATCH : WAY_RING);
}

void readiness_await(struct uring_driver *driver, struct request *request, enum readiness readiness)
{
	request->attempts.waits = (uint8_t)readiness;
	readiness_start(driver, request);
}

void readiness_event(struct uring_driver *driver, struct request *request, int32_t events)
{
	if (events > 0 && reported_events(request, events)) {
		attempt_keep_result(request, events);
		cancels_add(&driver->cancels, request);
	}
}

enum verdict readiness_finish(struct driver *driver, struct request *request, int32_t *result)
{
	(void)driver;
	if (*result < 0)
		return REQUEST_DONE;
	*result = reported_events(request, *result);
	if (!*result)
		return request_learn(request, LEARNED_FALSE_WAKE);
	request->attempts.waits = READINESS_NONE;
	if (request->op.name != OP_POLL)
		return REQUEST_AGAIN;

	/* The ring reports what a wake-up claimed, which for a shutdown may be an error. */
	const int events =
		*result & POLLERR ? descriptor_events(request->op.fd, (short)request->op.flags) : 0;

	if (events)
		*result = events;
	return REQUEST_DONE;
}
