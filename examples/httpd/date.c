#include "date.h"

#include <string.h>

/* The forms below are constants, but reach strftime() as an argument. */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

/* strptime() lets much pass, so the text must also be what strftime() makes of the result. */
static bool has_form(const char *text, const char *form, struct tm *tm)
{
	char again[sizeof("Wednesday, 09-Nov-94 08:49:37 GMT")];

	*tm = (struct tm){0};
	return strptime(text, form, tm) && strftime(again, sizeof(again), form, tm) &&
	       strcmp(text, again) == 0;
}

/* The latest year with these last two digits that is at most 50 years ahead. */
static int full_year(int year, time_t now)
{
	struct tm today = {0};

	gmtime_r(&now, &today);

	const int latest = today.tm_year + 50;

	return latest - (latest + 100 - year % 100) % 100;
}

bool date_parse(const char *text, time_t now, time_t *date)
{
	struct tm tm;

	if (has_form(text, "%A, %d-%b-%y %T GMT", &tm))
		tm.tm_year = full_year(tm.tm_year, now);
	else if (!has_form(text, "%a, %d %b %04Y %T GMT", &tm) &&
		 !has_form(text, "%a %b %e %T %04Y", &tm) &&
		 !has_form(text, "%a %b %d %T %04Y", &tm))
		return false;

	const int day = tm.tm_mday;

	if (tm.tm_sec > 60)
		return false;
	if (tm.tm_sec == 60) /* a leap second */
		tm.tm_sec = 59;
	*date = timegm(&tm);
	return tm.tm_mday == day; /* it has moved if the month has no such day */
}
