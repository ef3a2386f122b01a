/* An intake is where any thread can leave a list node without a lock: a stack, which its one reader
 * at a time empties in a single step and turns into a list, oldest first.
 *
 * A push is one compare-and-swap and touches no other node, so a thread that loses its CPU in the
 * middle holds up nobody. A mark, whose meaning is up to the user, changes in the same step as the
 * stack. A zeroed intake is empty and unmarked. Every step is sequentially consistent. */
#pragma once

#include "os/list.h"
#include "os/tools.h"

#define INTAKE_MARK ((uintptr_t)1)

struct intake {
	_Atomic uintptr_t top;
};

/* Pushes only if `*top` is still the intake's word. Otherwise updates it. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the compare-and-swap writes it */
static inline bool intake_try_push(struct intake *intake, uintptr_t *top, struct list *node)
{
	node->next = (struct list *)(*top & ~INTAKE_MARK);
	happens_before(intake);
	race_point();
	return atomic_compare_exchange_weak(&intake->top, top,
					    (uintptr_t)node | (*top & INTAKE_MARK));
}

/* Returns the word before the push, which is 0 if the intake was empty and unmarked. */
static inline uintptr_t intake_push(struct intake *intake, struct list *node)
{
	uintptr_t top = load_relaxed(&intake->top);

	while (!intake_try_push(intake, &top, node))
		;
	race_point();
	return top;
}

static inline bool intake_push_if_marked(struct intake *intake, struct list *node)
{
	for (uintptr_t top = load_relaxed(&intake->top); top & INTAKE_MARK;)
		if (intake_try_push(intake, &top, node))
			return true;
	return false;
}

static inline bool intake_is_empty(const struct intake *intake)
{
	return !(atomic_load(&intake->top) & ~INTAKE_MARK);
}

static inline bool intake_is_marked(const struct intake *intake)
{
	return atomic_load(&intake->top) & INTAKE_MARK;
}

static inline void intake_mark(struct intake *intake)
{
	atomic_fetch_or(&intake->top, INTAKE_MARK);
}

static inline bool intake_unmark_if_empty(struct intake *intake)
{
	uintptr_t top = INTAKE_MARK;

	race_point();
	return atomic_compare_exchange_strong(&intake->top, &top, 0);
}

/* Takes the whole stack: the newest node, whose `next` is the one before it. NULL if it is empty.
 */
static inline struct list *intake_take(struct intake *intake)
{
	if (intake_is_empty(intake))
		return NULL;

	const uintptr_t top = atomic_fetch_and(&intake->top, INTAKE_MARK);

	happens_after(intake);
	return (struct list *)(top & ~INTAKE_MARK);
}

/* Appends everything to `list`, oldest first. */
static inline void intake_drain(struct intake *intake, struct list *list)
{
	struct list *const last = list->prev;

	for (struct list *node = intake_take(intake), *older; node; node = older) {
		older = node->next;
		list_prepend(last, node);
	}
}
