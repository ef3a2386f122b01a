#include "progress.h"

#include "options.h"
#include "path.h"
#include "report.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MAX_SECONDS_SHOWN (100 * 3600)

/* Fixed before the copy starts. */
static struct ringpool *survey_pool;
static double start_time;

static int64_t surveyed;            /* the survey's own */
static _Atomic int64_t done, total; /* the total is 0 until it is known */

struct words {
	char text[32];
};

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* A directory that the survey has found, and not yet listed. */
struct pending {
	struct pending *next;
	char *path;
};

/* Counts a file, or notes a directory. Returns false if the sum has no meaning. */
static bool count(struct pending **pending, const char *directory, int dirfd, const char *name)
{
	struct stat info;

	if (fstatat(dirfd, name, &info, options.dereference ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
		return true;
	if (S_ISDIR(info.st_mode) && options.recursive) {
		struct pending *found = must(malloc(sizeof(*found)));

		*found = (struct pending){*pending, path_join(directory, name)};
		*pending = found;
	}
	return !S_ISREG(info.st_mode) || !__builtin_add_overflow(surveyed, info.st_size, &surveyed);
}

/* The survey runs ahead of the copy, and must not change the times that it will preserve. */
static bool count_directory(struct pending **pending, const char *path)
{
	const int fd = open(path, O_DIRECTORY | (preserves(PRESERVE_TIMESTAMPS) ? O_NOATIME : 0));
	bool good = true;

	if (fd < 0)
		return errno != EPERM; /* only its owner may ask for that */

	DIR *listing = must(fdopendir(fd));

	for (const struct dirent *entry; good && (entry = readdir(listing));)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			good = count(pending, path, fd, entry->d_name) &&
			       !ringpool_is_shutdown(survey_pool);
	closedir(listing);
	return good;
}

static void survey(void *pool)
{
	struct ringpool_job pause = {.flags = RINGPOOL_CANCEL_ON_SHUTDOWN};
	struct pending *pending = NULL;

	/* A short copy should not pay for a second walk. */
	ringpool_prep_sleep(&pause, PROGRESS_INTERVAL / 2);
	bool good = ringpool_run(pool, &pause) >= 0;

	for (unsigned i = 0; good && i < options.source_count; i++)
		good = count(&pending, "", AT_FDCWD, options.sources[i]);
	while (pending) {
		struct pending *directory = pending;

		pending = directory->next;
		good = good && count_directory(&pending, directory->path);
		free(directory->path);
		free(directory);
	}
	if (good)
		total = surveyed;
}

void progress_start(struct ringpool *pool)
{
	survey_pool = pool;
	start_time = now();
	(void)ringpool_execute(pool, survey, pool); /* without it, the line has no time left */
}

void progress_add(int64_t bytes)
{
	if (survey_pool)
		atomic_fetch_add_explicit(&done, bytes, memory_order_relaxed);
}

static struct words size_words(double bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL};
	const char *const *unit = units;
	struct words words;

	for (; bytes >= 1024 && unit[1]; unit++)
		bytes /= 1024;
	snprintf(words.text, sizeof(words.text), "%.*f %s", unit != units, bytes, *unit);
	return words;
}

static struct words time_words(double seconds)
{
	struct words words = {"-:--:--"};

	if (seconds < MAX_SECONDS_SHOWN) {
		const unsigned whole = (unsigned)seconds + 1;

		snprintf(words.text, sizeof(words.text), "%u:%02u:%02u", whole / 3600,
			 whole / 60 % 60, whole % 60);
	}
	return words;
}

void progress_draw(void)
{
	const double bytes = (double)done, all = (double)total;
	const double rate = bytes / (now() - start_time);
	char line[160];

	if (bytes > 0 && bytes <= all)
		snprintf(line, sizeof(line), "%3d%%  %s of %s  %s/s  %s left",
			 (int)(100 * bytes / all), size_words(bytes).text, size_words(all).text,
			 size_words(rate).text, time_words((all - bytes) / rate).text);
	else
		snprintf(line, sizeof(line), "%s  %s/s", size_words(bytes).text,
			 size_words(rate).text);
	report_status(line);
}
