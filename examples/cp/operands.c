#include "operands.h"

#include "batch.h"
#include "links.h"
#include "options.h"
#include "report.h"
#include "special.h"
#include "tree.h"

#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A target that some source has taken. */
struct claim {
	char *target;
	struct stat source;
};

static int compare_claims(const void *a, const void *b)
{
	return strcmp(((const struct claim *)a)->target, ((const struct claim *)b)->target);
}

static void free_claim(void *claim)
{
	free(((struct claim *)claim)->target);
	free(claim);
}

/* Returns the source that took `target` earlier, or NULL. */
static const struct stat *claim_target(void **claims, const char *target, const struct stat *source)
{
	struct claim *claim = must(malloc(sizeof(*claim)));

	*claim = (struct claim){must(strdup(target)), *source};

	const struct claim *first = *(struct claim **)must(tsearch(claim, claims, compare_claims));

	if (first == claim)
		return NULL;
	free_claim(claim);
	return &first->source;
}

/* Returns whether `path`, which need not exist, is `directory` or lies below it. */
static bool is_inside(const char *path, const struct stat *directory)
{
	char *parent = path_parent(path);
	struct stat info, below = {0};
	bool inside = false;
	int fd = open(path, O_PATH | O_DIRECTORY);

	if (fd < 0)
		fd = open(parent, O_PATH | O_DIRECTORY);
	free(parent);

	while (fd >= 0) {
		int up = -1;

		if (fstat(fd, &info) == 0 && !same_file(&info, &below)) {
			inside = same_file(&info, directory);
			up = inside ? -1 : openat(fd, "..", O_PATH | O_DIRECTORY);
			below = info;
		}
		close(fd);
		fd = up;
	}
	return inside;
}

static void copy_directory(struct ringpool *pool, const char *source, const struct stat *info,
			   const char *target)
{
	if (!options.recursive) {
		report_error(0, "%s is a directory; use -r to copy it", source);
	} else if (is_inside(target, info)) {
		report_error(0, "cannot copy directory %s into itself, %s", source, target);
	} else {
		batch_flush();
		tree_copy(pool, source, target);
	}
}

static void copy_operand(struct ringpool *pool, void **claims, const char *from, const char *to)
{
	const struct place source = {AT_FDCWD, from, from}, target = {AT_FDCWD, to, to};
	struct stat info;

	if (fstatat(AT_FDCWD, from, &info, options.dereference ? 0 : AT_SYMLINK_NOFOLLOW) < 0) {
		report_error(-errno, "cannot read %s", from);
		return;
	}

	const struct stat *earlier = claim_target(claims, to, &info);

	if (earlier && same_file(earlier, &info)) {
		report_warning(0, "warning: source %s is named more than once", from);
		return;
	}
	if (earlier && options.no_clobber)
		batch_flush(); /* so that the earlier one is there to be kept */
	if (earlier && !options.no_clobber && !(S_ISDIR(earlier->st_mode) && S_ISDIR(info.st_mode)))
		report_error(0, "will not overwrite just-copied %s with %s", to, from);
	else if (S_ISDIR(info.st_mode))
		copy_directory(pool, from, &info, to);
	else if (S_ISREG(info.st_mode) || !(options.recursive || S_ISLNK(info.st_mode)))
		batch_add(pool, &source, info.st_mode, &target, false);
	else
		special_copy(&source, &target);
}

static char *target_in_directory(const char *source)
{
	char *name = path_last(source);
	const bool nameless = strcmp(name, "..") == 0 || strcmp(name, "/") == 0;
	char *target = path_join(options.target, nameless ? "." : name);

	free(name);
	return target;
}

static void sync_target_directory(struct ringpool *pool, bool into_directory)
{
	char *path = into_directory ? must(strdup(options.target)) : path_parent(options.target);
	const int error = path_sync_directory(pool, path_open_directory(AT_FDCWD, path));

	if (error)
		report_error(error, "cannot flush directory %s", path);
	free(path);
}

int64_t operands_copy(void *pool)
{
	struct stat info;
	const int error = or_errno(stat(options.target, &info));
	const bool into_directory = !error && S_ISDIR(info.st_mode) && !options.no_target_directory;
	void *claims = NULL;

	if (!into_directory && options.source_count > 1) {
		report_error(error ? error : -ENOTDIR, "cannot copy several sources to %s",
			     options.target);
		return 0;
	}

	for (unsigned i = 0; i < options.source_count && !ringpool_is_shutdown(pool); i++) {
		char *target = into_directory ? target_in_directory(options.sources[i]) : NULL;

		copy_operand(pool, &claims, options.sources[i], target ? target : options.target);
		free(target);
	}
	batch_flush();
	tdestroy(claims, free_claim);
	links_free();

	if (options.sync)
		sync_target_directory(pool, into_directory);
	return 0;
}
