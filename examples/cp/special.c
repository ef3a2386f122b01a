#include "special.h"

#include "report.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

struct special {
	struct stat info;
	char link[PATH_MAX];
};

static int read_special(struct special *special, const struct place *source)
{
	if (fstatat(source->dirfd, source->name, &special->info, AT_SYMLINK_NOFOLLOW) < 0)
		return -errno;
	if (!S_ISLNK(special->info.st_mode))
		return 0;

	const ssize_t length = readlinkat(source->dirfd, source->name, special->link, PATH_MAX - 1);

	if (length < 0)
		return -errno;
	special->link[length] = '\0';
	return 0;
}

static int create(const struct special *special, int dirfd, const char *name)
{
	const mode_t mode = special->info.st_mode & (S_IFMT | ACCESSPERMS);

	return or_errno(S_ISLNK(mode) ? symlinkat(special->link, dirfd, name)
				      : mknodat(dirfd, name, mode, special->info.st_rdev));
}

static int replace(const struct special *special, const struct place *target)
{
	char *parent = path_parent(target->name);
	char *name = path_last(target->name);
	const struct temp_name temp = path_temp_name();
	const int dirfd = or_errno(openat(target->dirfd, parent, O_PATH | O_DIRECTORY));
	int error = dirfd < 0 ? dirfd : create(special, dirfd, temp.text);

	if (!error)
		error = path_replace(dirfd, &temp, name);
	if (dirfd >= 0)
		close(dirfd);
	free(name);
	free(parent);
	return error;
}

/* A link must not replace the file that it leads to either. */
static bool is_same(const struct special *special, const struct place *source,
		    const struct stat *old)
{
	struct stat followed;

	return same_file(old, &special->info) ||
	       (fstatat(source->dirfd, source->name, &followed, 0) == 0 &&
		same_file(old, &followed));
}

void special_copy(const struct place *source, const struct place *target)
{
	struct special special;
	struct stat old;
	int error = read_special(&special, source);

	if (error) {
		report_error(error, "cannot read %s", source->path);
		return;
	}

	error = create(&special, target->dirfd, target->name);
	if (error == -EEXIST &&
	    fstatat(target->dirfd, target->name, &old, AT_SYMLINK_NOFOLLOW) == 0) {
		if (is_same(&special, source, &old)) {
			report_error(0, "%s and %s are the same file", source->path, target->path);
			return;
		}
		error = replace(&special, target);
	}

	if (error)
		report_error(error, "cannot create %s", target->path);
	else
		report_copied(source->path, target->path);
}
