#include "target.h"

#include "attributes.h"
#include "options.h"
#include "report.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_LINKS 40

int open_waiting(struct ringpool *pool, int dirfd, const char *name, int flags)
{
	/* Without RINGPOOL_OFFLOAD the kernel adds O_NONBLOCK, and would not wait for a peer. */
	struct ringpool_job job = {.flags = RINGPOOL_OFFLOAD | RINGPOOL_CANCEL_ON_SHUTDOWN};

	ringpool_prep_openat(&job, dirfd, name, flags | O_NOCTTY, 0);
	return (int)ringpool_run(pool, &job);
}

/* Moves to `path`, which is relative to the present directory. */
static int move_to(struct target *target, const char *path)
{
	const char *slash = strrchr(path, '/');

	if (slash && !slash[1])
		return -ENOTDIR;
	if (slash) {
		char *parent = path_parent(path);
		const int dirfd = or_errno(openat(target->dirfd, parent, O_PATH | O_DIRECTORY));

		free(parent);
		if (dirfd < 0)
			return dirfd;
		if (target->owns_dirfd)
			close(target->dirfd);
		target->dirfd = dirfd;
		target->owns_dirfd = true;
	}
	free(target->name);
	target->name = must(strdup(slash ? slash + 1 : path));
	return 0;
}

/* Names in /proc and /sys, where /dev/stdout leads, stand for things that cannot be replaced. */
static bool is_kernel_name(const struct target *target)
{
	struct statfs fs;
	const int result =
		target->dirfd == AT_FDCWD ? statfs(".", &fs) : fstatfs(target->dirfd, &fs);

	return result == 0 && (fs.f_type == PROC_SUPER_MAGIC || fs.f_type == SYSFS_MAGIC);
}

