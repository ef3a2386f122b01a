#include "entry.h"

#include "options.h"
#include "report.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static int replace(entry_make_fn *make, const void *what, const struct place *target)
{
	char *parent = path_parent(target->name);
	char *name = path_last(target->name);
	const struct temp_name temp = path_temp_name();
	const int dirfd = or_errno(openat(target->dirfd, parent, O_PATH | O_DIRECTORY));
	int error = dirfd < 0 ? dirfd : make(what, dirfd, temp.text);

	if (!error)
		error = path_replace(dirfd, &temp, name);
	if (dirfd >= 0)
		close(dirfd);
	free(name);
	free(parent);
	return error;
}

static bool leads_to(const struct place *place, const struct stat *file)
{
	struct stat followed;

	return fstatat(place->dirfd, place->name, &followed, 0) == 0 && same_file(&followed, file);
}

int entry_make(entry_make_fn *make, const void *what, const struct place *source,
	       const struct stat *info, const struct place *target)
{
	struct stat old;
	int error = make(what, target->dirfd, target->name);

	if (error != -EEXIST || options.no_clobber)
		return error;

	error = or_errno(fstatat(target->dirfd, target->name, &old, AT_SYMLINK_NOFOLLOW));
	if (error)
		return error;
	/* A link must not replace the file that it leads to either. */
	if (same_file(&old, info) || (!S_ISLNK(old.st_mode) && leads_to(source, &old)) ||
	    (S_ISREG(info->st_mode) && leads_to(target, info))) {
		report_error(0, "%s and %s are the same file", source->path, target->path);
		return -EEXIST;
	}
	return replace(make, what, target);
}
