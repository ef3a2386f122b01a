/* Lengths of time, as people write them. */
#pragma once

#include "os/base.h"

/* Reads "500ms", "1.5h" or "1h 30m". A lone number is seconds. False if it is over `max_ns` too. */
bool duration_parse(const char *text, uint64_t max_ns, uint64_t *ns);

struct duration_text {
	char text[32];
};

/* In its largest unit and the next, such as "2h5m". */
struct duration_text duration_format(uint64_t ns);
