/* This file is never instrumented, since it reads whole stacks. */
#include "os/context/leak_roots.h"

#include <pthread.h>

void lsan_add_root(uintptr_t low, size_t size) WEAK(__lsan_register_root_region);
void lsan_remove_root(uintptr_t low, size_t size) WEAK(__lsan_unregister_root_region);
void *asan_find_fake_frame(void *fake_stack, uintptr_t address, uintptr_t *low, uintptr_t *high)
	WEAK(__asan_addr_is_in_fake_stack);

#define SMALLEST_PAGE ((uintptr_t)4096)

void leak_root_add(struct stack_bounds root)
{
	if (lsan_add_root && root.size)
		lsan_add_root(root.low, root.size);
}

void leak_root_remove(struct stack_bounds root)
{
	if (lsan_remove_root && root.size)
		lsan_remove_root(root.low, root.size);
}

/* By whole pages, since each change of a root is a search through all of them. */
static struct stack_bounds widened(struct stack_bounds root, uintptr_t low, uintptr_t high)
{
	low &= -SMALLEST_PAGE;
	high = (high + SMALLEST_PAGE - 1) & -SMALLEST_PAGE;
	if (root.size) {
		low = min_u64(low, root.low);
		high = max_u64(high, root.low + root.size);
	}
	return (struct stack_bounds){low, high - low};
}

void leak_root_cover_frames(struct stack_bounds *root, void *fake_stack, uintptr_t low,
			    uintptr_t high)
{
	const struct stack_bounds old = *root;

	if (!fake_stack)
		return;
	for (uintptr_t at = low; at + sizeof(uintptr_t) <= high; at += sizeof(uintptr_t)) {
		uintptr_t frame, frame_end;

		if (asan_find_fake_frame(fake_stack, *(const uintptr_t *)at, &frame, &frame_end))
			*root = widened(*root, frame, frame_end);
	}
	if (root->size != old.size) {
		leak_root_add(*root);
		leak_root_remove(old);
	}
}

static THREAD_LOCAL struct {
	struct stack_bounds real, fake;
} thread_roots;

static pthread_key_t exit_key;
static bool has_exit_key;

static void remove_thread_roots(void *unused)
{
	(void)unused;
	leak_root_remove(thread_roots.real);
	leak_root_remove(thread_roots.fake);
}

static void make_exit_key(void)
{
	has_exit_key = pthread_key_create(&exit_key, remove_thread_roots) == 0;
}

NOINLINE static void cover_callers_frames(struct stack_bounds stack, void *fake_stack)
{
	leak_root_cover_frames(&thread_roots.fake, fake_stack,
			       (uintptr_t)__builtin_frame_address(0), stack.low + stack.size);
	__asm__ volatile(""); /* not a tail call */
}

void leak_root_add_thread(struct stack_bounds stack, void *fake_stack)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (!thread_roots.real.size) {
		pthread_once(&once, make_exit_key);
		if (!has_exit_key || pthread_setspecific(exit_key, &thread_roots))
			return;
		thread_roots.real = stack;
		leak_root_add(stack);
	}
	__builtin_unwind_init(); /* puts the callers' registers on the stack */
	cover_callers_frames(stack, fake_stack);
	__asm__ volatile(""); /* not a tail call */
}
