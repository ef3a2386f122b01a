/* Many jobs under one lock. */
#include "crew/admission.h"
#include "crew/self.h"
#include "pool/claim.h"
#include "pool/submit.h"

/* How many jobs ringpool_submit_many() admits before it lets others have the lock. */
#define MANY_PER_LOCK 256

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

	*err = job_claim(pool, first, done);
	if (*err)
		return 0;

	struct seat *const home = submit_route(pool, first, NO_HOME);

	if (home) {
		*err = submit_at_home(home, first);
		return !*err;
	}
	/* Groups' locks come before the crew's, so the claims come first. One that does not fit the
	 * run is given back, and claimed again as the first of the next. */
	for (; claimed < count; claimed++) {
		struct job *const job = job_of(jobs[claimed]);

		*err = job_claim(pool, job, done);
		if (*err)
			break;
		if (job->crew != first->crew || submit_route(pool, job, NO_HOME)) {
			job_refuse(job, 0);
			break;
		}
	}

	const unsigned admitted = admit_run(pool, jobs, claimed);

	if (admitted == claimed)
		return admitted;
	/* The policy may wait, or run a task, and nobody should find the later ones claimed
	 * meanwhile. */
	while (--claimed > admitted)
		job_refuse(job_of(jobs[claimed]), 0);
	*err = submit_to_crew(pool, job_of(jobs[admitted]));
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
