/* Inboxes: callbacks on the thread that drains. */
#include "harness.h"

#include <fcntl.h>
#include <limits.h>

static struct ringpool_inbox *inbox;

static struct ringpool *start(struct ringpool_options options)
{
	require_eq(ringpool_inbox_create(&inbox), 0);
	return pool_from(options);
}

static bool is_readable(uint64_t timeout_ns)
{
	struct pollfd ready = {.fd = ringpool_inbox_fd(inbox), .events = POLLIN};

	return poll(&ready, 1, (int)(timeout_ns / RINGPOOL_MS(1))) == 1;
}

static void finish(struct ringpool *pool)
{
	pool_finish(pool);
	require(!is_readable(0));
	require_eq(ringpool_inbox_destroy(inbox), 0);
}

/* Submits a quick job, and waits until it is in the inbox. */
static void post(struct ringpool *pool, enum ringpool_crew crew, struct ringpool_job *job,
		 ringpool_done_fn *done)
{
	job->inbox = inbox;
	prep_quick(job, crew);
	require_eq(ringpool_submit(pool, job, done), 0);
	pool_settle(pool);
}

TEST_CREWS(callbacks_wait_for_the_drain_and_run_oldest_first, crew)
{
	struct ringpool *pool = start(default_options());
	struct probe probes[3] = {0};

	require_eq(fcntl(ringpool_inbox_fd(inbox), F_GETFD), FD_CLOEXEC);
	require(!is_readable(0));
	for (int i = 0; i < LENGTH(probes); i++)
		post(pool, crew, &probes[i].job, probe_done);
	require_eq(ringpool_inbox_drain(inbox, 0), 0);
	for (int i = 0; i < LENGTH(probes); i++) {
		require(is_readable(0));
		require_eq(probes[i].calls, 0);
		require_eq(ringpool_submit(pool, &probes[i].job, probe_done), -EBUSY);
		require_eq(ringpool_inbox_drain(inbox, 1), 1);
		require_probe(&probes[i], RINGPOOL_RAN, 0);
		require_eq(probes[i].thread, gettid());
		require_eq(probes[i].home, 0);
	}
	require_eq(ringpool_inbox_drain(inbox, UINT_MAX), 0);
	finish(pool);
}

TEST_CREWS(jobs_that_never_ran_come_to_it_too, crew)
{
	struct ringpool_options options = sized_options(crew, 1, 1);
	struct full_pool full;
	struct probe probes[3] = {0};

	require_eq(ringpool_inbox_create(&inbox), 0);
	crew_options(&options, crew)->policy.kind = RINGPOOL_DISCARD_OLDEST;
	full_pool_start(&full, crew, options);
	probes[2].job.timeout_ns = RINGPOOL_MS(1);
	for (int i = 0; i < LENGTH(probes); i++) {
		probes[i].job.inbox = inbox;
		prep_quick(&probes[i].job, crew);
		require_eq(ringpool_submit(full.pool, &probes[i].job, probe_done), 0);
		if (i == 1)
			require_eq(ringpool_cancel(&probes[i].job), 0);
	}
	AWAIT(crew_stats(full.pool, crew).expired == 1);
	full_pool_finish(&full);
	require_eq(ringpool_inbox_drain(inbox, UINT_MAX), 3);
	require_probe(&probes[0], RINGPOOL_DISCARDED, -ENOBUFS);
	require_probe(&probes[1], RINGPOOL_CANCELLED, -ECANCELED);
	require_probe(&probes[2], RINGPOOL_EXPIRED, -ETIMEDOUT);
	require_eq(ringpool_inbox_destroy(inbox), 0);
}

TEST_CREWS(it_serves_several_pools_and_outlives_them, crew)
{
	struct ringpool *pools[] = {start(default_options()), pool_default()};
	struct ringpool_group *group = group_new();
	struct probe probes[] = {{.job.group = group}, {.job.group = group}};

	for (int i = 0; i < LENGTH(pools); i++) {
		post(pools[i], crew, &probes[i].job, probe_done);
		pool_finish(pools[i]);
		require_eq(ringpool_cancel(&probes[i].job), 0);
	}
	ringpool_group_cancel(group);
	require_eq(ringpool_group_wait(group, 0), -ETIMEDOUT);
	require_eq(ringpool_inbox_destroy(inbox), -EBUSY);
	require_eq(ringpool_inbox_drain(inbox, UINT_MAX), 2);
	require_probe(&probes[0], RINGPOOL_RAN, 0);
	require_probe(&probes[1], RINGPOOL_RAN, 0);
	require_eq(ringpool_group_destroy(group), 0);
	require_eq(ringpool_inbox_destroy(inbox), 0);
}

