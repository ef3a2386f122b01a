#include "text.h"

#define END_OF_9999 INT64_C(253402300799)

char *put_number(char *out, uint64_t number)
{
	char digits[20];
	size_t first = sizeof(digits);

	do
		digits[--first] = (char)('0' + number % 10);
	while (number /= 10);
	return mempcpy(out, digits + first, sizeof(digits) - first);
}

static char *put_pair(char *out, int number, const char *then)
{
	*out++ = (char)('0' + number / 10);
	*out++ = (char)('0' + number % 10);
	return put(out, then);
}

char *put_date(char *out, time_t time)
{
	static const char days[][4] = {"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
	static const char months[][4] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
					 "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
	struct tm tm;

	if (time < 0 || time > END_OF_9999)
		time = 0;
	gmtime_r(&time, &tm);
	out = put(put(out, days[tm.tm_wday]), ", ");
	out = put_pair(out, tm.tm_mday, " ");
	out = put(put(out, months[tm.tm_mon]), " ");
	out = put_pair(out, 19 + tm.tm_year / 100, "");
	out = put_pair(out, tm.tm_year % 100, " ");
	out = put_pair(out, tm.tm_hour, ":");
	out = put_pair(out, tm.tm_min, ":");
	return put_pair(out, tm.tm_sec, " GMT");
}

char *put_escaped(char *out, const char *text, size_t length, const char *plain)
{
	static const char hex[] = "0123456789ABCDEF";

	for (size_t i = 0; i < length; i++) {
		const unsigned char c = (unsigned char)text[i], lower = c | 0x20;

		if ((lower >= 'a' && lower <= 'z') || (c >= '0' && c <= '9') ||
		    (c && strchr(plain, c))) {
			*out++ = (char)c;
		} else {
			*out++ = '%';
			*out++ = hex[c >> 4];
			*out++ = hex[c & 15];
		}
	}
	return out;
}
