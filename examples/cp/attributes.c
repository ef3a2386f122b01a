#include "attributes.h"

#include "options.h"
#include "report.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define SPECIAL_BITS (S_ISUID | S_ISGID | S_ISVTX)
#define ACCESS_ACL "system.posix_acl_access"
#define DEFAULT_ACL "system.posix_acl_default"

/* The names of a file's extended attributes, and room for one value. */
struct xattrs {
	struct node owner;
	char *names; /* each ends in a NUL */
	size_t length;
	char *value;
};

static ssize_t list_xattrs(struct node node, char *names, size_t size)
{
	return node.fd < 0 ? llistxattr(node.path, names, size) : flistxattr(node.fd, names, size);
}

static ssize_t get_xattr(struct node node, const char *name, char *value, size_t size)
{
	return node.fd < 0 ? lgetxattr(node.path, name, value, size)
			   : fgetxattr(node.fd, name, value, size);
}

static int set_xattr(struct node node, const char *name, const char *value, size_t size)
{
	return or_errno(node.fd < 0 ? lsetxattr(node.path, name, value, size, 0)
				    : fsetxattr(node.fd, name, value, size, 0));
}

static int remove_xattr(struct node node, const char *name)
{
	/* Asking is much cheaper than removing nothing. */
	if (get_xattr(node, name, NULL, 0) <= 0)
		return 0;
	return or_errno(node.fd < 0 ? lremovexattr(node.path, name) : fremovexattr(node.fd, name));
}

static int get_status(struct node node, struct stat *info)
{
	return or_errno(node.fd < 0 ? lstat(node.path, info) : fstat(node.fd, info));
}

static int set_times(struct node node, const struct stat *info)
{
	const struct timespec times[] = {info->st_atim, info->st_mtim};

	return or_errno(node.fd < 0 ? utimensat(AT_FDCWD, node.path, times, AT_SYMLINK_NOFOLLOW)
				    : futimens(node.fd, times));
}

static int set_owner(struct node node, uid_t user, gid_t group)
{
	return or_errno(node.fd < 0 ? lchown(node.path, user, group)
				    : fchown(node.fd, user, group));
}

static int set_mode(struct node node, mode_t mode)
{
	return or_errno(node.fd < 0 ? chmod(node.path, mode) : fchmod(node.fd, mode));
}

/* Returns 0 or -errno. Either way the caller frees `names`. */
static int read_xattrs(struct xattrs *xattrs)
{
	ssize_t length = list_xattrs(xattrs->owner, NULL, 0);

	if (length > 0) {
		xattrs->names = must(malloc(XATTR_LIST_MAX + XATTR_SIZE_MAX));
		xattrs->value = xattrs->names + XATTR_LIST_MAX;
		length = list_xattrs(xattrs->owner, xattrs->names, XATTR_LIST_MAX);
	}
	if (length < 0)
		return errno == ENOTSUP || errno == ENOSYS ? 0 : -errno;
	xattrs->length = (size_t)length;
	return 0;
}

static bool is_acl(const char *name)
{
	return strcmp(name, ACCESS_ACL) == 0 || strcmp(name, DEFAULT_ACL) == 0 ||
	       strcmp(name, "system.nfs4_acl") == 0;
}

/* The kernel's signature of an inode is of no use on another. */
static bool is_ordinary(const char *name)
{
	return !is_acl(name) && strcmp(name, "security.evm") != 0;
}

/* Copies as many of the chosen attributes as it can. Returns 0, or the first -errno. */
static int copy_xattrs(const struct xattrs *xattrs, struct node copy, bool (*chosen)(const char *))
{
	int first = 0;

	for (size_t at = 0; at < xattrs->length; at += strlen(xattrs->names + at) + 1) {
		const char *name = xattrs->names + at;

		if (!chosen(name))
			continue;

		const ssize_t size = get_xattr(xattrs->owner, name, xattrs->value, XATTR_SIZE_MAX);
		const int error =
			size < 0 ? -errno : set_xattr(copy, name, xattrs->value, (size_t)size);

		/* Every file on NFS 4 has a list, which mostly says no more than its mode. */
		if (!first && !(error == -ENOTSUP && strcmp(name, "system.nfs4_acl") == 0))
			first = error;
	}
	return first;
}

/* A copy may have lists that its source lacks: its directory's defaults, or the old file's. */
static int copy_acls(const struct xattrs *xattrs, struct node copy, bool directory)
{
	int error = remove_xattr(copy, ACCESS_ACL);

	if (!error && directory)
		error = remove_xattr(copy, DEFAULT_ACL);
	return error ? error : copy_xattrs(xattrs, copy, is_acl);
}

/* The mode for a file that could not get its group: the one it has may do no more than others. */
static mode_t without_group(mode_t mode)
{
	return mode & (S_IRWXU | (mode & S_IRWXO) << 3 | S_IRWXO);
}

void attributes_inherit(int fd, int old_fd, const struct stat *old)
{
	const struct node copy = {.fd = fd};
	struct xattrs xattrs = {.owner.fd = old_fd};
	/* A copy that is to have its source's mode stays private until then. */
	const bool inherits_mode = !preserves(PRESERVE_MODE);
	const mode_t mode = fchown(fd, (uid_t)-1, old->st_gid) == 0 ? old->st_mode & ALLPERMS
								    : without_group(old->st_mode);

	read_xattrs(&xattrs);
	copy_xattrs(&xattrs, copy, is_ordinary);
	if (inherits_mode) {
		copy_acls(&xattrs, copy, false);
		fchmod(fd, mode & ACCESSPERMS); /* fails only where files have no modes */
	}
	free(xattrs.names);

	/* Last, because it drops file capabilities, and may end the right to do all the rest. */
	if (fchown(fd, old->st_uid, (gid_t)-1) == 0 && inherits_mode && mode & SPECIAL_BITS)
		fchmod(fd, mode);
}

