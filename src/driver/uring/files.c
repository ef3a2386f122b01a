/* Opens, closes and syncs: calls that are quick or take very long, depending on what they meet. A
 * ring's few kernel threads are left to the quick ones. */
#include "driver/uring/uring.h"

#include <fcntl.h>

/* The ring tries an open with O_NONBLOCK, unless it creates, truncates or is offloaded. */
static bool could_wait_for_peer(const struct request *request)
{
	const uint64_t flags = op_open_flags(&request->op);

	return (request->offload || (flags & (O_CREAT | O_TRUNC))) &&
	       !(flags & (O_NONBLOCK | O_EXCL | O_DIRECTORY | O_PATH));
}

void open_start(struct driver *driver, struct request *request)
{
	if (request_knows(request, LEARNED_WAITS_FOR_PEER))
		aside_call_cancellably(driver, request, WAY_PEER_HELPER);
	else if (could_wait_for_peer(request))
		aside_call_plainly(driver, request, WAY_QUICK_HELPER);
	else
		attempt_plainly(driver, request, usual_way(request));
}

/* NOLINTNEXTLINE(readability-non-const-parameter): a finish_fn */
enum verdict open_finish(struct driver *driver, struct request *request, int32_t *result)
{
	(void)driver;
	return *result == CALL_WOULD_WAIT ? request_learn(request, LEARNED_WAITS_FOR_PEER)
					  : REQUEST_DONE;
}

/* False if it is no socket. */
static bool way_to_close_socket(int fd, enum way *way)
{
	struct linger linger;
	socklen_t len = sizeof(linger);

	if (getsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, &len))
		return false;
	if (linger.l_onoff && linger.l_linger)
		*way = WAY_PEER_HELPER;
	return true;
}

/* The ring closes on the thread that submits. But a socket can linger, a terminal drains, a file
 * without a name is freed, and one that was rewritten is flushed. It takes one question to tell
 * which for a socket, and another for the rest, so the one that served last time goes first. */
static enum way way_to_close(struct driver *driver, const struct request *request)
{
	const int fd = request->op.fd;
	enum way way = usual_way(request);

	if (driver->closed_socket && way_to_close_socket(fd, &way))
		return way;

	const struct descriptor_facts facts = descriptor_examine(fd);

	driver->closed_socket = facts.type == TYPE_SOCKET && way_to_close_socket(fd, &way);
	if (is_device(facts.type))
		return WAY_PEER_HELPER;
	if (facts.type == TYPE_FILE && facts.size > MAX_INLINE &&
	    (facts.nameless || descriptor_allows(fd, O_WRONLY)))
		return WAY_DISK_HELPER;
	return way;
}

void close_start(struct driver *driver, struct request *request)
{
	const enum way way = request_knows(request, LEARNED_NO_HELPER)
				     ? WAY_RING
				     : way_to_close(driver, request);

	known_set_hint(&driver->known, request->op.fd, false);
	if (way == WAY_PEER_HELPER || way == WAY_DISK_HELPER) {
		aside_call_plainly(driver, request, way);
		return;
	}
	announce_close(request->op.fd);
	attempt_plainly(driver, request, way);
}

void sync_start(struct driver *driver, struct request *request)
{
	aside_call_plainly(driver, request, WAY_DISK_HELPER);
}
