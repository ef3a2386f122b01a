#include "report.h"

#include "options.h"
#include "quote.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define CLEAR_LINE "\r\033[K"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool failed, status_shown; /* lock */

static void begin_output(void)
{
	pthread_mutex_lock(&lock);
	if (status_shown) {
		fputs(CLEAR_LINE, stderr);
		fflush(stderr);
	}
	status_shown = false;
}

static void end_output(void)
{
	pthread_mutex_unlock(&lock);
}

static void report(bool failure, int error, const char *format, va_list names)
{
	if (error == -ECANCELED || error == -ESHUTDOWN)
		return;

	begin_output();
	failed |= failure;
	fputs("ringpool-cp: ", stderr);
	for (const char *mark; (mark = strstr(format, "%s")); format = mark + 2) {
		fwrite(format, 1, (size_t)(mark - format), stderr);
		print_quoted(stderr, va_arg(names, const char *));
	}
	fprintf(stderr, "%s%s%s\n", format, error ? ": " : "", error ? strerror(-error) : "");
	end_output();
}

void report_error(int error, const char *format, ...)
{
	va_list names;

	va_start(names, format);
	report(true, error, format, names);
	va_end(names);
}

void report_warning(int error, const char *format, ...)
{
	va_list names;

	va_start(names, format);
	report(false, error, format, names);
	va_end(names);
}

void report_stop(int signal)
{
	char format[96];

	snprintf(format, sizeof(format), "copy to %%s interrupted: %s", strsignal(signal));
	report_error(0, format, options.target);
}

void report_copied(const char *source, const char *target)
{
	if (!options.verbose)
		return;

	begin_output();
	print_quoted(stdout, source);
	fputs(" -> ", stdout);
	print_quoted(stdout, target);
	fputc('\n', stdout);
	end_output();
}

void report_status(const char *line)
{
	/* Whoever holds the lock may be stuck on a full pipe, and the caller must stay awake. */
	if (pthread_mutex_trylock(&lock) != 0)
		return;
	fprintf(stderr, "\r%s\033[K", line);
	fflush(stderr);
	status_shown = true;
	end_output();
}

int report_finish(void)
{
	const int error = fflush(stdout) == EOF ? -errno : 0;

	if (ferror(stdout))
		report_error(error, "cannot write to standard output");

	begin_output();
	const int status = failed ? EXIT_FAILURE : EXIT_SUCCESS;
	end_output();
	return status;
}

void *must(void *memory)
{
	if (!memory) {
		report_error(-ENOMEM, "cannot go on");
		_Exit(EXIT_FAILURE);
	}
	return memory;
}
