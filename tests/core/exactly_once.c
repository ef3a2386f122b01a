/* Promise 1: a submit fails and no callback runs, or succeeds and the job completes once. */
#include "harness.h"

TEST_CREWS(an_accepted_job_calls_back_once, crew)
{
	struct ringpool *pool = pool_default();
	struct probe probe = {0};

	prep_quick(&probe.job, crew);
	require_eq(ringpool_submit(pool, &probe.job, probe_done), 0);
	pool_finish(pool);
	require_probe(&probe, RINGPOOL_RAN, 0);
}

TEST_CREWS(a_refused_job_never_calls_back, crew)
{
	struct full_pool full;
	struct probe probe = {.job.outcome = RINGPOOL_RAN};

	full_pool_start(&full, crew, sized_options(crew, 1, 1));
	prep_quick(&probe.job, crew);
	require_eq(ringpool_submit(full.pool, &probe.job, probe_done), -EAGAIN);
	full_pool_finish(&full);
	require_eq(probe.job.outcome, 0);
	require_eq(probe.calls, 0);
}

TEST(io_outlives_the_thread_that_submitted_it)
{
	struct ringpool *pool = pool_default();
	const struct pair sockets = socket_pair();
	struct submitter submitter = {0};
	char byte = 0;

	ringpool_prep_recv(&submitter.job, sockets.near, &byte, 1, 0);
	submitter_start(&submitter, pool);
	require_eq(submitter_join(&submitter), 0);
	write_all(sockets.far, "x", 1);
	require_end(&submitter.job, RINGPOOL_RAN, 1);
	require_eq(byte, 'x');
	pool_finish(pool);
}

enum {
	THREADS = 4,
	JOBS = 2000
};

static struct racer {
	struct ringpool *pool;
	uint32_t seed;
	struct probe probes[JOBS];
	atomic_int runs[JOBS];
	int errors[JOBS];
} racers[THREADS];

static atomic_int submits;

/* Even jobs are tasks and odd ones short sleeps. Some have a timeout, and some are cancelled. */
static void *race(void *arg)
{
	struct racer *racer = arg;

	for (int i = 0; i < JOBS; i++, submits++) {
		struct ringpool_job *job = &racer->probes[i].job;

		if (i % 2 == 0)
			ringpool_prep_task(job, count_task, &racer->runs[i]);
		else
			ringpool_prep_sleep(job, next_random(&racer->seed) % 50000);
		if (next_random(&racer->seed) % 4 == 0)
			job->timeout_ns = 1 + next_random(&racer->seed) % 50000;
		racer->errors[i] = ringpool_submit(racer->pool, job, probe_done);
		if (i >= 8 && next_random(&racer->seed) % 4 == 0)
			ringpool_cancel(&racer->probes[i - next_random(&racer->seed) % 8].job);
	}
	return NULL;
}

static void check_job(const struct racer *racer, int i)
{
	static const int64_t results[] = {
		[RINGPOOL_CANCELLED] = -ECANCELED,
		[RINGPOOL_EXPIRED] = -ETIMEDOUT,
		[RINGPOOL_DISCARDED] = -ENOBUFS,
	};
	const struct probe *probe = &racer->probes[i];
	const int error = racer->errors[i];

	require(error == 0 || error == -EAGAIN || error == -ESHUTDOWN);
	require_eq(probe->calls, error == 0);
	require_eq(probe->job.outcome != 0, error == 0);
	require_eq(racer->runs[i], i % 2 == 0 && probe->job.outcome == RINGPOOL_RAN);
	if (error == 0)
		require_eq(probe->job.result, results[probe->job.outcome]);
}

/* Calls `interrupt`, if any, while the threads submit. */
static void run_race(enum ringpool_policy_kind policy, void (*interrupt)(struct ringpool *))
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 4, 32);
	pthread_t threads[THREADS];

	options.io.max_workers = 2;
	options.io.max_inflight = options.io.queue_limit = 16;
	options.io.policy.kind = options.tasks.policy.kind = policy;
	options.io.policy.backoff_ns = options.tasks.policy.backoff_ns = 1000;
	struct ringpool *pool = pool_from(options);

	for (int t = 0; t < THREADS; t++) {
		racers[t].pool = pool;
		racers[t].seed = t + 1;
		threads[t] = thread_start(race, &racers[t]);
	}
	if (interrupt) {
		AWAIT(submits >= JOBS / 2);
		interrupt(pool);
	}
	for (int t = 0; t < THREADS; t++)
		thread_join(threads[t]);
	pool_finish(pool);
	for (int t = 0; t < THREADS; t++)
		for (int i = 0; i < JOBS; i++)
			check_job(&racers[t], i);
}

TEST_EACH(cancels_and_timeouts_race_with_each_policy, policy, RINGPOOL_CUSTOM)
{
	run_race(policy, NULL);
}

TEST_EACH(submits_race_with_shutdown, policy, RINGPOOL_CUSTOM)
{
	run_race(policy, ringpool_shutdown);
}

TEST_EACH(submits_race_with_shutdown_now, policy, RINGPOOL_CUSTOM)
{
	run_race(policy, ringpool_shutdown_now);
}
