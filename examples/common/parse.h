/* Numbers as people type them on a command line. */
#ifndef COMMON_PARSE_H
#define COMMON_PARSE_H

#include <stdint.h>

/* Reads a decimal number from `min` to `max`. Returns 0, -EINVAL or -ERANGE. */
int parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *value);

/* The same for bytes, with an optional unit: 64k, 64K, 64KB and 64KiB are all 65536. */
int parse_size(const char *text, uint64_t min, uint64_t max, uint64_t *value);

#endif
