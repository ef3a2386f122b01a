#include "os/wheel.h"

#define TICK_BITS 10
#define DIGIT_BITS 6

/* Rounded up, so that no timer fires early. */
static uint64_t tick_of(uint64_t due)
{
	return time_add(due, (1U << TICK_BITS) - 1) >> TICK_BITS;
}

static void insert_timer(struct wheel *wheel, struct timer *timer)
{
	const uint64_t tick = max_u64(tick_of(timer->due), wheel->present);
	const unsigned level =
		(63U - (unsigned)__builtin_clzll((tick ^ wheel->present) | 1)) / DIGIT_BITS;
	const unsigned digit = (tick >> level * DIGIT_BITS) % WHEEL_SLOTS;
	struct wheel_slot *const slot = &wheel->slots[level * WHEEL_SLOTS + digit];

	if (!(wheel->filled[level] >> digit & 1)) {
		wheel->filled[level] |= UINT64_C(1) << digit;
		wheel->levels |= 1U << level;
		for (size_t i = 0; i < WHEEL_STRANDS; i++)
			list_init(&slot->strands[i]);
		slot->soonest = tick;
	}
	slot->soonest = min_u64(slot->soonest, tick);
	list_append(&slot->strands[tick % WHEEL_STRANDS], &timer->link);
}

static void mark_empty(struct wheel *wheel, size_t index)
{
	const size_t level = index / WHEEL_SLOTS;

	wheel->filled[level] &= ~(UINT64_C(1) << index % WHEEL_SLOTS);
	if (!wheel->filled[level])
		wheel->levels &= ~(1U << level);
}

/* `head` is that of a strand which has lost its last timer. */
static void strand_emptied(struct wheel *wheel, const struct list *head)
{
	const size_t index =
		((uintptr_t)head - (uintptr_t)wheel->slots) / sizeof(struct wheel_slot);

	for (size_t i = 0; i < WHEEL_STRANDS; i++)
		if (!list_is_empty(&wheel->slots[index].strands[i]))
			return;
	mark_empty(wheel, index);
}

void wheel_move(struct wheel *wheel, struct timer *timer, uint64_t due)
{
	if (timer->due != NEVER) {
		list_remove(&timer->link);
		if (timer->link.next == timer->link.prev) /* only the head is left */
			strand_emptied(wheel, timer->link.next);
	}
	timer->due = due;
	if (due != NEVER)
		insert_timer(wheel, timer);
}

static size_t first_slot(const struct wheel *wheel)
{
	const size_t level = (size_t)__builtin_ctz(wheel->levels);

	return level * WHEEL_SLOTS + (size_t)__builtin_ctzll(wheel->filled[level]);
}

uint64_t wheel_next_due(const struct wheel *wheel)
{
	return wheel_is_empty(wheel) ? NEVER : wheel->slots[first_slot(wheel)].soonest << TICK_BITS;
}

/* Each timer goes to a lower level. */
static void move_down(struct wheel *wheel, const struct wheel_slot *slot)
{
	struct list *links[WHEEL_STRANDS];

	for (size_t i = 0; i < WHEEL_STRANDS; i++)
		links[i] = slot->strands[i].next;
	for (bool moved = true; moved;) {
		moved = false;
		for (size_t i = 0; i < WHEEL_STRANDS; i++) {
			struct list *const link = links[i];

			if (link == &slot->strands[i])
				continue;
			links[i] = link->next;
			prefetch_to_write((uintptr_t)links[i]);
			insert_timer(wheel, container_of(link, struct timer, link));
			moved = true;
		}
	}
}

struct timer *wheel_pop(struct wheel *wheel, uint64_t now)
{
	while (wheel_next_due(wheel) <= now) {
		const size_t index = first_slot(wheel);
		struct wheel_slot *const slot = &wheel->slots[index];

		wheel->present = slot->soonest;
		if (index < WHEEL_SLOTS) {
			struct timer *const timer = container_of(
				slot->strands[index % WHEEL_STRANDS].next, struct timer, link);

			wheel_move(wheel, timer, NEVER);
			return timer;
		}
		mark_empty(wheel, index);
		move_down(wheel, slot);
	}
	return NULL;
}
