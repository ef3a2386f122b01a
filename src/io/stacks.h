/* A pool's stacks for fibers.
 *
 * They are mapped in slabs, each stack above a guard of its own. A slab belongs to the shelf of the
 * stripe that mapped it, so submitters do not meet, and its stacks return there without a lock.
 *
 *     in use ──▶ fresh ──half a second──▶ stale ──another──▶ cold: it has no memory
 *        ▲─────────┴────────────────────────┴──────────────────┘
 *
 * The supervisor does the ageing, and only while some stack is fresh or stale. It unmaps a slab
 * once all of its stacks are cold. */
#pragma once

#include "crew/self.h"
#include "os/context.h"

struct stack {
	struct list link; /* on its shelf */
	struct stack_slab *slab;
	struct stack_bounds bounds;
	bool guarded;                           /* from its first use on */
	struct stack_registration registration; /* likewise */
};

struct shelf {
	alignas(CACHE_LINE) struct intake returned;
	struct lock lock;
	struct list fresh, stale, cold; /* lock; the newest is last */
};

struct stacks {
	size_t size;               /* fixed: of each, without its guard */
	_Atomic bool markers_work; /* guards need no mapping of their own */
	_Atomic bool watched;      /* by the supervisor */

	struct shelf shelves[STRIPES];

	/* the supervisor's */
	uint64_t age_at;
	struct list cooling;
};

/* Each stack gets at least `size` bytes. */
void stacks_init(struct stacks *stacks, size_t size) SYMBOL(stacks_init);

/* None is in use. */
void stacks_destroy(struct stacks *stacks) SYMBOL(stacks_destroy);

/* NULL if there is none to be had, and ringpool_last_error() then says why. */
struct stack *stack_take(struct ringpool *pool) SYMBOL(stack_take);

/* From any thread that keeps the pool from being freed. */
void stack_return(struct ringpool *pool, struct stack *stack) SYMBOL(stack_return);

/* The supervisor's turn. Returns when the next one is due. */
uint64_t stacks_supervise(struct stacks *stacks) SYMBOL(stacks_supervise);
