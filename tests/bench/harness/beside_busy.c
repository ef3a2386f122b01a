/* Runs a command beside two busy processes: bench-busy bench-ringpool execute */
#include "busy.h"
#include "harness.h"

#include <errno.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define BUSY_PROCESSES 2

int main(int argc, char **argv)
{
	int status;
	pid_t child;

	if (argc < 2)
		fail("needs a command to run");
	busy_start(BUSY_PROCESSES);
	must(-posix_spawnp(&child, argv[1], NULL, NULL, argv + 1, environ), argv[1]);
	if (waitpid(child, &status, 0) < 0)
		must(-errno, "waitpid");
	busy_stop();
	if (status != 0)
		fail("%s failed", argv[1]);
	return 0;
}
