/* A fiber is an IO job whose step resumes its function. It is IDLE until that begins and WAITING
 * from then on, and has no scheduler but its home's loop.
 *
 * Whatever makes the job ready resumes the fiber: a watcher, its timer, a stop. So a fiber that is
 * resumed looks at what it waits for, and may suspend itself again. */
#pragma once

#include "io/flight.h"
#include "os/context.h"

/* It lies at the top of its stack. */
struct fiber {
	struct context context;
	struct stack *stack;
	struct fiber_wait waits; /* for reports */

	/* only from ringpool_spawn() */
	struct cell spawned;
	struct job job;
};

/* How large the stacks must be for that option. */
size_t fiber_stack_size(const struct ringpool_options *options) SYMBOL(fiber_stack_size);

/* Takes a stack, and returns a job on it that is prepared to run `cell`; or NULL, as stack_take().
 * fiber_end_spawned() must follow: as the job's callback, or after a refusal. */
struct job *fiber_prepare_spawned(struct ringpool *pool, struct cell cell)
	SYMBOL(fiber_prepare_spawned);
void fiber_end_spawned(struct ringpool *pool, struct job *job) SYMBOL(fiber_end_spawned);

/* Its step, once it has begun. */
void fiber_resume(struct flight *flight, struct job *job) SYMBOL(fiber_resume);

/* The rest is for the fiber itself. None keeps errno. */

static inline void fiber_waits_for(const char *what, int fd)
{
	self.fiber->fiber->waits = (struct fiber_wait){what, fd};
}

/* Returns at `until` at the latest, or when one of its watchers is woken; perhaps earlier. */
void fiber_suspend(uint64_t until) SYMBOL(fiber_suspend);

/* Returns once the home has had a turn. */
void fiber_yield(void) SYMBOL(fiber_yield);

/* For a report: the home's oldest fibers, in a block that the caller frees. NULL without any. */
struct fiber_listing *fibers_list(const struct flight *flight) SYMBOL(fibers_list);
