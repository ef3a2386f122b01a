/* The ways in. A job is claimed, then routed: to a crew's admission if it is new work, or straight
 * to a ring if it is work in progress. */
#include "pool/submit.h"

#include "crew/admission.h"
#include "crew/complete.h"
#include "crew/homes.h"
#include "io/flight.h"
#include "pool/claim.h"
#include "pool/policy.h"

/* Called with the crew's lock, which it lets go of. */
static int admit_or_apply_policy(struct ringpool *pool, struct crew *crew, struct job *job,
				 struct cell cell, uint64_t since)
{
	const struct request request = {{job, cell, since}, self_is_inside(&pool->commons)};
	struct sequel sequel = {0};
	int err = crew_admit(crew, &request);

	if (!err) {
		crew_unlock(crew);
		return 0;
	}
	commons_enter(&pool->commons);
	if (err == -EAGAIN)
		err = policy_apply(pool, crew, &request, &sequel);
	else
		crew_unlock(crew);
	if (err) {
		atomic_fetch_add(&crew->did.refused, 1);
		job_refuse(job, err);
	}
	commons_leave(&pool->commons);
	policy_finish(crew, &request, &sequel);
	return err;
}

static ALWAYS_INLINE int submit_new_work(struct ringpool *pool, struct crew *crew, struct work work)
{
	crew_lock(crew);
	if (unlikely(!crew_admit_quickly(crew, &work)))
		return admit_or_apply_policy(pool, crew, work.job, work.cell, work.since);
	crew_unlock(crew);
	return 0;
}

int submit_to_crew(struct ringpool *pool, struct job *job)
{
	return submit_new_work(pool, job->crew, (struct work){.job = job});
}

static inline bool needs_place_at_home(const struct job *job)
{
	while (job && op_is(&job->op, OP_SLIGHT | OP_PLACELESS))
		job = job->next;
	return job;
}

/* Returns 0, -ESHUTDOWN or -EAGAIN. */
static inline int accept_at_home(struct seat *home, struct job *job, bool inside,
				 struct tally *tally)
{
	if (unlikely(phase_refuses(commons_phase(home->crew->commons), job, inside)))
		return -ESHUTDOWN;
	if (needs_place_at_home(job)) {
		const bool has_pass = self.free_pass && home == self.seat;

		if (!home_take_place(home, has_pass))
			return -EAGAIN;
		if (has_pass)
			self.free_pass = false;
		job->place = &home->tally.places;
	}
	home_assign(home, job);
	crew_accept(job->crew, tally, job);
	return 0;
}

int submit_at_home(struct seat *home, struct job *job)
{
	struct crew *const io = home->crew;
	const bool inside = self_is_inside(io->commons);

	/* Accepted work keeps the pool from terminating. Anyone else needs the lock for that. */
	if (!inside)
		crew_lock(io);

	const int err = accept_at_home(home, job, inside, inside ? self_tally(io) : &io->door);

	if (unlikely(err))
		atomic_fetch_add(&io->did.refused, 1);
	if (!inside)
		crew_unlock(io);
	if (unlikely(err))
		return job_refuse(job, err);
	if (home == self.seat)
		flight_make_ready(self.flight, job);
	else
		mailbox_post(&home->mailbox, job);
	return 0;
}

struct seat *submit_route(struct ringpool *pool, struct job *job, uint32_t number)
{
	struct seat *home = NULL;

	if (number == NO_HOME) {
		home = self_seat_in(&pool->io);
		if (!home && op_is(&job->op, OP_PLACELESS) && !job->next)
			home = first_home(&pool->io);
	} else if (number != RINGPOOL_ANY_HOME) {
		home = crew_seat(&pool->io, number);
	} else {
		job->is.roams = true;
		if (job_is_task(job) || op_is(&job->op, OP_PLACELESS)) {
			crew_lock(&pool->io);
			home = least_loaded_home(&pool->io, false);
			crew_unlock(&pool->io);
		}
	}
	if (!job_is_task(job))
		return home;
	home_assign(home, job);
	if (job_is_owed(job))
		atomic_fetch_add(&home->owed, 1);
	return NULL;
}

static inline int submit_claimed(struct ringpool *pool, struct job *job, uint32_t number)
{
	struct seat *const home = submit_route(pool, job, number);

	return home ? submit_at_home(home, job) : submit_to_crew(pool, job);
}

int ringpool_submit(struct ringpool *pool, struct ringpool_job *job, ringpool_done_fn *done)
{
	const int err = job_claim(pool, job_of(job), done);

	return err ? err : submit_claimed(pool, job_of(job), NO_HOME);
}

int ringpool_submit_to(struct ringpool *pool, uint32_t home, struct ringpool_job *job,
		       ringpool_done_fn *done)
{
	const int err = job_claim(pool, job_of(job), done);

	if (err)
		return err;
	if (home != RINGPOOL_ANY_HOME && (!home || home > load_acquire(&pool->io.seats)))
		return job_refuse(job_of(job), -EINVAL);
	return submit_claimed(pool, job_of(job), home);
}

int ringpool_execute(struct ringpool *pool, void (*fn)(void *), void *arg)
{
	const int err = fn ? pool_check(pool) : -EINVAL;

	return err ? err
		   : submit_new_work(pool, &pool->tasks,
				     (struct work){.cell = {fn, arg},
						   .since = stopwatch_start(&pool->commons)});
}

int ringpool_submit_sequence(struct ringpool *pool, struct ringpool_job *const *jobs,
			     unsigned count, ringpool_done_fn *done)
{
	struct job *first = NULL;
	struct job *last = NULL;

	if (!jobs || !count)
		return -EINVAL;
	for (unsigned i = 0; i < count; i++) {
		struct job *const job = job_of(jobs[i]);
		const int err = job_claim(pool, job, done);

		if (err)
			return job_refuse(first, err);
		job->prev = last;
		*(last ? &last->next : &first) = job;
		last = job;
		if (job_is_task(job) || op_is(&job->op, OP_STREAM))
			return job_refuse(first, -EINVAL);
	}
	return submit_claimed(pool, first, NO_HOME);
}

int submit_to_run(struct ringpool *pool, struct ringpool_job *pub)
{
	struct job *const job = job_of(pub);
	const int err = job_claim(pool, job, NULL);

	if (err)
		return err;
	if (self.must_not_wait || (job_is_task(job) && !self_may_nest()))
		return job_refuse(job, -EDEADLK);
	if (!self_seat_in(&pool->tasks) || job_is_task(job) || op_is(&job->op, OP_STREAM))
		return submit_claimed(pool, job, NO_HOME);

	if (phase_refuses(commons_phase(&pool->commons), job, true)) {
		atomic_fetch_add(&pool->io.did.refused, 1);
		return job_refuse(job, -ESHUTDOWN);
	}
	home_assign(self.seat, job);
	crew_accept(&pool->io, &pool->io.shared, job);
	flight_run(self.flight, job);
	return 0;
}
