/* What the short demonstrations share: time, output, and giving up with a reason. */
#ifndef COMMON_DEMO_H
#define COMMON_DEMO_H

#include <ringpool.h>

#include <err.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static inline double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline void sleep_ms(long ms)
{
	nanosleep(&(struct timespec){.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000}, NULL);
}

static inline void must(int64_t result, const char *what)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s: %s", what, strerror((int)-result));
}

/* Call it before opening anything, which would get the number of a closed standard output. */
static inline void must_have_output(void)
{
	if (fcntl(STDOUT_FILENO, F_GETFD) < 0)
		err(EXIT_FAILURE, "standard output");
}

/* Like printf(), but the text goes out at once, or the program ends. */
__attribute__((format(printf, 1, 2))) static inline void say(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (vprintf(format, arguments) < 0 || fflush(stdout))
		err(EXIT_FAILURE, "standard output");
	va_end(arguments);
}

static inline struct ringpool *must_create(const struct ringpool_options *options)
{
	struct ringpool *pool;

	if (ringpool_create(&pool, options) < 0)
		errx(EXIT_FAILURE, "%s", ringpool_last_error());
	return pool;
}

/* For a server's start: the library itself prints nothing, even after a fallback. */
static inline void say_driver(const struct ringpool *pool)
{
	warnx("driver %s (%s)", ringpool_driver_name(ringpool_get_driver(pool)),
	      ringpool_get_driver_reason(pool));
}

/* Lets the pool finish its work, destroys it, and returns its last figures. */
static inline struct ringpool_stats finish(struct ringpool *pool)
{
	struct ringpool_stats stats;

	must(ringpool_wait_idle(pool, RINGPOOL_FOREVER), "wait");
	must(ringpool_get_stats(pool, &stats), "statistics");
	must(ringpool_destroy(pool, RINGPOOL_FOREVER), "destroy");
	return stats;
}

#endif
