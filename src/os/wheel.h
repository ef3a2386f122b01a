/* Deadlines: an intrusive, hierarchical timing wheel, in which each step is O(1).
 *
 * Time is in ticks of about a microsecond, written in base 64. A timer's level is the highest digit
 * in which it differs from the wheel's present, and its slot is that digit. When the present
 * reaches a slot, the timers in it move down. A zeroed wheel is empty. */
#pragma once

#include "os/clock.h"
#include "os/list.h"

#include <string.h>

#define WHEEL_SLOTS 64
#define WHEEL_LEVELS 10

/* Each step along a long list waits for memory, so a slot has several, which are walked side by
 * side. Timers of one tick share a list, and so keep their order. The benchmark's row
 * `scale-timers` shows the worth. */
#define WHEEL_STRANDS 4

struct timer {
	uint64_t due; /* NEVER while it is not in a wheel */
	struct list link;
};

struct wheel_slot {
	struct list strands[WHEEL_STRANDS]; /* valid while its bit is set */
	uint64_t soonest;                   /* of the ticks that were put in since then */
};

struct wheel {
	uint64_t present;
	uint32_t levels; /* a bit for each that has timers */
	uint64_t filled[WHEEL_LEVELS];
	struct wheel_slot slots[WHEEL_LEVELS * WHEEL_SLOTS];
};

/* Makes it empty without touching its slots, most of which are never used. */
static inline void wheel_init(struct wheel *wheel)
{
	memset(wheel, 0, offsetof(struct wheel, slots));
}

void wheel_move(struct wheel *wheel, struct timer *timer, uint64_t due) SYMBOL(wheel_move);

/* Adds or moves a timer. NEVER removes it. */
static inline void wheel_set(struct wheel *wheel, struct timer *timer, uint64_t due)
{
	if (timer->due != due)
		wheel_move(wheel, timer, due);
}

static inline bool wheel_is_empty(const struct wheel *wheel)
{
	return !wheel->levels;
}

/* When to call wheel_pop(). It is early if the timer that was due then has been removed. */
uint64_t wheel_next_due(const struct wheel *wheel) SYMBOL(wheel_next_due);

/* Removes a timer that is due, soonest first. NULL if there is none. */
struct timer *wheel_pop(struct wheel *wheel, uint64_t now) SYMBOL(wheel_pop);
