#include "pool/sampler.h"

#include "os/cpus.h"
#include "os/thread.h"

#define QUICK_PACE MILLISECOND /* while workers are being added */
#define SLOW_PACE (4 * MILLISECOND)

/* One sample can catch a worker on a lock or a page fault. */
#define SUSPICIONS_NEEDED 2

/* A blocked worker whose clock stands still is seldom anything else. */
#define RECHECK_EVERY 8

/* The affinity mask and the quota can change, and nothing says when. */
#define COUNT_CPUS_EVERY (100 * MILLISECOND)

/* A thread's CPU clock is cheap, but cannot tell blocked from preempted; its state in /proc can,
 * at fifteen times the cost. So filter by the first and confirm by the second. */
static void sample_worker(struct seat *seat, pid_t tid, uint64_t interval, struct sample *sample)
{
	clockid_t clock;

	if (pthread_getcpuclockid(seat->thread->id, &clock))
		return;

	const uint64_t cpu_ns = clock_read(clock);
	const uint64_t used = sub_or_zero(cpu_ns, seat->cpu_ns);
	const bool in_job = load_relaxed(&seat->activity.doing) != DOING_NOTHING;
	const bool busy = used > interval / 2;
	const bool confirmed =
		!used && seat->suspicions > SUSPICIONS_NEEDED && seat->suspicions % RECHECK_EVERY;
	const bool blocked = !busy && in_job && (confirmed || !thread_is_runnable(tid));

	seat->cpu_ns = cpu_ns;
	seat->suspicions =
		blocked || (busy && seat->crew->type->multiplexes) ? seat->suspicions + 1 : 0;
	if (seat->suspicions >= SUSPICIONS_NEEDED) {
		sample->blocked += blocked;
		sample->busy += busy;
	}
}

/* Returns whether any worker is under suspicion. */
static bool sample_workers(struct crew *crew, uint64_t interval, struct sample *sample)
{
	bool suspicious = false;

	crew_for_each_seat (seat, crew) {
		const pid_t tid = seat_is_working(seat) ? atomic_load(&seat->tid) : 0;

		if (!interval)
			seat->suspicions = 0;
		if (tid)
			sample_worker(seat, tid, interval ? interval : NEVER, sample);
		suspicious |= tid && seat->suspicions == 1;
	}
	return suspicious;
}

/* Returns how many it hired, or -1 if there is no need to watch any more. */
static int hire_by(struct staffing *staffing, const struct sample *sample)
{
	struct crew *const crew = staffing->crew;
	const struct headcount count = roster_headcount(crew);
	const struct demand demand = roster_demand(crew);
	int hired = 0;

	if (!crew->type->has_queued(crew) || growth_advice(&count, demand) == ADVICE_STAY) {
		/* Stop watching, then look. Pairs with push-then-look in a submit. */
		atomic_store(&crew->roster.watched, false);
		crew_summon(crew);
		return -1;
	}
	for (const int wanted = (int)growth_from_sample(&count, demand, sample);
	     hired < wanted && staffing_hire(staffing);)
		hired++;
	return hired;
}

/* Returns when to take the next. */
static uint64_t take_sample(struct sampler *sampler, struct staffing *staffing, uint64_t now)
{
	struct crew *const crew = staffing->crew;
	const uint64_t ended = crew_count(crew, COUNT_RAN);
	const uint64_t interval = sampler->last_at ? now - sampler->last_at : 0;

	if (!interval || ended != sampler->ended) {
		sampler->ended = ended;
		sampler->moved_at = now;
		sampler->stall_hires = 0;
	}
	if (interval && now >= sampler->cpus_at) {
		store_relaxed(&crew->pool->cpus, usable_cpus());
		sampler->cpus_at = now + COUNT_CPUS_EVERY;
	}

	struct sample sample = {.stalled_ns = now - sampler->moved_at,
				.stall_hires = sampler->stall_hires};
	const bool suspicious = sample_workers(crew, interval, &sample);
	const int hired = hire_by(staffing, &sample);

	sampler->last_at = hired < 0 ? 0 : now;
	if (hired < 0)
		return NEVER;
	if (hired && growth_is_stalled(&sample))
		sampler->stall_hires++;
	return now + (hired || suspicious ? QUICK_PACE : SLOW_PACE);
}

/* The first sample waits too. Most queues have emptied by then, and however often that happens,
 * submitters ring the bell only once in a pace. */
uint64_t sampler_run(struct sampler *sampler, struct staffing *staffing)
{
	const uint64_t now = clock_now();

	if (sampler->next_at == NEVER && atomic_load(&staffing->crew->roster.watched))
		sampler->next_at = now + SLOW_PACE / 2;
	else if (now >= sampler->next_at)
		sampler->next_at = take_sample(sampler, staffing, now);
	return sampler->next_at;
}
