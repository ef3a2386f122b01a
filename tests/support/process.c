/* The test's own descriptors and threads, as /proc shows them. */
#include "harness.h"

#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

static struct rlimit usual_limit;

int open_descriptors(void)
{
	glob_t found;

	require_eq(glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &found), 0);

	const int count = (int)found.gl_pathc;
	globfree(&found);
	return count;
}

void forbid_descriptors(void)
{
	require_eq(getrlimit(RLIMIT_NOFILE, &usual_limit), 0);

	/* Not 0, since poll(2) takes no more descriptors than the limit. */
	const struct rlimit none = {STDERR_FILENO + 1, usual_limit.rlim_max};
	require_eq(setrlimit(RLIMIT_NOFILE, &none), 0);
}

void allow_descriptors(void)
{
	require_eq(setrlimit(RLIMIT_NOFILE, &usual_limit), 0);
}

rlim_t set_limit(int resource, rlim_t value)
{
	struct rlimit limit;

	require_eq(getrlimit(resource, &limit), 0);
	require_eq(setrlimit(resource, &(struct rlimit){value, limit.rlim_max}), 0);
	return limit.rlim_cur;
}

int raise_descriptor_limit(void)
{
	struct rlimit limit;

	require_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
	limit.rlim_cur = limit.rlim_max;
	require_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
	return limit.rlim_cur < INT_MAX ? (int)limit.rlim_cur : INT_MAX;
}

/* Returns false if the thread has gone, or has another name. */
static bool read_status(const char *path, const char *prefix, char *text, size_t size)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	const ssize_t got = read(fd, text, size - 1);
	close(fd);
	if (got <= 0)
		return false;
	text[got] = '\0';
	return strncmp(text + strlen("Name:\t"), prefix, strlen(prefix)) == 0;
}

long threads_status_sum(const char *prefix, const char *field)
{
	glob_t found;
	long sum = 0;

	require_eq(glob("/proc/self/task/*/status", GLOB_NOSORT, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		char text[8192];

		if (!read_status(found.gl_pathv[i], prefix, text, sizeof(text)))
			continue;
		if (field)
			require_text(text, field);
		sum += field ? strtol(strstr(text, field) + strlen(field), NULL, 10) : 1;
	}
	globfree(&found);
	return sum;
}

int threads_named(const char *prefix)
{
	return (int)threads_status_sum(prefix, NULL);
}

int helper_threads(void)
{
	return threads_named("ringpool-help");
}

int kernel_threads(void)
{
	return threads_named("iou-wrk");
}

bool thread_sleeps(const char *prefix)
{
	glob_t found;
	bool sleeps = false;

	require_eq(glob("/proc/self/task/*/status", GLOB_NOSORT, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc && !sleeps; i++) {
		char text[8192];

		sleeps = read_status(found.gl_pathv[i], prefix, text, sizeof(text)) &&
			 strstr(text, "\nState:\tS");
	}
	globfree(&found);
	return sleeps;
}

/* A thread that wakes sleeps again, and one that spins uses up the process's CPU time. */
bool sleeps_through(uint64_t ns)
{
	static const char sleeps[] = "\nvoluntary_ctxt_switches:";
	const long before = threads_status_sum("ringpool-", sleeps);
	const clock_t start = clock();

	pause_ns(ns);
	return (uint64_t)(clock() - start) * 1000 < ns / 10 &&
	       threads_status_sum("ringpool-", sleeps) == before;
}

static long status_kib(const char *name)
{
	const int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
	const char *field = strstr(file_text(fd), name);

	close(fd);
	require(field);
	return strtol(field + strlen(name), NULL, 10);
}

long resident_kib(void)
{
	return status_kib("VmRSS:");
}

long mapped_kib(void)
{
	return status_kib("VmSize:");
}

/* musl's allocator keeps no figures, but it unmaps what is free, and so does a join. */
size_t heap_bytes(void)
{
#ifdef __GLIBC__
	return mallinfo2().uordblks;
#else
	return (size_t)status_kib("VmData:") << 10;
#endif
}

/* A change of user makes /proc/self root's, until the process says that it may be dumped. */
void drop_privileges(void)
{
	const uid_t nobody = 65534;

	if (geteuid() != 0)
		return;
	require_eq(setgroups(0, NULL), 0);
	require_eq(setgid(nobody), 0);
	require_eq(setuid(nobody), 0);
	require_eq(prctl(PR_SET_DUMPABLE, 1), 0);
}
