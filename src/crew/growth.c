#include "crew/growth.h"

#include "os/clock.h"

/* Tasks that spin until others run look just like long computations, so they get workers slowly. */
#define STALL_FIRST (500 * MILLISECOND)
#define STALL_NEXT (200 * MILLISECOND)

static bool queue_is_full(const struct headcount *count, struct demand demand, uint64_t slots)
{
	return count->overloaded || (count->queue_limit != RINGPOOL_UNBOUNDED &&
				     demand.jobs + demand.held_back > slots + count->queue_limit);
}

ALWAYS_INLINE enum advice growth_advice(const struct headcount *count, struct demand demand)
{
	const uint64_t slots = (uint64_t)count->staffed * count->max_inflight;

	if (count->staffed >= count->max_workers + count->extra)
		return ADVICE_STAY;

	/* Some worker has room. A task worker is then between tasks, but a home may be busy. */
	if (demand.jobs <= slots) {
		if (!count->multiplexes || count->starting ||
		    count->growth == RINGPOOL_GROW_QUEUE_FIRST)
			return ADVICE_STAY;
		return count->growth == RINGPOOL_GROW_EAGER && demand.jobs > count->staffed
			       ? ADVICE_HIRE
			       : ADVICE_WATCH;
	}
	if (!count->staffed || count->staffed < count->core_workers || count->extra)
		return ADVICE_HIRE;

	switch (count->growth) {
	case RINGPOOL_GROW_QUEUE_FIRST:
		return queue_is_full(count, demand, slots) ? ADVICE_HIRE : ADVICE_STAY;
	case RINGPOOL_GROW_ADAPTIVE:
		return count->multiplexes || count->staffed < count->cpus ? ADVICE_HIRE
									  : ADVICE_WATCH;
	default:
		return ADVICE_HIRE;
	}
}

bool growth_is_stalled(const struct sample *sample)
{
	return sample->stalled_ns >= STALL_FIRST + sample->stall_hires * STALL_NEXT;
}

uint32_t growth_from_sample(const struct headcount *count, struct demand demand,
			    const struct sample *sample)
{
	if (count->multiplexes)
		return sample->blocked + sample->busy >= count->staffed;

	/* Keep as many workers runnable as there are CPUs, and one more for each stall. The more
	 * of them have blocked, the likelier it is that the next ones will. */
	const uint64_t lacking = sub_or_zero((uint64_t)count->cpus + sample->stall_hires,
					     sub_or_zero(count->staffed, sample->blocked));
	const uint64_t wanted =
		lacking ? max_u64(lacking, sample->blocked / 4) : growth_is_stalled(sample);

	return (uint32_t)min_u64(wanted, sub_or_zero(demand.jobs, count->staffed));
}
