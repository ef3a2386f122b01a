/* Running one task, on a worker or on whoever else has come to own it. */
#pragma once

#include "crew/self.h"

/* On any thread, also inside another task. A cell must have given its place back, or have none. */
void task_run_here(struct crew *crew, const struct work *work) SYMBOL(task_run_here);

/* From a task worker's loop: runs `work`, then tasks from the queue's front for as long as they
 * come easily. Returns how many. `frame` must outlive the thread's call of task_cut_short(). */
uint64_t task_run_batch(struct crew *crew, struct frame *frame, struct work *work)
	SYMBOL(task_run_batch);

/* Completes the task that task_run_batch() is in, if any: it has called pthread_exit(). */
void task_cut_short(void) SYMBOL(task_cut_short);

/* What hooks and policies are shown in place of a cell. */
static inline struct job stand_in_for(const struct cell *cell)
{
	return (struct job){.prepared = JOB_PREPARED, .task = {.kind = OP_TASK, .arg = cell->arg}};
}
