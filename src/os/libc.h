/* System calls that some C libraries have no function for, under their usual names. musl has statx,
 * preadv2 and pwritev2 only since 1.2.5. The HAVE_ macros come from meson.build in this folder. */
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#ifndef RWF_NOWAIT
#define RWF_NOWAIT 0x8
#endif

#ifndef RENAME_NOREPLACE
#define RENAME_NOREPLACE 0x1
#endif

#ifndef AT_STATX_DONT_SYNC
#define AT_STATX_DONT_SYNC 0x4000
#endif

#if !HAVE_STATX
#include <linux/stat.h>

static inline int statx(int dir, const char *path, int flags, unsigned mask, struct statx *status)
{
	return (int)syscall(SYS_statx, dir, path, flags, mask, status);
}
#endif

/* These two take the offset as two longs. A 64-bit kernel ignores the second. */
#if !HAVE_PREADV2
static inline ssize_t preadv2(int fd, const struct iovec *iov, int count, off_t offset, int flags)
{
	return syscall(SYS_preadv2, (long)fd, iov, (long)count, (long)offset,
		       (long)((uint64_t)offset >> 32), (long)flags);
}
#endif

#if !HAVE_PWRITEV2
static inline ssize_t pwritev2(int fd, const struct iovec *iov, int count, off_t offset, int flags)
{
	return syscall(SYS_pwritev2, (long)fd, iov, (long)count, (long)offset,
		       (long)((uint64_t)offset >> 32), (long)flags);
}
#endif

#if !HAVE_TGKILL
static inline int tgkill(pid_t process, pid_t thread, int number)
{
	return (int)syscall(SYS_tgkill, process, thread, number);
}
#endif
