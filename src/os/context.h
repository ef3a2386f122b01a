/* A context: a function that runs on a stack of its own, and can be suspended.
 *
 * A thread resumes a context from its own stack, and gets back there when the context suspends
 * itself or its function returns. Contexts do not resume each other, and each stays on the thread
 * that began it. Debuggers, sanitizers and C++'s exceptions are kept informed. */
#pragma once

#include "os/stack.h"

struct context {
	void *sp; /* of whichever side is not running */
	void (*fn)(void *); /* NULL once it has returned */
	void *arg;
};

/* Once for each stack: before its first context, and before it is unmapped. Any thread. The first
 * returns a token for the second. */
uintptr_t context_register_stack(struct stack_bounds stack) SYMBOL(context_register_stack);
void context_unregister_stack(struct stack_bounds stack, uintptr_t token)
	SYMBOL(context_unregister_stack);

/* Prepares `fn(arg)`, which starts at the first resume. It must then be resumed until it has
 * returned. The context must not move meanwhile, nor lie within `stack`. */
void context_init(struct context *context, struct stack_bounds stack, void (*fn)(void *), void *arg)
	SYMBOL(context_init);

/* Returns true once its function has returned. The stack is then free for another. */
bool context_resume(struct context *context) SYMBOL(context_resume);

/* From within the context. It does not keep errno. */
void context_suspend(struct context *context) SYMBOL(context_suspend);
