/* The ways in. A job is claimed, then routed: to a crew's admission if it is new work, or straight
 * to a ring if it is work in progress. */
#include "pool/submit.h"

#include "crew/admission.h"
#include "crew/homes.h"
#include "job/group.h"
#include "job/inbox.h"
#include "pool/policy.h"
#include "worker/complete.h"
#include "worker/flight.h"

#define KNOWN_FLAGS \
	(RINGPOOL_WAITALL | RINGPOOL_TRY | RINGPOOL_CANCEL_ON_SHUTDOWN | RINGPOOL_OFFLOAD)
#define NO_HOME 0

/* How many jobs ringpool_submit_many() admits before it lets others have the lock. */
#define MANY_PER_LOCK 256

static inline bool is_valid(const struct job *job)
{
	const struct ringpool_job *const pub = &job->pub;

	return job->prepared == JOB_PREPARED && !(pub->flags & ~(uint32_t)KNOWN_FLAGS) &&
	       !(pub->reserved[0] | pub->reserved[1]) &&
	       !(pub->inbox && op_is(&job->op, OP_STREAM));
}

/* Makes the job the library's. Unless it fails, the job must be accepted or go to refuse(). */
static inline int claim(struct ringpool *pool, struct job *job, ringpool_done_fn *done)
{
	uint32_t state = 0;

	if (unlikely(!job))
		return -EINVAL;
	if (unlikely(!atomic_compare_exchange_strong(&job->state, &state,
						     JOB_CLAIMED | (done ? 0 : JOB_FUTURE))))
		return (state & ~JOB_STATES) || !(state & JOB_CLAIMED) ? -EINVAL : -EBUSY;

	int err = pool_check(pool);

	job->done = done;
	job->pub.outcome = 0;
	job->pub.result = 0;
	job->pub.transferred = 0;
	if (!err && unlikely(!is_valid(job)))
		err = -EINVAL;
	if (unlikely(err)) {
		job_let_go(job);
		return err;
	}
	job->is = (struct progress){0};
	job->crew = job_is_task(job) ? &pool->tasks : &pool->io;
	store_relaxed(&job->home, NULL);
	job->place = NULL;
	job->deadline = NEVER;
	job->next = NULL;
	if (!job_is_task(job)) {
		job->prev = NULL;
		job->timer.due = NEVER;
		job->held = NULL;
	}

	if (job->pub.group && group_join(job->pub.group, job)) {
		atomic_fetch_add(&job->crew->did.refused, 1);
		job_let_go(job);
		return -ECANCELED;
	}
	if (done && job->pub.inbox)
		atomic_fetch_add(&job->pub.inbox->named, 1);
	return 0;
}

/* Gives back a claimed job, and the rest of its sequence. Returns `err`. */
static int refuse(struct job *job, int err)
{
	for (struct job *next; job; job = next) {
		next = job->next;
		if (job_is_owed(job) && atomic_fetch_sub(&job_home(job)->owed, 1) == 1)
			bell_ring(&job_home(job)->mailbox.bell); /* it may retire now */
		if (job->done && job->pub.inbox)
			atomic_fetch_sub(&job->pub.inbox->named, 1);
		if (job->pub.group)
			group_leave(job->pub.group, job);
		else
			job_let_go(job);
	}
	return err;
}

/* Called with the crew's lock, which it lets go of. */
static int admit_or_apply_policy(struct ringpool *pool, struct crew *crew, struct job *job,
				 struct cell cell)
{
	const struct request request = {{job, cell}, self_is_inside(&pool->commons)};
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
		refuse(job, err);
	}
	commons_leave(&pool->commons);
	policy_finish(crew, &request, &sequel);
	return err;
}

static ALWAYS_INLINE int submit_new_work(struct ringpool *pool, struct crew *crew, struct work work)
{
	crew_lock(crew);
	if (unlikely(!crew_admit_quickly(crew, &work)))
		return admit_or_apply_policy(pool, crew, work.job, work.cell);
	crew_unlock(crew);
	return 0;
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
	crew_accept(tally, job);
	return 0;
}

static inline int submit_at_home(struct seat *home, struct job *job)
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
		return refuse(job, err);
	if (home == self.seat)
		flight_make_ready(self.flight, job);
	else
		mailbox_post(&home->mailbox, job);
	return 0;
}

/* Settles a claimed job's home. Returns it if the job goes straight there, or NULL for new work. */
static inline struct seat *route(struct ringpool *pool, struct job *job, uint32_t number)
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
	struct seat *const home = route(pool, job, number);

	return home ? submit_at_home(home, job)
		    : submit_new_work(pool, job->crew, (struct work){.job = job});
}

int ringpool_submit(struct ringpool *pool, struct ringpool_job *job, ringpool_done_fn *done)
{
	const int err = claim(pool, job_of(job), done);

	return err ? err : submit_claimed(pool, job_of(job), NO_HOME);
}

