/* The seam's calls, and what all families share of an attempt's end. */
#include "driver/splice.h"
#include "driver/streams.h"
#include "driver/uring/buffers.h"
#include "driver/uring/uring.h"

#include <sys/timerfd.h>

/* Without `start`, its plain form goes into the ring. Without `finish`, any result is the last. */
static const struct family {
	start_fn *start;
	finish_fn *finish;
	event_fn *event;
} families[OP_NAMES] = {
	[OP_READ] = {read_write_start, read_write_finish, NULL},
	[OP_WRITE] = {read_write_start, read_write_finish, NULL},
	[OP_READV] = {read_write_start, read_write_finish, NULL},
	[OP_WRITEV] = {read_write_start, read_write_finish, NULL},
	[OP_SPLICE] = {splice_start, splice_finish, NULL},
	[OP_ACCEPT] = {NULL, accept_finish, NULL},
	[OP_CONNECT] = {connect_start, NULL, NULL},
	[OP_RECV] = {socket_start, socket_finish, NULL},
	[OP_SEND] = {socket_start, socket_finish, NULL},
	[OP_SEND_ZC] = {socket_start, send_zc_finish, NULL},
	[OP_RECVMSG] = {socket_start, socket_finish, NULL},
	[OP_SENDMSG] = {socket_start, socket_finish, NULL},
	[OP_POLL] = {readiness_start, readiness_finish, NULL},
	[OP_OPENAT] = {open_start, open_finish, NULL},
	[OP_OPENAT2] = {open_start, open_finish, NULL},
	[OP_CLOSE] = {close_start, NULL, NULL},
	[OP_FSYNC] = {sync_start, NULL, NULL},
	[OP_FDATASYNC] = {sync_start, NULL, NULL},
	[OP_FALLOCATE] = {sync_start, NULL, NULL},
	[OP_ACCEPT_STREAM] = {accept_stream_start, accept_stream_finish, accept_stream_event},
	[OP_RECV_STREAM] = {recv_stream_start, recv_stream_finish, recv_stream_event},
	[OP_DATAGRAM_STREAM] = {datagram_stream_start, datagram_stream_finish,
				datagram_stream_event},
};

static const struct family waiting = {readiness_start, readiness_finish, NULL};

static ALWAYS_INLINE const struct family *family_of(const struct request *request)
{
	return unlikely(request->attempts.waits) ? &waiting : &families[request->op.name];
}

static uint32_t header_count(enum driver_use use)
{
	return use == DRIVER_FOR_HOMES ? RING_MAX_SUBMISSIONS : 1;
}

size_t uring_size(enum driver_use use)
{
	return sizeof(struct uring_driver) + header_count(use) * sizeof(struct msghdr);
}

int uring_open(struct driver *base, enum driver_use use, struct bell *bell)
{
	struct uring_driver *const driver = uring_of(base);

	driver->header_count = header_count(use);
	cancels_init(&driver->cancels);
	return ring_open(&driver->ring, use == DRIVER_FOR_HOMES ? RING_FOR_HOMES : RING_FOR_TASKS,
			 bell);
}

void uring_close(struct driver *base)
{
	struct uring_driver *const driver = uring_of(base);

	ring_close(&driver->ring);
	if (driver->buffers)
		buffers_close(driver->buffers);
}

uint64_t uring_features(struct driver *base)
{
	return ring_features(&uring_of(base)->ring);
}

ALWAYS_INLINE bool uring_start(struct driver *base, struct request *request)
{
	struct uring_driver *const driver = uring_of(base);
	const struct family *const family = family_of(request);

	if (unlikely(!ring_reserve(&driver->ring)))
		return false;
	request->descriptor = NULL;
	if (family->start)
		family->start(driver, request);
	else
		attempt_plainly(driver, request, usual_way(request));
	return true;
}

void uring_cancel(struct driver *base, struct request *request)
{
	cancels_add(&uring_of(base)->cancels, request);
}

static ALWAYS_INLINE bool has_side_work(const struct uring_driver *driver)
{
	return unlikely(driver->base.aside.count | driver->cancels.count);
}

/* Hands calls to the helpers and queues cancels. Returns when to come back at the latest. */
NOINLINE static uint64_t submit_side_work(struct uring_driver *driver)
{
	const uint64_t next = aside_submit(&driver->base.aside);

	if (!driver->cancels.count)
		return next;
	cancels_send(&driver->cancels, &driver->ring);
	return min_u64(next, driver->cancels.again_at);
}

ALWAYS_INLINE unsigned uring_backlog(const struct driver *base)
{
	const struct uring_driver *const driver = uring_of(base);
	unsigned backlog = ring_backlog(&driver->ring);

	if (has_side_work(driver))
		backlog += aside_backlog(&driver->base.aside) +
			   !list_is_empty(&driver->cancels.wanted);
	return backlog;
}

