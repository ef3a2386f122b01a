/* An inbox's list and descriptor. Draining, which runs callbacks, is in worker/. */
#pragma once

#include <ringpool/inbox.h>

#include "job/job.h"

#include <pthread.h>

struct ringpool_inbox {
	int fd; /* an eventfd, set and cleared under the lock */

	alignas(CACHE_LINE) _Atomic uint64_t named; /* by how many submitted jobs, in all */

	alignas(CACHE_LINE) pthread_mutex_t lock;
	uint64_t arrived; /* lock: how many of those */
	struct list back; /* lock */
	bool readable;    /* lock: `front` or `back` has a job */
	bool draining;    /* lock */

	alignas(CACHE_LINE) struct list front; /* whoever is draining */
};

void inbox_post(struct ringpool_inbox *inbox, struct job *job) SYMBOL(inbox_post);

/* False while another thread drains. Otherwise inbox_end_drain() follows. */
bool inbox_begin_drain(struct ringpool_inbox *inbox) SYMBOL(inbox_begin_drain);

/* The next of the jobs that were there when the drain began, or NULL. */
struct job *inbox_pop(struct ringpool_inbox *inbox) SYMBOL(inbox_pop);
void inbox_end_drain(struct ringpool_inbox *inbox) SYMBOL(inbox_end_drain);
