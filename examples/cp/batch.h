/*
 * Copying files, a batch at a time. Each task worker has a batch of its own.
 *
 * The worker opens and publishes with plain system calls: on a ring each of those would go to a
 * kernel thread and back. The data goes through a ring, and the whole batch shares that trip.
 */
#ifndef CP_BATCH_H
#define CP_BATCH_H

#include "path.h"

#define BATCH_MAX_FILES 32
#define BATCH_FDS_PER_FILE 3

/* Says how many files a batch holds, up to BATCH_MAX_FILES. Call it before any other. */
void batch_configure(unsigned files);

/*
 * Begins to copy the contents of `source`, whose S_IFMT bits are `type`. `vacant` says that nothing
 * is in the target's place. Its directory must stay open until batch_flush().
 */
void batch_add(struct ringpool *pool, const struct place *source, mode_t type,
	       const struct place *target, bool vacant);

/* Finishes this thread's copies, and reports on each. */
void batch_flush(void);

/* Frees this thread's batch. */
void batch_free(void);

#endif
