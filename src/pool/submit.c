/* The ways in. A job is claimed, then routed: to a crew's admission if it is new work, or straight
 * to a home if it is work in progress. */
#include "pool/submit.h"

#include <ringpool/fiber.h>

#include "crew/admission.h"
#include "crew/complete.h"
#include "crew/interrupt.h"
#include "crew/post.h"
#include "homes/choose.h"
#include "io/fiber.h"
#include "pool/claim.h"
#include "pool/policy.h"
#include "pool/pool.h"
#include "tasks/help.h"

#define NO_HOME 0

static int refuse(struct crew *crew, struct job *job, int err)
{
	self_count(crew, COUNT_REFUSED);
	return job_refuse(job, err);
}

/* Leaves the pool, which the caller has entered. */
NOINLINE static int refuse_or_apply_policy(struct crew *crew, const struct arrival *arrival,
					   int err)
{
	struct sequel sequel = {0};

	if (err == -EAGAIN)
		err = policy_apply(crew, arrival, &sequel);
	if (err)
		refuse(crew, arrival->work.job, err);
	pool_leave(crew->pool, HOLD_MEMORY);
	policy_finish(crew, arrival, &sequel);
	return err;
}

static ALWAYS_INLINE int submit_new_work(struct crew *crew, struct work work)
{
	struct ringpool *const pool = crew->pool;
	const struct arrival arrival = {work, self_stripe(pool), self_is_inside(pool),
					self.task != NULL};

	pool_enter(pool, HOLD_MEMORY);

	const int err = admit(crew, &arrival);

	if (unlikely(err))
		return refuse_or_apply_policy(crew, &arrival, err);
	pool_leave(pool, HOLD_MEMORY);
	return 0;
}

static inline bool needs_place_at_home(const struct job *job)
{
	while (job && kind_of(job)->place != NEEDS_PLACE)
		job = job->next;
	return job;
}

static inline bool shutdown_refuses(const struct ringpool *pool, const struct job *job)
{
	const enum phase phase = pool_phase(pool);

	return unlikely(phase != PHASE_RUNNING) && phase_refuses(phase, job, self_is_inside(pool));
}

/* For a home that is full. */
NOINLINE static bool take_urgent_place(struct seat *home, struct job *job)
{
	return job_class(job) == CLASS_URGENT && quota_take(home->crew, job) &&
	       home_add_load(home, true);
}

/* Returns 0, -ESHUTDOWN or -EAGAIN. */
static ALWAYS_INLINE int accept_at_home(struct seat *home, struct job *job)
{
	struct crew *const io = home->crew;

	if (shutdown_refuses(io->pool, job))
		return -ESHUTDOWN;
	if (needs_place_at_home(job)) {
		const bool has_pass = self.free_pass && home == self.seat;

		if (likely(home_add_load(home, has_pass)))
			places_force(io);
		else if (!take_urgent_place(home, job))
			return -EAGAIN;
		if (has_pass)
			self.free_pass = false;
		job->is.holds = HOLDS_PLACE_AT_HOME;
	}
	job_set_home(job, home);
	crew_accept(io, job);
	return 0;
}

static ALWAYS_INLINE int follow_up(struct job *job)
{
	const int err = accept_at_home(self.seat, job);

	if (unlikely(err))
		return refuse(self.seat->crew, job, err);
	flight_make_ready(self.flight, job);
	return 0;
}

static int submit_at_home(struct seat *home, struct job *job)
{
	struct crew *const io = home->crew;

	if (home == self.seat)
		return follow_up(job);
	/* Threads that keep being refused must not keep the pool from terminating. */
	if (shutdown_refuses(io->pool, job))
		return refuse(io, job, -ESHUTDOWN);
	pool_enter(io->pool, HOLD_TERMINATION);

	const int err = accept_at_home(home, job);

	if (unlikely(err))
		refuse(io, job, err);
	else
		home_post(home, job);
	pool_leave(io->pool, HOLD_TERMINATION);
	return err;
}

