/* Which driver a pool has. It is chosen once, while the pool is made. */
#pragma once

#include "crew/shared.h"
#include "driver/driver.h"

/* From the options and the environment. `may_fall_back` says what RINGPOOL_DRIVER_AUTO comes to
 * without either. Returns 0, or -EINVAL with words. */
int driver_choose(struct driver_choice *choice, const struct ringpool_options *options,
		  bool may_fall_back) SYMBOL(driver_choose);

/* Opens the supervisor's driver, which is the pool's first, and so settles the choice. */
int driver_open_first(struct driver **out, struct ringpool *pool) SYMBOL(driver_open_first);
