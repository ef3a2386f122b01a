#include "os/context.h"

void context_switch(void **sp) SYMBOL(context_switch);
void *context_first_frame(uintptr_t top, void (*fn)(struct context *), struct context *context)
	SYMBOL(context_first_frame);

uintptr_t context_register_stack(struct stack_bounds stack)
{
	(void)stack;
	return 0;
}

void context_unregister_stack(struct stack_bounds stack, uintptr_t token)
{
	(void)stack;
	(void)token;
}

static void context_main(struct context *context)
{
	call_without_exceptions(context->fn, context->arg);
	context->fn = NULL;
	context_switch(&context->sp);
}

void context_init(struct context *context, struct stack_bounds stack, void (*fn)(void *), void *arg)
{
	const uintptr_t top = (stack.low + stack.size) & ~(uintptr_t)15;

	*context = (struct context){context_first_frame(top, context_main, context), fn, arg};
}

bool context_resume(struct context *context)
{
	context_switch(&context->sp);
	return !context->fn;
}

void context_suspend(struct context *context)
{
	context_switch(&context->sp);
}
