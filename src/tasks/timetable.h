/* Scheduled tasks between their runs.
 *
 * They wait in a queue that no worker looks at, with the time of their next run for a deadline. So
 * the supervisor's sweep for expired jobs finds each when it is due, and cancels and shutdowns find
 * them as in any queue. A run then goes through the run queue like any task. */
#pragma once

#include "job/job.h"

struct run_queue;

/* Accepts a scheduled task. */
void timetable_accept(struct run_queue *queue, struct job *job) SYMBOL(timetable_accept);

/* For the owner of one that has run and returned 0, if it has a period. */
void timetable_repeat(struct job *job) SYMBOL(timetable_repeat);

/* The supervisor has the timetable's lock, which this lets go of. It moves on a batch of the tasks
 * that are due, and returns when the next one is. */
uint64_t timetable_sweep_and_unlock(struct run_queue *queue, uint64_t now)
	SYMBOL(timetable_sweep_and_unlock);
