/* Streams. A multishot request takes all that is there before any callback can say stop, so each
 * attempt here has a bound. */
#include "driver/retry.h"
#include "driver/uring/buffers.h"
#include "driver/uring/uring.h"

#include <stdlib.h>

/* ---- Connections: a round of single accepts, side by side ---- */

void accept_stream_start(struct driver *driver, struct request *request)
{
	const uint64_t count =
		min_u64(io_uring_sq_space_left(&driver->ring.uring), RINGPOOL_MAX_HELD_CONNECTIONS);
	const struct io_uring_sqe *const first = attempt_plainly(driver, request, WAY_RING);

	for (; request->attempts.pending < count; request->attempts.pending++)
		*attempt_entry(driver) = *first;
}

/* An error ends the round. */
void accept_stream_event(struct driver *driver, const struct ring_event *event,
			 struct completion *completion)
{
	struct request *const request = completion->request;

	if (event->result >= 0) {
		completion->connection = event->result;
		request->attempts.misses = 0;
	} else if (!request->attempts.has_result) {
		attempt_keep_result(request, event->result);
		cancels_add(&driver->cancels, request);
	}
}

enum verdict accept_stream_finish(struct driver *driver, struct request *request, int32_t *result)
{
	return *result >= 0 ? REQUEST_AGAIN : accept_finish(driver, request, result);
}

/* ---- What bytes and datagrams share ---- */

/* Returns 0, or -errno. A multishot receive on a Unix socket can miss an end of file that comes
 * with the last bytes, and one that takes messages cannot be bounded by their size. */
static int learn_socket_type(struct request *request)
{
	if (likely(request_knows(request, LEARNED_BYTE_STREAM | LEARNED_MESSAGES)))
		return 0;

	const int type = socket_option(request->op.fd, SO_TYPE);

	if (type < 0)
		return type;
	request_learn(request, type == SOCK_STREAM ? LEARNED_BYTE_STREAM : LEARNED_MESSAGES);
	if (type != SOCK_STREAM || socket_option(request->op.fd, SO_DOMAIN) == AF_UNIX)
		request_learn(request, LEARNED_NO_MULTISHOT);
	return 0;
}

/* A receive gives 0 for an empty message too. */
static bool is_end_of_file(const struct request *request)
{
	return request_knows(request, LEARNED_BYTE_STREAM) ||
	       (socket_is_shut(request->op.fd) && !socket_unread(request->op.fd));
}

static enum verdict after_stream_error(struct request *request, int32_t *result)
{
	return *result == -EAGAIN ? retry_transfer(request, READINESS_OF_FD, result) : REQUEST_DONE;
}

/* ---- Bytes ---- */

/* The receive that reaches a multishot request's limit may pass it by a buffer. */
#define MULTISHOT_LIMIT (RINGPOOL_MAX_HELD_BYTES - RINGPOOL_BUFFER_SIZE)

static bool has_buffers(struct driver *driver)
{
	return (driver->buffers || buffers_open(&driver->buffers, &driver->ring) == 0) &&
	       buffers_refill(driver->buffers);
}

void recv_stream_start(struct driver *driver, struct request *request)
{
	const int err = learn_socket_type(request);

	if (unlikely(err)) {
		aside_settle(&driver->aside, request, err);
		return;
	}
	if (unlikely(!has_buffers(driver))) {
		aside_postpone(&driver->aside, request);
		return;
	}

	const bool once =
		driver->lacks_multishot_limit || request_knows(request, LEARNED_NO_MULTISHOT);
	struct io_uring_sqe *const sqe = attempt_entry(driver);

	if (once) {
		io_uring_prep_recv(sqe, request->op.fd, NULL, 0,
				   request_knows(request, LEARNED_MESSAGES) ? MSG_TRUNC : 0);
	} else {
		io_uring_prep_recv_multishot(sqe, request->op.fd, NULL, 0, 0);
		sqe->file_index = MULTISHOT_LIMIT; /* newer headers call it `optlen` */
	}
	io_uring_sqe_set_flags(sqe, IOSQE_BUFFER_SELECT);
	sqe->buf_group = BUFFER_GROUP;
	attempt_push(driver, request, sqe, once ? WAY_RING : WAY_MULTISHOT);
}

