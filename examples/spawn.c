/*
 * A task starts a child process, and later ends it with SIGTERM.
 *
 * Workers block signals, and a child inherits the mask of the thread that starts it. So give it an
 * empty one, or the SIGTERM stays pending and the child runs on.
 */
#include "demo.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns the child's process id, or -errno. */
static pid_t spawn_unblocked(char *const argv[])
{
	posix_spawnattr_t attributes;
	sigset_t none;
	pid_t child;
	int error = posix_spawnattr_init(&attributes);

	if (error)
		return -error;
	sigemptyset(&none);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	error = posix_spawnp(&child, argv[0], NULL, &attributes, argv, environ);
	posix_spawnattr_destroy(&attributes);
	return error ? -error : child;
}

/* Returns the child's wait status, or -errno. */
static int64_t start_and_stop(void *argv)
{
	const pid_t child = spawn_unblocked(argv);
	int status;

	if (child < 0)
		return child;
	if (kill(child, SIGTERM) < 0 || waitpid(child, &status, 0) < 0)
		return -errno;
	return status;
}

int main(void)
{
	must_have_output();

	char *command[] = {"sleep", "60", NULL};
	struct ringpool *const pool = must_create(NULL);
	struct ringpool_job job = {0};

	ringpool_prep_task(&job, start_and_stop, command);

	const int status = (int)ringpool_run(pool, &job);

	must(status, command[0]);
	finish(pool);
	if (!WIFSIGNALED(status))
		errx(EXIT_FAILURE, "%s ran to its end", command[0]);
	say("%s was ended by signal %d (%s)\n", command[0], WTERMSIG(status),
	    strsignal(WTERMSIG(status)));
	return EXIT_SUCCESS;
}
