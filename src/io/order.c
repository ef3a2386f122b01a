#include "io/order.h"

#include "io/state.h"

#include <stdlib.h>

static void fit_table(struct key_table *table)
{
	if (key_table_fits(table))
		return;

	struct key_buckets planned = key_table_plan(table);

	key_buckets_allocate(&planned);
	free(key_table_resize(table, planned));
}

NOINLINE void order_join(struct flight *flight, struct job *job)
{
	if (key_table_join(&flight->keys, job) != job)
		io_move(job, IO_BEHIND_KEY);
	fit_table(&flight->keys);
}

NOINLINE void order_leave(struct flight *flight, struct job *job)
{
	if (job->next)
		io_move(job->next, IO_BEHIND_KEY);

	struct job *const holder = job->next ? key_table_replace(&flight->keys, job, job->next)
					     : key_table_leave(&flight->keys, job);

	job->on_end = NULL; /* which shares its memory with the job's entry */
	if (holder && io_is(holder, IO_BEHIND_KEY)) {
		io_move(holder, IO_IDLE);
		flight_make_ready(flight, holder);
	}
	fit_table(&flight->keys);
}
