/* The seam's calls, and what all families share of an attempt's end. */
#include "driver/retry.h"
#include "driver/uring/buffers.h"
#include "driver/uring/uring.h"

#include <stdlib.h>
#include <sys/timerfd.h>

#define KERNEL_ERESTARTSYS 512 /* what an interrupted kernel thread may give for EINTR */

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
	[OP_SEND_ZC] = {socket_start, socket_finish, NULL},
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

int driver_open(struct driver **out, enum driver_use use, struct bell *bell,
		struct helpers *helpers)
{
	const bool for_home = use == DRIVER_FOR_HOMES;
	const uint32_t headers = for_home ? RING_MAX_SUBMISSIONS : 1;
	struct driver *const driver = calloc(1, sizeof(*driver) + headers * sizeof(struct msghdr));

	if (!driver)
		return -ENOMEM;

	const int err = ring_open(&driver->ring, for_home ? RING_FOR_HOMES : RING_FOR_TASKS, bell);

	if (err) {
		free(driver);
		return err;
	}
	driver->header_count = headers;
	cancels_init(&driver->cancels);
	aside_init(&driver->aside, for_home ? helpers : NULL, bell);
	*out = driver;
	return 0;
}

void driver_close(struct driver *driver)
{
	aside_destroy(&driver->aside);
	known_destroy(&driver->known);
	ring_close(&driver->ring);
	if (driver->buffers)
		buffers_close(driver->buffers);
	free(driver->spare_datagram);
	free(driver);
}

uint64_t driver_features(struct driver *driver)
{
	return ring_features(&driver->ring);
}

ALWAYS_INLINE bool driver_start(struct driver *driver, struct request *request)
{
	const struct family *const family = family_of(request);

	if (unlikely(!ring_reserve(&driver->ring, 1)))
		return false;
	request->descriptor = NULL;
	if (family->start)
		family->start(driver, request);
	else
		attempt_plainly(driver, request, usual_way(request));
	return true;
}

void driver_cancel(struct driver *driver, struct request *request)
{
	if (is_in_ring(request))
		cancels_add(&driver->cancels, request);
	else
		aside_cancel(&driver->aside, request);
}

static ALWAYS_INLINE bool has_side_work(const struct driver *driver)
{
	return unlikely(driver->aside.count | driver->cancels.count);
}

/* Hands calls to the helpers and queues cancels. Returns when to come back at the latest. */
NOINLINE static uint64_t submit_side_work(struct driver *driver)
{
	const uint64_t next = aside_submit(&driver->aside);

	if (!driver->cancels.count)
		return next;
	cancels_send(&driver->cancels, &driver->ring);
	return min_u64(next, driver->cancels.again_at);
}

ALWAYS_INLINE unsigned driver_backlog(const struct driver *driver)
{
	unsigned backlog = ring_backlog(&driver->ring);

	if (has_side_work(driver))
		backlog += aside_backlog(&driver->aside) + !list_is_empty(&driver->cancels.wanted);
	return backlog;
}

ALWAYS_INLINE bool driver_submit(struct driver *driver)
{
	if (has_side_work(driver))
		submit_side_work(driver);
	return ring_submit(&driver->ring);
}

void driver_flush(struct driver *driver)
{
	if (has_side_work(driver))
		submit_side_work(driver);
	ring_flush(&driver->ring);
}

void driver_sleep(struct driver *driver, uint64_t deadline, const struct sleep_condition *unless)
{
	if (has_side_work(driver)) {
		deadline = min_u64(deadline, submit_side_work(driver));
		/* A helper does not ring for each result while its queue is watched. The watch may
		 * just have ended, so only now is it safe to look for results. */
		if (driver_backlog(driver))
			deadline = 0;
	}
	ring_sleep(&driver->ring, deadline, unless);
}

void driver_pause(struct driver *driver, uint64_t deadline)
{
	ring_pause(&driver->ring, deadline);
}

/* The kernel cancels a request for which it cannot start a thread. Only a timerfd, after the clock
 * was set, and some raw requests give that error themselves. */
static bool found_no_thread(const struct op *op)
{
	struct itimerspec timer;

	return op->name != OP_SQE && timerfd_gettime(op->fd, &timer) != 0;
}

/* For errors that say nothing about the operation. REQUEST_DONE for any other. */
NOINLINE static enum verdict after_transient_error(struct request *request, int32_t err)
{
	if (request->attempts.way == WAY_POSTPONED)
		return retry_later(request);
	if (err == CALL_NO_HELPER)
		return request_learn(request, LEARNED_NO_HELPER);
	if (err == -ECANCELED && request->attempts.cancelled)
		return REQUEST_AGAIN;
	if (err == -ECANCELED && found_no_thread(&request->op))
		return retry_later(request);
	/* Stopping the process interrupts its kernel threads. A close has happened all the same. */
	if ((err == -EINTR || err == -KERNEL_ERESTARTSYS) && request->op.name != OP_CLOSE)
		return REQUEST_AGAIN;
	return REQUEST_DONE;
}

/* An error after a part has moved is hidden, as the system call would, but from RINGPOOL_WAITALL.
 */
static ALWAYS_INLINE int64_t final_result(const struct request *request, int32_t result)
{
	const bool gives_count = request->done && (result >= 0 || !request->whole);

	return gives_count ? (int64_t)request->done : result;
}

static ALWAYS_INLINE void end_attempt(struct driver *driver, struct completion *completion,
				      int32_t result)
{
	struct request *const request = completion->request;
	const struct family *const family = family_of(request);
	enum verdict verdict =
		unlikely(result < 0) ? after_transient_error(request, result) : REQUEST_DONE;

	if (unlikely(request->attempts.cancelled) && is_in_ring(request))
		cancels_remove(&driver->cancels, request);
	request->attempts.cancelled = request->attempts.has_result = false;
	if (request->descriptor)
		known_release(&driver->known, request->descriptor);
	if (unlikely(driver->ring.valgrind) && result >= 0 && family != &waiting)
		op_mark_output(&request->op, request->done + (uint32_t)result);
	if (verdict == REQUEST_DONE && family->finish)
		verdict = family->finish(driver, request, &result);
	completion->verdict = verdict;
	completion->result = unlikely(verdict == REQUEST_LATER) ? (int64_t)retry_rest_ns(request)
								: final_result(request, result);
}

/* An event that may not be its attempt's only one. */
NOINLINE static void take_one_of_several(struct driver *driver, const struct ring_event *event,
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

static ALWAYS_INLINE bool reap_ring(struct driver *driver, struct completion *completion)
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

static bool reap_aside(struct driver *driver, struct completion *completion)
{
	struct request *const request = aside_reap(&driver->aside);

	if (!request)
		return false;
	*completion = (struct completion){.request = request, .connection = -1};
	end_attempt(driver, completion, request->result);
	return true;
}

NOINLINE static bool reap_in_turn(struct driver *driver, struct completion *completion)
{
	driver->aside.goes_first = !driver->aside.goes_first;
	return (driver->aside.goes_first && reap_aside(driver, completion)) ||
	       reap_ring(driver, completion) || reap_aside(driver, completion);
}

ALWAYS_INLINE bool driver_reap(struct driver *driver, struct completion *completion)
{
	return unlikely(driver->aside.count) ? reap_in_turn(driver, completion)
					     : reap_ring(driver, completion);
}
