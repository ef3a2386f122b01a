/* Attempts that are made beside a driver's ring or epoll set: by a helper, or at once. */
#pragma once

#include "driver/helper_queue.h"

/* What a helper does with a request. Each driver has its own. */
struct aside_calls {
	int32_t (*plain)(const struct request *request); /* nothing interrupts it */
	/* Only a peer ends it, or a cancel, which sets `interrupted` and rings the helper. */
	int32_t (*cancellable)(const struct request *request, struct helper *helper);
};

struct aside {
	uint32_t count;    /* of requests that are here, or with a helper */
	struct list ended; /* to be reaped */
	bool goes_first;   /* this list and the driver's own take turns */
	bool may_block;    /* the driver's thread makes plain calls itself */

	const struct aside_calls *calls;
	struct helpers *helpers; /* NULL for a driver that only sleeps */
	struct helper_results results;
	struct helper_queue quick, disk, peers;
	struct list quick_batch; /* for the next submit */
	uint32_t quick_batch_size;
	uint64_t watch_at; /* NEVER while no quick call waits */
};

static inline bool is_aside(const struct request *request)
{
	return request->attempts.way >= WAY_SETTLED;
}

void aside_init(struct aside *aside, const struct aside_calls *calls, struct helpers *helpers,
		struct bell *bell) SYMBOL(aside_init);
void aside_destroy(struct aside *aside) SYMBOL(aside_destroy);

/* Ends the attempt with a result that the caller has already. */
void aside_settle(struct aside *aside, struct request *request, int32_t result)
	SYMBOL(aside_settle);

/* Ends the attempt before it began, so that the request rests and starts again. */
void aside_postpone(struct aside *aside, struct request *request) SYMBOL(aside_postpone);

/* Has a helper make the plain call, unless this thread may block. */
void aside_call_plainly(struct aside *aside, struct request *request, enum way way)
	SYMBOL(aside_call_plainly);

/* Has a helper make the cancellable call: WAY_PEER_HELPER or WAY_IN_ORDER. */
void aside_call_cancellably(struct aside *aside, struct request *request, enum way way)
	SYMBOL(aside_call_cancellably);

void aside_cancel(struct aside *aside, struct request *request) SYMBOL(aside_cancel);
unsigned aside_backlog(const struct aside *aside) SYMBOL(aside_backlog);

/* Returns when to call it again at the latest. */
uint64_t aside_submit(struct aside *aside) SYMBOL(aside_submit);

/* Takes a request that has its `result`, or NULL. */
struct request *aside_reap(struct aside *aside) SYMBOL(aside_reap);