ALWAYS_INLINE bool uring_submit(struct driver *base)
{
	struct uring_driver *const driver = uring_of(base);

	if (has_side_work(driver))
		submit_side_work(driver);
	return ring_submit(&driver->ring);
}

void uring_flush(struct driver *base)
{
	struct uring_driver *const driver = uring_of(base);

	if (has_side_work(driver))
		submit_side_work(driver);
	ring_flush(&driver->ring);
}

void uring_sleep(struct driver *base, uint64_t deadline, const struct sleep_condition *unless)
{
	struct uring_driver *const driver = uring_of(base);

	if (has_side_work(driver)) {
		deadline = min_u64(deadline, submit_side_work(driver));
		/* A helper does not ring for each result while its queue is watched. The watch may
		 * just have ended, so only now is it safe to look for results. */
		if (uring_backlog(base))
			deadline = 0;
	}
	ring_sleep(&driver->ring, deadline, unless);
}

void uring_pause(struct driver *base, uint64_t deadline)
{
	struct uring_driver *const driver = uring_of(base);

	ring_pause(&driver->ring, deadline);
}

/* The kernel cancels a request for which it cannot start a thread. Only a timerfd, after the clock
 * was set, and some raw requests give that error themselves. */
static bool found_no_thread(const struct op *op)
{
	struct itimerspec timer;

	return op->name != OP_SQE && timerfd_gettime(op->fd, &timer) != 0;
}

NOINLINE static enum verdict after_transient_error(struct request *request, int32_t err)
{
	if (err == -ECANCELED && !request->attempts.cancelled && found_no_thread(&request->op))
		return retry_later(request);
	return attempt_after_error(request, err);
}

static ALWAYS_INLINE void end_attempt(struct uring_driver *driver, struct completion *completion,
				      int32_t result)
{
	struct request *const request = completion->request;
	const struct family *const family = family_of(request);
	enum verdict verdict =
		unlikely(result < 0) ? after_transient_error(request, result) : REQUEST_DONE;

	if (unlikely(request->attempts.cancelled) && !is_aside(request))
		cancels_remove(&driver->cancels, request);
	attempt_let_go(&driver->base, request);
	if (unlikely(driver->ring.valgrind) && result >= 0 && family != &waiting)
		op_mark_output(&request->op, request->done + (uint32_t)result);
	if (verdict == REQUEST_DONE && family->finish)
		verdict = family->finish(&driver->base, request, &result);
	attempt_conclude(completion, verdict, result);
}

/* An event that may not be its attempt's only one. */
NOINLINE static void take_one_of_several(struct uring_driver *driver,
					 const struct ring_event *event,
					 struct completion *completion)
{
	struct request *const request = completion->request;
	const struct family *const family = family_of(request);
	const bool more = event->flags & IORING_CQE_F_MORE;

	completion->verdict = REQUEST_GOES_ON;
	if (family->event) {
		family->event(driver, event, completion);
	} else if (more && request->attempts.way == WAY_WATCH) {
		readiness_event(driver, request, event->result);
	} else if (more) {
		/* A zero-copy send has its result. The next event says that the buffer is free. */
		attempt_keep_result(request, event->result);
		completion->verdict = REQUEST_LINGERS;
	}
	if (!more && !--request->attempts.pending)
		end_attempt(driver, completion,
			    request->attempts.has_result ? request->result : event->result);
}

static ALWAYS_INLINE bool reap_ring(struct uring_driver *driver, struct completion *completion)
{
	struct ring_event event;

	if (!ring_reap(&driver->ring, &event))
		return false;

	struct request *const request = tagged_request(event.tag);

	*completion = (struct completion){.request = request, .connection = -1};
	if ((event.flags & IORING_CQE_F_MORE) || request->attempts.has_result ||
	    families[request->op.name].event)
		take_one_of_several(driver, &event, completion);
	else
		end_attempt(driver, completion, event.result);
	return true;
}

static bool reap_aside(struct uring_driver *driver, struct completion *completion)
{
	struct request *const request = aside_reap(&driver->base.aside);

	if (!request)
		return false;
	*completion = (struct completion){.request = request, .connection = -1};
	end_attempt(driver, completion, request->result);
	return true;
}

NOINLINE static bool reap_in_turn(struct uring_driver *driver, struct completion *completion)
{
	driver->base.aside.goes_first = !driver->base.aside.goes_first;
	return (driver->base.aside.goes_first && reap_aside(driver, completion)) ||
	       reap_ring(driver, completion) || reap_aside(driver, completion);
}

ALWAYS_INLINE bool uring_reap(struct driver *base, struct completion *completion)
{
	struct uring_driver *const driver = uring_of(base);

	return unlikely(driver->base.aside.count) ? reap_in_turn(driver, completion)
						  : reap_ring(driver, completion);
}
