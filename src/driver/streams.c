#include "driver/streams.h"

int stream_learn_type(struct request *request)
{
	if (likely(request_knows(request, LEARNED_BYTE_STREAM | LEARNED_MESSAGES)))
		return 0;

	const int type = socket_option(request->op.fd, SO_TYPE);

	if (type < 0)
		return type;
	request_learn(request, type == SOCK_STREAM ? LEARNED_BYTE_STREAM : LEARNED_MESSAGES);
	if (type != SOCK_STREAM || socket_option(request->op.fd, SO_DOMAIN) == AF_UNIX)
		request_learn(request, LEARNED_ONE_AT_A_TIME);
	return 0;
}

/* A receive gives 0 for an empty message too. */
static bool is_end_of_file(const struct request *request)
{
	return request_knows(request, LEARNED_BYTE_STREAM) ||
	       (socket_is_shut(request->op.fd) && !socket_unread(request->op.fd));
}

struct msghdr *datagram_stream_prepare(struct driver *driver, struct request *request)
{
	const int err = stream_learn_type(request);

	if (unlikely(err || request_knows(request, LEARNED_BYTE_STREAM))) {
		aside_settle(&driver->aside, request, err ? err : -EPROTOTYPE);
		return NULL;
	}
	request->item = items_take_datagram(&driver->spares);
	if (unlikely(!request->item)) {
		aside_postpone(&driver->aside, request);
		return NULL;
	}
	return &item_datagram(request->item)->header;
}

/* On a seqpacket socket, 0 may be the end. On a datagram socket it is an empty message: a try finds
 * the end of that as -EAGAIN. */
int32_t datagram_stream_received(struct driver *driver, struct completion *completion,
				 int32_t result)
{
	struct request *const request = completion->request;
	struct item *const item = request->item;
	const bool has_ended = result == 0 && is_end_of_file(request) &&
			       socket_option(request->op.fd, SO_TYPE) != SOCK_DGRAM;

	request->item = NULL;
	item->result = result;
	if (result < 0 || has_ended) {
		items_give(&driver->spares, item);
		return result;
	}
	completion->item = item;
	request->attempts.misses = 0;
	return 1; /* not the end, even if it was empty */
}

enum verdict accept_stream_finish(struct driver *driver, struct request *request, int32_t *result)
{
	return *result >= 0 ? REQUEST_AGAIN : accept_finish(driver, request, result);
}

enum verdict datagram_stream_finish(struct driver *driver, struct request *request, int32_t *result)
{
	(void)driver;
	if (*result == -EAGAIN)
		return retry_transfer(request, READINESS_OF_FD, result);
	return *result > 0 ? REQUEST_AGAIN : REQUEST_DONE;
}

enum verdict receive_stream_finish(struct driver *driver, struct request *request, int32_t *result)
{
	if (*result > RINGPOOL_BUFFER_SIZE)
		*result = -EMSGSIZE;
	if (*result == 0 && !is_end_of_file(request))
		return REQUEST_AGAIN;
	return datagram_stream_finish(driver, request, result);
}
