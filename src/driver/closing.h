/* How long a close may take depends on what it closes. */
#pragma once

#include "driver/attempt.h"

/* The helper that a close needs: WAY_PEER_HELPER or WAY_DISK_HELPER if it may take long,
 * WAY_QUICK_HELPER for any other file, since its file system may ask a server, or else WAY_SETTLED.
 */
enum way way_to_close(struct driver *driver, int fd) SYMBOL(way_to_close);
