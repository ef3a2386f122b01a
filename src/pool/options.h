#pragma once

#include <ringpool/options.h>

#include "os/base.h"

/* Returns 0, or -EINVAL with the field and the rule in ringpool_last_error(). */
int options_check(const struct ringpool_options *options) SYMBOL(options_check);
