#include "pool/error.h"

#include <string.h>

#define OR_EPOLL "; or set RINGPOOL_DRIVER=epoll, or the option `driver`"

/* NULL if the error is not about rings. */
static const char *about_io_uring(int err)
{
	switch (-err) {
	case EPERM:
	case EACCES:
		return "io_uring is forbidden here: allow io_uring_setup, io_uring_enter and "
		       "io_uring_register in the seccomp profile (Docker's default one blocks "
		       "them), and set the sysctl kernel.io_uring_disabled to 0" OR_EPOLL;
	case ENOSYS:
	case EOPNOTSUPP:
		return "io_uring is missing or too old: use Linux 6.1 or later, built with "
		       "CONFIG_IO_URING, and a seccomp profile that allows io_uring" OR_EPOLL;
	case ENOMEM:
		return "out of memory, or of the locked memory that rings are charged to: raise "
		       "the memlock limit (RLIMIT_MEMLOCK, ulimit -l), or lower core_workers";
	default:
		return NULL;
	}
}

int error_explain(int err, enum ringpool_driver driver)
{
	const bool has_rings = driver == RINGPOOL_DRIVER_URING;

	if (has_rings && about_io_uring(err))
		return error_say(err, "%s", about_io_uring(err));
	switch (-err) {
	case ENOMEM:
		return error_say(err, "out of memory");
	case ENOSPC:
		return error_say(
			err, "out of epoll's watches: raise the sysctl fs.epoll.max_user_watches");
	case EMFILE:
	case ENFILE:
		return error_say(
			err,
			"out of file descriptors, of which each worker needs %s: raise the "
			"limit (RLIMIT_NOFILE, ulimit -n), or lower core_workers",
			has_rings ? "two" : "three");
	case EAGAIN:
		return error_say(
			err, "cannot start a thread: raise the limit (RLIMIT_NPROC, ulimit -u, the "
			     "cgroup's pids.max), or lower core_workers or stack_size");
	default:
		return error_say(err, "cannot start a worker: %s", strerror(-err));
	}
}
