/* Cells that are accepted and will never run. Home 1 gives each to the on_abandon hook. */
#pragma once

#include "tasks/run_queue.h"

struct abandoned_cell {
	struct list link;
	struct cell cell;
};

/* Memory for one, before it is known whether a discard will hit a cell or a job. NULL if there is
 * none. It goes on to abandon_discarded(), or back. */
struct abandoned_cell *abandon_reserve(struct crew *tasks) SYMBOL(abandon_reserve);
void abandon_unreserve(struct crew *tasks, struct abandoned_cell *node) SYMBOL(abandon_unreserve);

/* Ends a cell that counts among the crew's discards. `node` is NULL if there is no hook. */
void abandon_discarded(struct crew *tasks, struct cell cell, struct abandoned_cell *node)
	SYMBOL(abandon_discarded);

/* As in struct crew_type. After shutdown_now, it also takes the cells that are queued. */
bool abandon_some(struct crew *tasks) SYMBOL(abandon_some);
