/* Cancels of requests that are in the ring. They go a few with each submit, which is about as many
 * as the kernel completes in one. Otherwise those that it has found would pile up in the chains
 * that it searches (driver/uring/tag.h), and keep all other completions waiting. */
#include "driver/uring/uring.h"

#define CANCELS_AT_ONCE 16

void cancels_init(struct cancels *cancels)
{
	list_init(&cancels->wanted);
	list_init(&cancels->sent);
}

void cancels_add(struct cancels *cancels, struct request *request)
{
	if (request->attempts.cancelled)
		return;
	request->attempts.cancelled = true;
	list_append(&cancels->wanted, &request->link);
	cancels->count++;
}

void cancels_remove(struct cancels *cancels, struct request *request)
{
	list_remove(&request->link);
	cancels->count--;
}

void cancels_send(struct cancels *cancels, struct ring *ring)
{
	if (list_is_empty(&cancels->wanted)) {
		if (!deadline_passed(cancels->again_at))
			return;
		list_splice(&cancels->wanted, &cancels->sent);
	}
	if (list_is_empty(&cancels->sent))
		cancels->again_at = deadline_after(CANCEL_AGAIN);
	for (unsigned n = 0; n < CANCELS_AT_ONCE && !list_is_empty(&cancels->wanted); n++) {
		struct request *const request = request_first(&cancels->wanted);

		if (!ring_cancel(ring, tag_of(request), request->attempts.pending > 1))
			return;
		list_remove(&request->link);
		list_append(&cancels->sent, &request->link);
	}
	ring->may_have_more = true;
}
