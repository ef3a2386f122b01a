/* Values in Prometheus's text format. */
#pragma once

#include "os/utf8.h"

#include <stdio.h>
#include <string.h>

/* A label must be UTF-8. Any other byte is spelt out. */
static inline void put_label_value(FILE *out, const char *text)
{
	for (const char *c = text, *const end = strchr(text, '\0'); c < end;) {
		const size_t len = utf8_decode(c, end).size;

		if (!len)
			fprintf(out, "\\\\x%02x", (unsigned char)*c);
		else if (*c == '\n' || *c == '"' || *c == '\\')
			fprintf(out, "\\%c", *c == '\n' ? 'n' : *c);
		else
			fwrite(c, 1, len, out);
		c += len ? len : 1;
	}
}

/* The same in any locale. */
static inline void put_seconds(FILE *out, double ns)
{
	char digits[32];
	const int whole = snprintf(digits, sizeof(digits), "%010.0f", ns) - 9;

	fprintf(out, "%.*s.%s", whole, digits, digits + whole);
}