/* Settles a claimed job's home. Returns it if the job goes straight there, or NULL for new work. */
static inline struct seat *route(const struct ringpool *pool, struct job *job, uint32_t number)
{
	const bool skips_admission = kind_of(job)->place == NEEDS_NO_PLACE && !job->next;
	struct seat *home = NULL;

	if (number == NO_HOME) {
		home = self_seat_in(pool->io);
		if (!home && skips_admission && job_is_io(job))
			home = first_home(pool->io);
	} else if (number != RINGPOOL_ANY_HOME) {
		home = crew_seat(pool->io, number);
	} else {
		job->is.roams = true;
		if (!job_is_io(job) || skips_admission)
			home = least_loaded_home(pool->io, false);
	}
	if (job_is_io(job))
		return home;
	job_set_home(job, home);
	if (home && job_is_owed(job))
		atomic_fetch_add(&home->owed, 1);
	return NULL;
}

/* Keys order IO at one home, so the caller must have chosen it. */
static inline bool has_key_without_home(const struct ringpool *pool, const struct job *job,
					uint32_t number)
{
	return job_is_io(job) && unlikely(job->pub.key) &&
	       (number == RINGPOOL_ANY_HOME || (number == NO_HOME && !self_seat_in(pool->io)));
}

static ALWAYS_INLINE int submit_claimed(const struct ringpool *pool, struct job *job,
					uint32_t number)
{
	if (has_key_without_home(pool, job, number))
		return job_refuse(job, -EINVAL);

	struct seat *const home = route(pool, job, number);

	return home ? submit_at_home(home, job)
		    : submit_new_work(job_crew(job), (struct work){.job = job});
}

int ringpool_submit(struct ringpool *pool, struct ringpool_job *job, ringpool_done_fn *done)
{
	const int err = job_claim(pool, job_of(job), done);

	if (unlikely(err))
		return err;
	if (job_is_io(job_of(job)) && self_seat_in(pool->io))
		return follow_up(job_of(job));
	return submit_claimed(pool, job_of(job), NO_HOME);
}

int ringpool_submit_to(struct ringpool *pool, uint32_t home, struct ringpool_job *job,
		       ringpool_done_fn *done)
{
	const int err = job_claim(pool, job_of(job), done);

	if (err)
		return err;
	if (home != RINGPOOL_ANY_HOME && (!home || home > load_acquire(&pool->io->seats)))
		return job_refuse(job_of(job), -EINVAL);
	return submit_claimed(pool, job_of(job), home);
}

static void spawned_has_ended(struct ringpool_job *job, int64_t result)
{
	(void)result;
	fiber_end_spawned(self.pool, job_of(job));
}

/* It has a home or roams, so it is never queued, where it could be dropped. */
int ringpool_spawn(struct ringpool *pool, uint32_t home, void (*fn)(void *), void *arg)
{
	int err = fn ? pool_check(pool) : -EINVAL;

	if (unlikely(err))
		return err;
	pool_enter(pool, HOLD_MEMORY);

	struct job *const job = fiber_prepare_spawned(pool, (struct cell){fn, arg});

	err = job ? ringpool_submit_to(pool, home, &job->pub, spawned_has_ended)
		  : refuse(pool->io, NULL, -ENOMEM);
	if (unlikely(err) && job)
		fiber_end_spawned(pool, job);
	pool_leave(pool, HOLD_MEMORY);
	return err;
}

/* The cell has no credit, or something else stands in its way. */
NOINLINE static int execute_slowly(struct ringpool *pool, struct work work, bool has_place)
{
	if (has_place) {
		pool_enter(pool, HOLD_MEMORY);
		places_return(pool->tasks);
		pool_leave(pool, HOLD_MEMORY);
	}
	return submit_new_work(pool->tasks, work);
}

/* A thread that has credit has a stripe. Take, then look at the phase, as in admit_with_place(). */
static ALWAYS_INLINE int execute(struct ringpool *pool, struct work work)
{
	struct run_queue *const queue = &pool_of(pool)->tasks;

	if (unlikely(!places_take_on_credit(&queue->crew, &self.credit[RINGPOOL_TASK_CREW])))
		return execute_slowly(pool, work, false);
	if (unlikely(pool_phase(pool) != PHASE_RUNNING) ||
	    unlikely(run_queue_push_cell(queue, self.stripe - 1U, &work)))
		return execute_slowly(pool, work, true);
	return 0;
}

NOINLINE static int execute_timed(struct ringpool *pool, struct cell cell)
{
	return execute(pool, (struct work){.cell = cell, .since = stopwatch_start(pool)});
}

