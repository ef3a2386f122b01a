/* Printing into memory. glibc's open_memstream() drops bytes without an error when it cannot grow.
 */
#pragma once

#include "os/base.h"

#include <stdio.h>

struct text {
	char *bytes;      /* with a NUL after them */
	size_t len, room; /* `len` fits an int */
	bool failed;
};

/* Returns a stream that appends to `text`, or NULL. */
FILE *text_open(struct text *text) SYMBOL(text_open);

/* Closes the stream. Returns 0, and the caller frees `bytes`; or -ENOMEM if any of it was lost. */
int text_close(struct text *text, FILE *out) SYMBOL(text_close);
