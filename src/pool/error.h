/* ringpool_last_error(). */
#pragma once

#include <ringpool/driver.h>

#include "os/base.h"

void error_clear(void) SYMBOL(error_clear);

/* Each returns `err`. */
__attribute__((format(printf, 2, 3))) int error_say(int err, const char *format, ...)
	SYMBOL(error_say);

/* For a failure to get a thread, a ring or memory: names the cause and the cure. */
int error_explain(int err, enum ringpool_driver driver) SYMBOL(error_explain);
