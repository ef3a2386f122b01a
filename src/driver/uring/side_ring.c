/* A call that waits for as long as a peer likes, such as a write to a terminal or a FIFO's open.
 *
 * A home's ring would make it on the home, or on one of the few kernel threads that quick calls
 * need too. And a plain system call can be interrupted only by a signal with a handler. So a helper
 * makes it through a ring of its own, where it can be cancelled.
 *
 * Some kernels make the call on the helper itself, in spite of IOSQE_ASYNC. So this ring, unlike a
 * home's, lets a completion interrupt its thread as a signal would, and the bell's poll is one. */
#include "driver/uring/uring.h"

#include <stdlib.h>

static void close_side_ring(void *ring)
{
	ring_close(ring);
	free(ring);
}

static struct ring *side_ring_of(struct helper *helper)
{
	if (helper->driver_data)
		return helper->driver_data;

	struct ring *const ring = malloc(sizeof(*ring));

	if (!ring || ring_open(ring, RING_FOR_HELPERS, &helper->bell)) {
		free(ring);
		return NULL;
	}
	helper->driver_data = ring;
	helper->free_driver_data = close_side_ring;
	return ring;
}

static int32_t side_ring_call(const struct request *request, struct helper *helper)
{
	struct ring *const ring = side_ring_of(helper);
	const uint64_t tag = (uintptr_t)request;

	if (!ring || !ring_reserve(ring))
		return CALL_NO_HELPER;

	struct io_uring_sqe *const sqe = ring_entry(ring);
	struct ring_event event;

	entry_prepare(sqe, request);
	io_uring_sqe_set_flags(sqe, IOSQE_ASYNC);
	io_uring_sqe_set_data64(sqe, tag);
	for (uint64_t cancel_at = NEVER; !ring_reap(ring, &event);) {
		bell_take(&helper->bell);
		if (cancel_at == NEVER ? atomic_load(&request->interrupted)
				       : deadline_passed(cancel_at)) {
			ring_cancel(ring, tag, false);
			cancel_at = deadline_after(CANCEL_AGAIN);
		}
		ring_sleep(ring, cancel_at, NULL);
	}
	return event.result;
}

const struct aside_calls *uring_aside_calls(void)
{
	static const struct aside_calls calls = {call_make, side_ring_call};

	return &calls;
}

/* A task has a ring and kernel threads to itself already. */
void side_ring_start(struct uring_driver *driver, struct request *request, enum way way)
{
	if (driver->base.aside.may_block || request_knows(request, LEARNED_NO_HELPER))
		attempt_plainly(driver, request, WAY_KERNEL_THREAD);
	else
		aside_call_cancellably(&driver->base.aside, request, way);
}
