/* The slow way to change stacks, with the C library's swapcontext(). It is for machines that
 * jump.h does not know, and for a process with shadow stacks (x86's CET, ARM64's GCS). There the
 * processor keeps a second copy of each return address, on a stack that must be changed too. */
#pragma once

#include "os/stack.h"

struct swap_state {
	struct swap_point *other; /* whichever side is not running, on that side's stack */
	void (*fn)(void *);       /* NULL once it has returned */
	void *arg;
	struct stack_bounds stack;
};

#if HAVE_SWAPCONTEXT
bool swap_is_needed(void) SYMBOL(swap_is_needed);

/* As context_resume() and context_suspend(). At first, `other` is NULL. */
bool swap_resume(struct swap_state *state) SYMBOL(swap_resume);
void swap_suspend(struct swap_state *state) SYMBOL(swap_suspend);
#endif
