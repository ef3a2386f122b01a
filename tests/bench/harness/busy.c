#include "busy.h"

#include "harness.h"
#include "spin.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t *children;
static unsigned child_count;

__attribute__((noreturn)) static void compute_for_ever(pid_t parent, int ready_fd)
{
	/* The parent may have died before the signal was asked for. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_Exit(EXIT_FAILURE);
	close(ready_fd);
	for (;;)
		spin(UINT64_MAX);
}

void busy_start(unsigned count)
{
	const pid_t parent = getpid();
	int ready[2];
	char byte;

	if (pipe(ready) < 0)
		must(-errno, "pipe");
	children = allocate(count, sizeof(*children));
	for (child_count = 0; child_count < count; child_count++) {
		const pid_t child = fork();

		if (child < 0)
			must(-errno, "fork");
		if (child == 0)
			compute_for_ever(parent, ready[1]);
		children[child_count] = child;
	}

	/* The pipe ends when the last child has closed it. */
	close(ready[1]);
	while (read(ready[0], &byte, 1) < 0 && errno == EINTR)
		;
	close(ready[0]);
}

void busy_stop(void)
{
	for (unsigned i = 0; i < child_count; i++) {
		if (waitpid(children[i], NULL, WNOHANG) != 0)
			fail("a busy process ended early");
		kill(children[i], SIGKILL);
		waitpid(children[i], NULL, 0);
	}
	free(children);
}
