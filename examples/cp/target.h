/*
 * Where a file's copy is written.
 *
 * A regular file is staged: written without a name, and given one when it is complete. So no error,
 * signal or kill leaves half a file, or harms the one that was there. The other ways are for what
 * cannot be replaced.
 */
#ifndef CP_TARGET_H
#define CP_TARGET_H

#include "path.h"

enum target_way {
	TARGET_STREAM, /* a pipe or a device */
	TARGET_STAGED,
	TARGET_IN_PLACE, /* a file that cannot be renamed over, such as a mount point */
	TARGET_APPENDED, /* a file behind an open descriptor, or one of the kernel's */
};

struct target {
	int fd;
	enum target_way way;
	char *path;        /* for messages */
	mode_t first_mode; /* for attributes_apply() */

	int dirfd; /* with `name`: where it is, past any symbolic links */
	char *name;
	bool owns_dirfd, followed_link;
	struct temp_name temp; /* empty while it has no name */
	struct stat old;       /* what was there, or zeros */
};

/*
 * Opens a target for a copy of `source`. `vacant` says that nothing is in its place.
 * Returns false after a message.
 */
bool target_open(struct target *target, struct ringpool *pool, const struct place *place,
		 bool vacant, const struct place *source, const struct stat *source_info);

/*
 * Puts a complete copy in its place. Returns 0 or -errno, which is -EEXIST if --no-clobber finds
 * the place taken.
 */
int target_publish(struct target *target, struct ringpool *pool);

/*
 * If the `error` from target_publish() says that the old file cannot be renamed over, opens that to
 * be written in place. Returns the staged copy, to read from and to close, or else `error`.
 */
int target_reopen_in_place(struct target *target, int error);

/* Lets go of a target. If it was not published, undoes what can be undone. */
void target_close(struct target *target);

/* Opens what may block, such as a pipe, in a way that a stop can end. Returns it, or -errno. */
int open_waiting(struct ringpool *pool, int dirfd, const char *name, int flags);

#endif
