/* Tells AddressSanitizer, LeakSanitizer and ThreadSanitizer about contexts, if the program has one
 * of them. The library itself need not be instrumented. */
#pragma once

#include "os/stack.h"

/* What AddressSanitizer knows of a stack. To detect a use after return, it moves variables to a
 * "fake stack", which it maps when that is first needed. */
struct asan_stack {
	struct stack_bounds bounds;
	void *fake;
};

/* It passes from one context on a stack to the next, since a fake stack and a ThreadSanitizer fiber
 * are both slow to make. Passing on the fiber also shows ThreadSanitizer that one context's use of
 * the stack comes before the next one's. */
struct sanitized_stack {
	struct asan_stack asan, asan_resumer;
	struct stack_bounds fake_root; /* the part of the fake stack that LeakSanitizer searches */
	void *tsan, *tsan_resumer;
};

void sanitizers_add_stack(struct sanitized_stack *stack, struct stack_bounds bounds)
	SYMBOL(sanitizers_add_stack);
void sanitizers_remove_stack(struct sanitized_stack *stack, struct stack_bounds bounds)
	SYMBOL(sanitizers_remove_stack);

/* For each new context. Returns whether a sanitizer needs the calls below. */
bool sanitizers_begin(struct sanitized_stack *stack, struct stack_bounds bounds)
	SYMBOL(sanitizers_begin);

/* One function on the resumer's side calls both, just before and after the context runs. */
void sanitizers_enter(struct sanitized_stack *stack) SYMBOL(sanitizers_enter);
void sanitizers_leave(struct sanitized_stack *stack) SYMBOL(sanitizers_leave);

/* After a context has suspended itself at `sp`, with `count` registers saved elsewhere. */
void sanitizers_note_frames(struct sanitized_stack *stack, uintptr_t sp, const uintptr_t *registers,
			    size_t count) SYMBOL(sanitizers_note_frames);
