/* Promise 5: callbacks run at the job's home, one at a time, never inside a submit or a cancel. */
#include "harness.h"

enum {
	HOMES = 3
};

static struct probe probe;

TEST_CREWS(each_home_is_one_thread_and_gets_its_callbacks, crew)
{
	struct ringpool *pool = pool_from(homes_options(HOMES));
	struct probe probes[2 * HOMES] = {0};

	for (int i = 0; i < LENGTH(probes); i++) {
		prep_quick(&probes[i].job, crew);
		require_eq(ringpool_submit_to(pool, i % HOMES + 1, &probes[i].job, probe_done), 0);
	}
	pool_finish(pool);
	for (int i = 0; i < LENGTH(probes); i++) {
		require_eq(probes[i].home, i % HOMES + 1);
		require(probes[i].thread != gettid());
		for (int j = 0; j < i; j++)
			require_eq(probes[i].thread == probes[j].thread, i % HOMES == j % HOMES);
	}
}

static void require_no_home(struct ringpool *pool UNUSED)
{
	require_eq(ringpool_home(), 0);
}

TEST(only_callbacks_have_a_home)
{
	struct ringpool *pool = pool_default();

	require_no_home(pool);
	in_task(pool, require_no_home);
	pool_finish(pool);
}

TEST(a_task_with_a_home_still_runs_in_the_task_crew)
{
	struct ringpool *pool = pool_default();

	ringpool_prep_task(&probe.job, thread_id_task, NULL);
	require_eq(ringpool_submit_to(pool, 1, &probe.job, probe_done), 0);
	pool_finish(pool);
	require_eq(probe.home, 1);
	require(probe.job.result > 0 && probe.job.result != probe.thread);
}

static void submit_probe(struct ringpool *pool)
{
	require_eq(ringpool_submit(pool, &probe.job, probe_done), 0);
	require_eq(probe.calls, 0);
}

TEST_CREWS(a_follow_up_has_the_home_of_its_callback, crew)
{
	struct ringpool *pool = pool_from(homes_options(HOMES));

	for (uint32_t home = 1; home <= HOMES; home++) {
		probe.calls = 0;
		prep_quick(&probe.job, crew);
		in_callback(pool, home, submit_probe);
		require_probe(&probe, RINGPOOL_RAN, 0);
		require_eq(probe.home, home);
	}
	pool_finish(pool);
}

static struct ringpool *other_pool;

static void submit_probe_elsewhere(struct ringpool *pool UNUSED)
{
	require_eq(ringpool_submit(other_pool, &probe.job, probe_done), 0);
}

TEST_CREWS(a_job_for_another_pool_is_not_a_follow_up, crew)
{
	struct ringpool *pool = pool_from(homes_options(HOMES));

	other_pool = pool_from(homes_options(1));
	prep_quick(&probe.job, crew);
	in_callback(pool, HOMES, submit_probe_elsewhere);
	require_probe(&probe, RINGPOOL_RAN, 0);
	require_eq(probe.home, 1);
	pool_finish(pool);
	pool_finish(other_pool);
}

static void submit_and_cancel_probe(struct ringpool *pool)
{
	submit_probe(pool);
	require_eq(ringpool_cancel(&probe.job), 0);
	require_eq(probe.calls, 0);
}

/* A task stays in the queue behind a gated one; IO waits at the gate itself. */
static void end_early_at_home(enum ringpool_crew crew, void (*submit)(struct ringpool *),
			      enum ringpool_outcome outcome, int64_t result)
{
	struct ringpool_options options = homes_options(HOMES);
	struct full_pool full;

	options.tasks.max_workers = options.tasks.queue_limit = 1;
	options.tasks.policy.kind = RINGPOOL_DISCARD;
	full_pool_start(&full, RINGPOOL_TASK_CREW, options);
	if (outcome != RINGPOOL_DISCARDED) {
		require_eq(ringpool_cancel(&full.queued[0]), 0);
		require_end(&full.queued[0], RINGPOOL_CANCELLED, -ECANCELED);
	}
	prep_gated(&probe.job, crew, &full.gate);
	in_callback(full.pool, 2, submit);
	require_probe(&probe, outcome, result);
	require_eq(probe.home, 2);
	full_pool_finish(&full);
}

