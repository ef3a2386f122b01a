/* A semaphore: a count of permits, and a wait list. Only the list's server takes permits, so nobody
 * can pass those who wait. */
#pragma once

#include <ringpool/semaphore.h>

#include "job/wait_list.h"

/* Counts a job that acquires it, from its submit until just before its completion. */
void semaphore_count_in(struct ringpool_semaphore *semaphore) SYMBOL(semaphore_count_in);
void semaphore_count_out(struct ringpool_semaphore *semaphore) SYMBOL(semaphore_count_out);

/* Each look of such a job. With WATCH_OVER it has the permits that the watcher `wants`. */
enum watch_result semaphore_watch(struct ringpool_semaphore *semaphore, struct watcher *watcher,
				  bool give_up) SYMBOL(semaphore_watch);
