#include "crew/places.h"

#include "crew/self.h"

/* A draw takes an eighth of the budget, and at most this much. */
#define LARGEST_DRAW 128

/* A thread's credit can outlive its pool, and must not fit a later one at the same address. An
 * epoch lasts for more than a nanosecond, so the later one's are higher. */
void places_init(struct places *places)
{
	atomic_init(&places->epoch, 2 * clock_now());
}

uint64_t places_taken(const struct crew *crew)
{
	uint64_t sum = 0;

	stripe_set_for_each (number, &crew->pool->used_stripes)
		sum += atomic_load(&crew_stripe(crew, number)->taken);
	return sum;
}

static uint64_t places_returned(const struct crew *crew)
{
	uint64_t sum = 0;

	stripe_set_for_each (number, &crew->pool->used_stripes)
		sum += atomic_load(&crew_stripe(crew, number)->returned);
	return sum;
}

int64_t places_in_use(const struct crew *crew)
{
	const uint64_t returned = places_returned(crew);

	race_point();
	return (int64_t)(places_taken(crew) - returned);
}

/* A recount opens its epoch, then looks here. Pairs with change-then-revoke in crew_configure(). */
static int64_t places_capacity(const struct crew *crew)
{
	return atomic_load(&crew->limits.places) +
	       (int64_t)roster_extra(&crew->roster) * atomic_load(&crew->limits.max_inflight);
}

/* In this order the difference can only be too small, so the crew was full between the sums. */
static bool is_full(const struct crew *crew)
{
	const uint64_t taken = places_taken(crew);

	race_point();
	return (int64_t)(taken - places_returned(crew)) >= places_capacity(crew);
}

int64_t places_free(const struct crew *crew)
{
	return places_capacity(crew) - places_in_use(crew);
}

static uint32_t budget_left(uint64_t budget, uint64_t epoch)
{
	return budget >> 32 == (uint32_t)epoch ? (uint32_t)budget : 0;
}

int64_t places_in_use_at_most(const struct crew *crew)
{
	const uint64_t epoch = atomic_load(&crew->places.epoch);
	const uint32_t left = budget_left(atomic_load(&crew->places.budget), epoch);

	return left ? places_capacity(crew) - left : INT64_MAX;
}

NOINLINE static bool draw_credit(struct crew *crew, struct credit *credit)
{
	const uint64_t epoch = atomic_load(&crew->places.epoch);
	uint64_t budget = epoch % 2 ? atomic_load(&crew->places.budget) : 0;

	for (uint32_t left; (left = budget_left(budget, epoch));) {
		const uint32_t draw = (uint32_t)min_u64(left / 8 + 1, LARGEST_DRAW);

		if (atomic_compare_exchange_weak(&crew->places.budget, &budget, budget - draw)) {
			*credit = (struct credit){crew, epoch, draw, &self_stripe_in(crew)->taken};
			return true;
		}
	}
	return false;
}

static ALWAYS_INLINE bool has_credit(struct crew *crew, struct credit *credit)
{
	return likely(credit->left && credit->crew == crew &&
		      credit->epoch == load_relaxed(&crew->places.epoch)) ||
	       draw_credit(crew, credit);
}

/* Take, then look at the epoch. Pairs with end-then-sum in recount(). The place is counted as taken
 * even if the credit turns out to be revoked. */
static ALWAYS_INLINE bool spend(struct crew *crew, struct credit *credit)
{
	credit->left--;
	race_point();
	atomic_fetch_add(credit->taken, 1);
	return likely(atomic_load(&crew->places.epoch) == credit->epoch);
}

NOINLINE static void undo_take(struct crew *crew)
{
	places_return(crew);
}

ALWAYS_INLINE bool places_take_on_credit(struct crew *crew, struct credit *credit)
{
	if (!has_credit(crew, credit))
		return false;
	if (spend(crew, credit))
		return true;
	undo_take(crew);
	return false;
}

/* Returns whether the places in use, among them the caller's, fit the crew. */
static bool recount(struct crew *crew)
{
	struct places *const places = &crew->places;
	uint64_t ended = atomic_load(&places->epoch);

	while (!atomic_compare_exchange_weak(&places->epoch, &ended, (ended + 1) | 1))
		;

	const uint64_t epoch = (ended + 1) | 1;
	const int64_t spare = places_free(crew);

	race_point();
	if (spare > 0)
		atomic_store(&places->budget, epoch << 32 | min_u64((uint64_t)spare, UINT32_MAX));
	return spare >= 0;
}

/* Two threads that take the last place both find one too many. Each returns its own and starts
 * again, so the place does not stay free while either is refused. */
ALWAYS_INLINE bool places_take(struct crew *crew)
{
	while (!places_take_on_credit(crew, &self.credit[crew->id])) {
		if (is_full(crew))
			return false;
		atomic_fetch_add(&self_stripe_in(crew)->taken, 1);
		if (recount(crew))
			break;
		undo_take(crew);
	}
	return true;
}

static void revoke_credit(struct places *places)
{
	uint64_t epoch = atomic_load(&places->epoch);

	/* If that fails, someone else has just ended it. */
	if (epoch % 2)
		atomic_compare_exchange_strong(&places->epoch, &epoch, epoch + 1);
}

/* A place that no credit covers may be one that the budget counts on. */
ALWAYS_INLINE void places_force(struct crew *crew)
{
	struct credit *const credit = &self.credit[crew->id];

	if (load_relaxed(&crew->places.epoch) % 2 == 0 || !has_credit(crew, credit))
		atomic_fetch_add(&self_stripe_in(crew)->taken, 1);
	else if (spend(crew, credit))
		return;
	revoke_credit(&crew->places);
}

ALWAYS_INLINE void places_return_quietly(struct crew *crew)
{
	atomic_fetch_add(&self_stripe_in(crew)->returned, 1);
}

/* Return, then look. Pairs with join-then-count in line_join() and rooms_join(). */
ALWAYS_INLINE void places_offer(struct crew *crew)
{
	race_point();
	if (unlikely(atomic_load(&crew->line.lengths) | atomic_load(&crew->rooms.waiting)))
		line_serve(crew);
}

ALWAYS_INLINE void places_return(struct crew *crew)
{
	places_return_quietly(crew);
	places_offer(crew);
}

void places_resized(struct crew *crew)
{
	revoke_credit(&crew->places);
	line_serve(crew);
}
