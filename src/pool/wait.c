/* Waiting for a job or a group, with the waiter (job/waiter.h) and its back ends. A fiber's
 * waits go on in pool/watching.h. */
#include <ringpool/time.h>

#include "crew/interrupt.h"
#include "job/future.h"
#include "pool/submit.h"
#include "pool/watching.h"
#include "tasks/help.h"

#include <pthread.h>

/* A future that is still being submitted, perhaps by a thread that is blocked, wakes nobody. */
#define LOOK_AGAIN MILLISECOND

/* A worker that is awake returns a short task's result sooner than its waiter could sleep and be
 * woken. So a thread of the host's first watches a future for this long. */
#define WATCH_TIME (3 * MICROSECOND)

struct job_waiter {
	struct waiter waiter;
	struct job *job;
	struct helping *helping; /* NULL unless it runs tasks */
};

struct group_waiter {
	struct waiter waiter;
	struct ringpool_group *group;
	uint32_t emptied;
	struct helping helping;
};

/* A worker is stuck if only its own crew's workers can end its wait: see crew/rooms.h. */
static int sleep_maybe_stuck(struct helping *helping, struct waiter *waiter, uint32_t seen,
			     bool stuck)
{
	if (!stuck || !self.seat)
		return help_sleep(helping, waiter, seen);
	rooms_count_stuck(1);

	const int err = help_sleep(helping, waiter, seen);

	rooms_count_stuck(-1);
	return err;
}

/* If it is not a future any more, it has completed and been submitted again. */
static bool job_has_completed(struct waiter *waiter, uint32_t seen)
{
	(void)waiter;
	return !(seen & JOB_FUTURE);
}

static int sleep_on_job(struct waiter *waiter, uint32_t seen)
{
	const struct job_waiter *const own = container_of(waiter, struct job_waiter, waiter);
	const struct job *const job = own->job;

	if (unlikely(!(seen & JOB_LIVE))) {
		futex_wait(waiter->event, seen,
			   min_u64(waiter->deadline, deadline_after(LOOK_AGAIN)));
		return deadline_passed(waiter->deadline) ? -ETIMEDOUT : 0;
	}
	if (job_is_parents(job))
		return -ECHILD;
	if (!own->helping)
		return waiter_sleep(waiter, seen);
	return sleep_maybe_stuck(
		own->helping, waiter, seen,
		self.seat && !(seen & JOB_SCHEDULED) &&
			job_crew(job) ==
				(seen & JOB_HOLDS_WORKER ? self.pool->io : self.pool->tasks));
}

static int help_or_sleep_on_job(struct waiter *waiter, uint32_t seen)
{
	struct job_waiter *const own = container_of(waiter, struct job_waiter, waiter);
	const int result = help_with_job(own->helping, own->job, seen);

	if (likely(result != HELP_NOTHING))
		return result;
	return self_runs_in(own->job, NULL) ? -EDEADLK : sleep_on_job(waiter, seen);
}

NOINLINE static int wait_for_job_and_help(struct job *job, bool may_nest)
{
	struct helping helping = {.may_nest = may_nest, .wait.job = job};
	struct job_waiter own = {{&job->state, NEVER}, job, &helping};

	return waiter_wait(&own.waiter, job_has_completed, help_or_sleep_on_job);
}

static bool completes_soon(const struct job *job)
{
	if (!spin_is_due(&self.spins))
		return false;
	for (const uint64_t end = deadline_after(WATCH_TIME); clock_now() < end; cpu_relax())
		if (!(atomic_load(&job->state) & JOB_FUTURE))
			return spin_end(&self.spins, true);
	return spin_end(&self.spins, false);
}

static ALWAYS_INLINE int wait_for_future(struct job *job, uint64_t timeout_ns, bool may_nest)
{
	if (timeout_ns != RINGPOOL_FOREVER || !self.task) {
		struct job_waiter own = {{&job->state, deadline_after(timeout_ns)}, job, NULL};

		if (!self.pool && completes_soon(job))
			return 0;
		return waiter_wait(&own.waiter, job_has_completed, sleep_on_job);
	}
	if (likely(may_nest && help_at_once(job) && !(atomic_load(&job->state) & JOB_FUTURE)))
		return 0;
	return wait_for_job_and_help(job, may_nest);
}

NOINLINE static int wait_at_home(struct job *job, uint64_t timeout_ns)
{
	if (!self.fiber || (timeout_ns == RINGPOOL_FOREVER && job == self.fiber))
		return -EDEADLK;
	return watch_futures(&(struct ringpool_job *){&job->pub}, 1, deadline_after(timeout_ns));
}

static ALWAYS_INLINE int wait_for_job(struct job *job, uint64_t timeout_ns, bool may_nest)
{
	int err = future_poll(job);

	if (err != -ETIMEDOUT || !timeout_ns)
		return err;
	if (self.must_not_wait)
		return wait_at_home(job, timeout_ns);
	err = wait_for_future(job, timeout_ns, may_nest);
	return err ? err : future_verdict(job);
}

