/* An inbox's jobs and descriptor. Posting takes no lock, so a home never waits for the host's event
 * loop. Draining, which runs callbacks, is in crew/complete.c. */
#pragma once

#include <ringpool/inbox.h>

#include "job/job.h"
#include "os/intake.h"

struct ringpool_inbox {
	int fd; /* an eventfd that counts to 1 while there are jobs */

	alignas(CACHE_LINE) _Atomic uint64_t named; /* by how many submitted jobs, in all */

	alignas(CACHE_LINE) struct intake posted; /* marked while `front` has a job */

	alignas(CACHE_LINE) _Atomic bool draining; /* whoever sets it owns the rest */
	struct list front;
	uint64_t drained; /* how many of the `named` */
};

void inbox_post(struct ringpool_inbox *inbox, struct job *job) SYMBOL(inbox_post);

/* False while another thread drains. Otherwise inbox_end_drain() follows. */
bool inbox_begin_drain(struct ringpool_inbox *inbox) SYMBOL(inbox_begin_drain);

/* The next of the jobs that were there when the drain began, or NULL. */
struct job *inbox_pop(struct ringpool_inbox *inbox) SYMBOL(inbox_pop);
void inbox_end_drain(struct ringpool_inbox *inbox) SYMBOL(inbox_end_drain);
