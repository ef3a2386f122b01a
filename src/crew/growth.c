#include "crew/growth.h"

#include "os/clock.h"

/* Tasks that spin until others run look just like long computations, so they get workers slowly. */
#define STALL_FIRST (500 * MILLISECOND)
#define STALL_NEXT (200 * MILLISECOND)

enum advice growth_advice(const struct headcount *count, uint64_t demand)
{
	const struct ringpool_crew_options *const options = count->options;
	const uint64_t slots = (uint64_t)count->staffed * options->max_inflight;
	const bool io = count->id == RINGPOOL_IO_CREW;

	if (count->staffed >= options->max_workers + count->extra)
		return ADVICE_STAY;

	/* Some worker has room. A task worker is then between tasks, but a ring's may be busy. */
	if (demand <= slots) {
		if (!io || count->starting || options->growth == RINGPOOL_GROW_QUEUE_FIRST)
			return ADVICE_STAY;
		return options->growth == RINGPOOL_GROW_EAGER && demand > count->staffed
			       ? ADVICE_HIRE
			       : ADVICE_WATCH;
	}
	if (!count->staffed || count->staffed < options->core_workers || count->extra)
		return ADVICE_HIRE;

	switch (options->growth) {
	case RINGPOOL_GROW_QUEUE_FIRST:
		return demand > slots + options->queue_limit ? ADVICE_HIRE : ADVICE_STAY;
	case RINGPOOL_GROW_ADAPTIVE:
		return io || count->staffed < count->cpus ? ADVICE_HIRE : ADVICE_WATCH;
	default:
		return ADVICE_HIRE;
	}
}

bool growth_is_stalled(const struct sample *sample)
{
	return sample->stalled_ns >= STALL_FIRST + sample->stall_hires * STALL_NEXT;
}

uint32_t growth_from_sample(const struct headcount *count, uint64_t demand,
			    const struct sample *sample)
{
	if (count->id == RINGPOOL_IO_CREW)
		return sample->blocked + sample->busy >= count->staffed;

	/* Keep as many workers runnable as there are CPUs, and ramp up faster while all block. */
	uint64_t wanted = sub_or_zero(count->cpus, sub_or_zero(count->staffed, sample->blocked));

	if (sample->blocked >= count->staffed)
		wanted = max_u64(wanted, sample->blocked / 4);
	if (!wanted)
		wanted = growth_is_stalled(sample);
	return (uint32_t)min_u64(wanted, sub_or_zero(demand, count->staffed));
}