int ringpool_submit_to(struct ringpool *pool, uint32_t home, struct ringpool_job *job,
		       ringpool_done_fn *done)
{
	const int err = claim(pool, job_of(job), done);

	if (err)
		return err;
	if (home != RINGPOOL_ANY_HOME && (!home || home > load_acquire(&pool->io.seats)))
		return refuse(job_of(job), -EINVAL);
	return submit_claimed(pool, job_of(job), home);
}

int ringpool_execute(struct ringpool *pool, void (*fn)(void *), void *arg)
{
	const int err = fn ? pool_check(pool) : -EINVAL;

	return err ? err : submit_new_work(pool, &pool->tasks, (struct work){.cell = {fn, arg}});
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
		const int err = claim(pool, job, done);

		if (err)
			return refuse(first, err);
		job->prev = last;
		*(last ? &last->next : &first) = job;
		last = job;
		if (job_is_task(job) || op_is(&job->op, OP_STREAM))
			return refuse(first, -EINVAL);
	}
	return submit_claimed(pool, first, NO_HOME);
}

/* Admits claimed and routed jobs under one lock, for as long as that is all it takes. */
static unsigned admit_run(struct ringpool *pool, struct ringpool_job *const *jobs, unsigned count)
{
	struct crew *const crew = job_of(jobs[0])->crew;
	struct request request = {.inside = self_is_inside(&pool->commons)};
	unsigned admitted = 0;

	crew_lock(crew);
	for (; admitted < count; admitted++) {
		request.work.job = job_of(jobs[admitted]);
		if (crew_admit(crew, &request))
			break;
	}
	crew_unlock(crew);
	return admitted;
}

/* Submits the first job, and those after it that are new work for the same crew. Returns how many
 * were accepted, and in `*err` why the next was not. */
static unsigned submit_some(struct ringpool *pool, struct ringpool_job *const *jobs, unsigned count,
			    ringpool_done_fn *done, int *err)
{
	struct job *const first = job_of(jobs[0]);
	unsigned claimed = 1;

	*err = claim(pool, first, done);
	if (*err)
		return 0;

	struct seat *const home = route(pool, first, NO_HOME);

	if (home) {
		*err = submit_at_home(home, first);
		return !*err;
	}
	/* Groups' locks come before the crew's, so the claims come first. One that does not fit the
	 * run is given back, and claimed again as the first of the next. */
	for (; claimed < count; claimed++) {
		struct job *const job = job_of(jobs[claimed]);

		*err = claim(pool, job, done);
		if (*err)
			break;
		if (job->crew != first->crew || route(pool, job, NO_HOME)) {
			refuse(job, 0);
			break;
		}
	}

	const unsigned admitted = admit_run(pool, jobs, claimed);

	if (admitted == claimed)
		return admitted;
	/* The policy may wait, or run a task, and nobody should find the later ones claimed
	 * meanwhile. */
	while (--claimed > admitted)
		refuse(job_of(jobs[claimed]), 0);
	*err = submit_new_work(pool, job_of(jobs[admitted])->crew,
			       (struct work){.job = job_of(jobs[admitted])});
	return admitted + !*err;
}

/* In a saturated crew runs are short, and so claiming far ahead would be wasted. */
static int submit_runs(struct ringpool *pool, struct ringpool_job *const *jobs, unsigned count,
		       ringpool_done_fn *done)
{
	unsigned accepted = 0;
	int err = 0;

	for (unsigned run = MANY_PER_LOCK; !err && accepted < count; accepted += run)
		run = submit_some(
			pool, jobs + accepted,
			(unsigned)min_u64(count - accepted, min_u64(2 * run, MANY_PER_LOCK)), done,
			&err);
	return accepted ? (int)accepted : err;
}

static void stop_visiting(void *pool)
{
	commons_leave(&((struct ringpool *)pool)->commons);
}

int ringpool_submit_many(struct ringpool *pool, struct ringpool_job *const *jobs, unsigned count,
			 ringpool_done_fn *done)
{
	int err = (jobs || !count) && count <= INT_MAX ? pool_check(pool) : -EINVAL;
	if (err)
		return err;
	commons_enter(&pool->commons);
	pthread_cleanup_push(stop_visiting, pool); /* a policy may run a task, which may exit */
	err = submit_runs(pool, jobs, count, done);
	pthread_cleanup_pop(true);
	return err;
}

int submit_to_run(struct ringpool *pool, struct ringpool_job *pub)
{
	struct job *const job = job_of(pub);
	const int err = claim(pool, job, NULL);

	if (err)
		return err;
	if (self.must_not_wait || (job_is_task(job) && !self_may_nest()))
		return refuse(job, -EDEADLK);
	if (!self_seat_in(&pool->tasks) || job_is_task(job) || op_is(&job->op, OP_STREAM))
		return submit_claimed(pool, job, NO_HOME);

	if (phase_refuses(commons_phase(&pool->commons), job, true)) {
		atomic_fetch_add(&pool->io.did.refused, 1);
		return refuse(job, -ESHUTDOWN);
	}
	home_assign(self.seat, job);
	crew_accept(&pool->io.shared, job);
	flight_run(self.flight, job);
	return 0;
}
