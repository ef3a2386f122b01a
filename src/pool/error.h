/* Why a pool could not start, for ringpool_last_error(). */
#pragma once

#include <ringpool/driver.h>

#include "os/last_error.h"

/* For a failure to get a thread, a ring or memory: names the cause and the cure. Returns `err`. */
int error_explain(int err, enum ringpool_driver driver) SYMBOL(error_explain);
