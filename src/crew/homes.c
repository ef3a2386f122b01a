#include "crew/homes.h"

#include "crew/roster.h"

struct seat *least_loaded_home(struct crew *io, bool working_only)
{
	const uint32_t homes = load_relaxed(&io->limit);
	struct seat *best = first_home(io);
	int64_t least = INT64_MAX;

	for (uint32_t i = 0; i < homes; i++) {
		struct seat *const home = crew_seat(io, (io->next_home + i) % homes + 1);
		const int64_t load = atomic_load(&home->tally.places);

		if (load < least && (!working_only || home->state == SEAT_WORKING)) {
			best = home;
			least = load;
		}
	}
	io->next_home = best->number;
	if (best->number > load_relaxed(&io->seats))
		atomic_store(&io->seats, best->number);
	return best;
}

void home_force(struct seat *home, struct job *job)
{
	home_take_place(home, true);
	job->place = &home->tally.places;
	home_assign(home, job);
	crew_accept(home->crew, &home->crew->door, job);
	mailbox_post(&home->mailbox, job);
}

void post_to_any_home(const struct crew *io, struct job *job, uint32_t spread)
{
	struct seat *const home = crew_seat(io, spread % load_acquire(&io->seats) + 1);

	if (home->number == 1 || !mailbox_post_if_attended(&home->mailbox, job))
		mailbox_post(&first_home(io)->mailbox, job);
}

/* A job whose home matters waits for it, until shutdown_now. */
static bool may_move(const struct job *job)
{
	return job->is.roams || commons_phase(job->crew->commons) == PHASE_STOPPING ||
	       (!job->done && (job_is_cancelled(job) || deadline_passed(job->deadline)));
}

/* Those that named the home all go to the first, so that they still run one at a time. */
static void move_home(struct job *job, struct seat *from)
{
	struct crew *const io = from->crew;

	crew_lock(io);
	struct seat *const to = job->is.roams ? least_loaded_home(io, true) : first_home(io);

	if (job->place == &from->tally.places) {
		job->place = &to->tally.places;
		atomic_fetch_sub(&from->tally.places, 1);
		atomic_fetch_add(&to->tally.places, 1);
	}
	crew_unlock(io);

	/* A cancel reads `home` under a pin. A job that has ended only needs its callback run. */
	for (struct job *member = job; member && job_mark(member, JOB_PINNED);
	     member = member->next) {
		mailbox_forget_nudge(&from->mailbox, member);
		store_relaxed(&member->home, to);
		job_unpin(member);
	}
	mailbox_post(&to->mailbox, job);
}

void home_evacuate(struct seat *home)
{
	struct list jobs;

	list_init(&jobs);
	mailbox_collect_if(&home->mailbox, may_move, &jobs);
	for (struct job *job; (job = job_pop(&jobs));)
		move_home(job, home);
}
