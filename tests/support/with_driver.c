/* Runs a command under one of the drivers. Every test starts through it.
 *
 *     with-driver uring COMMAND...      is skipped, with status 77, where there is no io_uring
 *     with-driver epoll COMMAND...
 *     with-driver forbidden COMMAND...  leaves the choice to the library, and forbids io_uring as
 *                                       Docker's default profile does
 */
#include "seccomp.h"

#include <err.h>
#include <errno.h>
#include <liburing.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SKIPPED 77

/* It does not ask the library, or a bug there could skip its own tests. A lack of memory is no
 * reason to skip them either. */
static bool ring_is_offered(void)
{
	struct io_uring ring;
	int result = io_uring_queue_init(1, &ring,
					 IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);

	if (result == 0)
		result = io_uring_submit_and_get_events(&ring);
	return result == 0 || result == -ENOMEM;
}

/* In a child, since a filter may kill. */
static bool has_io_uring(void)
{
	const pid_t child = fork();
	int status;

	if (child == 0)
		_exit(prctl(PR_SET_DUMPABLE, 0) || !ring_is_offered());
	if (child < 0 || waitpid(child, &status, 0) < 0)
		err(EXIT_FAILURE, "cannot try io_uring");
	return status == 0;
}

int main(int argc, char **argv)
{
	const char *const driver = argc > 2 ? argv[1] : "";

	if (strcmp(driver, "uring") == 0 && !has_io_uring())
		errx(SKIPPED, "io_uring is forbidden, missing or too old here");
	if (strcmp(driver, "uring") == 0 || strcmp(driver, "epoll") == 0)
		setenv("RINGPOOL_DRIVER", driver, 1);
	else if (strcmp(driver, "forbidden") != 0)
		errx(2, "takes uring, epoll or forbidden, and then a command");
	else if (unsetenv("RINGPOOL_DRIVER") || !forbid_io_uring(SECCOMP_RET_ERRNO | EPERM))
		err(EXIT_FAILURE, "cannot install a seccomp filter");
	execvp(argv[2], argv + 2);
	err(EXIT_FAILURE, "cannot run %s", argv[2]);
}
