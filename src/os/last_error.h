/* ringpool_last_error(): each thread's account of a failure that an errno cannot explain. */
#pragma once

#include "os/base.h"

void error_clear(void) SYMBOL(error_clear);

/* Returns `err`. */
__attribute__((format(printf, 2, 3))) int error_say(int err, const char *format, ...)
	SYMBOL(error_say);
