/* Streams. A multishot request takes all that is there before any callback can say stop, so each
 * attempt here has a bound. */
#include "driver/streams.h"
#include "driver/uring/buffers.h"
#include "driver/uring/uring.h"

/* ---- Connections: a round of single accepts, side by side ---- */

void accept_stream_start(struct uring_driver *driver, struct request *request)
{
	const uint64_t count =
		min_u64(io_uring_sq_space_left(&driver->ring.uring), RINGPOOL_MAX_HELD_CONNECTIONS);
	const struct io_uring_sqe *const first = attempt_plainly(driver, request, WAY_RING);

	for (; request->attempts.pending < count; request->attempts.pending++)
		*attempt_entry(driver) = *first;
}

/* An error ends the round. */
void accept_stream_event(struct uring_driver *driver, const struct ring_event *event,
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

/* ---- Bytes ---- */

/* The receive that reaches a multishot request's limit may pass it by a buffer. */
#define MULTISHOT_LIMIT (RINGPOOL_MAX_HELD_BYTES - RINGPOOL_BUFFER_SIZE)

static bool has_buffers(struct uring_driver *driver)
{
	return (driver->buffers || buffers_open(&driver->buffers, &driver->ring) == 0) &&
	       buffers_refill(driver->buffers, &driver->base.spares);
}

/* A multishot receive on a Unix socket can miss an end of file that comes with the last bytes, and
 * one that takes messages cannot be bounded by their size. Those go one at a time. */
void recv_stream_start(struct uring_driver *driver, struct request *request)
{
	const int err = stream_learn_type(request);

	if (unlikely(err)) {
		aside_settle(&driver->base.aside, request, err);
		return;
	}
	if (unlikely(!has_buffers(driver))) {
		aside_postpone(&driver->base.aside, request);
		return;
	}

	const bool once =
		driver->lacks_multishot_limit || request_knows(request, LEARNED_ONE_AT_A_TIME);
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

void recv_stream_event(struct uring_driver *driver, const struct ring_event *event,
		       struct completion *completion)
{
	if (!(event->flags & IORING_CQE_F_BUFFER))
		return;

	struct item *const item = buffers_take(driver->buffers, event);

	completion->request->attempts.misses = 0;
	if (likely(event->result > 0 && event->result <= RINGPOOL_BUFFER_SIZE))
		completion->item = item;
	else
		items_give(&driver->base.spares, item);
	buffers_refill(driver->buffers, &driver->base.spares);
}

enum verdict recv_stream_finish(struct driver *driver, struct request *request, int32_t *result)
{
	if (*result == -ENOBUFS)
		return REQUEST_AGAIN;
	if (*result == -EINVAL && request->attempts.way == WAY_MULTISHOT) {
		uring_of(driver)->lacks_multishot_limit = true;
		return REQUEST_AGAIN;
	}
	return receive_stream_finish(driver, request, result);
}

/* ---- Datagrams: one try at a time, so that a socket that waits holds no buffer ---- */

void datagram_stream_start(struct uring_driver *driver, struct request *request)
{
	struct msghdr *const header = datagram_stream_prepare(&driver->base, request);

	if (unlikely(!header))
		return;

	struct io_uring_sqe *const sqe = attempt_entry(driver);

	io_uring_prep_recvmsg(sqe, request->op.fd, header, MSG_DONTWAIT);
	attempt_push(driver, request, sqe, WAY_RING);
}

void datagram_stream_event(struct uring_driver *driver, const struct ring_event *event,
			   struct completion *completion)
{
	attempt_keep_result(completion->request,
			    datagram_stream_received(&driver->base, completion, event->result));
}