static void ignore_connection(struct ringpool_job *job UNUSED, int fd UNUSED)
{
}

TEST(only_a_job_that_will_come_keeps_it_busy)
{
	struct ringpool *pool = start(default_options());
	struct probe probe = {.job.inbox = inbox};

	ringpool_prep_sleep(&probe.job, AN_HOUR);
	require_eq(ringpool_submit(pool, &probe.job, probe_done), 0);
	require_eq(ringpool_inbox_destroy(inbox), -EBUSY);
	require_eq(ringpool_cancel(&probe.job), 0);
	require(is_readable(hang_ns()));
	require_eq(ringpool_inbox_drain(inbox, 1), 1);

	ringpool_prep_accept_stream(&probe.job, 0, 0, ignore_connection);
	require_eq(ringpool_submit(pool, &probe.job, probe_done), -EINVAL);
	ringpool_prep_nop(&probe.job);
	require_eq(ringpool_run(pool, &probe.job), 0); /* a future has no callback */
	ringpool_shutdown(pool);
	require_eq(ringpool_submit(pool, &probe.job, probe_done), -ESHUTDOWN);
	finish(pool);
}

static void *drain_meanwhile(void *arg UNUSED)
{
	require_eq(ringpool_inbox_drain(inbox, 1), -EBUSY);
	return NULL;
}

static void drain_in_callback(struct ringpool *pool UNUSED)
{
	require_eq(ringpool_inbox_drain(inbox, 1), -EDEADLK);
}

static void try_the_forbidden(struct ringpool_job *job, int64_t result UNUSED)
{
	struct ringpool *pool = job->data;

	drain_in_callback(pool);
	thread_join(thread_start(drain_meanwhile, NULL));
	require_eq(ringpool_inbox_destroy(inbox), -EBUSY);
	require_eq(ringpool_run(pool, job), -EDEADLK);
	require_eq(ringpool_destroy(pool, 0), -EDEADLK);
	ringpool_shutdown(pool);
	require_eq(ringpool_submit(pool, job, NULL), -ESHUTDOWN);
}

TEST(a_drain_cannot_wait_nest_or_submit_after_a_shutdown)
{
	struct ringpool *pool = start(default_options());
	struct ringpool_job job = {.data = pool};

	in_callback(pool, 1, drain_in_callback);
	post(pool, RINGPOOL_IO_CREW, &job, try_the_forbidden);
	require_eq(ringpool_inbox_drain(inbox, 1), 1);
	finish(pool);
}

#define ROUNDS 5000
static int rounds;

static void go_again(struct ringpool_job *job, int64_t result)
{
	require_eq(result, 0);
	if (++rounds <= ROUNDS)
		require_eq(ringpool_submit(job->data, job, go_again), 0);
}

TEST(a_host_loop_misses_no_callback_and_is_never_held_by_them)
{
	struct ringpool *pool = start(default_options());
	struct ringpool_job jobs[8] = {0};

	for (int i = 0; i < LENGTH(jobs); i++) {
		jobs[i].data = pool;
		post(pool, i % 2, &jobs[i], go_again);
	}
	while (rounds < ROUNDS + LENGTH(jobs)) {
		require(is_readable(hang_ns()));

		const int ran = ringpool_inbox_drain(inbox, UINT_MAX);
		require(ran > 0 && ran <= LENGTH(jobs));
	}
	finish(pool);
}

TEST(bad_arguments_and_a_lack_of_descriptors_are_errors)
{
	require_eq(ringpool_inbox_create(NULL), -EINVAL);
	require_eq(ringpool_inbox_fd(NULL), -EINVAL);
	require_eq(ringpool_inbox_drain(NULL, 1), -EINVAL);
	require_eq(ringpool_inbox_destroy(NULL), -EINVAL);
	forbid_descriptors();
	require_eq(ringpool_inbox_create(&inbox), -EMFILE);
	allow_descriptors();
}
