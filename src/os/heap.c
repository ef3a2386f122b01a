#include "os/heap.h"

/* Joins two trees. On a tie `first` stays on top. The result's siblings are for the caller to set.
 */
static struct timer *meld(struct timer *first, struct timer *second)
{
	if (!first || !second)
		return first ? first : second;

	struct timer *const parent = second->due < first->due ? second : first;
	struct timer *const child = parent == first ? second : first;

	child->prev = parent;
	child->next = parent->child;
	if (child->next)
		child->next->prev = child;
	parent->child = child;
	return parent;
}

/* In pairs from the left, then all from the right: the two passes keep the tree shallow. */
static struct timer *meld_siblings(struct timer *sibling)
{
	struct timer *stack = NULL;
	struct timer *root = NULL;

	while (sibling) {
		struct timer *const second = sibling->next;
		struct timer *const rest = second ? second->next : NULL;
		struct timer *const pair = meld(sibling, second);

		pair->next = stack;
		stack = pair;
		sibling = rest;
	}
	while (stack) {
		struct timer *const rest = stack->next;

		root = meld(root, stack);
		stack = rest;
	}
	return root;
}

static void remove_timer(struct heap *heap, const struct timer *timer)
{
	if (timer == heap->root) {
		heap->root = NULL;
	} else {
		*(timer->prev->child == timer ? &timer->prev->child : &timer->prev->next) =
			timer->next;
		if (timer->next)
			timer->next->prev = timer->prev;
	}
	heap->root = meld(heap->root, meld_siblings(timer->child));
}

void heap_move(struct heap *heap, struct timer *timer, uint64_t due)
{
	if (timer->due != NEVER)
		remove_timer(heap, timer);
	*timer = (struct timer){.due = due};
	if (due != NEVER)
		heap->root = meld(heap->root, timer);
}
