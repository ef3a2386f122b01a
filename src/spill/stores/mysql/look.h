/* A look reads a page of the due jobs, without locks and without their payloads, and the queue's
 * figures along with it. */
#pragma once

#include "spill/stores/mysql/queue.h"

struct candidate {
	struct key key;
	uint64_t size;
};

struct page {
	unsigned count; /* of the jobs that this consumer could take */
	struct candidate candidates[BATCH];
	struct key last;  /* of all that it read */
	bool reached_end; /* of the line */
	bool remains;     /* for the caller: some of the candidates were not tried */

	int64_t first_delayed, first_scheduled; /* their places, or INT64_MAX */
	int64_t soonest_us;                     /* until one of them is due; it may be negative */
	uint64_t cost_ns;
};

/* If any jobs are `wanted`, the delayed ones whose time has come join the line first. */
int look(struct queue *queue, struct cursor *from, unsigned wanted, struct page *page)
	SYMBOL(mysql_look);

/* After each renewal of the lease, moves the applications' soonest delays to the queue's clock. */
int adopt_scheduled(struct queue *queue) SYMBOL(mysql_adopt_scheduled);
