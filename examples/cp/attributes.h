/* What a copy has besides its contents: times, an owner, extended attributes and a mode. */
#ifndef CP_ATTRIBUTES_H
#define CP_ATTRIBUTES_H

#include "path.h"

/* In place of the mode that a copy was made with: it was there before, or took the old file's. */
#define NOT_NEW ((mode_t)-1)

/* A file of any type. */
struct node {
	int fd;           /* or -1 */
	const char *path; /* for messages, and without a descriptor the way to it */
};

/*
 * Returns the mode to make a copy with. It lets the copier in and, if the copy is `visible` before
 * it has its owner and its access control list, shuts others out.
 */
mode_t attributes_first_mode(const struct stat *source, bool visible);

/*
 * Gives a complete copy its final mode, and all that the options preserve. `info` is the source's,
 * from before it was read. What fails is reported, and the copy is still worth keeping.
 */
void attributes_apply(struct node source, const struct stat *info, struct node copy,
		      mode_t first_mode);

/* Makes a new file look like the one that it replaces, but never grants a new group more. */
void attributes_inherit(int fd, int old_fd, const struct stat *old);

#endif
