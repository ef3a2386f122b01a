/*
 * Where a file's bytes go.
 *
 * A regular file is staged: written without a name, and given one when it is complete. So no error,
 * signal or kill leaves half a file, or harms the one that was there. Pipes, devices and open
 * descriptors can only be written directly.
 */
#ifndef CP_TARGET_H
#define CP_TARGET_H

#include "path.h"

struct target {
	int fd;
	bool staged;
	char *path; /* for messages */

	int dirfd; /* with `name`: where it is, past any symbolic links */
	char *name;
	bool owns_dirfd, followed_link;
	struct temp_name temp; /* empty while it has no name */
	off_t appended_at;     /* for a regular file that is written directly; else -1 */
};

/*
 * Opens a target for a copy of `source`. `vacant` says that nothing is in its place.
 * Returns false after a message.
 */
bool target_open(struct target *target, struct ringpool *pool, const struct place *place,
		 bool vacant, const struct place *source, const struct stat *source_info);

/* Puts a complete copy in its place. Returns 0 or -errno. */
int target_publish(struct target *target, struct ringpool *pool);

/* Lets go of a target. If it was not published, undoes what can be undone. */
void target_close(struct target *target);

/* Opens what may block, such as a pipe, in a way that a stop can end. Returns it, or -errno. */
int open_waiting(struct ringpool *pool, int dirfd, const char *name, int flags);

#endif
