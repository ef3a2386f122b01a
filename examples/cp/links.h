/*
 * Preserving hard links.
 *
 * A table has a record for each source with several names. One worker at a time may claim a record.
 * If it tells of a finished copy, the worker links to that. If not, because this is the first name
 * or the others failed or were skipped, the worker makes the copy, and holds the claim until then.
 *
 * A worker finishes its own copies before it waits for a claim, so no two wait for each other.
 */
#ifndef CP_LINKS_H
#define CP_LINKS_H

#include "path.h"

struct link_record;

/*
 * Links `target` to an earlier copy of `source`. Returns true if that leaves nothing to do.
 * Otherwise the caller makes a copy, and then passes `*claim`, which may be NULL, to
 * links_release(). `finish_own` must release all the claims that the calling thread has.
 */
bool links_share(const struct place *source, const struct stat *info, const struct place *target,
		 void (*finish_own)(void), struct link_record **claim);

/* Ends a claim. `path` is the copy's, or NULL if there is none to link to. */
void links_release(struct link_record *claim, const char *path);

/* Frees the table, once all copies are done. */
void links_free(void);

#endif
