/* Reading an HTTP date. No IO. */
#ifndef HTTPD_DATE_H
#define HTTPD_DATE_H

#include <stdbool.h>
#include <time.h>

/* Takes exactly one date, in any of its three forms. `now` settles the century of a short year. */
bool date_parse(const char *text, time_t now, time_t *date);

#endif
