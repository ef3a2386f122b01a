/* The command line. */
#ifndef CP_OPTIONS_H
#define CP_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

struct options {
	bool recursive, verbose, sync;
	unsigned depth;
	size_t block_size;
	char *const *sources;
	unsigned source_count;
	const char *target;
};

/* Fixed before the pool starts. */
extern struct options options;

/* Fills in `options`. Exits after --help, --version or a mistake. */
void options_parse(int argc, char **argv);

#endif
