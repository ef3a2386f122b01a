/* Calls that one driver leaves to the helpers. They start in order, on at most `width` helpers.
 *
 * A queue offers itself to its set while it has calls and room for another helper. A helper stays
 * until the queue is empty, or until a call ends while other offers wait: at a set's cap, the
 * queues take turns. Until a call starts, it can be taken back. */
#pragma once

#include "driver/helpers.h"
#include "driver/request.h"
#include "os/intake.h"

/* Where a driver's calls come back to, each with its `result`. */
struct helper_results {
	struct intake intake;
	struct bell *bell;
};

enum queue_width {
	ONE_AT_A_TIME,
	ALL_AT_ONCE,
	/* One helper while the calls are quick, since waking a thread costs more than such a call.
	 * For the same reason it wakes the driver only once for several results. A call may turn
	 * out slow, so the driver must call helper_queue_watch(). */
	AS_NEEDED,
};

struct helper_queue;

typedef int32_t helper_call_fn(const struct helper_queue *queue, struct request *request,
			       struct helper *helper);

struct helper_queue {
	/* fixed */
	struct helper_set *set;
	struct helper_results *results;
	helper_call_fn *call;
	bool adapts;

	struct lock lock;
	struct list calls;
	uint32_t helpers, width;
	uint32_t stuck;   /* more helpers, whose calls take so long that they no longer count */
	uint32_t stalls;  /* goes up whenever a watch moves all of `helpers` to `stuck` */
	uint32_t trusted; /* how many more calls count as waiting for a device if they are slow */
	bool offered;     /* from before its offer is made until a helper has come */
	bool moved;       /* a call has started since the last watch */
	struct offer offer;
};

void helper_queue_init(struct helper_queue *queue, struct helper_set *set, enum queue_width width,
		       helper_call_fn *call, struct helper_results *results)
	SYMBOL(helper_queue_init);

/* For an empty queue. True if no helper has anything to do with it any more, so it may be freed. */
bool helper_queue_is_unused(struct helper_queue *queue) SYMBOL(helper_queue_is_unused);
void helper_queue_await_unused(struct helper_queue *queue) SYMBOL(helper_queue_await_unused);

/* A request's `helper` while it is queued. From its start on, it is the helper's number. */
#define NO_HELPER UINT8_MAX

/* Appends a request to a list of the driver's own, so that a batch takes the lock once. */
static inline void helper_batch_add(struct list *batch, struct request *request)
{
	request->helper = NO_HELPER;
	store_relaxed(&request->interrupted, false);
	list_append(batch, &request->link);
}

/* Moves the batch's calls to the queue. */
void helper_queue_add(struct helper_queue *queue, struct list *batch) SYMBOL(helper_queue_add);

/* True if the call had not started. Otherwise it sets `interrupted`, and wakes the helper. */
bool helper_queue_take_back(struct helper_queue *queue, struct request *request)
	SYMBOL(helper_queue_take_back);

/* How often a queue that adapts is watched while it has calls. A timer that is due before the
 * kernel's next tick would make each of the driver's sleeps dearer. */
#define WATCH_EVERY (4 * MILLISECOND)

/* Lets more helpers at the queue if those that it has are stuck. False if no call is waiting. */
bool helper_queue_watch(struct helper_queue *queue) SYMBOL(helper_queue_watch);
