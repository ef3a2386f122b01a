#include "links.h"

#include "entry.h"
#include "options.h"
#include "report.h"

#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct identity {
	dev_t device;
	ino_t inode;
};

struct link_record {
	struct identity source;
	bool is_symlink;
	bool claimed; /* lock; the rest is the claimant's */

	char *path; /* of the copy, or NULL */
	struct identity copy;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;
static void *records; /* lock */
static void *intact;  /* lock; the `copy` of each record that may still be linked to */

static int compare(const void *first, const void *second)
{
	const struct identity *a = first, *b = second;

	if (a->device != b->device)
		return a->device < b->device ? -1 : 1;
	return (a->inode > b->inode) - (a->inode < b->inode);
}

static struct link_record *claim_record(const struct stat *info, void (*finish_own)(void))
{
	struct link_record *fresh = must(calloc(1, sizeof(*fresh)));

	fresh->source = (struct identity){info->st_dev, info->st_ino};
	fresh->is_symlink = S_ISLNK(info->st_mode);

	pthread_mutex_lock(&lock);
	struct link_record *record = *(void **)must(tsearch(fresh, &records, compare));

	if (record->claimed) {
		pthread_mutex_unlock(&lock);
		finish_own();
		pthread_mutex_lock(&lock);
	}
	while (record->claimed)
		pthread_cond_wait(&released, &lock);
	record->claimed = true;
	pthread_mutex_unlock(&lock);

	if (record != fresh)
		free(fresh);
	return record;
}

/* A file may have been copied through a symbolic link that was at its target. */
static bool stat_copy(const struct link_record *record, const char *path, struct stat *info)
{
	return fstatat(AT_FDCWD, path, info, record->is_symlink ? AT_SYMLINK_NOFOLLOW : 0) == 0;
}

static bool is_copy(const struct link_record *record, const struct stat *info)
{
	return info->st_dev == record->copy.device && info->st_ino == record->copy.inode;
}

/* The caller holds the lock. */
static bool is_intact(const struct link_record *record)
{
	struct identity *const *found = tfind(&record->copy, &intact, compare);

	return found && *found == &record->copy;
}

/*
 * A later source may be copied over an earlier one's copy, as in `cp -a one/. two/. both`. Its
 * inode number can then come to stand for other contents, so it is struck off beforehand.
 */
static void forget_target(const struct stat *source, const struct place *target,
			  const struct link_record *own)
{
	const int flags = S_ISREG(source->st_mode) ? 0 : AT_SYMLINK_NOFOLLOW;
	struct stat old;

	if (fstatat(target->dirfd, target->name, &old, flags) < 0)
		return;

	pthread_mutex_lock(&lock);
	if (!own || !is_intact(own) || !is_copy(own, &old))
		tdelete(&(struct identity){old.st_dev, old.st_ino}, &intact, compare);
	pthread_mutex_unlock(&lock);
}

/* Gives -ESTALE if the copy is gone. The lock keeps it from going between the look and the link. */
static int make_link(const void *what, int dirfd, const char *name)
{
	const struct link_record *record = what;
	const int flags = record->is_symlink ? 0 : AT_SYMLINK_FOLLOW;
	struct stat info;
	int error = -ESTALE;

	pthread_mutex_lock(&lock);
	if (is_intact(record) && stat_copy(record, record->path, &info) && is_copy(record, &info))
		error = or_errno(linkat(AT_FDCWD, record->path, dirfd, name, flags));
	pthread_mutex_unlock(&lock);

	if (error == -EEXIST && fstatat(dirfd, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
	    is_copy(record, &info))
		return 0;
	return error;
}

bool links_share(const struct place *source, const struct stat *info, const struct place *target,
		 void (*finish_own)(void), struct link_record **claim)
{
	/* An argument that is followed is one more name, which the count leaves out. */
	const bool shared = info->st_nlink > 1 || options.dereference;

	*claim = preserves(PRESERVE_LINKS) && shared ? claim_record(info, finish_own) : NULL;
	if (preserves(PRESERVE_LINKS) && options.source_count > 1 && !options.no_clobber)
		forget_target(info, target, *claim);
	if (!*claim || !(*claim)->path)
		return false;

	const int error = entry_make(make_link, *claim, source, info, target);

	if (error == -ESTALE)
		return false;
	if (error && error != -EEXIST) {
		report_error(error, "cannot make %s a hard link to %s", target->path,
			     (*claim)->path);
		return false;
	}
	if (!error)
		report_copied(source->path, target->path);
	links_release(*claim, NULL);
	return true;
}

void links_release(struct link_record *claim, const char *path)
{
	struct stat info;

	if (!claim)
		return;

	const bool copied = path && stat_copy(claim, path, &info);

	pthread_mutex_lock(&lock);
	if (copied) {
		if (is_intact(claim))
			tdelete(&claim->copy, &intact, compare);
		free(claim->path);
		claim->path = must(strdup(path));
		claim->copy = (struct identity){info.st_dev, info.st_ino};
		tdelete(&claim->copy, &intact, compare); /* an earlier file with that number */
		must(tsearch(&claim->copy, &intact, compare));
	}
	claim->claimed = false;
	pthread_cond_broadcast(&released);
	pthread_mutex_unlock(&lock);
}

static void free_record(void *node)
{
	struct link_record *record = node;

	tdelete(&record->copy, &intact, compare);
	free(record->path);
	free(record);
}

void links_free(void)
{
	tdestroy(records, free_record);
	records = NULL;
}
