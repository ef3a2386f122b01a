#pragma once

#include "os/base.h"

/* How many CPUs the caller can keep busy, by its affinity mask and its cgroup's quota. */
uint32_t usable_cpus(void) SYMBOL(usable_cpus);
