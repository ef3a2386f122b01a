/* Many jobs in one call: in order, up to the first that is refused. */
#include "harness.h"

#define JOBS 1000

static struct probe probes[JOBS];
static struct ringpool_job *jobs[JOBS];

static void prep_all(enum ringpool_crew crew)
{
	for (int i = 0; i < JOBS; i++) {
		jobs[i] = &probes[i].job;
		prep_quick(jobs[i], crew);
	}
}

/* After the pool has finished. */
static void require_ran(int count)
{
	for (int i = 0; i < JOBS; i++) {
		require_eq(probes[i].calls, i < count);
		require_eq(probes[i].job.outcome, i < count ? RINGPOOL_RAN : 0);
	}
}

static void submit_all(struct ringpool *pool)
{
	require_eq(ringpool_submit_many(pool, jobs, JOBS, probe_done), JOBS);
}

TEST_EACH(tasks_operations_and_closes_can_be_mixed, follow_up, 2)
{
	struct ringpool *pool = pool_from(homes_options(2));
	uint32_t seed = 3;

	prep_all(RINGPOOL_TASK_CREW);
	for (int i = JOBS / 2; i < JOBS; i++) {
		if (next_random(&seed) % 2)
			ringpool_prep_nop(jobs[i]);
		else if (next_random(&seed) % 8 == 0)
			ringpool_prep_close(jobs[i], dup(STDERR_FILENO));
	}
	if (follow_up)
		in_callback(pool, 2, submit_all);
	else
		submit_all(pool);
	pool_finish(pool);
	require_ran(JOBS);
	for (int i = 0; i < JOBS; i++) {
		require_eq(jobs[i]->result, 0);
		require(!follow_up || probes[i].home == 2);
	}
}

static int64_t take_ticket(void *atomic_int_counter)
{
	return atomic_fetch_add((atomic_int *)atomic_int_counter, 1);
}

TEST(a_blocking_submit_keeps_the_order)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 7);
	atomic_int tickets = 0;

	options.tasks.policy.kind = RINGPOOL_BLOCK;

	struct ringpool *pool = pool_from(options);
	prep_all(RINGPOOL_TASK_CREW);
	for (int i = 0; i < JOBS; i++)
		ringpool_prep_task(jobs[i], take_ticket, &tickets);
	require_eq(ringpool_submit_many(pool, jobs, JOBS, NULL), JOBS);
	for (int i = 0; i < JOBS; i++)
		require_end(jobs[i], RINGPOOL_RAN, i);
	pool_finish(pool);
}

TEST_CREWS(it_stops_where_the_crew_is_full, crew)
{
	struct ringpool *pool = pool_from(sized_options(crew, 1, 4));
	struct ringpool_group *group = group_new();
	struct gate gate;

	gate_init(&gate);
	prep_all(crew);
	for (int i = 0; i < JOBS; i++) {
		jobs[i]->group = group;
		prep_gated(jobs[i], crew, &gate);
	}
	require_eq(ringpool_submit_many(pool, jobs, JOBS, probe_done), 5);
	require_eq(ringpool_submit_many(pool, jobs + 5, JOBS - 5, probe_done), -EAGAIN);
	require_eq(crew_stats(pool, crew).refused, 2);
	gate_open(&gate);
	pool_finish(pool);
	require_ran(5);
	require_eq(ringpool_group_destroy(group), 0);
}

TEST_CREWS(it_stops_at_a_bad_job, crew)
{
	struct ringpool *pool = pool_default();

	prep_all(crew);
	jobs[300]->flags = UINT32_MAX;
	require_eq(ringpool_submit_many(pool, jobs, JOBS, probe_done), 300);
	require_eq(ringpool_submit_many(pool, jobs + 300, 2, probe_done), -EINVAL);
	require_eq(ringpool_submit_many(pool, NULL, 1, probe_done), -EINVAL);
	require_eq(ringpool_submit_many(pool, NULL, 0, probe_done), 0);
	ringpool_shutdown(pool);
	require_eq(ringpool_submit_many(pool, jobs + 301, 9, probe_done), -ESHUTDOWN);
	pool_finish(pool);
	require_ran(300);
}

TEST(one_call_wakes_as_many_workers_as_its_tasks_need)
{
	struct ringpool *pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 8, 0));
	struct gate gate;

	gate_init(&gate);
	prep_all(RINGPOOL_TASK_CREW);
	for (int i = 0; i < 8; i++)
		prep_gated(jobs[i], RINGPOOL_TASK_CREW, &gate);
	require_eq(ringpool_submit_many(pool, jobs, 8, probe_done), 8);
	AWAIT(gate.arrived == 8);
	gate_open(&gate);
	pool_finish(pool);
	require_ran(8);
}
