/*
 * The work that both host loops hand to a pool: the CRC-32 of each file on the command line.
 *
 * Files are opened and read on a ring, and summed in tasks. Every callback runs in the host's
 * ringpool_inbox_drain(), so the host's state needs no lock.
 */
#ifndef EMBED_CHECKSUM_H
#define EMBED_CHECKSUM_H

#include <ringpool.h>

struct checksums {
	struct ringpool *pool;
	struct ringpool_inbox *inbox;
	char **paths;    /* those not begun, up to a NULL */
	unsigned active; /* files under way; at 0 the host's loop may end */
	int status;      /* for exit() */
};

/* Begins the first few files. Each prints its line as it ends, and makes way for the next. */
void checksums_start(struct checksums *work);

#endif
