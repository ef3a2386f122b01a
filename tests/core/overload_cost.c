/* Promise 11, for keys, classes, shedding and scheduled tasks.
 *
 * The tests are so large that linear work takes a fraction of a second, and quadratic work runs
 * into the hang limit. */
#include "marks.h"

enum {
	JOBS = SANITIZED ? 4000 : 60000
};

static struct ringpool *pool;
static struct ringpool_job jobs[JOBS];
static struct ringpool_group *group;
static struct agent worker;

/* Returns with the only worker held. */
static void start_from(struct ringpool_options options)
{
	options.tasks.max_workers = 1;
	pool = pool_from(options);
	group = group_new();
	agent_start(&worker, pool);
}

static void start(void)
{
	start_from(sized_options(RINGPOOL_TASK_CREW, 1, RINGPOOL_UNBOUNDED));
}

static void finish(enum ringpool_outcome outcome)
{
	agent_stop(&worker);
	pool_finish(pool);
	for (int i = 0; i < JOBS; i++)
		require_eq(jobs[i].outcome, outcome);
	require_eq(ringpool_group_destroy(group), 0);
}

enum spread {
	ONE_KEY,
	A_KEY_EACH,
	A_KEY_FOR_TWO, /* which differ only in their upper half */
	SPREADS
};

static uint64_t key_for(int i, enum spread spread)
{
	if (spread == ONE_KEY)
		return 1;
	return spread == A_KEY_EACH ? (uint64_t)i + 1 : (uint64_t)(i % (JOBS / 2) + 1) << 32;
}

enum fate {
	ALL_RUN,
	RUN_BY_A_WAITER,
	CANCELLED_FROM_THE_FRONT,
	CANCELLED_FROM_THE_BACK,
	CANCELLED_AS_A_GROUP,
	ALL_EXPIRE,
	SHUT_DOWN,
	FATES
};

static void submit(struct ringpool_job *job, uint32_t home, enum fate fate)
{
	job->timeout_ns = fate == ALL_EXPIRE ? RINGPOOL_MS(100) : 0;
	job->group = fate == CANCELLED_AS_A_GROUP || fate == RUN_BY_A_WAITER ? group : NULL;
	require_eq(ringpool_submit_to(pool, home, job, NULL), 0);
}

static void wait_for_the_group(void *arg UNUSED)
{
	require_eq(ringpool_group_wait(group, RINGPOOL_FOREVER), 0);
}

/* Returns the outcome that the jobs will have. */
static enum ringpool_outcome meet(enum fate fate)
{
	if (fate == RUN_BY_A_WAITER)
		agent_call(&worker, wait_for_the_group, NULL);
	if (fate <= RUN_BY_A_WAITER)
		return RINGPOOL_RAN;
	for (int i = 0; i < JOBS && fate <= CANCELLED_FROM_THE_BACK; i++)
		require_eq(
			ringpool_cancel(&jobs[fate == CANCELLED_FROM_THE_BACK ? JOBS - 1 - i : i]),
			0);
	ringpool_group_cancel(group);
	if (fate == SHUT_DOWN)
		ringpool_shutdown_now(pool);
	for (int i = 0; i < JOBS; i++)
		require_eq(ringpool_wait(&jobs[i], hang_ns()), 0);
	return fate == ALL_EXPIRE ? RINGPOOL_EXPIRED : RINGPOOL_CANCELLED;
}

TEST_EACH(many_keys_and_one_long_key_end_in_linear_time, i, (SPREADS * FATES))
{
	start();
	for (int j = 0; j < JOBS; j++) {
		jobs[j].key = key_for(j, i / FATES);
		jobs[j].flags = class_flag(j % CLASSES);
		prep_quick(&jobs[j], RINGPOOL_TASK_CREW);
		submit(&jobs[j], 1, i % FATES);
	}
	finish(meet(i % FATES));
}

