#include "progress.h"

#include "options.h"
#include "report.h"

#include <ftw.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#define MAX_SECONDS_SHOWN (100 * 3600)

/* Fixed before the copy starts. The pool is here because nftw() passes no argument on. */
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

static int count_file(const char *path, const struct stat *info, int kind, struct FTW *level)
{
	(void)path;
	(void)level;
	if (kind == FTW_F && __builtin_add_overflow(surveyed, info->st_size, &surveyed))
		return FTW_STOP;
	if (ringpool_is_shutdown(survey_pool))
		return FTW_STOP;
	return kind == FTW_D && !options.recursive ? FTW_SKIP_SUBTREE : FTW_CONTINUE;
}

static void survey(void *pool)
{
	struct ringpool_job pause = {.flags = RINGPOOL_CANCEL_ON_SHUTDOWN};
	const int flags = FTW_ACTIONRETVAL | (options.recursive ? FTW_PHYS : 0);

	/* A short copy should not pay for a second walk. */
	ringpool_prep_sleep(&pause, PROGRESS_INTERVAL / 2);
	if (ringpool_run(pool, &pause) < 0)
		return;
	for (unsigned i = 0; i < options.source_count; i++)
		if (nftw(options.sources[i], count_file, 4, flags) == FTW_STOP)
			return;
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
