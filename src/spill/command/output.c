#include "spill/command/output.h"

#include "spill/command/escape.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static int output_error;

enum status complain(enum status status, const char *format, ...)
{
	char words[2 * WORDS_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(words, sizeof(words), format, args);
	va_end(args);

	/* Some of the words are a server's. */
	fputs("ringpool-spill: ", stderr);
	escape_text(stderr, words, strlen(words), SIZE_MAX);
	fputc('\n', stderr);
	return status;
}

enum status complain_of_store(void)
{
	return complain(STATUS_FAILED, "%s", ringpool_spill_last_error());
}

enum status complain_of_missing(uint64_t id)
{
	return complain(STATUS_NO_SUCH_JOB, "there is no job %" PRIu64 "; it may have finished",
			id);
}

bool output_flush(void)
{
	if (!output_error && (fflush(stdout) || ferror(stdout)))
		output_error = errno ? errno : EIO;
	return !output_error;
}

void output_exit(enum status status)
{
	if (output_flush())
		exit(status);
	if (output_error == EPIPE && status == STATUS_OK) {
		signal(SIGPIPE, SIG_DFL);
		raise(SIGPIPE);
	}
	exit(complain(status ? status : STATUS_OUTPUT_LOST, "standard output: %s",
		      strerror(output_error)));
}
