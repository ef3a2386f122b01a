#include "path.h"

#include "report.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

char *path_join(const char *directory, const char *name)
{
	const size_t length = strlen(directory), name_size = strlen(name) + 1;
	char *path = must(malloc(length + 1 + name_size));
	char *end = mempcpy(path, directory, length);

	if (length && end[-1] != '/')
		*end++ = '/';
	memcpy(end, name, name_size);
	return path;
}

static char *path_part(const char *path, char *(*split)(char *))
{
	char *scratch = must(strdup(path));
	char *part = must(strdup(split(scratch)));

	free(scratch);
	return part;
}

char *path_parent(const char *path)
{
	return path_part(path, dirname);
}

char *path_last(const char *path)
{
	return path_part(path, basename);
}

struct temp_name path_temp_name(void)
{
	static _Atomic uint32_t made;
	struct temp_name name;
	uint64_t number;

	/* Eight bytes cannot come short. Every use is exclusive, so a clash is only an error. */
	if (getrandom(&number, sizeof(number), GRND_INSECURE) < 0)
		number = (uint64_t)getpid() << 32 | made++;
	snprintf(name.text, sizeof(name.text), ".ringpool-cp-%016" PRIx64 ".partial", number);
	return name;
}

int path_replace(int dirfd, const struct temp_name *temp, const char *name)
{
	const int error = or_errno(renameat(dirfd, temp->text, dirfd, name));

	if (error)
		unlinkat(dirfd, temp->text, 0);
	return error;
}

int path_rename_new(int dirfd, const struct temp_name *temp, const char *name)
{
	if (renameat2(dirfd, temp->text, dirfd, name, RENAME_NOREPLACE) == 0)
		return 0;

	/* NFS lacks the flag, as FAT lacks links. */
	const int error =
		errno == EEXIST ? -EEXIST : or_errno(linkat(dirfd, temp->text, dirfd, name, 0));

	unlinkat(dirfd, temp->text, 0);
	return error;
}

int path_open_directory(int dirfd, const char *name)
{
	return or_errno(openat(dirfd, name, O_RDONLY | O_DIRECTORY));
}

int path_sync_directory(struct ringpool *pool, int fd)
{
	struct ringpool_job job = {.flags = RINGPOOL_CANCEL_ON_SHUTDOWN};

	if (fd < 0)
		return fd;
	ringpool_prep_fsync(&job, fd);
	const int error = (int)ringpool_run(pool, &job);

	close(fd);
	return error == -EINVAL ? 0 : error; /* a file system with nothing to flush */
}
