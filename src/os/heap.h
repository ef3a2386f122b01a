/* Deadlines, soonest first: an intrusive pairing heap. Setting one is O(1), and clearing one is
 * O(log n) amortised. */
#pragma once

#include "os/clock.h"

struct timer {
	uint64_t due; /* NEVER while it is not in a heap */
	struct timer *child, *next;
	struct timer *prev; /* the sibling before it, or else its parent */
};

struct heap {
	struct timer *root;
};

/* Adds or moves a timer. NEVER removes it. */
void heap_move(struct heap *heap, struct timer *timer, uint64_t due) SYMBOL(heap_move);

static inline void heap_set(struct heap *heap, struct timer *timer, uint64_t due)
{
	if (timer->due != due)
		heap_move(heap, timer, due);
}

static inline uint64_t heap_next_due(const struct heap *heap)
{
	return heap->root ? heap->root->due : NEVER;
}
