/*
 * For LD_PRELOAD. Counts the calls with which SQLite changes or syncs its files, and kills the
 * process just before the one whose number, from 1, is in the variable KILL_AT.
 */
#undef _FILE_OFFSET_BITS /* which would give two of these functions one name */

#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static void count_call(void)
{
	static atomic_long calls;
	const char *const fatal = getenv("KILL_AT");

	if (fatal && ++calls == strtol(fatal, NULL, 10))
		raise(SIGKILL);
}

#define COUNT_AND_CALL(name, ...) \
	(count_call(), ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))(__VA_ARGS__))

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
	return COUNT_AND_CALL(pwrite, fd, buf, n, offset);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
	return COUNT_AND_CALL(pwrite64, fd, buf, n, offset);
}

int ftruncate(int fd, off_t length)
{
	return COUNT_AND_CALL(ftruncate, fd, length);
}

int ftruncate64(int fd, off64_t length)
{
	return COUNT_AND_CALL(ftruncate64, fd, length);
}

int fsync(int fd)
{
	return COUNT_AND_CALL(fsync, fd);
}

int fdatasync(int fildes)
{
	return COUNT_AND_CALL(fdatasync, fildes);
}

int unlink(const char *name)
{
	return COUNT_AND_CALL(unlink, name);
}
