/* Passing an interruptible task's stop on to the job that it has in ringpool_run().
 *
 * A timeout needs nobody's help: the job borrows the task's deadline. Likewise it ends at a
 * shutdown if the task does. For a cancel the task shows what it waits for, and its canceller goes
 * on to that. The canceller has the task's pin meanwhile, so the task keeps what it has shown until
 * that is free.
 *
 * A fiber ties its job in the same way, but its own home passes a cancel on: see io/fiber.c.
 */
#pragma once

#include "crew/self.h"

static inline bool task_is_interruptible(const struct job *job)
{
	return job && unlikely(job->pub.flags & RINGPOOL_INTERRUPTIBLE) && !job_is_io(job);
}

static inline bool self_is_interruptible(void)
{
	return self.task && task_is_interruptible(self.task->job);
}

/* Ties a claimed job to the calling task, unless it is exempt. Returns 0, or -ECANCELED if the task
 * should stop already. */
int interrupt_tie(struct job *job) SYMBOL(interrupt_tie);

/* The error for a submit that failed with `err`. A shutdown that stops the task gives -ECANCELED,
 * whether it came before the tie or after. */
int interrupt_refusal(const struct job *job, int err) SYMBOL(interrupt_refusal);

/* Once the tied job is live: a cancel that came earlier could not reach it. */
void interrupt_catch_up(void) SYMBOL(interrupt_catch_up);

/* The job that is tied to the calling task, or NULL. A hook in its submit may run another. */
struct job *interrupt_tied(void) SYMBOL(interrupt_tied);

/* Once a job has completed or been refused, with what that said before. Also without a tie. */
void interrupt_untie(void *tied_before) SYMBOL(interrupt_untie);

/* While the tied job's submit is blocked, a cancel raises LATCH_CANCEL. NULL ends that. */
void interrupt_show_latch(_Atomic uint32_t *latch) SYMBOL(interrupt_show_latch);

/* For the canceller of a job, who has marked and pinned it. */
void interrupt_pass_on(struct job *job) SYMBOL(interrupt_pass_on);
