#include "tree.h"

#include "attributes.h"
#include "batch.h"
#include "options.h"
#include "report.h"
#include "special.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct tree {
	struct ringpool *pool;
	struct ringpool_group *tasks;
	struct stat target_root; /* set before any second task starts */
};

struct directory {
	struct tree *tree;
	struct directory *parent;
	char *source, *target;
	atomic_uint references; /* its tasks and its subdirectories */

	/* set by its first task */
	bool opened, created;
	struct stat info; /* the source's, from before it was listed */
	DIR *listing;
	int source_fd, target_fd;

	pthread_mutex_t lock;
	unsigned workers; /* lock; the last to leave closes the descriptors */
	bool exhausted;   /* lock */
};

struct entry {
	mode_t type; /* 0 if the listing does not say */
	char *name;
};

static ringpool_task_fn enter, join;

/* Runs once all below is done: that changes the times, and the mode may shut the copier out. */
static void finish(const struct directory *dir)
{
	const int fd = options.sync ? path_open_directory(AT_FDCWD, dir->target) : -1;

	attributes_apply((struct node){-1, dir->source}, &dir->info, (struct node){-1, dir->target},
			 dir->created ? attributes_first_mode(&dir->info, true) : NOT_NEW);

	const int error = options.sync ? path_sync_directory(dir->tree->pool, fd) : 0;

	if (error)
		report_error(error, "cannot flush directory %s", dir->target);
}

static void release(struct directory *dir)
{
	while (dir && atomic_fetch_sub(&dir->references, 1) == 1) {
		struct directory *parent = dir->parent;

		if (dir->opened)
			finish(dir);
		pthread_mutex_destroy(&dir->lock);
		free(dir->source);
		free(dir->target);
		free(dir);
		dir = parent;
	}
}

static void free_job(struct ringpool_job *job, int64_t result)
{
	(void)result;
	free(job);
}

/* Starts a task, which holds a reference. The caller holds one too. */
static void spawn(struct directory *dir, ringpool_task_fn *fn)
{
	struct ringpool_job *job = must(calloc(1, sizeof(*job)));

	job->group = dir->tree->tasks;
	ringpool_prep_task(job, fn, dir);
	dir->references++;

	const int error = ringpool_submit(dir->tree->pool, job, free_job);

	if (error) {
		report_error(error, "cannot copy %s", dir->source);
		dir->references--;
		free(job);
	}
}

static void add_directory(struct tree *tree, struct directory *parent, const char *source,
			  const char *target)
{
	struct directory *dir = must(malloc(sizeof(*dir)));

	*dir = (struct directory){
		.tree = tree,
		.parent = parent,
		.source = must(strdup(source)),
		.target = must(strdup(target)),
		.references = 1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.workers = 1,
	};
	if (parent)
		parent->references++;
	spawn(dir, enter);
	release(dir);
}

static bool next_entry(struct directory *dir, struct entry *entry)
{
	bool found = false;

	pthread_mutex_lock(&dir->lock);
	while (!found && !dir->exhausted) {
		errno = 0;
		const struct dirent *next = readdir(dir->listing);

		if (!next && errno)
			report_error(-errno, "cannot list %s", dir->source);
		if (!next || ringpool_is_shutdown(dir->tree->pool)) {
			dir->exhausted = true;
		} else if (strcmp(next->d_name, ".") != 0 && strcmp(next->d_name, "..") != 0) {
			entry->type = DTTOIF(next->d_type);
			entry->name = must(strdup(next->d_name));
			found = true;
		}
	}
	pthread_mutex_unlock(&dir->lock);
	return found;
}

static void copy_entry(struct directory *dir, const struct entry *entry)
{
	char *from = path_join(dir->source, entry->name);
	char *to = path_join(dir->target, entry->name);
	const struct place source = {dir->source_fd, entry->name, from};
	const struct place target = {dir->target_fd, entry->name, to};
	struct stat info = {.st_mode = entry->type};

	if (!entry->type && fstatat(source.dirfd, source.name, &info, AT_SYMLINK_NOFOLLOW) < 0)
		report_error(-errno, "cannot read %s", from);
	else if (S_ISREG(info.st_mode))
		batch_add(dir->tree->pool, &source, info.st_mode, &target, dir->created);
	else if (S_ISDIR(info.st_mode))
		add_directory(dir->tree, dir, from, to);
	else
		special_copy(&source, &target);
	free(from);
	free(to);
}

static void work(struct directory *dir)
{
	struct entry entry;

	/* Each worker invites one more, who comes only if some worker has nothing older to do. */
	for (bool invited = false; next_entry(dir, &entry); free(entry.name)) {
		if (!invited && !S_ISDIR(entry.type)) {
			spawn(dir, join);
			invited = true;
		}
		copy_entry(dir, &entry);
	}
	batch_flush();

	pthread_mutex_lock(&dir->lock);
	if (--dir->workers == 0) {
		closedir(dir->listing);
		close(dir->target_fd);
	}
	pthread_mutex_unlock(&dir->lock);
}

static bool open_target(struct directory *dir, const struct stat *source)
{
	struct stat info;

	dir->created = mkdir(dir->target, attributes_first_mode(source, true)) == 0;
	dir->target_fd = dir->created || errno == EEXIST
				 ? open(dir->target, O_PATH | O_DIRECTORY | O_NOFOLLOW)
				 : -1;
	if (dir->target_fd < 0) {
		report_error(-errno, "cannot create directory %s", dir->target);
		return false;
	}
	if (fstat(dir->target_fd, &info) == 0 && same_file(&info, source)) {
		report_error(0, "%s and %s are the same directory", dir->source, dir->target);
		close(dir->target_fd);
		return false;
	}
	if (!dir->parent)
		dir->tree->target_root = info;
	if (dir->created)
		report_copied(dir->source, dir->target);
	return true;
}

static bool open_directory(struct directory *dir)
{
	dir->listing = opendir(dir->source);
	if (!dir->listing) {
		report_error(-errno, "cannot list %s", dir->source);
		return false;
	}
	dir->source_fd = dirfd(dir->listing);
	if (fstat(dir->source_fd, &dir->info) < 0)
		report_error(-errno, "cannot list %s", dir->source);
	else if (dir->parent && same_file(&dir->info, &dir->tree->target_root)) /* a bind mount */
		report_error(0, "cannot copy directory %s into itself", dir->source);
	else
		dir->opened = open_target(dir, &dir->info);
	if (!dir->opened)
		closedir(dir->listing);
	return dir->opened;
}

static int64_t enter(void *arg)
{
	struct directory *dir = arg;

	if (!ringpool_is_shutdown(dir->tree->pool) && open_directory(dir))
		work(dir);
	release(dir);
	return 0;
}

static int64_t join(void *arg)
{
	struct directory *dir = arg;

	pthread_mutex_lock(&dir->lock);
	const bool needed = !dir->exhausted;

	dir->workers += needed;
	pthread_mutex_unlock(&dir->lock);

	if (needed)
		work(dir);
	release(dir);
	return 0;
}

void tree_copy(struct ringpool *pool, const char *source, const char *target)
{
	struct tree tree = {.pool = pool};

	ringpool_group_create(&tree.tasks);
	must(tree.tasks);
	add_directory(&tree, NULL, source, target);
	ringpool_group_wait(tree.tasks, RINGPOOL_FOREVER);
	ringpool_group_destroy(tree.tasks);
}
