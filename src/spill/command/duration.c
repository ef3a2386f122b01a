#include "spill/command/duration.h"

#include "os/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

static const struct unit {
	uint64_t ns;
	const char *names[6];
} units[] = {
	{86400 * SECOND, {"d", "day", "days"}},
	{3600 * SECOND, {"h", "hr", "hrs", "hour", "hours"}},
	{60 * SECOND, {"m", "min", "mins", "minute", "minutes"}},
	{SECOND, {"s", "sec", "secs", "second", "seconds"}},
	{MILLISECOND, {"ms"}},
};

/* Returns 0 if the word is not a unit. */
static uint64_t unit_ns(const char *word, size_t len)
{
	for (const struct unit *unit = units; unit < units + ARRAY_SIZE(units); unit++)
		for (const char *const *name = unit->names; *name; name++)
			if (strlen(*name) == len && memcmp(*name, word, len) == 0)
				return unit->ns;
	return 0;
}

bool duration_parse(const char *text, uint64_t max_ns, uint64_t *ns)
{
	const bool lone_number = !text[strspn(text, DIGITS ".")];
	double total = 0;

	do {
		char *end;
		const double count = strtod(text, &end);

		/* strtod() also takes signs, exponents and "inf". */
		if (end == text || end != text + strspn(text, DIGITS "."))
			return false;

		const char *const word = end + strspn(end, " ");
		const size_t len = strcspn(word, DIGITS ". ");
		const uint64_t unit = lone_number ? SECOND : unit_ns(word, len);

		if (!unit)
			return false;
		total += count * (double)unit;
		text = word + len + strspn(word + len, " ");
	} while (*text);

	if (total > (double)max_ns)
		return false;
	*ns = (uint64_t)total;
	return true;
}

struct duration_text duration_format(uint64_t ns)
{
	const struct unit *unit = units;
	struct duration_text out;

	while (ns < unit->ns && unit->ns > MILLISECOND)
		unit++;

	const int len = snprintf(out.text, sizeof(out.text), "%" PRIu64 "%s", ns / unit->ns,
				 unit->names[0]);

	if (unit->ns > SECOND)
		snprintf(out.text + len, sizeof(out.text) - (size_t)len, "%" PRIu64 "%s",
			 ns % unit->ns / unit[1].ns, unit[1].names[0]);
	return out;
}