void recv_stream_event(struct driver *driver, const struct ring_event *event,
		       struct completion *completion)
{
	if (!(event->flags & IORING_CQE_F_BUFFER))
		return;

	struct item *const item = buffers_take(driver->buffers, event);

	completion->request->attempts.misses = 0;
	if (likely(event->result > 0 && event->result <= RINGPOOL_BUFFER_SIZE))
		completion->item = item;
	else
		buffers_give(driver->buffers, item);
	buffers_refill(driver->buffers);
}

enum verdict recv_stream_finish(struct driver *driver, struct request *request, int32_t *result)
{
	if (*result > RINGPOOL_BUFFER_SIZE)
		*result = -EMSGSIZE;
	if (*result > 0 || *result == -ENOBUFS)
		return REQUEST_AGAIN;
	if (*result == 0)
		return is_end_of_file(request) ? REQUEST_DONE : REQUEST_AGAIN;
	if (*result == -EINVAL && request->attempts.way == WAY_MULTISHOT) {
		driver->lacks_multishot_limit = true;
		return REQUEST_AGAIN;
	}
	return after_stream_error(request, result);
}

/* ---- Datagrams: one try at a time, so that a socket that waits holds no buffer ---- */

static struct item *take_datagram_item(struct driver *driver)
{
	struct item *const spare = driver->spare_datagram;

	driver->spare_datagram = NULL;
	return spare ? spare : malloc(sizeof(struct item) + sizeof(struct datagram));
}

void datagram_stream_start(struct driver *driver, struct request *request)
{
	const int err = learn_socket_type(request);

	if (unlikely(err || request_knows(request, LEARNED_BYTE_STREAM))) {
		aside_settle(&driver->aside, request, err ? err : -EPROTOTYPE);
		return;
	}

	struct item *const item = take_datagram_item(driver);

	if (unlikely(!item)) {
		aside_postpone(&driver->aside, request);
		return;
	}

	struct datagram *const datagram = (struct datagram *)item->bytes;
	struct io_uring_sqe *const sqe = attempt_entry(driver);

	item->type = ITEM_DATAGRAM;
	datagram->segment = (struct iovec){datagram->bytes, sizeof(datagram->bytes)};
	datagram->header = (struct msghdr){
		.msg_name = &datagram->from,
		.msg_namelen = sizeof(datagram->from),
		.msg_iov = &datagram->segment,
		.msg_iovlen = 1,
	};
	request->item = item;
	io_uring_prep_recvmsg(sqe, request->op.fd, &datagram->header, MSG_DONTWAIT);
	attempt_push(driver, request, sqe, WAY_RING);
}

/* On a seqpacket socket, 0 may be the end. On a datagram socket it is an empty message: a try finds
 * the end of that as -EAGAIN. */
void datagram_stream_event(struct driver *driver, const struct ring_event *event,
			   struct completion *completion)
{
	struct request *const request = completion->request;
	struct item *const item = request->item;
	const bool has_ended = event->result == 0 && is_end_of_file(request) &&
			       socket_option(request->op.fd, SO_TYPE) != SOCK_DGRAM;

	request->item = NULL;
	item->result = event->result;
	if (event->result < 0 || has_ended) {
		driver_recycle(driver, item);
		return;
	}
	completion->item = item;
	request->attempts.misses = 0;
	attempt_keep_result(request, 1); /* not the end, even if it was empty */
}

enum verdict datagram_stream_finish(struct driver *driver, struct request *request, int32_t *result)
{
	(void)driver;
	return *result > 0 ? REQUEST_AGAIN : after_stream_error(request, result);
}

void driver_recycle(struct driver *driver, struct item *item)
{
	if (driver && item->type == ITEM_BYTES && driver->buffers) {
		buffers_give(driver->buffers, item);
	} else if (driver && item->type == ITEM_DATAGRAM && !driver->spare_datagram) {
		driver->spare_datagram = item;
	} else {
		free(item);
	}
}
