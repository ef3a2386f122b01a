#include "special.h"

#include "attributes.h"
#include "batch.h"
#include "entry.h"
#include "links.h"
#include "report.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

struct special {
	struct stat info;
	char link[PATH_MAX];
};

static int read_link(struct special *special, const struct place *source)
{
	const ssize_t length = readlinkat(source->dirfd, source->name, special->link, PATH_MAX - 1);

	if (length < 0)
		return -errno;
	special->link[length] = '\0';
	return 0;
}

static int create(const void *what, int dirfd, const char *name)
{
	const struct special *special = what;
	const struct stat *info = &special->info;
	const mode_t mode = (info->st_mode & S_IFMT) | attributes_first_mode(info, true);

	return or_errno(S_ISLNK(mode) ? symlinkat(special->link, dirfd, name)
				      : mknodat(dirfd, name, mode, info->st_rdev));
}

void special_copy(const struct place *source, const struct place *target)
{
	struct special special;
	const struct stat *info = &special.info;
	struct link_record *claim;
	int error =
		or_errno(fstatat(source->dirfd, source->name, &special.info, AT_SYMLINK_NOFOLLOW));

	if (error) {
		report_error(error, "cannot read %s", source->path);
		return;
	}
	/* The claim comes first, since reading a link changes the time that all its names show. */
	if (links_share(source, info, target, batch_flush, &claim))
		return;

	error = S_ISLNK(info->st_mode) ? read_link(&special, source) : 0;
	if (error) {
		report_error(error, "cannot read %s", source->path);
		links_release(claim, NULL);
		return;
	}

	error = entry_make(create, &special, source, info, target);
	if (!error) {
		attributes_apply((struct node){-1, source->path}, info,
				 (struct node){-1, target->path},
				 attributes_first_mode(info, true));
		report_copied(source->path, target->path);
	} else if (error != -EEXIST) {
		report_error(error, "cannot create %s", target->path);
	}
	links_release(claim, error ? NULL : target->path);
}
