/*
 * Runs a command, and prints its times and peak memory in a contestant's form.
 *
 * A child's peak memory starts at its parent's, so the parent has to be as small as this.
 */
#include "harness.h"

#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static uint64_t to_ns(struct timeval time)
{
	return (time.tv_sec * UINT64_C(1000000) + time.tv_usec) * 1000;
}

int main(int argc, char **argv)
{
	const uint64_t start = now_ns();
	struct rusage usage;
	int status;
	pid_t child;

	if (argc < 2)
		fail("needs a command to run");
	must(-posix_spawnp(&child, argv[1], NULL, NULL, argv + 1, environ), argv[1]);
	if (wait4(child, &status, 0, &usage) < 0)
		must(-errno, "wait4");
	if (status != 0)
		fail("%s failed", argv[1]);
	printf("{\"elapsed_ns\": %" PRIu64 ", \"cpu_ns\": %" PRIu64 ", \"peak_bytes\": %ld}\n",
	       now_ns() - start, to_ns(usage.ru_utime) + to_ns(usage.ru_stime),
	       usage.ru_maxrss * 1024);
	return 0;
}
