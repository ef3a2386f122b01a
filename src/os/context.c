/* Chooses how a context changes stacks, and changes what else is its own. All of that is done on
 * the resumer's side, so that suspending is only the switch. */
#include "os/context.h"

#include "os/tools.h"

/* It resolves only in a program that has a C++ library. */
struct cxx_exceptions *cxx_exceptions_of_thread(void) WEAK(__cxa_get_globals);

void context_register_stack(struct stack_registration *registration, struct stack_bounds stack)
{
	registration->valgrind = VALGRIND_STACK_REGISTER(stack.low, stack.low + stack.size - 1);
	sanitizers_add_stack(&registration->sanitized, stack);
}

void context_unregister_stack(struct stack_registration *registration, struct stack_bounds stack)
{
	VALGRIND_STACK_DEREGISTER(registration->valgrind);
	sanitizers_remove_stack(&registration->sanitized, stack);
}

void context_init(struct context *context, struct stack_registration *registration,
		  struct stack_bounds stack, void (*fn)(void *), void *arg)
{
	struct sanitized_stack *const sanitized = &registration->sanitized;

	context->sanitized = sanitizers_begin(sanitized, stack) ? sanitized : NULL;
	context->exceptions = (struct cxx_exceptions){0};
	context->swaps = false;
#if HAVE_SWAPCONTEXT
	if (unlikely(swap_is_needed())) {
		context->swaps = true;
		context->swap = (struct swap_state){.fn = fn, .arg = arg, .stack = stack};
		return;
	}
#endif
#if CAN_JUMP
	jump_init(&context->jump, stack, fn, arg);
#endif
}

/* Returns true if the function has returned. */
static ALWAYS_INLINE bool switch_to_context(struct context *context)
{
#if HAVE_SWAPCONTEXT
	if (unlikely(context->swaps))
		return swap_resume(&context->swap);
#endif
#if CAN_JUMP
	jump(&context->jump);
#endif
	return !context->jump.pc;
}

static NOINLINE bool switch_to_sanitized_context(struct context *context)
{
	sanitizers_enter(context->sanitized);

	const bool returned = switch_to_context(context);

	sanitizers_leave(context->sanitized);
	if (returned)
		return true;

	if (context->swaps) {
		sanitizers_note_frames(context->sanitized, (uintptr_t)context->swap.other, NULL, 0);
	} else {
		const uintptr_t registers[] = {context->jump.fp, context->jump.base};

		sanitizers_note_frames(context->sanitized, context->jump.sp, registers,
				       ARRAY_SIZE(registers));
	}
	return false;
}

/* NULL without a C++ library. To ask that each time would cost more than the switch. */
static ALWAYS_INLINE struct cxx_exceptions *current_exceptions(void)
{
	static THREAD_LOCAL struct cxx_exceptions *known;

	if (!cxx_exceptions_of_thread)
		return NULL;
	if (unlikely(!known))
		known = cxx_exceptions_of_thread();
	return known;
}

/* Nearly always neither side has any, and to look is quicker. */
static ALWAYS_INLINE void exchange_exceptions(struct cxx_exceptions *a, struct cxx_exceptions *b)
{
	if (likely(!((uintptr_t)a->caught | a->uncaught | (uintptr_t)b->caught | b->uncaught)))
		return;

	const struct cxx_exceptions was = *a;

	*a = *b;
	*b = was;
}

ALWAYS_INLINE bool context_resume(struct context *context)
{
	struct cxx_exceptions *const current = current_exceptions();

	if (current)
		exchange_exceptions(current, &context->exceptions);

	const bool returned = unlikely(context->sanitized) ? switch_to_sanitized_context(context)
							   : switch_to_context(context);

	if (current)
		exchange_exceptions(current, &context->exceptions);
	return returned;
}

ALWAYS_INLINE void context_suspend(struct context *context)
{
#if HAVE_SWAPCONTEXT
	if (unlikely(context->swaps)) {
		swap_suspend(&context->swap);
		return;
	}
#endif
#if CAN_JUMP
	jump(&context->jump);
#endif
}
