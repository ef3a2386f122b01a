#include "spill/stores/sqlite/locks.h"

#include "os/clock.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A writer that has been in line for longer may be stopped, and nobody waits for it. */
#define LINE_PATIENCE (4 * SECOND)
#define LINE_POLL (200 * MICROSECOND)

/* A `length` of 0 reaches past every byte. */
static int set(int fd, short type, uint64_t start, uint64_t length)
{
	const struct flock range = {
		.l_type = type, .l_start = (off_t)start, .l_len = (off_t)length};

	return fcntl(fd, F_OFD_SETLK, &range);
}

/* Returns how another holder has some of these bytes, or F_UNLCK. */
static int holder(int fd, uint64_t start, uint64_t length)
{
	struct flock range = {.l_type = F_WRLCK, .l_start = (off_t)start, .l_len = (off_t)length};

	return fcntl(fd, F_OFD_GETLK, &range) ? F_UNLCK : range.l_type;
}

static int cannot_lock(void)
{
	return store_fail(-errno, "cannot lock the store: %s", strerror(errno));
}

int locks_open(const char *path, int flags)
{
	char name[PATH_MAX + sizeof("-lock")];

	snprintf(name, sizeof(name), "%s-lock", path);
	return open(name, flags | O_CLOEXEC, 0600);
}

/* A forked child may still share the locks, so closing is not enough. */
void locks_close(int fd)
{
	set(fd, F_UNLCK, 0, 0);
	close(fd);
}

int locks_enter(int fd, bool shared)
{
	if (fd >= 0 && set(fd, shared ? F_RDLCK : F_WRLCK, LOCK_OPEN, 1) == 0)
		return 0;
	if (errno != EAGAIN)
		return cannot_lock();
	if (shared)
		return store_fail(-EBUSY, "the store is locked: another spill has it open without "
					  "RINGPOOL_SPILL_SHARED");
	return store_fail(-EBUSY, "the store is locked: another spill has it open%s",
			  holder(fd, LOCK_OPEN, 1) == F_RDLCK
				  ? ", and this one lacks RINGPOOL_SPILL_SHARED"
				  : "");
}

int locks_take(int fd, enum lock lock)
{
	if (set(fd, F_WRLCK, lock, 1) == 0)
		return 0;
	return errno == EAGAIN ? store_fail(-EBUSY, "another spill runs the jobs of this store")
			       : cannot_lock();
}

bool locks_held(const char *path, enum lock lock)
{
	const int fd = locks_open(path, O_RDONLY);

	/* In doubt it is held, so that no job is taken from a live consumer. */
	if (fd < 0)
		return errno != ENOENT;

	const bool held = holder(fd, lock, 1) != F_UNLCK;

	close(fd);
	return held;
}

/* SQLite's lock goes to whoever asks at the right moment, which a busy writer always does. So each
 * writer locks the byte whose offset is the time of its arrival, and lets lower ones go first. The
 * line only makes it fair: should two pass at once, SQLite's lock still keeps them apart. */
void locks_join_line(int fd)
{
	const uint64_t arrival = clock_now();

	set(fd, F_RDLCK, LOCK_LINE + arrival, 1);
	for (;;) {
		const uint64_t oldest = sub_or_zero(clock_now(), LINE_PATIENCE);

		if (oldest >= arrival ||
		    holder(fd, LOCK_LINE + oldest, arrival - oldest) == F_UNLCK)
			return;
		nanosleep(&(struct timespec){.tv_nsec = LINE_POLL}, NULL);
	}
}

void locks_leave_line(int fd)
{
	set(fd, F_UNLCK, LOCK_LINE, 0);
}
