/* Counting a semaphore's permits without a job. */
#ifndef PERMITS_H
#define PERMITS_H

#include "harness.h"

#include <limits.h>

/* Checks that it has exactly so many: a release fails just past UINT_MAX. */
static inline void destroy_semaphore_with(struct ringpool_semaphore *semaphore, unsigned permits)
{
	require_eq(ringpool_semaphore_release(semaphore, UINT_MAX - permits), 0);
	require_eq(ringpool_semaphore_release(semaphore, 1), -EOVERFLOW);
	require_eq(ringpool_semaphore_destroy(semaphore), 0);
}

#endif
