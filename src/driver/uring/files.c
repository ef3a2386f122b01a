/* Opens, closes, syncs and splices: calls that are quick or take very long, depending on what they
 * meet. A ring's few kernel threads are left to the quick ones. */
#include "driver/closing.h"
#include "driver/splice.h"
#include "driver/uring/uring.h"

void open_start(struct uring_driver *driver, struct request *request)
{
	if (request_knows(request, LEARNED_WAITS_FOR_PEER))
		side_ring_start(driver, request, WAY_PEER_HELPER);
	else if (open_waits_for_peer(request))
		aside_call_plainly(&driver->base.aside, request, WAY_QUICK_HELPER);
	else
		attempt_plainly(driver, request, usual_way(request));
}

/* The ring closes on the thread that submits, but for a file whose server it must ask. */
void close_start(struct uring_driver *driver, struct request *request)
{
	const bool has_helper = !request_knows(request, LEARNED_NO_HELPER);
	const enum way way = way_to_close(&driver->base, request->op.fd);

	if (has_helper && (way == WAY_PEER_HELPER || way == WAY_DISK_HELPER)) {
		aside_call_plainly(&driver->base.aside, request, way);
		return;
	}
	announce_close(request->op.fd);
	attempt_plainly(driver, request, has_helper ? usual_way(request) : WAY_RING);
}

void sync_start(struct uring_driver *driver, struct request *request)
{
	aside_call_plainly(&driver->base.aside, request, WAY_DISK_HELPER);
}

/* In the ring, a splice always runs on a kernel thread. */
void splice_start(struct uring_driver *driver, struct request *request)
{
	switch (splice_plan(&driver->base, request)) {
	case SPLICE_AWAITS:
		readiness_start(driver, request);
		break;
	case SPLICE_RESTS:
		aside_postpone(&driver->base.aside, request);
		break;
	case SPLICE_TO_DEVICE:
		side_ring_start(driver, request, WAY_PEER_HELPER);
		break;
	case SPLICE_GOES:
		attempt_plainly(driver, request, WAY_RING);
	}
}
