/* Directory entries that one system call makes: links of both kinds, pipes, sockets and devices. */
#ifndef CP_ENTRY_H
#define CP_ENTRY_H

#include "path.h"

/* Makes `what` under a name, unless that is taken. Returns 0 or -errno. */
typedef int entry_make_fn(const void *what, int dirfd, const char *name);

/*
 * Makes an entry for `source`, whose status is `info`, and replaces what is in its way in one step.
 * Returns 0 or -errno. -EEXIST says that the old entry must stay, and needs no further message.
 */
int entry_make(entry_make_fn *make, const void *what, const struct place *source,
	       const struct stat *info, const struct place *target);

#endif
