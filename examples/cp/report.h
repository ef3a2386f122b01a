/* Everything that the program prints, from any thread that may block. */
#ifndef CP_REPORT_H
#define CP_REPORT_H

/*
 * Prints a message and makes the exit status a failure. The format knows only %s, and quotes it.
 * `error` is -errno, or 0 if the message says it all. What a stop caused goes unsaid.
 */
void report_error(int error, const char *format, ...);

/* The same, but leaves the exit status alone. */
void report_warning(int error, const char *format, ...);

/* Prints why a signal ended the copy. */
void report_stop(int signal);

/* Names a finished copy, under -v. */
void report_copied(const char *source, const char *target);

/* Replaces the terminal's last line, which messages keep clear of. */
void report_status(const char *line);

/* Clears that line, flushes the output and returns the exit status. */
int report_finish(void);

/* Returns what an allocation gave, or ends the program. */
void *must(void *memory) __attribute__((returns_nonnull));

#endif
