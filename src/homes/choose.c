#include "homes/choose.h"

#include "crew/admission.h"
#include "crew/post.h"
#include "homes/queue.h"

#define WINDOW 16
#define DEAL_RUN 4 /* callbacks to one home at a time */

struct choice {
	struct seat *home;
	int64_t load;
};

static void consider(struct choice *best, struct seat *home, bool working_only)
{
	const int64_t load = atomic_load(&home->load);

	if (load < best->load && (!working_only || seat_is_working(home)))
		*best = (struct choice){home, load};
}

struct seat *least_loaded_home(struct crew *io, bool working_only)
{
	struct io_crew *const crew = io_crew_of(io);
	const uint32_t homes = roster_limit(io);
	const uint32_t last = load_relaxed(&crew->last_chosen);
	struct choice best = {first_home(io), INT64_MAX};
	uint32_t at = load_relaxed(&crew->next_window);

	for (uint32_t i = 0; i < homes && i < WINDOW && best.load; i++)
		consider(&best, crew_seat(io, at++ % homes + 1), working_only);
	if (homes > WINDOW && best.load && last && last <= homes)
		consider(&best, crew_seat(io, last), working_only);
	store_relaxed(&crew->last_chosen, best.home->number);
	store_relaxed(&crew->next_window, homes > WINDOW ? at % homes : best.home->number);
	atomic_raise(&io->seats, best.home->number);
	return best.home;
}

void home_accept(struct seat *home, struct job *job)
{
	atomic_fetch_add(&home->load, 1);
	job->is.holds = HOLDS_PLACE_AT_HOME;
	job_set_home(job, home);
	crew_accept(home->crew, job);
	home_post(home, job);
}

/* Each gets a home, and so none is dealt twice. Queue-first growth starts no worker for this. */
void home_deal_callbacks(struct seat *own, struct list *mail)
{
	const struct crew *const io = own->crew;
	const uint32_t homes = load_relaxed(&io->limits.growth) == RINGPOOL_GROW_QUEUE_FIRST
				       ? roster_core(io)
				       : atomic_load(&io->limits.max_workers);
	uint32_t dealt = 0;

	list_for_each (link, mail) {
		struct job *const job = container_of(link, struct job, link);

		if (!job_has_ended(job) || job_home(job))
			continue;

		struct seat *const home =
			crew_seat(io, (own->number - 1 + dealt++ / DEAL_RUN) % homes + 1);

		job->is.roams = true;
		store_relaxed(&job->home, home);
		if (home != own) {
			list_remove(link);
			home_post(home, job);
		}
	}
}

/* A job whose home matters waits for it, until shutdown_now. */
static bool may_move(const struct job *job)
{
	return job->is.roams || pool_phase(job_crew(job)->pool) == PHASE_STOPPING ||
	       (!job_has_callback(job) &&
		(job_is_cancelled(job) || deadline_passed(job->deadline)));
}

/* Those that named the home all go to the first, so that they still run one at a time. A job that
 * has ended only needs its callback run. */
static void move_home(struct job *job, struct seat *from)
{
	struct crew *const io = from->crew;
	struct seat *const to = job->is.roams ? least_loaded_home(io, true) : first_home(io);

	if (!job_has_ended(job)) {
		if (job->is.holds == HOLDS_PLACE_AT_HOME) {
			atomic_fetch_sub(&from->load, 1);
			atomic_fetch_add(&to->load, 1);
		}
		job_set_home(job, to);
	}
	home_post(to, job);
}

void home_evacuate(struct seat *home)
{
	intake_drain(&home->mailbox.jobs, &home->early_mail);
	list_for_each (link, &home->early_mail) {
		struct job *const job = container_of(link, struct job, link);

		if (may_move(job)) {
			list_remove(link);
			move_home(job, home);
		}
	}
}
