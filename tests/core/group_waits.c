/* Waits for a group that take no thread: the group-wait job, and a fiber's. */
#include "callers.h"

static struct ringpool *pool;
static struct ringpool_group *group;
static struct gate gate;
static struct probe probe;

/* The group has one hold. */
static void start(void)
{
	pool = pool_from(homes_options(2));
	group = latch_new();
	gate_init(&gate);
	ringpool_prep_group_wait(&probe.job, group);
}

static void finish(void)
{
	pool_finish(pool);
	require_eq(ringpool_group_destroy(group), 0);
}

static void release(void)
{
	require_eq(ringpool_group_release(group), 0);
}

/* ---- The job ---- */

TEST_CALLERS(an_empty_group_completes_it_at_once, own, CALLER_SORTS)
{
	struct ringpool_job job = {0};

	group = group_new();
	ringpool_prep_group_wait(&job, group);
	for (int way = 0; way < WAIT_WAYS; way++)
		require_eq(submit_and_wait(own, &job, way), 0);
	require_eq(ringpool_group_destroy(group), 0);
}

static void pass_gate(struct ringpool_job *job UNUSED, int64_t result UNUSED)
{
	gate_pass(&gate);
}

TEST(it_calls_back_at_its_home_once_holds_jobs_and_their_callbacks_are_done)
{
	struct ringpool_job member = {0};

	start();
	require_eq(ringpool_submit_to(pool, 2, &probe.job, probe_done), 0);
	member.group = group;
	ringpool_prep_nop(&member);
	require_eq(ringpool_submit_to(pool, 1, &member, pass_gate), 0);
	AWAIT(gate.arrived == 1);
	release();
	home_barrier(pool, 2);
	require_eq(probe.calls, 0);
	gate_open(&gate);
	require_probe(&probe, RINGPOOL_RAN, 0);
	require_eq(probe.home, 2);
	finish();
}

TEST_EACH(a_moment_of_emptiness_since_the_submit_is_enough, has_reached_its_home, 2)
{
	struct ringpool_job holder = {0};

	start();
	if (!has_reached_its_home)
		home_hold(pool, 1, &holder, &gate);
	require_eq(ringpool_submit_to(pool, 1, &probe.job, probe_done), 0);
	if (has_reached_its_home) {
		home_barrier(pool, 1);
		home_hold(pool, 1, &holder, &gate);
	}
	release();
	require_eq(ringpool_group_hold(group, 1), 0);
	gate_open(&gate);
	require_probe(&probe, RINGPOOL_RAN, 0);
	release();
	finish();
}

TEST(emptiness_before_the_submit_does_not_count)
{
	start();
	for (int round = 0; round < 3; round++) {
		require_eq(ringpool_submit_to(pool, 1, &probe.job, NULL), 0);
		home_barrier(pool, 1);
		require_eq(ringpool_wait(&probe.job, 0), -ETIMEDOUT);
		release();
		require_end(&probe.job, RINGPOOL_RAN, 0);
		require_eq(ringpool_group_hold(group, 1), 0);
	}
	release();
	finish();
}

TEST_EACH(it_can_end_early_and_leaves_the_group_alone, how, EARLY_ENDS)
{
	start();
	early_end_prep(&probe.job, how);
	require_eq(ringpool_submit_to(pool, 1, &probe.job, NULL), 0);
	home_barrier(pool, 1);
	end_early(pool, &probe.job, how);
	pool_finish(pool);
	release();
	require_eq(ringpool_group_destroy(group), 0);
}

TEST(a_cancel_of_the_group_that_it_waits_for_only_hastens_it)
{
	struct ringpool_job member = {0};

	start();
	member.group = group;
	submit_gated(pool, RINGPOOL_IO_CREW, &gate, &member, 1);
	require_eq(ringpool_submit(pool, &probe.job, probe_done), 0);
	release();
	ringpool_group_cancel(group);
	require_probe(&probe, RINGPOOL_RAN, 0);
	require_eq(ringpool_run(pool, &probe.job), 0);
	finish();
}

TEST(it_needs_a_group_and_cannot_be_in_it)
{
	start();
	probe.job.group = group;
	require_eq(ringpool_submit(pool, &probe.job, NULL), -EDEADLK);
	require_eq(ringpool_run(pool, &probe.job), -EDEADLK);
	probe.job.group = NULL;
	ringpool_prep_group_wait(&probe.job, NULL);
	require_eq(ringpool_submit(pool, &probe.job, NULL), -EINVAL);
	release();
	finish();
}

TEST_CREWS(it_needs_no_place, crew)
{
	struct ringpool_job jobs[8] = {0};
	struct full_pool full;

	group = latch_new();
	full_pool_start(&full, crew, sized_options(crew, 1, 0));
	for (int i = 0; i < LENGTH(jobs); i++) {
		ringpool_prep_group_wait(&jobs[i], group);
		require_eq(i % 2 ? ringpool_submit(full.pool, &jobs[i], NULL)
				 : ringpool_submit_to(full.pool, 1, &jobs[i], NULL),
			   0);
	}
	release();
	for (int i = 0; i < LENGTH(jobs); i++)
		require_end(&jobs[i], RINGPOOL_RAN, 0);
	full_pool_finish(&full);
	require_eq(ringpool_group_destroy(group), 0);
}