/* All are due when they are to run, and otherwise each has its own time, in no order. */
TEST_EACH(many_scheduled_tasks_end_in_linear_time, fate, FATES)
{
	uint32_t random = 1;

	start();
	for (int i = 0; i < JOBS; i++) {
		const uint64_t spread = next_random(&random) % RINGPOOL_MS(50);

		ringpool_prep_scheduled(&jobs[i], empty_task, NULL,
					fate <= RUN_BY_A_WAITER ? spread : AN_HOUR + 1000 * spread,
					0);
		submit(&jobs[i], 1, fate);
	}
	finish(meet(fate));
}

TEST_EACH(io_with_many_keys_or_one_ends_in_linear_time, i, 2 * (FATES - 1))
{
	const enum fate fate = i / 2 ? i / 2 + 1 : ALL_RUN;
	struct ringpool_options options = homes_options(1);

	options.io.max_inflight = JOBS;
	start_from(options);
	for (int j = 0; j < JOBS; j++) {
		jobs[j].key = key_for(j, i % 2 ? A_KEY_FOR_TWO : ONE_KEY);
		if (fate != ALL_RUN)
			ringpool_prep_sleep(&jobs[j], AN_HOUR);
		else if (j == 0)
			ringpool_prep_sleep(&jobs[j], RINGPOOL_MS(50));
		else
			ringpool_prep_nop(&jobs[j]);
		submit(&jobs[j], 1, fate);
	}
	finish(meet(fate));
}

TEST_EACH(discard_oldest_does_not_search_the_keys, spread, SPREADS)
{
	start_from(brief_policy_options(RINGPOOL_TASK_CREW, 1, JOBS / 2, RINGPOOL_DISCARD_OLDEST));
	for (int i = 0; i < JOBS; i++) {
		jobs[i].key = key_for(i / 2, spread);
		prep_quick(&jobs[i], RINGPOOL_TASK_CREW);
		submit(&jobs[i], 1, ALL_RUN);
	}
	require_eq(task_stats(pool).discarded_oldest, JOBS / 2);
	agent_stop(&worker);
	pool_finish(pool);
	require_eq(ringpool_group_destroy(group), 0);
}

/* Each would be passed over by a search from the head: a higher class, or a scheduled run. */
TEST_EACH(discard_oldest_passes_over_the_tasks_that_it_cannot_take_once, i, 4)
{
	const uint64_t key = i % 2;
	const bool scheduled = i / 2;

	start_from(brief_policy_options(RINGPOOL_TASK_CREW, 1, scheduled ? 1 : JOBS / 2 + 1,
					RINGPOOL_DISCARD_OLDEST));
	for (int j = 0; j < JOBS; j++) {
		jobs[j].key = key;
		jobs[j].flags = scheduled || j < JOBS / 2 ? RINGPOOL_URGENT : 0;
		if (scheduled && j < JOBS / 2)
			ringpool_prep_scheduled(&jobs[j], empty_task, NULL, 0, 0);
		else
			prep_quick(&jobs[j], RINGPOOL_TASK_CREW);
		if (j == JOBS / 2)
			AWAIT(task_stats(pool).scheduled == 0);
		submit(&jobs[j], 1, ALL_RUN);
	}
	require(task_stats(pool).discarded_oldest >= JOBS / 2 - 100);
	agent_stop(&worker);
	pool_finish(pool);
	require_eq(ringpool_group_destroy(group), 0);
}

/* The first half was queued before shedding was on, and stays at the head of the queue. */
TEST(shedding_passes_over_the_tasks_that_it_cannot_shed_once)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, RINGPOOL_UNBOUNDED);

	start_from(options);
	options.tasks.target_wait_ns = RINGPOOL_MIN_TARGET_WAIT;
	for (int i = 0; i < JOBS; i++) {
		if (i == JOBS / 2)
			require_eq(ringpool_reconfigure(pool, &options), 0);
		prep_quick(&jobs[i], RINGPOOL_TASK_CREW);
		submit(&jobs[i], 1, ALL_RUN);
	}
	AWAIT(task_stats(pool).shed == JOBS / 2);
	agent_stop(&worker);
	pool_finish(pool);
	require_eq(ringpool_group_destroy(group), 0);
}
