/**
 * Semaphores: a limit on anything, such as the connections to a database.
 *
 * All threads and pools can share one. Jobs that wait for it take no thread and no place, and are
 * served in the order in which they reached their homes: a small one does not pass a large one.
 * Any thread may release permits, whether it acquired them or not.
 */
#ifndef RINGPOOL_SEMAPHORE_H
#define RINGPOOL_SEMAPHORE_H

#include <ringpool/base.h>

struct ringpool_semaphore;

/** Makes a semaphore with that many permits, which may be 0. Returns 0 or -ENOMEM. */
RINGPOOL_API int ringpool_semaphore_create(struct ringpool_semaphore **semaphore, unsigned permits);

/**
 * Prepares a job that takes `permits`, all at once, and then completes with result 0. It has them
 * exactly if it completes as ran, also after a cancel or a timeout that came too late.
 */
RINGPOOL_API void ringpool_prep_acquire(struct ringpool_job *job,
					struct ringpool_semaphore *semaphore, unsigned permits);

/**
 * Adds permits, past the first count too. It never waits.
 *
 * Returns 0, or -EOVERFLOW, and adds none, if there would be more than UINT_MAX.
 */
RINGPOOL_API int ringpool_semaphore_release(struct ringpool_semaphore *semaphore, unsigned permits);

/** Frees a semaphore. Returns 0, or -EBUSY while a job that acquires it is live. */
RINGPOOL_API int ringpool_semaphore_destroy(struct ringpool_semaphore *semaphore);

#endif
