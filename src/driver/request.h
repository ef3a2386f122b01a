/* A request: an operation on its way through a driver. It may take several attempts, such as a call
 * that would block, a wait for readiness, and the call again. */
#pragma once

#include "driver/op.h"
#include "os/list.h"

#include <poll.h>

struct descriptor;
struct watch;

/* How an attempt is made. */
enum way {
	/* in a ring */
	WAY_RING,
	WAY_TRY,           /* with RWF_NOWAIT */
	WAY_KERNEL_THREAD, /* with IOSQE_ASYNC */
	WAY_SOCKET,        /* a read or a write as a receive or a send */
	WAY_MULTISHOT,
	WAY_WATCH, /* a multishot poll */

	/* in an epoll set */
	WAY_EPOLL,

	/* beside either: driver/aside.h */
	WAY_SETTLED,   /* it had its result at once */
	WAY_POSTPONED, /* it could not start */
	WAY_QUICK_HELPER,
	WAY_DISK_HELPER,
	WAY_PEER_HELPER,
	WAY_IN_ORDER, /* its descriptor's own queue */
};

/* What a completion says of its request. */
enum verdict {
	REQUEST_DONE,  /* it has its result */
	REQUEST_AGAIN, /* this attempt is over: start it again, or give it up */
	REQUEST_LATER, /* the same, after a rest, since the kernel cannot wait for what it lacks */
	REQUEST_GOES_ON, /* this attempt is not over */
	REQUEST_LINGERS, /* nor is this one, but it has no more use for its descriptor */
};

/* One of a stream's results. It is a heap block of its own. */
struct item {
	struct item *next;
	int32_t result; /* a connection, or a number of bytes */
	enum item_type {
		ITEM_CONNECTION,
		ITEM_BYTES, /* with room for RINGPOOL_BUFFER_SIZE */
		ITEM_DATAGRAM,
	} type;
	alignas(max_align_t) char bytes[];
};

#define MAX_DATAGRAM 65536

/* The `bytes` of an ITEM_DATAGRAM. */
struct datagram {
	struct msghdr header;
	struct iovec segment;
	struct sockaddr_storage from;
	char bytes[MAX_DATAGRAM];
};

static inline struct datagram *item_datagram(struct item *item)
{
	return (struct datagram *)item->bytes;
}

/* What a driver remembers from one attempt to the next. All zero at first. */
struct attempts {
	/* of the present attempt */
	uint8_t way;     /* enum way */
	uint8_t waits;   /* enum readiness: it only waits for that */
	uint8_t pending; /* how many last completions the kernel owes */
	bool cancelled;  /* the driver was told to, or needs to, end it early */
	bool has_result; /* and waits only for the kernel to let go */

	uint16_t learned; /* bits: enum lesson */
	uint8_t misses;   /* attempts in a row that got nowhere */
};

struct request {
	struct op op;
	uint64_t done; /* bytes moved so far */
	struct attempts attempts;
	bool whole;   /* RINGPOOL_WAITALL */
	bool offload; /* RINGPOOL_OFFLOAD */

	/* The rest is the driver's, and needs no first value. */
	uint8_t bucket;           /* part of the name that the kernel knows it by */
	uint8_t helper;           /* the one that makes the call: see driver/helper_queue.h */
	_Atomic bool interrupted; /* which is to give up */
	uint8_t name_size;        /* a recvmsg: the room that its caller gave for an address... */
	int32_t result;
	union {
		uint32_t control_size; /* ...and for control data */
		uint32_t clipped_len;  /* a splice: what this attempt may move; 0 for all */
		uint32_t taken;        /* a receive stream: the bytes of this attempt so far */
	};
	union {
		struct descriptor *descriptor; /* what is known of `fd`, or NULL */
		struct item *item;             /* a stream: where this attempt puts it */
		struct watch *watch;           /* WAY_EPOLL: what it waits with */
	};
	struct list link;
};

enum readiness {
	READINESS_NONE,
	READINESS_OF_FD,
	READINESS_OF_SOURCE, /* a splice has two ends */
};

/* What earlier attempts have shown. */
enum lesson {
	/* of the descriptor */
	LEARNED_BYTE_STREAM = 1 << 0,   /* it has no message boundaries */
	LEARNED_MESSAGES = 1 << 1,      /* it has */
	LEARNED_NO_TRYING = 1 << 2,     /* it does not offer RWF_NOWAIT */
	LEARNED_NO_WAITING = 1 << 3,    /* the usual way gave -EAGAIN, and did not wait */
	LEARNED_NO_OFFSET = 1 << 4,     /* it takes no other offset than the first */
	LEARNED_NO_ZERO_COPY = 1 << 5,  /* a send on it must copy */
	LEARNED_ONE_AT_A_TIME = 1 << 6, /* a stream on it must receive once at a time */
	LEARNED_FALSE_WAKE = 1 << 7,    /* a poll of it ends for an event that was not asked for */

	/* of the call */
	LEARNED_TRY_FAILS = 1 << 8,       /* with RWF_NOWAIT it did not get to its end */
	LEARNED_LAST_PEEK = 1 << 9,       /* no more bytes need be waited for */
	LEARNED_NO_HELPER = 1 << 10,      /* no helper can make it */
	LEARNED_WAITS_FOR_PEER = 1 << 11, /* it cannot be tried: a FIFO's open, say */
	LEARNED_VALID_SPLICE = 1 << 12,   /* its arguments will not be refused */
	LEARNED_NEEDS_BOTH = 1 << 13,     /* a splice: a hang-up at one end does not decide it */
	LEARNED_CONNECTING = 1 << 14,     /* a connect: it has begun */
};

static inline void request_init(struct request *request, bool whole, bool offload)
{
	request->done = 0;
	request->attempts = (struct attempts){0};
	request->whole = whole;
	request->offload = offload;
}

static inline bool request_knows(const struct request *request, unsigned lessons)
{
	return request->attempts.learned & lessons;
}

/* Returns REQUEST_AGAIN, since what was learned is for the next attempt. */
static inline enum verdict request_learn(struct request *request, unsigned lessons)
{
	request->attempts.learned |= (uint16_t)lessons;
	return REQUEST_AGAIN;
}

/* Of a request that waits for readiness: the descriptor, and poll(2)'s events. */
static inline int request_awaited_fd(const struct request *request)
{
	return request->attempts.waits == READINESS_OF_SOURCE ? request->op.other_fd
							      : request->op.fd;
}

static inline uint32_t request_awaited_events(const struct request *request)
{
	const struct op *const op = &request->op;

	if (op->name == OP_POLL)
		return op->flags;
	return request->attempts.waits == READINESS_OF_SOURCE || op_is(op, OP_IN) ? POLLIN
										  : POLLOUT;
}

/* Of a list that is not empty. */
static inline struct request *request_first(const struct list *list)
{
	return container_of(list->next, struct request, link);
}

static inline struct request *request_pop(struct list *list)
{
	struct list *const link = list_pop(list);

	return link ? container_of(link, struct request, link) : NULL;
}

struct completion {
	struct request *request;
	enum verdict verdict;
	int64_t result;    /* of REQUEST_DONE. With REQUEST_LATER, how long to rest, in ns. */
	struct item *item; /* that a stream has received, or NULL */
	int connection;    /* that a stream has accepted, or -1 */
};
