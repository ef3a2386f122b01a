#include "driver/closing.h"

#include <fcntl.h>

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

/* A socket can linger, a terminal drains, a file without a name is freed, and one that was
 * rewritten is flushed. It takes one question to tell which for a socket, and another for the rest,
 * so the one that served last time goes first. */
enum way way_to_close(struct driver *driver, int fd)
{
	enum way way = WAY_SETTLED;

	known_set_hint(&driver->known, fd, false);
	if (driver->closed_socket && way_to_close_socket(fd, &way))
		return way;

	const struct descriptor_facts facts = descriptor_examine(fd);

	driver->closed_socket = facts.type == TYPE_SOCKET && way_to_close_socket(fd, &way);
	if (is_device(facts.type))
		return WAY_PEER_HELPER;
	if (facts.type != TYPE_FILE)
		return way;
	return facts.size > MAX_INLINE && (facts.nameless || descriptor_allows(fd, O_WRONLY))
		       ? WAY_DISK_HELPER
		       : WAY_QUICK_HELPER;
}