TEST_CREWS(a_cancelled_job_calls_back_at_home_after_the_cancel, crew)
{
	end_early_at_home(crew, submit_and_cancel_probe, RINGPOOL_CANCELLED, -ECANCELED);
}

TEST_CREWS(an_expired_job_calls_back_at_home, crew)
{
	probe.job.timeout_ns = RINGPOOL_MS(2);
	end_early_at_home(crew, submit_probe, RINGPOOL_EXPIRED, -ETIMEDOUT);
}

TEST(a_discarded_task_calls_back_at_home_after_the_submit)
{
	end_early_at_home(RINGPOOL_TASK_CREW, submit_probe, RINGPOOL_DISCARDED, -ENOBUFS);
}

/* Unlocked on purpose: ThreadSanitizer checks what the flag might miss. */
static struct {
	atomic_bool occupied;
	int calls;
} rooms[HOMES + 1];

static void visit_room(struct ringpool_job *job UNUSED, int64_t result UNUSED)
{
	const uint32_t home = ringpool_home();

	require(home >= 1 && home <= HOMES);
	require(!atomic_exchange_explicit(&rooms[home].occupied, true, memory_order_relaxed));
	rooms[home].calls++;
	atomic_store_explicit(&rooms[home].occupied, false, memory_order_relaxed);
}

static struct ringpool_job jobs[3000];

TEST(a_home_runs_one_callback_at_a_time)
{
	struct ringpool *pool = pool_from(homes_options(HOMES));

	for (int i = 0; i < LENGTH(jobs); i++) {
		prep_quick(&jobs[i], i % 2);
		require_eq(ringpool_submit_to(pool, i % HOMES + 1, &jobs[i], visit_room), 0);
		if (i % 5 == 0)
			ringpool_cancel(&jobs[i]);
	}
	pool_finish(pool);
	for (int home = 1; home <= HOMES; home++)
		require_eq(rooms[home].calls, LENGTH(jobs) / HOMES);
}

TEST(jobs_from_one_thread_to_one_home_start_in_order)
{
	struct ringpool *pool = pool_from(homes_options(HOMES));
	const struct pair sockets = socket_pair();
	char *sent = random_bytes(100), received[100];

	for (int i = 0; i < LENGTH(received); i++) {
		ringpool_prep_send(&jobs[i], sockets.near, &sent[i], 1, 0);
		require_eq(ringpool_submit_to(pool, 2, &jobs[i], NULL), 0);
	}
	read_all(sockets.far, received, sizeof(received));
	ck_assert_mem_eq(received, sent, sizeof(received));
	pool_finish(pool);
	free(sent);
}

TEST(any_home_spreads_over_homes_that_are_not_running_yet)
{
	struct ringpool_options options = homes_options(HOMES);
	struct gate gate;

	options.io.core_workers = 1;
	struct ringpool *pool = pool_from(options);

	gate_init(&gate);
	for (int i = 0; i < 4 * HOMES; i++) {
		prep_gated(&jobs[i], RINGPOOL_IO_CREW, &gate);
		require_eq(ringpool_submit_to(pool, RINGPOOL_ANY_HOME, &jobs[i], visit_room), 0);
		AWAIT(crew_stats(pool, RINGPOOL_IO_CREW).running == (uint64_t)i + 1);
	}
	gate_open(&gate);
	pool_finish(pool);
	for (int home = 1; home <= HOMES; home++)
		require_eq(rooms[home].calls, 4);
}

TEST_CREWS(a_home_comes_back_after_its_worker_has_retired, crew)
{
	struct ringpool_options options = homes_options(HOMES);

	options.io.core_workers = 1;
	options.io.idle_timeout_ns = RINGPOOL_MS(1);
	struct ringpool *pool = pool_from(options);

	for (int round = 0; round < 20; round++) {
		probe.calls = 0;
		prep_quick(&probe.job, crew);
		require_eq(ringpool_submit_to(pool, HOMES, &probe.job, probe_done), 0);
		require_probe(&probe, RINGPOOL_RAN, 0);
		require_eq(probe.home, HOMES);
		AWAIT(crew_stats(pool, RINGPOOL_IO_CREW).workers == 1);
	}
	pool_finish(pool);
}
