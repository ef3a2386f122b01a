/*
 * What the pool's threads, and the kernel's, do while jobs wait.
 *
 * Load cannot hide a spin from this: a thread that spins is runnable whether or not it has a CPU.
 * Nor can load fake one, since it adds no wake-ups, and the caller watches again after a miss.
 */
#include "matrix.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#define MOMENT RINGPOOL_MS(3)

/* How often a job may try again when the kernel has no way to wait for what it needs. */
#define LONGEST_BACK_OFF RINGPOOL_MS(32)

struct census {
	int awake;
	int taken; /* helpers and kernel threads that are inside a call */
	long sleeps;
};

/* False if the thread has gone. */
static bool read_about(pid_t thread, const char *file, char *text, size_t size)
{
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/self/task/%d/%s", thread, file);

	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;

	const ssize_t len = read(fd, text, size - 1);
	close(fd);
	text[len < 0 ? 0 : len] = '\0';
	return len > 0;
}

/*
 * Idle threads linger, so a count of them says little. wchan names the kernel function in which one
 * sleeps, or is 0 where the kernel does not tell.
 */
static bool is_idle(pid_t thread)
{
	char place[128];

	return !read_about(thread, "wchan", place, sizeof(place)) || strcmp(place, "0") == 0 ||
	       strstr(place, "futex") || strstr(place, "io_wq");
}

static void count_thread(struct census *census, pid_t thread)
{
	static const char sleeps[] = "\nvoluntary_ctxt_switches:";
	char status[8192];

	if (!read_about(thread, "status", status, sizeof(status)))
		return;
	require_text(status, sleeps);
	census->sleeps += strtol(strstr(status, sleeps) + strlen(sleeps), NULL, 10);
	if (!strstr(status, "\nState:\tS"))
		census->awake++;
	else if (strstr(status, "\tiou-wrk") || strstr(status, "-help"))
		census->taken += !is_idle(thread);
}

static struct census take_census(void)
{
	DIR *const threads = opendir("/proc/self/task");
	struct census census = {0};

	require(threads);
	for (const struct dirent *entry; (entry = readdir(threads));) {
		const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

		if (thread && thread != getpid() && !is_caller(thread))
			count_thread(&census, thread);
	}
	closedir(threads);
	return census;
}

const char *watch_threads(int waiting, int threads_allowed)
{
	static const char spins[] = "a thread spins while the job waits";
	const uint64_t start = now_ns();
	const struct census before = take_census();

	if (before.awake)
		return spins;
	pause_ns(MOMENT);

	const struct census after = take_census();
	const uint64_t retries = (uint64_t)waiting * (now_ns() - start) / LONGEST_BACK_OFF;

	if (after.awake || after.sleeps - before.sleeps > 1 + (long)retries)
		return spins;
	return after.taken > threads_allowed ? "the job takes a thread while it waits" : NULL;
}