/* The mode of a new copy, before the kernel's part of the umask, if none is preserved. */
static mode_t plain_mode(mode_t source)
{
	mode_t mode = source & (S_ISDIR(source) ? ACCESSPERMS | S_ISVTX : ACCESSPERMS);

	if (options.default_mode)
		mode = S_ISDIR(source) || S_ISSOCK(source) ? ACCESSPERMS : DEFFILEMODE;
	return mode & ~(options.umask & S_IRWXU);
}

mode_t attributes_first_mode(const struct stat *source, bool visible)
{
	mode_t mode = plain_mode(source->st_mode);

	if (S_ISDIR(source->st_mode))
		mode |= S_IRWXU;
	if (preserves(PRESERVE_XATTR)) /* setting one takes the right to write */
		mode |= S_IWUSR;
	if (visible && preserves(PRESERVE_MODE | PRESERVE_OWNERSHIP))
		mode &= ~(mode_t)(S_IRWXG | S_IRWXO);
	return mode;
}

/* Returns the mode that the copy may have with the owner that it got. */
static mode_t preserve_owner(struct node copy, const struct stat *info)
{
	const int error = set_owner(copy, info->st_uid, info->st_gid);

	if (!error)
		return info->st_mode & ALLPERMS;

	/* Only root is expected to give files away. Others may still belong to the group. */
	const bool failure = (error != -EPERM && error != -EINVAL) || geteuid() == 0;
	const bool has_group =
		!S_ISLNK(info->st_mode) && set_owner(copy, (uid_t)-1, info->st_gid) == 0;

	if (failure)
		report_error(error, "cannot preserve the owner of %s", copy.path);
	return failure && !has_group ? without_group(info->st_mode) : info->st_mode & ACCESSPERMS;
}

static void report_xattr_error(int error, const char *path)
{
	static const char format[] = "cannot preserve the extended attributes of %s";

	if (error && options.xattrs_required)
		report_error(error, format, path);
	else if (error && error != -ENOTSUP && !options.archive)
		report_warning(error, format, path);
}

/* Undoes attributes_first_mode(), and leaves alone what the kernel made of the rest. */
static int restore_mode(struct node copy, mode_t now, mode_t first, mode_t plain)
{
	const mode_t lent = first & ~plain, withheld = plain & ~first & ~options.umask;

	return lent || withheld ? set_mode(copy, (now & ALLPERMS & ~lent) | withheld) : 0;
}

static int preserve_mode(const struct xattrs *xattrs, struct node copy, const struct stat *now,
			 mode_t mode)
{
	const int error = copy_acls(xattrs, copy, S_ISDIR(now->st_mode));

	/* As with cp, a shared directory stays set-group-ID or sticky. */
	if (S_ISDIR(now->st_mode) && !(mode & SPECIAL_BITS))
		mode |= now->st_mode & SPECIAL_BITS;

	/* Most files are made with the right mode, but a chown or a list may have changed it. */
	if ((now->st_mode & ALLPERMS) == mode && !(mode & SPECIAL_BITS) && !xattrs->length)
		return error;

	const int mode_error = set_mode(copy, mode);

	return error ? error : mode_error;
}

/*
 * The order matters. A chown clears set-ID bits and file capabilities, so it comes before both.
 * The mode may take away the right to set extended attributes, so it comes last.
 */
void attributes_apply(struct node source, const struct stat *info, struct node copy,
		      mode_t first_mode)
{
	const mode_t plain = plain_mode(info->st_mode);
	struct xattrs xattrs = {.owner = source};
	mode_t mode = info->st_mode & ALLPERMS;
	struct stat now;

	if (!preserves(~PRESERVE_LINKS) && (first_mode == NOT_NEW || first_mode == plain))
		return;

	int error = get_status(copy, &now);

	if (error) {
		report_error(error, "cannot finish %s", copy.path);
		return;
	}

	error = preserves(PRESERVE_TIMESTAMPS) ? set_times(copy, info) : 0;
	if (error)
		report_error(error, "cannot preserve the times of %s", copy.path);

	if (preserves(PRESERVE_OWNERSHIP) &&
	    (now.st_uid != info->st_uid || now.st_gid != info->st_gid))
		mode = preserve_owner(copy, info);

	const int unlisted = preserves(PRESERVE_MODE | PRESERVE_XATTR) ? read_xattrs(&xattrs) : 0;

	if (preserves(PRESERVE_XATTR))
		report_xattr_error(unlisted ? unlisted : copy_xattrs(&xattrs, copy, is_ordinary),
				   copy.path);

	error = 0;
	if (!S_ISLNK(now.st_mode) && preserves(PRESERVE_MODE))
		error = unlisted ? unlisted : preserve_mode(&xattrs, copy, &now, mode);
	else if (!S_ISLNK(now.st_mode) && first_mode != NOT_NEW)
		error = restore_mode(copy, now.st_mode, first_mode, plain);
	if (error)
		report_error(error, "cannot set the permissions of %s", copy.path);
	free(xattrs.names);
}