int ringpool_wait(struct ringpool_job *job, uint64_t timeout_ns)
{
	return job ? wait_for_job(job_of(job), timeout_ns, help_may_nest()) : -EINVAL;
}

/* After a wait that would never end. A job that ran all the same keeps its result. */
NOINLINE static int64_t take_job_back(struct job *job, bool may_nest)
{
	ringpool_cancel(&job->pub);
	while (wait_for_job(job, RINGPOOL_FOREVER, may_nest) == -EDEADLK)
		;
	return job->pub.outcome == RINGPOOL_RAN ? job->pub.result : -EDEADLK;
}

/* `may_nest` is asked only once, so a job that was accepted is never too deep. */
static ALWAYS_INLINE int64_t finish_run(struct job *job, bool may_nest)
{
	const int err = wait_for_job(job, RINGPOOL_FOREVER, may_nest);

	if (unlikely(err == -EDEADLK))
		return take_job_back(job, may_nest);
	return err ? err : job->pub.result;
}

static int64_t run_tied(struct ringpool *pool, struct job *job, bool may_nest)
{
	const int err = submit_to_run(pool, job, may_nest);

	if (err)
		return interrupt_refusal(job, err);
	interrupt_catch_up();
	if (kind_of(job)->has_items && !(job->pub.flags & RINGPOOL_SHIELDED) &&
	    wait_for_job(job, ringpool_time_left(), may_nest) == -ETIMEDOUT)
		ringpool_cancel(&job->pub);
	return finish_run(job, may_nest);
}

/* A task that it runs may call pthread_exit(). */
NOINLINE static int64_t run_interruptibly(struct ringpool *pool, struct job *job, bool may_nest)
{
	int64_t result;

	pthread_cleanup_push(interrupt_untie, interrupt_tied());
	result = run_tied(pool, job, may_nest);
	pthread_cleanup_pop(true);
	return result;
}

int64_t ringpool_run(struct ringpool *pool, struct ringpool_job *job)
{
	if (self.fiber)
		return run_in_fiber(pool, job_of(job));

	const bool may_nest = help_may_nest();

	if (unlikely(self_is_interruptible()))
		return run_interruptibly(pool, job_of(job), may_nest);

	const int err = submit_to_run(pool, job_of(job), may_nest);

	return err ? err : finish_run(job_of(job), may_nest);
}

static bool group_is_done(struct waiter *waiter, uint32_t seen)
{
	const struct group_waiter *const own = container_of(waiter, struct group_waiter, waiter);

	(void)seen;
	return group_has_emptied(own->group, own->emptied);
}

static int help_or_sleep_on_group(struct waiter *waiter, uint32_t seen)
{
	struct group_waiter *const own = container_of(waiter, struct group_waiter, waiter);
	const struct ringpool_group *const group = own->group;
	const int result = help_with_group(&own->helping, own->group);

	if (result != HELP_NOTHING)
		return result;

	const bool only_own_tasks = !own->helping.met_others && !atomic_load(&group->io_jobs) &&
				    !atomic_load(&group->holds);

	return sleep_maybe_stuck(&own->helping, waiter, seen,
				 only_own_tasks || atomic_load(&group->rooms));
}

static void stop_helping(void *arg)
{
	struct group_waiter *const own = arg;

	help_leave_group(&own->helping, own->group);
	group_unref(own->group);
}

/* A task that it runs may call pthread_exit(). */
static int wait_and_help(struct group_waiter *own)
{
	int err;

	own->helping.may_nest = help_may_nest();
	own->helping.wait.group = own->group;
	group_ref(own->group);
	help_join_group(&own->helping, own->group);
	pthread_cleanup_push(stop_helping, own);
	err = waiter_wait(&own->waiter, group_is_done, help_or_sleep_on_group);
	pthread_cleanup_pop(true);
	return err;
}

int ringpool_group_wait(struct ringpool_group *group, uint64_t timeout_ns)
{
	if (!group)
		return -EINVAL;
	if (self.fiber)
		return timeout_ns == RINGPOOL_FOREVER && self_runs_in(NULL, group)
			       ? -EDEADLK
			       : watch_group(group, deadline_after(timeout_ns));

	const bool helps = timeout_ns == RINGPOOL_FOREVER && self.task;
	struct group_waiter own = {
		.waiter = {&group->event, deadline_after(timeout_ns)},
		.group = group,
		.emptied = group_times_emptied(group),
	};

	if (group_has_emptied(group, own.emptied))
		return 0;
	if (timeout_ns && (self.must_not_wait || (helps && self_runs_in(NULL, group))))
		return -EDEADLK;
	if (helps)
		return wait_and_help(&own);

	group_ref(group); /* another waiter may destroy it */

	const int err = waiter_wait(&own.waiter, group_is_done, waiter_sleep);

	group_unref(group);
	return err;
}