static void destroy_group(struct ringpool_job *job, int64_t result)
{
	require_eq(result, 0);
	require_eq(ringpool_group_destroy(job->data), 0);
	free(job);
}

TEST(its_callback_can_destroy_the_group)
{
	static struct ringpool_job members[100];

	pool = pool_from(homes_options(2));
	for (int i = 0; i < LENGTH(members); i++) {
		struct ringpool_job *job = calloc(1, sizeof(*job));

		job->data = members[i].group = group = latch_new();
		ringpool_prep_group_wait(job, group);
		require_eq(ringpool_submit_to(pool, 1, job, destroy_group), 0);
		prep_quick(&members[i], i % 2);
		require_eq(ringpool_submit_to(pool, 2, &members[i], NULL), 0);
		release();
	}
	pool_finish(pool);
}

/* Whoever empties a group may take it to be free. It must then stay, or be done with. */
TEST(a_group_that_is_destroyed_under_a_live_wait_does_no_harm)
{
	struct ringpool_job holder = {0};

	start();
	home_hold(pool, 1, &holder, &gate);
	require_eq(ringpool_submit_to(pool, 1, &probe.job, probe_done), 0);
	release();

	const int error = ringpool_group_destroy(group);

	require(error == 0 || error == -EBUSY);
	gate_open(&gate);
	require_probe(&probe, RINGPOOL_RAN, 0);
	require(error == 0 || ringpool_group_destroy(group) == 0);
	pool_finish(pool);
}

/* ---- Waiters ---- */

static int64_t wait_for_group(void *arg UNUSED)
{
	return ringpool_group_wait(group, RINGPOOL_FOREVER);
}

static int64_t run_group_wait(void *arg UNUSED)
{
	struct ringpool_job job = {0};

	ringpool_prep_group_wait(&job, group);
	return ringpool_run(pool, &job);
}

TEST(one_group_wakes_waiters_of_every_sort_and_pool)
{
	struct ringpool *other = pool_default();
	struct caller callers[2 * CALLER_SORTS + 1] = {0};

	start();
	for (int i = 0; i < LENGTH(callers); i++)
		caller_start_waiting(&callers[i], i < 2 * CALLER_SORTS ? pool : other,
				     i / 2 % CALLER_SORTS, i % 2 ? run_group_wait : wait_for_group,
				     NULL);
	for (int i = 0; i < LENGTH(callers); i++)
		require(!callers[i].returned);
	release();
	for (int i = 0; i < LENGTH(callers); i++)
		require_eq(caller_join(&callers[i]), 0);
	pool_finish(other);
	finish();
}

TEST_FIBER(a_fibers_wait_times_out_and_can_be_repeated, own UNUSED)
{
	const uint64_t began = now_ns();

	group = latch_new();
	require_eq(ringpool_group_wait(group, 0), -ETIMEDOUT);
	require_eq(ringpool_group_wait(group, RINGPOOL_MS(1)), -ETIMEDOUT);
	require(now_ns() - began >= RINGPOOL_MS(1));
	release();
	require_eq(ringpool_group_wait(group, 0), 0);
	require_eq(ringpool_group_destroy(group), 0);
}

TEST_FIBER(a_fiber_fans_out_and_can_destroy_the_group_as_soon_as_it_wakes, own)
{
	for (int round = 0; round < (COSTLY_FIBERS ? 10 : 50); round++) {
		struct probe children[3] = {0};

		group = group_new();
		prep_quick(&children[0].job, RINGPOOL_TASK_CREW);
		prep_quick(&children[1].job, RINGPOOL_IO_CREW);
		ringpool_prep_fiber(&children[2].job, empty_task, NULL);
		for (int i = 0; i < LENGTH(children); i++) {
			children[i].job.group = group;
			require_eq(ringpool_submit_to(own, 1 + (round + i) % 2, &children[i].job,
						      probe_done),
				   0);
		}
		require_eq(ringpool_group_wait(group, RINGPOOL_FOREVER), 0);
		require_eq(ringpool_group_destroy(group), 0);
		for (int i = 0; i < LENGTH(children); i++)
			require_eq(children[i].calls, 1);
	}
}

TEST(a_failure_before_it_in_a_sequence_cancels_it_though_the_group_is_empty)
{
	struct ringpool *const own = pool_default();
	struct ringpool_group *const empty = group_new();
	struct ringpool_job failing = {0}, waiting = {0};

	ringpool_prep_fsync(&failing, -1);
	ringpool_prep_group_wait(&waiting, empty);
	require_eq(ringpool_submit_sequence(own, (struct ringpool_job *[]){&failing, &waiting}, 2,
					    NULL),
		   0);
	require_end(&waiting, RINGPOOL_CANCELLED, -ECANCELED);
	pool_finish(own);
	require_eq(ringpool_group_destroy(empty), 0);
}
