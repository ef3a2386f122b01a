/* Tasks and futures. */
#include "harness.h"

static struct ringpool_job job;

static int64_t echo_task(void *value)
{
	return *(const int64_t *)value;
}

TEST(any_result_comes_back_as_ran)
{
	struct ringpool *pool = pool_default();
	int64_t values[] = {0, INT64_MAX, INT64_MIN, -ECANCELED, -ETIMEDOUT, -EAGAIN};

	for (int i = 0; i < LENGTH(values); i++) {
		ringpool_prep_task(&job, echo_task, &values[i]);
		require_eq(ringpool_run(pool, &job), values[i]);
		require_eq(job.outcome, RINGPOOL_RAN);
	}
	pool_finish(pool);
}

TEST(prep_and_submit_leave_the_inputs_alone)
{
	struct ringpool *pool = pool_default();

	job = (struct ringpool_job){
		.data = pool, .label = "label", .timeout_ns = AN_HOUR, .flags = RINGPOOL_TRY};
	for (int crew = 0; crew < 2; crew++) {
		prep_quick(&job, crew);
		require_eq(ringpool_run(pool, &job), 0);
		require(job.data == pool && job.timeout_ns == AN_HOUR && job.flags == RINGPOOL_TRY);
		ck_assert_str_eq(job.label, "label");
	}
	pool_finish(pool);
}

static int order[1000], next_in_order;

static void take_a_number(void *slot)
{
	*(int *)slot = next_in_order++;
}

TEST(one_worker_runs_tasks_in_order)
{
	struct ringpool *pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 1, LENGTH(order)));

	for (int i = 0; i < LENGTH(order); i++)
		require_eq(ringpool_execute(pool, take_a_number, &order[i]), 0);
	pool_finish(pool);
	for (int i = 0; i < LENGTH(order); i++)
		require_eq(order[i], i);
}

static atomic_int runs;

static void *execute_many(void *pool)
{
	for (int i = 0; i < 25000; i++)
		require_eq(ringpool_execute(pool, count_call, &runs), 0);
	return NULL;
}

TEST(execute_from_many_threads_runs_each_call_once)
{
	struct ringpool *pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 3, RINGPOOL_UNBOUNDED));
	pthread_t threads[4];

	for (int i = 0; i < LENGTH(threads); i++)
		threads[i] = thread_start(execute_many, pool);
	for (int i = 0; i < LENGTH(threads); i++)
		thread_join(threads[i]);
	pool_finish(pool);
	require_eq(runs, 100000);
}

static void *wait_for_the_job(void *arg UNUSED)
{
	runs++;
	require_end(&job, RINGPOOL_RAN, GATE_PASSED);
	return NULL;
}

TEST_CREWS(a_future_may_be_polled_and_awaited_by_many_and_again, crew)
{
	struct ringpool *pool = pool_default();
	struct gate gate;
	pthread_t threads[3];

	gate_init(&gate);
	submit_gated(pool, crew, &gate, &job, 1);
	for (int i = 0; i < LENGTH(threads); i++)
		threads[i] = thread_start(wait_for_the_job, NULL);
	AWAIT(runs == LENGTH(threads));
	require_eq(ringpool_wait(&job, 0), -ETIMEDOUT);
	require_eq(ringpool_wait_idle(pool, 0), -ETIMEDOUT);

	const uint64_t start = now_ns();
	require_eq(ringpool_wait(&job, RINGPOOL_MS(5)), -ETIMEDOUT);
	require(now_ns() - start >= RINGPOOL_MS(5));

	gate_open(&gate);
	for (int i = 0; i < LENGTH(threads); i++)
		thread_join(threads[i]);
	pool_finish(pool);
	require_eq(ringpool_wait(&job, 0), 0);
}

TEST_CREWS(no_wake_up_is_lost_whenever_the_worker_goes_to_sleep, crew)
{
	struct ringpool *pool = pool_from(sized_options(crew, 1, 0));
	uint32_t seed = 11;

	prep_quick(&job, crew);
	for (int i = 0; i < 2000; i++) {
		require_eq(ringpool_submit(pool, &job, NULL), 0);
		require_end(&job, RINGPOOL_RAN, 0);
		spin_ns(next_random(&seed) % 100000);
	}
	pool_finish(pool);
}

TEST(a_task_that_never_ran_gives_back_its_function_and_argument)
{
	struct full_pool full;
	ringpool_task_fn *fn = NULL;
	void *arg = NULL;

	full_pool_start(&full, RINGPOOL_TASK_CREW, sized_options(RINGPOOL_TASK_CREW, 1, 1));
	ringpool_shutdown_now(full.pool);
	require_end(&full.queued[0], RINGPOOL_CANCELLED, -ECANCELED);
	require_eq(ringpool_get_task(&full.queued[0], &fn, NULL), 0);
	require_eq(ringpool_get_task(&full.queued[0], NULL, &arg), 0);
	require(fn == gate_task && arg == &full.gate);
	full_pool_finish(&full);
}
