/* Running one task, on a worker or on whoever else has come to own it. */
#pragma once

#include "crew/self.h"

/* On any thread, also inside another task. A cell has no place. */
void task_run_here(struct crew *crew, const struct work *work) SYMBOL(task_run_here);

/* From a worker's loop, for a task that it took from the queue. `observed`: with the hooks, and
 * timed if the options say so. `frame` must outlive the thread's call of task_cut_short(). */
void task_run_queued(struct seat *seat, struct frame *frame, const struct work *work, bool observed)
	SYMBOL(task_run_queued);

/* The same for a cell that is not observed, which needs next to nothing. `in_tick` counts those
 * that have begun within one tick of the coarse clock. */
void task_run_plain_cell(struct seat *seat, struct frame *frame, struct cell cell,
			 unsigned *in_tick) SYMBOL(task_run_plain_cell);

/* Completes the task that one of those two is in, if any: it has called pthread_exit(). */
void task_cut_short(void) SYMBOL(task_cut_short);

/* What hooks and policies are shown in place of a cell. */
static inline struct job stand_in_for(const struct cell *cell)
{
	return (struct job){.prepared = JOB_PREPARED,
			    .kind = KIND_TASK,
			    .task = {.name = OP_TASK, .arg = cell->arg}};
}