static bool is_mount_point(const struct target *target)
{
	struct statx info;

	return statx(target->dirfd, target->name, 0, 0, &info) == 0 &&
	       info.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* Returns whether an error from staging or renaming says nothing against writing in place. */
static bool forbids_replacing(int error)
{
	return error == -EACCES || error == -EPERM || error == -EROFS || error == -EBUSY ||
	       error == -EXDEV;
}

/* Follows symbolic links to an existing regular file, or to a name of the kernel's. */
static int follow_links(struct target *target)
{
	char link[PATH_MAX];

	for (int hops = 0; hops <= MAX_LINKS; hops++) {
		if (is_kernel_name(target)) {
			target->way = TARGET_APPENDED;
			return 0;
		}

		const ssize_t length = readlinkat(target->dirfd, target->name, link, PATH_MAX - 1);

		if (length < 0) {
			target->way = TARGET_IN_PLACE; /* until it is staged */
			return errno == EINVAL ? 0 : -errno;
		}
		link[length] = '\0';
		target->followed_link = true;

		const int error = move_to(target, link);

		if (error)
			return error;
	}
	return -ELOOP;
}

/* Stages a new file, or with NULL for `source` a private one. It is readable, for a second copy. */
static int stage(struct target *target, const struct stat *source)
{
	mode_t mode = source ? attributes_first_mode(source, false) : S_IRUSR | S_IWUSR;
	int fd = or_errno(openat(target->dirfd, ".", O_RDWR | O_TMPFILE, mode));

	/* NFS and FAT have no nameless files, and gVisor does not know the flag. */
	if (fd == -EOPNOTSUPP || fd == -EISDIR) {
		const struct temp_name temp = path_temp_name();

		mode = source ? attributes_first_mode(source, true) : mode;
		fd = or_errno(openat(target->dirfd, temp.text, O_RDWR | O_CREAT | O_EXCL, mode));
		if (fd >= 0)
			target->temp = temp;
	}
	if (fd < 0)
		return fd;
	target->fd = fd;
	target->way = TARGET_STAGED;
	target->first_mode = source ? mode : NOT_NEW;
	return 0;
}

static bool check(const struct target *target, int error, const char *format)
{
	if (error < 0)
		report_error(error, format, target->path);
	return error >= 0;
}

/* Returns 0 or -errno. It truncates nothing, so that a copy that fails early does no harm. */
static int open_old(struct target *target, struct ringpool *pool)
{
	const int flags = O_WRONLY | (target->way == TARGET_APPENDED ? O_APPEND : 0);

	target->fd = target->way == TARGET_STREAM
			     ? open_waiting(pool, target->dirfd, target->name, flags)
			     : or_errno(openat(target->dirfd, target->name, flags));
	return target->fd < 0 ? target->fd : 0;
}

/* Stages a file that will pass for the open one, unless that can only be written in place. */
static bool stage_heir(struct target *target, const struct stat *source)
{
	const int old_fd = target->fd;

	/* What comes from a pipe is staged even for a mount point: its writer may yet fail. */
	if (S_ISREG(source->st_mode) && is_mount_point(target))
		return true;

	const int error = stage(target, NULL);

	if (!error) {
		attributes_inherit(target->fd, old_fd, &target->old);
		close(old_fd);
	}
	return forbids_replacing(error) ||
	       check(target, error, "cannot create a file in the directory of %s to replace it");
}

/* Stages a file that owes nothing to the old one, where cp would remove that or a link to it. */
static int stage_anew(struct target *target, const struct place *place, const struct stat *source)
{
	if (target->owns_dirfd)
		close(target->dirfd);
	target->dirfd = place->dirfd;
	target->owns_dirfd = target->followed_link = false;
	target->old = (struct stat){0}; /* so it is never written in place */

	const int error = move_to(target, place->name);

	return error ? error : stage(target, source);
}

static bool open_existing(struct target *target, struct ringpool *pool, const struct place *place,
			  const struct stat *source)
{
	if (S_ISREG(target->old.st_mode) &&
	    !check(target, follow_links(target), "cannot follow %s"))
		return false;

	const bool removable = !S_ISDIR(target->old.st_mode) && target->way != TARGET_APPENDED;

	/* Where links are preserved, the target's other names must keep what they hold. */
	if (removable && preserves(PRESERVE_LINKS) && target->old.st_nlink > 1 &&
	    !is_mount_point(target))
		return check(target, stage_anew(target, place, source), "cannot replace %s");

	/* A rename would get past the file's own permissions, so ask them first. */
	const int error = open_old(target, pool);

	if (error && error != -ECANCELED && error != -ESHUTDOWN && removable && options.force)
		return check(target, stage_anew(target, place, source), "cannot replace %s");
	return check(target, error, "cannot open %s for writing") &&
	       (target->way != TARGET_IN_PLACE || stage_heir(target, source));
}

static bool open_located(struct target *target, struct ringpool *pool, const struct place *place,
			 bool vacant, const struct place *source, const struct stat *source_info)
{
	struct stat link;
	const int error =
		vacant ? -ENOENT : or_errno(fstatat(target->dirfd, target->name, &target->old, 0));

	if (!error && options.no_clobber) /* it has only just appeared */
		return false;
	if (!error && same_file(&target->old, source_info)) {
		report_error(0, "%s and %s are the same file", source->path, target->path);
		return false;
	}
	if (!error)
		return open_existing(target, pool, place, source_info);
	if (error == -ELOOP && options.force && !options.no_clobber)
		return check(target, stage(target, source_info), "cannot replace %s");
	if (error != -ENOENT || !*target->name)
		return check(target, error, "cannot create %s");
	if (!vacant && fstatat(target->dirfd, target->name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
	    S_ISLNK(link.st_mode)) {
		report_error(0, "not writing through dangling symbolic link %s", target->path);
		return false;
	}
	return check(target, stage(target, source_info), "cannot create %s");
}

bool target_open(struct target *target, struct ringpool *pool, const struct place *place,
		 bool vacant, const struct place *source, const struct stat *source_info)
{
	*target = (struct target){
		.fd = -1,
		.path = must(strdup(place->path)),
		.first_mode = NOT_NEW,
		.dirfd = place->dirfd,
	};
	if (check(target, move_to(target, place->name), "cannot create %s") &&
	    open_located(target, pool, place, vacant, source, source_info))
		return true;
	target_close(target);
	return false;
}

static int link_descriptor(const struct target *target, const char *name)
{
	char self[32];

	if (linkat(target->fd, "", target->dirfd, name, AT_EMPTY_PATH) == 0)
		return 0;
	if (errno != ENOENT)
		return -errno;
	/* Before Linux 6.10, only root may take the short way. */
	snprintf(self, sizeof(self), "/proc/self/fd/%d", target->fd);
	return or_errno(linkat(AT_FDCWD, self, target->dirfd, name, AT_SYMLINK_FOLLOW));
}

/* Without CAP_FOWNER, even root may not link a file that it has given away. It can borrow it. */
static int link_as(const struct target *target, const char *name)
{
	struct stat info;
	const int error = link_descriptor(target, name);

	if (error != -EPERM || fstat(target->fd, &info) < 0 ||
	    fchown(target->fd, geteuid(), (gid_t)-1) < 0)
		return error;

	const int second = link_descriptor(target, name);

	return fchown(target->fd, info.st_uid, (gid_t)-1) < 0 ? -errno : second;
}

/* Links a nameless file into its place or, if that is taken, beside it. */
static int give_name(struct target *target)
{
	int error = target->old.st_mode ? -EEXIST : link_as(target, target->name);

	if (error == -EEXIST && !options.no_clobber) {
		const struct temp_name temp = path_temp_name();

		error = link_as(target, temp.text);
		if (!error)
			target->temp = temp;
	}
	return error;
}

static int rename_temp(struct target *target)
{
	/* NFS reports a full disk only at a close. The file stays open in case the rename fails. */
	int error = or_errno(dup(target->fd));

	if (error >= 0)
		error = or_errno(close(error));
	if (error)
		return error;

	error = options.no_clobber ? path_rename_new(target->dirfd, &target->temp, target->name)
				   : path_replace(target->dirfd, &target->temp, target->name);
	*target->temp.text = '\0';
	return error;
}

int target_publish(struct target *target, struct ringpool *pool)
{
	const bool staged = target->way == TARGET_STAGED;
	int error = staged && !*target->temp.text ? give_name(target) : 0;

	if (!error && *target->temp.text)
		error = rename_temp(target);
	if (error)
		return error;

	error = or_errno(close(target->fd));
	target->fd = -1;
	/* The directories that the arguments name are flushed once, at the end. */
	if (!error && options.sync && staged && target->followed_link)
		error = path_sync_directory(pool, path_open_directory(target->dirfd, "."));
	return error;
}

int target_reopen_in_place(struct target *target, int error)
{
	const int staged = target->fd;
	struct stat now;

	if (!forbids_replacing(error) || staged < 0 || !S_ISREG(target->old.st_mode))
		return error;

	/* O_NONBLOCK is for a pipe that has taken the file's name meanwhile. */
	const int fd = openat(target->dirfd, target->name, O_WRONLY | O_NONBLOCK);

	if (fd < 0)
		return error;
	if (fstat(fd, &now) < 0 || !same_file(&now, &target->old) || fcntl(fd, F_SETFL, 0) < 0) {
		close(fd);
		return error;
	}
	target->fd = fd;
	target->way = TARGET_IN_PLACE;
	target->first_mode = NOT_NEW;
	target->old = now;
	return staged;
}

/* Takes back what was appended or allocated. */
static void cut_back(const struct target *target)
{
	struct stat now;

	if (fstat(target->fd, &now) == 0 && now.st_size > target->old.st_size &&
	    ftruncate(target->fd, target->old.st_size) < 0)
		report_error(-errno, "cannot take back what was written to %s", target->path);
}

void target_close(struct target *target)
{
	if (target->fd >= 0) {
		if (target->way == TARGET_APPENDED || target->way == TARGET_IN_PLACE)
			cut_back(target);
		close(target->fd);
	}
	if (*target->temp.text)
		unlinkat(target->dirfd, target->temp.text, 0);
	if (target->owns_dirfd)
		close(target->dirfd);
	free(target->name);
	free(target->path);
}
