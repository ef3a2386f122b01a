/* A context: a function that runs on a stack of its own, and can be suspended.
 *
 * A thread resumes a context from its own stack, and gets back there when the context suspends
 * itself or its function returns. Contexts do not resume each other, and each stays on the thread
 * that began it. Debuggers, sanitizers and C++'s exceptions are kept informed. */
#pragma once

#include "os/context/jump.h"
#include "os/context/sanitizers.h"
#include "os/context/swap.h"

/* What the C++ ABI keeps for each thread, as __cxa_eh_globals. */
struct cxx_exceptions {
	void *caught;
	unsigned uncaught;
#if defined(__arm__) && !defined(__ARM_DWARF_EH__)
	void *propagating;
#endif
};

struct context {
	union {
		struct jump_state jump;
		struct swap_state swap;
	};
	struct cxx_exceptions exceptions;  /* of whichever side is not running */
	struct sanitized_stack *sanitized; /* or NULL */
	bool swaps;                        /* and does not jump */
};

/* What tools know of a stack. It lies outside it, so the stack's pages may be given back. */
struct stack_registration {
	unsigned valgrind;
	struct sanitized_stack sanitized;
};

/* Once for each stack: before its first context, and before it is unmapped. Any thread.
 * LeakSanitizer searches all of `stack`, so that must not include a guard. */
void context_register_stack(struct stack_registration *registration, struct stack_bounds stack)
	SYMBOL(context_register_stack);
void context_unregister_stack(struct stack_registration *registration, struct stack_bounds stack)
	SYMBOL(context_unregister_stack);

/* Prepares `fn(arg)`, which starts at the first resume. It must then be resumed until it has
 * returned. The context must not move meanwhile, nor lie within `stack`. That is the registered
 * stack, or its lower part. */
void context_init(struct context *context, struct stack_registration *registration,
		  struct stack_bounds stack, void (*fn)(void *), void *arg) SYMBOL(context_init);

/* Returns true once its function has returned. The stack is then free for another.
 *
 * This and the next are inlined. Each return that follows either may be mispredicted, so call them
 * from as few frames deep as can be. */
bool context_resume(struct context *context) SYMBOL(context_resume);

/* From within the context. It does not keep errno. */
void context_suspend(struct context *context) SYMBOL(context_suspend);
