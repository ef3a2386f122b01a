/* Values in Prometheus's text format. */
#pragma once

#include <stdio.h>

/* The length of the UTF-8 character at `c`, or 0 if that is not one. */
static inline size_t character_length(const unsigned char *c)
{
	if (*c < 0x80)
		return 1;
	if (*c < 0xc2 || *c > 0xf4)
		return 0;

	const size_t len = *c < 0xe0 ? 2 : *c < 0xf0 ? 3 : 4;
	const unsigned least = *c == 0xe0 ? 0xa0 : *c == 0xf0 ? 0x90 : 0x80; /* not overlong */
	const unsigned most = *c == 0xed ? 0x9f : *c == 0xf4 ? 0x8f : 0xbf;  /* a scalar value */

	for (size_t i = 1; i < len; i++)
		if (c[i] < (i == 1 ? least : 0x80) || c[i] > (i == 1 ? most : 0xbf))
			return 0;
	return len;
}

/* A label must be UTF-8. Any other byte is spelt out. */
static inline void put_label_value(FILE *out, const char *text)
{
	for (const unsigned char *c = (const unsigned char *)text; *c;) {
		const size_t len = character_length(c);

		if (!len)
			fprintf(out, "\\\\x%02x", *c);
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
