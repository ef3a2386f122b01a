#include "pool/sampler.h"

#include "crew/roster.h"
#include "os/thread.h"

#define QUICK_PACE MILLISECOND /* while workers are being added */
#define SLOW_PACE (4 * MILLISECOND)

/* One sample can catch a worker on a lock or a page fault. */
#define SUSPICIONS_NEEDED 2

/* A blocked worker whose clock stands still is seldom anything else. */
#define RECHECK_EVERY 8

/* A thread's CPU clock is cheap, but cannot tell blocked from preempted; its state in /proc can,
 * at fifteen times the cost. So filter by the first and confirm by the second. */
static void sample_worker(struct seat *seat, pid_t tid, uint64_t interval, struct sample *sample)
{
	clockid_t clock;

	if (pthread_getcpuclockid(seat->thread, &clock))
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
		blocked || (busy && seat->crew->id == RINGPOOL_IO_CREW) ? seat->suspicions + 1 : 0;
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
		crew_lock(crew);
		const pid_t tid = seat->state == SEAT_WORKING ? seat->tid : 0;

		crew_unlock(crew);
		if (!interval)
			seat->suspicions = 0;
		if (tid)
			sample_worker(seat, tid, interval ? interval : NEVER, sample);
		suspicious |= tid && seat->suspicions == 1;
	}
	return suspicious;
}

static bool is_watched(struct crew *crew)
{
	crew_lock(crew);
	const bool watched = crew->watched;

	crew_unlock(crew);
	return watched;
}

/* Returns how many it hired, or -1 if there is no need to watch any more. */
static int hire_by(struct crew *crew, const struct sample *sample)
{
	int hired = 0;

	crew_lock_both(crew);
	const struct headcount count = crew_headcount(crew);
	const uint64_t demand = crew_demand(crew);

	if (!queue_gather(&crew->queue) || growth_advice(&count, demand) == ADVICE_STAY) {
		crew->watched = false;
		hired = -1;
	} else {
		const int wanted = (int)growth_from_sample(&count, demand, sample);

		while (hired < wanted && crew_hire(crew, NULL))
			hired++;
	}
	crew_unlock_both(crew);
	return hired;
}

/* Returns when to take the next. */
static uint64_t take_sample(struct sampler *sampler, struct crew *crew, uint64_t now)
{
	const uint64_t ended = crew_count(crew, COUNT_RAN);
	const uint64_t interval = sampler->last_at ? now - sampler->last_at : 0;

	if (!interval || ended != sampler->ended)
		*sampler = (struct sampler){.ended = ended, .moved_at = now};

	struct sample sample = {.stalled_ns = now - sampler->moved_at,
				.stall_hires = sampler->stall_hires};
	const bool suspicious = sample_workers(crew, interval, &sample);
	const int hired = hire_by(crew, &sample);

	sampler->last_at = hired < 0 ? 0 : now;
	if (hired < 0)
		return NEVER;
	if (hired && growth_is_stalled(&sample))
		sampler->stall_hires++;
	return now + (hired || suspicious ? QUICK_PACE : SLOW_PACE);
}

/* The first sample waits too. Most queues have emptied by then, and however often that happens,
 * submitters ring the bell only once in a pace. */
uint64_t sampler_run(struct sampler *sampler, struct crew *crew)
{
	const uint64_t now = clock_now();

	if (sampler->next_at == NEVER && is_watched(crew))
		sampler->next_at = now + SLOW_PACE / 2;
	else if (now >= sampler->next_at)
		sampler->next_at = take_sample(sampler, crew, now);
	return sampler->next_at;
}
