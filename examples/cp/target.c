#include "target.h"

#include "options.h"
#include "report.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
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

/* Follows symbolic links to an existing regular file, and decides whether to stage it. */
static int follow_links(struct target *target)
{
	char link[PATH_MAX];

	for (int hops = 0; hops <= MAX_LINKS; hops++) {
		if (is_kernel_name(target))
			return 0;

		const ssize_t length = readlinkat(target->dirfd, target->name, link, PATH_MAX - 1);

		if (length < 0) {
			target->staged = true;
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

static int stage(struct target *target, mode_t mode)
{
	target->staged = true;
	target->fd = or_errno(openat(target->dirfd, ".", O_WRONLY | O_TMPFILE, mode));
	/* NFS and FAT have no nameless files, and gVisor does not know the flag. */
	if (target->fd == -EOPNOTSUPP || target->fd == -EISDIR) {
		const struct temp_name temp = path_temp_name();

		target->fd = or_errno(
			openat(target->dirfd, temp.text, O_WRONLY | O_CREAT | O_EXCL, mode));
		if (target->fd >= 0)
			target->temp = temp;
	}
	return target->fd < 0 ? target->fd : 0;
}

/* Copies the extended attributes that the caller may set, access control lists among them. */
static void inherit_xattrs(int fd, int old_fd)
{
	char *names = must(malloc(XATTR_LIST_MAX + XATTR_SIZE_MAX));
	char *value = names + XATTR_LIST_MAX;
	const ssize_t length = flistxattr(old_fd, names, XATTR_LIST_MAX);

	fremovexattr(fd, "system.posix_acl_access"); /* the directory's default */
	for (ssize_t at = 0; at < length; at += (ssize_t)strlen(names + at) + 1) {
		const ssize_t size = fgetxattr(old_fd, names + at, value, XATTR_SIZE_MAX);

		if (size >= 0)
			fsetxattr(fd, names + at, value, (size_t)size, 0);
	}
	free(names);
}

/* Makes a staged file look like the one it replaces, but never grants a new group more. */
static void inherit(int fd, int old_fd, const struct stat *old)
{
	mode_t mode = old->st_mode & ALLPERMS;

	inherit_xattrs(fd, old_fd); /* first, so that the chown drops file capabilities */
	if (fchown(fd, old->st_uid, old->st_gid) < 0) {
		mode &= ACCESSPERMS;
		if (fchown(fd, (uid_t)-1, old->st_gid) < 0)
			mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3;
	}
	fchmod(fd, mode); /* fails only where files have no modes of their own */
}

static bool check(const struct target *target, int error, const char *format)
{
	if (error < 0)
		report_error(error, format, target->path);
	return error >= 0;
}

static bool open_existing(struct target *target, struct ringpool *pool, const struct stat *old)
{
	if (!S_ISREG(old->st_mode)) {
		target->fd = open_waiting(pool, target->dirfd, target->name, O_WRONLY);
		return check(target, target->fd, "cannot open %s for writing");
	}
	if (!check(target, follow_links(target), "cannot follow %s"))
		return false;

	/* A rename would get past the file's own permissions, so ask them first. */
	const int flags = O_WRONLY | (target->staged ? 0 : O_APPEND);
	const int old_fd = or_errno(openat(target->dirfd, target->name, flags));

	if (!check(target, old_fd, "cannot open %s for writing"))
		return false;
	if (!target->staged) {
		target->fd = old_fd;
		target->appended_at = old->st_size;
		return true;
	}

	const int error = stage(target, S_IRUSR | S_IWUSR);

	if (!error)
		inherit(target->fd, old_fd, old);
	close(old_fd);
	return check(target, error, "cannot create a file in the directory of %s to replace it");
}

static bool open_located(struct target *target, struct ringpool *pool, bool vacant,
			 const struct place *source, const struct stat *source_info)
{
	struct stat old;
	const int error =
		vacant ? -ENOENT : or_errno(fstatat(target->dirfd, target->name, &old, 0));

	if (!error && same_file(&old, source_info)) {
		report_error(0, "%s and %s are the same file", source->path, target->path);
		return false;
	}
	if (!error)
		return open_existing(target, pool, &old);
	if (error != -ENOENT || !*target->name)
		return check(target, error, "cannot create %s");
	if (!vacant && fstatat(target->dirfd, target->name, &old, AT_SYMLINK_NOFOLLOW) == 0) {
		report_error(0, "not writing through dangling symbolic link %s", target->path);
		return false;
	}
	return check(target, stage(target, source_info->st_mode & ACCESSPERMS), "cannot create %s");
}

bool target_open(struct target *target, struct ringpool *pool, const struct place *place,
		 bool vacant, const struct place *source, const struct stat *source_info)
{
	*target = (struct target){
		.fd = -1,
		.path = must(strdup(place->path)),
		.dirfd = place->dirfd,
		.appended_at = -1,
	};
	if (check(target, move_to(target, place->name), "cannot create %s") &&
	    open_located(target, pool, vacant, source, source_info))
		return true;
	target_close(target);
	return false;
}

static int link_as(const struct target *target, const char *name)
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

/* Links a nameless file into its place or, if that is taken, beside it. */
static int give_name(struct target *target)
{
	int error = link_as(target, target->name);

	if (error == -EEXIST) {
		const struct temp_name temp = path_temp_name();

		error = link_as(target, temp.text);
		if (!error)
			target->temp = temp;
	}
	return error;
}

int target_publish(struct target *target, struct ringpool *pool)
{
	int error = target->staged && !*target->temp.text ? give_name(target) : 0;

	if (error)
		return error;

	error = or_errno(close(target->fd)); /* NFS reports a full disk only here */
	target->fd = -1;
	if (!error && *target->temp.text) {
		error = path_replace(target->dirfd, &target->temp, target->name);
		*target->temp.text = '\0';
	}
	/* The directories that the arguments name are flushed once, at the end. */
	if (!error && options.sync && target->staged && target->followed_link)
		error = path_sync_directory(pool, target->dirfd, ".");
	return error;
}

void target_close(struct target *target)
{
	if (target->fd >= 0) {
		if (target->appended_at >= 0 && ftruncate(target->fd, target->appended_at) < 0)
			report_error(-errno, "cannot take back what was written to %s",
				     target->path);
		close(target->fd);
	}
	if (*target->temp.text)
		unlinkat(target->dirfd, target->temp.text, 0);
	if (target->owns_dirfd)
		close(target->dirfd);
	free(target->name);
	free(target->path);
}
