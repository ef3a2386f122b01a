/* LeakSanitizer looks for pointers only on the stack that each thread is on at that moment, and on
 * its fake stack (see sanitizers.h). These calls show it the others, as "root regions". In a
 * program without it, they do nothing. */
#pragma once

#include "os/stack.h"

/* Both accept a size of 0. */
void leak_root_add(struct stack_bounds root) SYMBOL(leak_root_add);
void leak_root_remove(struct stack_bounds root) SYMBOL(leak_root_remove);

/* Nothing tells the size of a fake stack. But a function keeps a pointer to its frame there, so the
 * real stack leads to all that matter. This widens `*root`, which is at first empty, over each
 * frame that a word in [low, high) points into. `fake_stack` may be NULL. */
void leak_root_cover_frames(struct stack_bounds *root, void *fake_stack, uintptr_t low,
			    uintptr_t high) SYMBOL(leak_root_cover_frames);

/* For a thread that is about to leave its own stack. The roots last until it exits. */
void leak_root_add_thread(struct stack_bounds stack, void *fake_stack) SYMBOL(leak_root_add_thread);
