/* The io_uring driver's state, and what its files share.
 *
 * Operations come in families, with a file and two functions each. `start` chooses a way for the
 * next attempt, and `finish` says what its result means. So each of the kernel's oddities is put
 * right in the file of the family that it concerns. */
#pragma once

#include "driver/call.h"
#include "driver/known.h"
#include "driver/uring/ring.h"
#include "driver/uring/tag.h"

/* How an attempt is made. */
enum way {
	/* in the ring */
	WAY_RING,
	WAY_TRY,           /* with RWF_NOWAIT */
	WAY_KERNEL_THREAD, /* with IOSQE_ASYNC */
	WAY_SOCKET,        /* a read or a write as a receive or a send */
	WAY_MULTISHOT,
	WAY_POLL,
	WAY_WATCH, /* a multishot poll */

	/* beside it: driver/uring/aside.c */
	WAY_SETTLED,   /* it had its result at once */
	WAY_POSTPONED, /* it could not start */
	WAY_QUICK_HELPER,
	WAY_DISK_HELPER,
	WAY_PEER_HELPER,
	WAY_IN_ORDER, /* its descriptor's own queue */
};

static inline bool is_in_ring(const struct request *request)
{
	return request->attempts.way < WAY_SETTLED;
}

struct aside {
	uint32_t count;    /* of requests that are here, or with a helper */
	struct list ended; /* to be reaped */
	bool goes_first;   /* this list and the ring take turns */

	struct helpers *helpers; /* NULL if the thread makes such calls itself */
	struct helper_results results;
	struct helper_queue quick, disk, peers;
	struct list quick_batch; /* for the next submit */
	uint32_t quick_batch_size;
	uint64_t watch_at; /* NEVER while no quick call waits */
};

struct cancels {
	uint32_t count;
	struct list wanted, sent;
	uint64_t again_at;
};

struct driver {
	struct ring ring;
	uint32_t pushed; /* attempts so far */
	struct cancels cancels;
	struct aside aside;

	bool lacks_multishot_limit; /* true before Linux 6.17, once a stream has tried it */
	bool closed_socket;         /* whether its last close was of a socket */
	uint32_t unsent_limit;      /* net.ipv4.tcp_notsent_lowat, or 0 until a splice needs it */
	struct buffers *buffers;    /* from the first receive stream on */
	struct item *spare_datagram;
	struct known known;

	/* One for each entry of the submission queue. The kernel copies it at the submit. */
	uint32_t headers_used, header_count;
	struct msghdr headers[];
};

/* A cached transfer is copied inline, at about 1 ms for 1 MiB, while the ring's other jobs wait. */
#define MAX_INLINE (UINT64_C(1) << 20)

/* Takes the entry that driver_start() has reserved. Prepare it, and then call attempt_push(). */
static inline struct io_uring_sqe *attempt_entry(struct driver *driver)
{
	return ring_entry(&driver->ring);
}

static ALWAYS_INLINE void attempt_push(struct driver *driver, struct request *request,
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

static ALWAYS_INLINE struct io_uring_sqe *attempt_plainly(struct driver *driver,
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

/* ---- aside.c and side_ring.c ---- */

void aside_init(struct aside *aside, struct helpers *helpers, struct bell *bell) SYMBOL(aside_init);
void aside_destroy(struct aside *aside) SYMBOL(aside_destroy);

/* Ends the attempt with a result that the caller has already. */
void aside_settle(struct aside *aside, struct request *request, int32_t result)
	SYMBOL(aside_settle);

/* Ends the attempt before it began, so that the request rests and starts again. */
void aside_postpone(struct aside *aside, struct request *request) SYMBOL(aside_postpone);

/* Has a helper make the plain system call, which nothing interrupts. */
void aside_call_plainly(struct driver *driver, struct request *request, enum way way)
	SYMBOL(aside_call_plainly);

/* Has a helper make a call that only a peer or a cancel ends: WAY_PEER_HELPER or WAY_IN_ORDER. */
void aside_call_cancellably(struct driver *driver, struct request *request, enum way way)
	SYMBOL(aside_call_cancellably);

void aside_cancel(struct aside *aside, struct request *request) SYMBOL(aside_cancel);
unsigned aside_backlog(const struct aside *aside) SYMBOL(aside_backlog);

/* Returns when to call it again at the latest. */
uint64_t aside_submit(struct aside *aside) SYMBOL(aside_submit);

/* Takes a request that has its `result`, or NULL. */
struct request *aside_reap(struct aside *aside) SYMBOL(aside_reap);

helper_call_fn side_ring_call SYMBOL(side_ring_call);

/* ---- The families ---- */

typedef void start_fn(struct driver *driver, struct request *request);
typedef enum verdict finish_fn(struct driver *driver, struct request *request, int32_t *result);

start_fn readiness_start SYMBOL(readiness_start);
void readiness_await(struct driver *driver, struct request *request, enum readiness readiness)
	SYMBOL(readiness_await);
finish_fn readiness_finish SYMBOL(readiness_finish);
void readiness_event(struct driver *driver, struct request *request, int32_t events)
	SYMBOL(readiness_event);

start_fn read_write_start SYMBOL(read_write_start);
finish_fn read_write_finish SYMBOL(read_write_finish);

start_fn socket_start SYMBOL(socket_start);
finish_fn socket_finish SYMBOL(socket_finish);
start_fn connect_start SYMBOL(connect_start);
finish_fn accept_finish SYMBOL(accept_finish);
void socket_push_send(struct driver *driver, struct request *request, enum way way)
	SYMBOL(socket_push_send);

start_fn splice_start SYMBOL(splice_start);
finish_fn splice_finish SYMBOL(splice_finish);

start_fn open_start SYMBOL(open_start);
finish_fn open_finish SYMBOL(open_finish);
start_fn close_start SYMBOL(close_start);
start_fn sync_start SYMBOL(sync_start);

/* A stream also sees each event, before any `finish`. */
typedef void event_fn(struct driver *driver, const struct ring_event *event,
		      struct completion *completion);

start_fn accept_stream_start SYMBOL(accept_stream_start);
event_fn accept_stream_event SYMBOL(accept_stream_event);
finish_fn accept_stream_finish SYMBOL(accept_stream_finish);

start_fn recv_stream_start SYMBOL(recv_stream_start);
event_fn recv_stream_event SYMBOL(recv_stream_event);
finish_fn recv_stream_finish SYMBOL(recv_stream_finish);

start_fn datagram_stream_start SYMBOL(datagram_stream_start);
event_fn datagram_stream_event SYMBOL(datagram_stream_event);
finish_fn datagram_stream_finish SYMBOL(datagram_stream_finish);
