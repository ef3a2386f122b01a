/* Streams. An attempt is one call, but for a receive stream on TCP, which a server has for each of
 * its connections. There a short receive has likely taken all that had come, so the stream goes on
 * waiting and spares the call that would give -EAGAIN. */
#include "driver/streams.h"
#include "driver/epoll/epoll.h"

void epolled_accept_stream_start(struct epoll_driver *driver, struct request *request)
{
	epolled_settle(driver, request, epolled_accept(request));
}

int32_t epolled_deliver_connection(struct driver *driver, struct completion *completion,
				   int32_t result)
{
	(void)driver;
	completion->connection = result;
	completion->request->attempts.misses = 0;
	return result;
}

/* Ends the attempt of a receive into `item`. Only one that succeeded keeps it. */
static void settle_item(struct epoll_driver *driver, struct request *request, struct item *item,
			int32_t result)
{
	if (result < 0)
		items_give(&driver->base.spares, item);
	request->item = result < 0 ? NULL : item;
	epolled_settle(driver, request, result);
}

static int32_t receive_bytes(const struct request *request, struct item *item)
{
	const int flags = MSG_DONTWAIT | (request_knows(request, LEARNED_MESSAGES) ? MSG_TRUNC : 0);

	item->result = call_result(recv(request->op.fd, item->bytes, RINGPOOL_BUFFER_SIZE, flags));
	return item->result;
}

void epolled_recv_stream_start(struct epoll_driver *driver, struct request *request)
{
	const int err = stream_learn_type(request);
	struct item *const item = err ? NULL : items_take_buffer(&driver->base.spares);

	request->taken = 0;
	if (likely(item))
		settle_item(driver, request, item, receive_bytes(request, item));
	else if (err)
		aside_settle(&driver->base.aside, request, err);
	else
		aside_postpone(&driver->base.aside, request);
}

ALWAYS_INLINE struct item *epolled_recv_stream_go_on(struct epoll_driver *driver,
						     struct request *request)
{
	struct item *const item = items_take_buffer(&driver->base.spares);
	const int32_t result = likely(item) ? receive_bytes(request, item) : 0;

	if (likely(result > 0 && result < RINGPOOL_BUFFER_SIZE)) {
		request->attempts.misses = 0;
		request->taken += (uint32_t)result;
		if (likely(request->taken <= RINGPOOL_MAX_HELD_BYTES - RINGPOOL_BUFFER_SIZE)) {
			watches_stay(&driver->watches, request);
			return item;
		}
	}

	const bool was_its_own = watches_remove(&driver->watches, request);

	request->attempts.waits = READINESS_NONE;
	request->taken = 0;
	if (item)
		settle_item(driver, request, item, was_its_own ? result : -EBADF);
	else
		aside_postpone(&driver->base.aside, request);
	return NULL;
}

int32_t epolled_deliver_bytes(struct driver *driver, struct completion *completion, int32_t result)
{
	struct request *const request = completion->request;

	if (result && result <= RINGPOOL_BUFFER_SIZE)
		completion->item = request->item;
	else
		items_give(&driver->spares, request->item);
	request->item = NULL;
	request->attempts.misses = 0;
	return result;
}

void epolled_datagram_stream_start(struct epoll_driver *driver, struct request *request)
{
	struct msghdr *const header = datagram_stream_prepare(&driver->base, request);

	if (likely(header))
		settle_item(driver, request, request->item,
			    call_result(recvmsg(request->op.fd, header, MSG_DONTWAIT)));
}
