/* The io_uring driver's state, and what its files share.
 *
 * Each family of operations (driver/attempt.h) has a file. So each of the kernel's oddities is put
 * right in the file of the family that it concerns. */
#pragma once

#include "driver/attempt.h"
#include "driver/call.h"
#include "driver/uring/ring.h"
#include "driver/uring/tag.h"

struct cancels {
	uint32_t count;
	struct list wanted, sent;
	uint64_t again_at;
};

struct uring_driver {
	struct driver base;
	struct ring ring;
	uint32_t pushed; /* attempts so far */
	struct cancels cancels;

	bool lacks_multishot_limit; /* true before Linux 6.17, once a stream has tried it */
	struct buffers *buffers;    /* from the first receive stream on */

	/* One for each entry of the submission queue. The kernel copies it at the submit. */
	uint32_t headers_used, header_count;
	struct msghdr headers[];
};

static inline struct uring_driver *uring_of(const struct driver *base)
{
	return container_of(base, struct uring_driver, base);
}

/* Takes the entry that driver_start() has reserved. Prepare it, and then call attempt_push(). */
static inline struct io_uring_sqe *attempt_entry(struct uring_driver *driver)
{
	return ring_entry(&driver->ring);
}

static ALWAYS_INLINE void attempt_push(struct uring_driver *driver, struct request *request,
				       struct io_uring_sqe *sqe, enum way way)
{
	request->bucket = (uint8_t)(driver->pushed++ / TAG_RUN);
	request->attempts.way = (uint8_t)way;
	request->attempts.pending = 1;
	io_uring_sqe_set_data64(sqe, tag_of(request));
	if (way == WAY_KERNEL_THREAD || (way == WAY_SOCKET && unlikely(request->offload)))
		sqe->flags |= IOSQE_ASYNC;
}

/* Keeps a result until the attempt's last event. */
static inline void attempt_keep_result(struct request *request, int32_t result)
{
	request->attempts.has_result = true;
	request->result = result;
}

static inline enum way usual_way(const struct request *request)
{
	return unlikely(request->offload) ? WAY_KERNEL_THREAD : WAY_RING;
}

/* ---- entry.c and raw.c ---- */

/* Writes the plain form of a request's next call. */
void entry_prepare(struct io_uring_sqe *sqe, const struct request *request) SYMBOL(entry_prepare);
void entry_prepare_raw(struct io_uring_sqe *sqe, const struct op *op) SYMBOL(entry_prepare_raw);

static ALWAYS_INLINE struct io_uring_sqe *attempt_plainly(struct uring_driver *driver,
							  struct request *request, enum way way)
{
	struct io_uring_sqe *const sqe = attempt_entry(driver);

	entry_prepare(sqe, request);
	attempt_push(driver, request, sqe, way);
	return sqe;
}

/* ---- cancels.c ---- */

void cancels_init(struct cancels *cancels) SYMBOL(cancels_init);
void cancels_add(struct cancels *cancels, struct request *request) SYMBOL(cancels_add);
void cancels_remove(struct cancels *cancels, struct request *request) SYMBOL(cancels_remove);

/* Queues the next few in the ring. */
void cancels_send(struct cancels *cancels, struct ring *ring) SYMBOL(cancels_send);

/* ---- side_ring.c ---- */

/* For a call that only a peer or a cancel ends: WAY_PEER_HELPER or WAY_IN_ORDER. */
void side_ring_start(struct uring_driver *driver, struct request *request, enum way way)
	SYMBOL(side_ring_start);

/* ---- The families ---- */

typedef void start_fn(struct uring_driver *driver, struct request *request);

start_fn readiness_start SYMBOL(readiness_start);
void readiness_await(struct uring_driver *driver, struct request *request, enum readiness readiness)
	SYMBOL(readiness_await);
finish_fn readiness_finish SYMBOL(readiness_finish);
void readiness_event(struct uring_driver *driver, struct request *request, int32_t events)
	SYMBOL(readiness_event);

start_fn read_write_start SYMBOL(read_write_start);
finish_fn read_write_finish SYMBOL(read_write_finish);

start_fn socket_start SYMBOL(socket_start);
finish_fn send_zc_finish SYMBOL(send_zc_finish);
start_fn connect_start SYMBOL(connect_start);
void socket_push_send(struct uring_driver *driver, struct request *request, enum way way)
	SYMBOL(socket_push_send);

start_fn splice_start SYMBOL(splice_start);
start_fn open_start SYMBOL(open_start);
start_fn close_start SYMBOL(close_start);
start_fn sync_start SYMBOL(sync_start);

/* A stream also sees each event, before any `finish`. */
typedef void event_fn(struct uring_driver *driver, const struct ring_event *event,
		      struct completion *completion);

start_fn accept_stream_start SYMBOL(accept_stream_start);
event_fn accept_stream_event SYMBOL(accept_stream_event);

start_fn recv_stream_start SYMBOL(recv_stream_start);
event_fn recv_stream_event SYMBOL(recv_stream_event);
finish_fn recv_stream_finish SYMBOL(recv_stream_finish);

start_fn datagram_stream_start SYMBOL(datagram_stream_start);
event_fn datagram_stream_event SYMBOL(datagram_stream_event);
