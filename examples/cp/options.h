/* The command line. */
#ifndef CP_OPTIONS_H
#define CP_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum preserve {
	PRESERVE_MODE = 1 << 0,
	PRESERVE_OWNERSHIP = 1 << 1,
	PRESERVE_TIMESTAMPS = 1 << 2,
	PRESERVE_LINKS = 1 << 3,
	PRESERVE_XATTR = 1 << 4,
};

struct options {
	bool archive, force, no_clobber, no_target_directory, recursive, verbose, sync;
	bool dereference;     /* sources that are symbolic links are followed */
	int preserve;         /* bits of enum preserve */
	bool xattrs_required; /* they were asked for by name, so to lose one is a failure */
	bool default_mode;    /* --no-preserve=mode: a new file's owes nothing to its source's */
	mode_t umask; /* the caller's; the kernel is left only the group's and others' part */
	unsigned depth;
	size_t block_size;
	char *const *sources;
	unsigned source_count;
	const char *target;
};

/* Fixed before the pool starts. */
extern struct options options;

static inline bool preserves(int any_of)
{
	return options.preserve & any_of;
}

/* Fills in `options`. Exits after --help, --version or a mistake. */
void options_parse(int argc, char **argv);

#endif
