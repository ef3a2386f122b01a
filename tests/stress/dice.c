/* Random numbers, and the random schedule. */
#include "stress.h"

#include <sched.h>

static uint32_t round_seed;
static _Atomic uint32_t next_number = 100, perturb_odds;
static _Thread_local uint32_t state;

void dice_seed_round(uint32_t seed)
{
	round_seed = seed;
	dice_seed_thread(0);
}

void dice_seed_thread(uint32_t number)
{
	uint64_t mixed = ((uint64_t)round_seed << 32 | number) * UINT64_C(0x9e3779b97f4a7c15);

	mixed = (mixed ^ mixed >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
	state = (uint32_t)(mixed >> 32) | 1;
}

uint32_t below(uint32_t limit)
{
	if (!state)
		dice_seed_thread(add(next_number, 1));
	return (uint32_t)((uint64_t)(next_random(&state) * 2654435761U) * limit >> 32);
}

uint32_t up_to(uint32_t most)
{
	const uint32_t bits = 32 - (uint32_t)__builtin_clz(most);

	return 1 + below(most >> below(bits));
}

void perturb_one_in(uint32_t odds)
{
	perturb_odds = odds;
}

/* Only a library that was built with RINGPOOL_PERTURB calls it. */
void race_point(void) __asm__("ringpool__race_point");

void race_point(void)
{
	const uint32_t odds = peek(perturb_odds);
	const int saved = errno;

	if (!odds || !one_in(odds))
		return;
	if (one_in(8))
		pause_ns(up_to(200000));
	else if (one_in(2))
		sched_yield();
	else
		spin_ns(up_to(20000));
	errno = saved;
}
