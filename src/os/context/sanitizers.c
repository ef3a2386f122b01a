/* This file is never instrumented. To ThreadSanitizer's mind, its functions return as another
 * thread than the one that called them. */
#include "os/context/sanitizers.h"

#include "os/context/leak_roots.h"

/* Each resolves only in a program that has that sanitizer. */
void asan_start_switch(void **old_fake_stack, uintptr_t low, size_t size)
	WEAK(__sanitizer_start_switch_fiber);
void asan_finish_switch(void *fake_stack, uintptr_t *old_low, size_t *old_size)
	WEAK(__sanitizer_finish_switch_fiber);
void asan_unpoison(uintptr_t low, size_t size) WEAK(__asan_unpoison_memory_region);
void *tsan_current_fiber(void) WEAK(__tsan_get_current_fiber);
void *tsan_create_fiber(unsigned flags) WEAK(__tsan_create_fiber);
void tsan_destroy_fiber(void *fiber) WEAK(__tsan_destroy_fiber);
void tsan_switch_to_fiber(void *fiber, unsigned flags) WEAK(__tsan_switch_to_fiber);

static void asan_switch(struct asan_stack *from, const struct asan_stack *to)
{
	asan_start_switch(&from->fake, to->bounds.low, to->bounds.size);
	asan_finish_switch(to->fake, &from->bounds.low, &from->bounds.size);
}

/* The only way is to switch to it, and away again without saving it. */
static void destroy_fake_stack(const struct asan_stack *stack)
{
	struct asan_stack own = {0};

	asan_switch(&own, stack);
	asan_start_switch(NULL, own.bounds.low, own.bounds.size);
	asan_finish_switch(own.fake, NULL, NULL);
}

void sanitizers_add_stack(struct sanitized_stack *stack, struct stack_bounds bounds)
{
	*stack = (struct sanitized_stack){0};
	leak_root_add(bounds);
}

void sanitizers_remove_stack(struct sanitized_stack *stack, struct stack_bounds bounds)
{
	leak_root_remove(bounds);
	leak_root_remove(stack->fake_root);
	if (stack->asan.fake)
		destroy_fake_stack(&stack->asan);
	if (stack->tsan)
		tsan_destroy_fiber(stack->tsan);

	/* Poison would outlast the mapping. */
	if (asan_unpoison)
		asan_unpoison(bounds.low, bounds.size);
}

bool sanitizers_begin(struct sanitized_stack *stack, struct stack_bounds bounds)
{
	if (asan_start_switch) {
		stack->asan.bounds = bounds;
		asan_unpoison(bounds.low, bounds.size);
	}
	return asan_start_switch || tsan_switch_to_fiber;
}

void sanitizers_enter(struct sanitized_stack *stack)
{
	if (asan_start_switch) {
		asan_switch(&stack->asan_resumer, &stack->asan);
		leak_root_add_thread(stack->asan_resumer.bounds, stack->asan_resumer.fake);
	}
	if (tsan_switch_to_fiber) {
		if (!stack->tsan)
			stack->tsan = tsan_create_fiber(0);
		stack->tsan_resumer = tsan_current_fiber();
		tsan_switch_to_fiber(stack->tsan, 0);
	}
}

void sanitizers_leave(struct sanitized_stack *stack)
{
	if (asan_start_switch)
		asan_switch(&stack->asan, &stack->asan_resumer);
	if (tsan_switch_to_fiber)
		tsan_switch_to_fiber(stack->tsan_resumer, 0);
}

void sanitizers_note_frames(struct sanitized_stack *stack, uintptr_t sp, const uintptr_t *registers,
			    size_t count)
{
	const uintptr_t top = stack->asan.bounds.low + stack->asan.bounds.size;

	leak_root_cover_frames(&stack->fake_root, stack->asan.fake, (uintptr_t)registers,
			       (uintptr_t)registers + count * sizeof(*registers));
	leak_root_cover_frames(&stack->fake_root, stack->asan.fake, sp, top);
}
