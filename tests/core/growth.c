/* When crews grow, in each mode, and when workers retire. */
#include "harness.h"

static struct gate gate;
static struct ringpool_job jobs[64];

static uint32_t workers(struct ringpool *pool, enum ringpool_crew crew)
{
	return crew_stats(pool, crew).workers;
}

/* Runs `count` jobs that hold a worker each, all at once. */
static void occupy(struct ringpool *pool, enum ringpool_crew crew, int count)
{
	gate_init(&gate);
	submit_gated(pool, crew, &gate, jobs, count);
	AWAIT(crew_stats(pool, crew).running == (uint64_t)count);
	gate_open(&gate);
	pool_settle(pool);
}

TEST_CREWS(core_workers_start_in_create, crew)
{
	struct ringpool_options options = sized_options(crew, 8, 0);

	crew_options(&options, crew)->core_workers = 3;
	struct ringpool *pool = pool_from(options);

	require_eq(workers(pool, crew), 3);
	forbid_descriptors();
	prep_quick(&jobs[0], crew);
	require_eq(ringpool_run(pool, &jobs[0]), 0);
	allow_descriptors();
	pool_finish(pool);
}

TEST_CREWS(eager_growth_adds_a_worker_before_it_queues, crew)
{
	struct ringpool *pool = pool_from(sized_options(crew, 4, 4));

	gate_init(&gate);
	for (uint32_t i = 0; i < 4; i++) {
		submit_gated(pool, crew, &gate, &jobs[i], 1);
		AWAIT(crew_stats(pool, crew).running == i + 1);
		require_eq(workers(pool, crew), i + 1);
	}
	submit_gated(pool, crew, &gate, &jobs[4], 4);
	require_eq(crew_stats(pool, crew).queued, 4);
	gate_open(&gate);
	pool_settle(pool);
	require_eq(crew_stats(pool, crew).largest_workers, 4);
	pool_finish(pool);
}

TEST_CREWS(eager_growth_prefers_an_idle_worker, crew)
{
	struct ringpool *pool = pool_from(sized_options(crew, 8, 0));

	prep_quick(&jobs[0], crew);
	for (int i = 0; i < 1000; i++) {
		/* An IO worker is idle only while it sleeps. */
		if (crew == RINGPOOL_IO_CREW)
			AWAIT(thread_sleeps("ringpool-io"));
		require_eq(ringpool_run(pool, &jobs[0]), 0);
	}
	require_eq(crew_stats(pool, crew).largest_workers, 1);
	pool_finish(pool);
}

/* Jobs that come back to back find the worker awake. That may add another, but only after the
 * supervisor has found it busy in two samples, which takes longer than this. */
#define BEFORE_TWO_SAMPLES RINGPOOL_MS(5)

TEST_EACH(eager_growth_does_not_take_an_io_worker_between_jobs_for_busy, round UNUSED, 10)
{
	struct ringpool *pool = pool_from(sized_options(RINGPOOL_IO_CREW, 8, 0));
	const uint64_t start = now_ns();

	ringpool_prep_nop(&jobs[0]);
	for (uint32_t count = 1; now_ns() - start < BEFORE_TWO_SAMPLES;
	     count = workers(pool, RINGPOOL_IO_CREW)) {
		require_eq(count, 1);
		require_eq(ringpool_run(pool, &jobs[0]), 0);
	}
	pool_finish(pool);
}

TEST_CREWS(queue_first_growth_waits_until_the_queue_is_full, crew)
{
	struct ringpool_options options = sized_options(crew, 4, 3);

	crew_options(&options, crew)->growth = RINGPOOL_GROW_QUEUE_FIRST;
	struct ringpool *pool = pool_from(options);

	gate_init(&gate);
	submit_gated(pool, crew, &gate, jobs, 1 + 3);
	require_eq(ringpool_wait_idle(pool, RINGPOOL_MS(20)), -ETIMEDOUT);
	require_eq(workers(pool, crew), 1);
	for (uint32_t count = 2; count <= 4; count++) {
		submit_gated(pool, crew, &gate, &jobs[2 + count], 1);
		AWAIT(crew_stats(pool, crew).running == count);
		require_eq(workers(pool, crew), count);
	}
	gate_open(&gate);
	pool_finish(pool);
}

TEST_EACH(a_crew_without_core_workers_still_runs_one_job, growth, 3)
{
	struct ringpool_options options = default_options();

	options.tasks.core_workers = 0;
	options.tasks.growth = growth;
	options.tasks.idle_timeout_ns = 20000;
	struct ringpool *pool = pool_from(options);
	uint32_t seed = 5;

	require_eq(workers(pool, RINGPOOL_TASK_CREW), 0);
	prep_quick(&jobs[0], RINGPOOL_TASK_CREW);

	/* The pauses make some jobs arrive just as the last worker retires. */
	for (int i = 0; i < 200; i++) {
		require_eq(ringpool_submit(pool, &jobs[0], NULL), 0);
		require_end(&jobs[0], RINGPOOL_RAN, 0);
		spin_ns(next_random(&seed) % 300000);
	}
	AWAIT(workers(pool, RINGPOOL_TASK_CREW) == 0);
	pool_finish(pool);
}

TEST_EACH(all_workers_can_meet_after_many_sleeps_and_wakes, adaptive, 2)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 16, 4096);
	atomic_int runs = 0;

	options.tasks.growth = adaptive ? RINGPOOL_GROW_ADAPTIVE : RINGPOOL_GROW_EAGER;
	struct ringpool *pool = pool_from(options);

	for (int round = 0; round < 3; round++) {
		for (int burst = 0; burst < 100; burst++) {
			for (int i = 0; i <= burst % 20; i++)
				require_eq(ringpool_execute(pool, count_call, &runs), 0);
			pool_settle(pool);
		}
		occupy(pool, RINGPOOL_TASK_CREW, 16);
	}
	pool_finish(pool);
}