int ringpool_execute(struct ringpool *pool, void (*fn)(void *), void *arg)
{
	const struct cell cell = {fn, arg};

	if (unlikely(!fn || !pool))
		return -EINVAL;
	if (unlikely(load_relaxed(pool->phase) != PHASE_RUNNING))
		return pool_check(pool)
			       ? -ECHILD
			       : execute_slowly(pool,
						(struct work){NULL, cell, stopwatch_start(pool)},
						false);
	return pool_times_jobs(pool) ? execute_timed(pool, cell)
				     : execute(pool, (struct work){.cell = cell});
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
		if (!job_is_io(job) || kind_of(job)->runs_code || job->pub.key != first->pub.key)
			return job_refuse(first, -EINVAL);
	}
	return submit_claimed(pool, first, NO_HOME);
}

static void leave_pool(void *pool)
{
	pool_leave(pool, HOLD_MEMORY);
}

static int submit_each(struct ringpool *pool, struct ringpool_job *const *jobs, unsigned count,
		       ringpool_done_fn *done)
{
	for (unsigned accepted = 0; accepted < count; accepted++) {
		const int err = ringpool_submit(pool, jobs[accepted], done);

		if (err)
			return accepted ? (int)accepted : err;
	}
	return (int)count;
}

int ringpool_submit_many(struct ringpool *pool, struct ringpool_job *const *jobs, unsigned count,
			 ringpool_done_fn *done)
{
	int result = (jobs || !count) && count <= INT_MAX ? pool_check(pool) : -EINVAL;

	if (result)
		return result;
	pool_enter(pool, HOLD_MEMORY);
	pthread_cleanup_push(leave_pool, pool); /* a policy may run a task, which may exit */
	result = submit_each(pool, jobs, count, done);
	pthread_cleanup_pop(true);
	return result;
}

/* For IO that a task or a fiber waits for, whose own place covers it. Returns 0 or -ESHUTDOWN. */
static ALWAYS_INLINE int accept_on_own_driver(const struct ringpool *pool, struct job *job)
{
	if (phase_refuses(pool_phase(pool), job, true))
		return refuse(pool->io, job, -ESHUTDOWN);
	job_set_home(job, self.seat);
	crew_accept(pool->io, job);
	return 0;
}

static int run_on_own_driver(const struct ringpool *pool, struct job *job)
{
	const bool is_stuck = job_holds_worker(job);
	const int err = accept_on_own_driver(pool, job);

	if (err)
		return err;
	interrupt_catch_up();
	if (is_stuck)
		rooms_count_stuck(1);
	flight_run(self.flight, job);
	if (is_stuck)
		rooms_count_stuck(-1);
	return 0;
}

int submit_to_run(struct ringpool *pool, struct job *job, bool may_nest)
{
	const int err = job_claim(pool, job, NULL);

	if (err)
		return err;
	if (self.must_not_wait || (!job_is_io(job) && !may_nest))
		return job_refuse(job, -EDEADLK);
	if (unlikely(job->pub.key) && !job_is_io(job) && help_holds_key(pool->tasks, job->pub.key))
		return job_refuse(job, -EDEADLK);
	if (unlikely(self_is_interruptible()) && interrupt_tie(job))
		return refuse(job_crew(job), job, -ECANCELED);
	if (self_seat_in(pool->tasks) && job_is_io(job) && !kind_of(job)->runs_code &&
	    !job->pub.key)
		return run_on_own_driver(pool, job);
	return submit_claimed(pool, job, NO_HOME);
}

ALWAYS_INLINE int submit_for_fiber(struct ringpool *pool, struct job *job)
{
	int err = job_claim(pool, job, NULL);

	if (unlikely(err))
		return err;
	if (unlikely(interrupt_tie(job)))
		return refuse(job_crew(job), job, -ECANCELED);
	fiber_waits_for(op_table[job->op.name].text, descriptors_of(&job->op).fd);
	if (unlikely(!job_is_io(job) || job_is_fiber(job) || self.pool != pool))
		return submit_claimed(pool, job, NO_HOME);
	err = accept_on_own_driver(pool, job);
	if (likely(!err))
		flight_make_ready(self.flight, job);
	return err;
}
