/* Names, and small system calls on them. */
#ifndef CP_PATH_H
#define CP_PATH_H

#include <ringpool.h>

#include <errno.h>
#include <sys/stat.h>

/* Where something is, or is to be. */
struct place {
	int dirfd;
	const char *name; /* relative to dirfd */
	const char *path; /* for messages */
};

/* A name for something that is not finished. */
struct temp_name {
	char text[48];
};

/* Turns a system call's -1 into -errno. */
static inline int or_errno(int result)
{
	return result < 0 ? -errno : result;
}

static inline bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Each returns a string to free. */
char *path_join(const char *directory, const char *name);
char *path_parent(const char *path);
char *path_last(const char *path);

struct temp_name path_temp_name(void);

/* Renames `temp` over `name`, or else removes it. Returns 0 or -errno. */
int path_replace(int dirfd, const struct temp_name *temp, const char *name);

/* The same, but gives -EEXIST if `name` is taken, however recently. */
int path_rename_new(int dirfd, const struct temp_name *temp, const char *name);

/* Opens a directory to be flushed. Returns it, or -errno. */
int path_open_directory(int dirfd, const char *name);

/* Flushes the result of that to storage, and closes it. Returns 0 or -errno. */
int path_sync_directory(struct ringpool *pool, int fd);

#endif