static void spin_until_all_have_come(void *expected)
{
	gate.arrived++;
	while (gate.arrived < *(const int *)expected)
		continue;
}

TEST(adaptive_growth_rescues_tasks_that_spin_for_one_another)
{
	int expected = (int)usable_cpus() + 3;
	struct ringpool *pool = pool_default();

	for (int i = 0; i < expected; i++)
		require_eq(ringpool_execute(pool, spin_until_all_have_come, &expected), 0);
	pool_finish(pool);
	require_eq(gate.arrived, expected);
}

TEST(adaptive_growth_gives_sleeping_tasks_every_worker)
{
	struct ringpool *pool = pool_default();

	occupy(pool, RINGPOOL_TASK_CREW, 64);
	pool_finish(pool);
}

static void compute(void *arg UNUSED)
{
	spin_ns(RINGPOOL_MS(0.5));
}

TEST(adaptive_growth_keeps_computing_tasks_near_the_cpu_count)
{
	struct ringpool *pool = pool_default();
	const uint32_t cpus = usable_cpus();

	for (int i = 0; i < 600; i++)
		require_eq(ringpool_execute(pool, compute, NULL), 0);
	pool_settle(pool);
	ck_assert_uint_le(crew_stats(pool, RINGPOOL_TASK_CREW).largest_workers, cpus + 1);
	pool_finish(pool);
}

TEST(adaptive_growth_adds_an_io_worker_when_the_rings_are_full)
{
	struct ringpool_options options = default_options();

	options.io.max_workers = 4;
	options.io.max_inflight = 8;
	struct ringpool *pool = pool_from(options);

	occupy(pool, RINGPOOL_IO_CREW, 4 * 8);
	require_eq(workers(pool, RINGPOOL_IO_CREW), 4);
	pool_finish(pool);
}

TEST_CREWS(idle_workers_retire_down_to_the_core_and_come_back, crew)
{
	struct ringpool_options options = sized_options(crew, 6, 0);

	crew_options(&options, crew)->core_workers = 2;
	crew_options(&options, crew)->idle_timeout_ns = RINGPOOL_MS(2);
	struct ringpool *pool = pool_from(options);
	const int descriptors = open_descriptors();

	for (int round = 0; round < 3; round++) {
		occupy(pool, crew, 6);
		AWAIT(workers(pool, crew) <= 2);
		pause_ns(RINGPOOL_MS(10));
		require_eq(workers(pool, crew), 2);
	}

	/* The bells of the four homes or seats may stay; their rings may not. */
	AWAIT(open_descriptors() <= descriptors + 4);
	pool_finish(pool);
}

TEST_CREWS(core_workers_may_time_out_except_for_home_one, crew)
{
	struct ringpool_options options = sized_options(crew, 3, 0);

	crew_options(&options, crew)->core_workers = 3;
	crew_options(&options, crew)->idle_timeout_ns = RINGPOOL_MS(2);
	crew_options(&options, crew)->flags = RINGPOOL_CORE_TIMEOUT;
	struct ringpool *pool = pool_from(options);

	for (int round = 0; round < 2; round++) {
		AWAIT(workers(pool, crew) == (crew == RINGPOOL_IO_CREW));
		occupy(pool, crew, 3);
	}
	pool_finish(pool);
}

static uint32_t workers_after_a_drip(struct ringpool *pool, enum ringpool_crew crew)
{
	prep_quick(&jobs[0], crew);
	require_eq(ringpool_run(pool, &jobs[0]), 0);
	return workers(pool, crew);
}

TEST_CREWS(a_trickle_does_not_keep_a_large_crew_alive, crew)
{
	struct ringpool_options options = sized_options(crew, 32, 0);

	/* Long enough for each worker to get a job, if they took turns. */
	crew_options(&options, crew)->idle_timeout_ns = RINGPOOL_MS(100);
	struct ringpool *pool = pool_from(options);

	occupy(pool, crew, 32);
	AWAIT(workers_after_a_drip(pool, crew) <= 2);
	pool_finish(pool);
}

TEST(a_worker_with_a_receive_pending_does_not_retire)
{
	struct ringpool_options options = sized_options(RINGPOOL_IO_CREW, 2, 0);
	const struct pair sockets = socket_pair();
	char byte = 0;

	options.io.idle_timeout_ns = RINGPOOL_MS(1);
	struct ringpool *pool = pool_from(options);

	ringpool_prep_recv(&jobs[0], sockets.near, &byte, 1, 0);
	require_eq(ringpool_submit_to(pool, 2, &jobs[0], NULL), 0);
	require_eq(ringpool_wait(&jobs[0], RINGPOOL_MS(50)), -ETIMEDOUT);
	write_all(sockets.far, "x", 1);
	require_end(&jobs[0], RINGPOOL_RAN, 1);
	require_eq(byte, 'x');
	AWAIT(workers(pool, RINGPOOL_IO_CREW) == 1);
	pool_finish(pool);
}

TEST_CREWS(a_worker_that_cannot_start_is_counted_and_tried_again, crew)
{
	struct ringpool *pool = pool_from(sized_options(crew, 2, 0));

	gate_init(&gate);
	forbid_descriptors();
	submit_gated(pool, crew, &gate, jobs, 2);
	AWAIT(crew_stats(pool, crew).start_failures > 0);
	allow_descriptors();
	AWAIT(crew_stats(pool, crew).running == 2);
	require_eq(workers(pool, crew), 2);
	gate_open(&gate);
	pool_finish(pool);
}
