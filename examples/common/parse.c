#include "parse.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Returns the power of two that a unit stands for, or -1. */
static int unit_shift(const char *unit)
{
	static const char prefixes[] = "kmgt";

	if (!*unit || strcasecmp(unit, "b") == 0)
		return 0;

	const char *prefix = strchr(prefixes, tolower((unsigned char)*unit));
	const char *rest = unit + 1;

	if (!prefix || (*rest && strcasecmp(rest, "b") != 0 && strcasecmp(rest, "ib") != 0))
		return -1;
	return 10 * (int)(prefix - prefixes + 1);
}

int parse_size(const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
	char *unit;

	/* strtoull() would also take spaces and a minus sign. */
	if (!isdigit((unsigned char)*text))
		return -EINVAL;

	errno = 0;
	const uint64_t count = strtoull(text, &unit, 10);
	const int shift = unit_shift(unit);

	if (shift < 0)
		return -EINVAL;
	if (errno == ERANGE || count > max >> shift || count << shift < min)
		return -ERANGE;
	*value = count << shift;
	return 0;
}

int parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
	if (text[strspn(text, "0123456789")])
		return -EINVAL;
	return parse_size(text, min, max, value);
}
