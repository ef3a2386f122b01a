/* Promise 6: no call deadlocks on the pool itself. */
#include "harness.h"

static struct gate gate;
static struct ringpool_job pending;
static struct ringpool_group *group;

static struct ringpool *one_worker_pool(uint32_t queue, enum ringpool_policy_kind policy)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, queue);

	options.tasks.policy.kind = policy;
	return pool_from(options);
}

static void wait_for_the_pool(struct ringpool *pool)
{
	require_eq(ringpool_wait_idle(pool, RINGPOOL_FOREVER), -EDEADLK);
	require_eq(ringpool_await_termination(pool, RINGPOOL_FOREVER), -EDEADLK);
	require_eq(ringpool_destroy(pool, RINGPOOL_FOREVER), -EDEADLK);
	require(!ringpool_is_shutdown(pool));
}

TEST(a_pool_cannot_be_awaited_from_its_own_threads)
{
	struct ringpool *pool = pool_default();

	in_task(pool, wait_for_the_pool);
	in_callback(pool, 1, wait_for_the_pool);
	pool_finish(pool);
}

static void use_another_pool(struct ringpool *pool UNUSED)
{
	struct ringpool *inner = pool_default();
	struct ringpool_job job = {0};

	ringpool_prep_task(&job, thread_id_task, NULL);
	require(ringpool_run(inner, &job) > 0);
	pool_finish(inner);
}

TEST(a_task_may_wait_for_another_pool)
{
	struct ringpool *pool = pool_default();

	in_task(pool, use_another_pool);
	pool_finish(pool);
}

static void try_every_wait(struct ringpool *pool)
{
	struct ringpool_job job = {0};

	require_eq(ringpool_wait(&pending, RINGPOOL_FOREVER), -EDEADLK);
	require_eq(ringpool_wait(&pending, AN_HOUR), -EDEADLK);
	require_eq(ringpool_wait(&pending, 0), -ETIMEDOUT);
	require_eq(ringpool_group_wait(group, RINGPOOL_FOREVER), -EDEADLK);
	require_eq(ringpool_group_wait(group, 0), -ETIMEDOUT);
	require_eq(ringpool_report(pool, STDERR_FILENO), -EDEADLK);
	for (int crew = 0; crew < 2; crew++) {
		prep_quick(&job, crew);
		require_eq(ringpool_run(pool, &job), -EDEADLK);
		require_eq(job.outcome, 0);
	}
}

static void wait_for_what_has_ended(struct ringpool *pool UNUSED)
{
	require_eq(ringpool_wait(&pending, RINGPOOL_FOREVER), 0);
	require_eq(ringpool_group_wait(group, RINGPOOL_FOREVER), 0);
}

TEST_CREWS(a_callback_is_refused_only_the_calls_that_would_wait, crew)
{
	struct ringpool *pool = pool_default();

	gate_init(&gate);
	pending.group = group = group_new();
	submit_gated(pool, crew, &gate, &pending, 1);
	in_callback(pool, 1, try_every_wait);
	gate_open(&gate);
	pool_settle(pool);
	in_callback(pool, 1, wait_for_what_has_ended);
	pool_finish(pool);
	require_eq(ringpool_group_destroy(group), 0);
}

static int64_t wait_for_itself(void *arg UNUSED)
{
	require_eq(ringpool_group_wait(group, RINGPOOL_FOREVER), -EDEADLK);
	return ringpool_wait(&pending, RINGPOOL_FOREVER);
}

TEST(a_task_cannot_wait_for_itself_or_its_group)
{
	struct ringpool *pool = pool_default();

	pending.group = group = group_new();
	ringpool_prep_task(&pending, wait_for_itself, NULL);
	require_eq(ringpool_run(pool, &pending), -EDEADLK);
	require_eq(pending.outcome, RINGPOOL_RAN);
	pool_finish(pool);
	require_eq(ringpool_group_destroy(group), 0);
}

static void wait_for_a_queued_task(struct ringpool *pool)
{
	ringpool_prep_task(&pending, thread_id_task, NULL);
	require_eq(ringpool_submit(pool, &pending, NULL), 0);
	require_eq(ringpool_wait(&pending, RINGPOOL_MS(2)), -ETIMEDOUT);
	require_eq(ringpool_wait(&pending, RINGPOOL_FOREVER), 0);
	require_eq(pending.result, gettid());
}

static void wait_for_a_queued_group(struct ringpool *pool)
{
	struct probe members[6] = {0};

	group = group_new();
	for (int i = 0; i < LENGTH(members); i++) {
		members[i].job.group = group;
		ringpool_prep_task(&members[i].job, thread_id_task, NULL);
		require_eq(ringpool_submit(pool, &members[i].job, probe_done), 0);
	}
	require_eq(ringpool_group_wait(group, RINGPOOL_FOREVER), 0);
	for (int i = 0; i < LENGTH(members); i++)
		require_probe(&members[i], RINGPOOL_RAN, gettid());
	require_eq(ringpool_group_destroy(group), 0);
}

TEST(a_task_that_waits_without_limit_runs_queued_tasks_itself)
{
	struct ringpool *pool = one_worker_pool(8, RINGPOOL_REJECT);

	in_task(pool, wait_for_a_queued_task);
	in_task(pool, wait_for_a_queued_group);
	pool_finish(pool);
}

struct node {
	struct ringpool *pool;
	int depth;
};

/* Returns the number of nodes in a binary tree. */
static int64_t count_nodes(void *arg)
{
	const struct node *node = arg;
	struct node child = {node->pool, node->depth - 1};
	struct ringpool_job jobs[2] = {0};

	if (node->depth == 0)
		return 1;
	for (int i = 0; i < 2; i++) {
		ringpool_prep_task(&jobs[i], count_nodes, &child);
		require_eq(ringpool_submit(node->pool, &jobs[i], NULL), 0);
	}
	for (int i = 0; i < 2; i++)
		require_eq(ringpool_wait(&jobs[i], RINGPOOL_FOREVER), 0);
	return 1 + jobs[0].result + jobs[1].result;
}

TEST_EACH(under_block_every_task_may_submit_to_its_own_full_crew, i, 4)
{
	struct ringpool_options options =
		sized_options(RINGPOOL_TASK_CREW, i % 2 ? 4 : 1, i / 2 * 3);

	options.tasks.policy.kind = RINGPOOL_BLOCK;
	struct node root = {pool_from(options), 10};

	ringpool_prep_task(&pending, count_nodes, &root);
	require_eq(ringpool_submit(root.pool, &pending, NULL), 0);
	require_end(&pending, RINGPOOL_RAN, 2047);
	pool_finish(root.pool);
}

static int depth;

static int64_t nest_until_refused(void *pool)
{
	/* One that is refused only at the wait stays queued, so it must outlive this frame. */
	static struct ringpool_job jobs[RINGPOOL_MAX_NESTING + 2];

	require(depth < LENGTH(jobs));
	struct ringpool_job *child = &jobs[depth++];

	ringpool_prep_task(child, nest_until_refused, pool);
	int error = ringpool_submit(pool, child, NULL);
	if (error == 0 && (error = ringpool_wait(child, RINGPOOL_FOREVER)) != 0)
		require_eq(ringpool_cancel(child), 0);
	return error ? error : child->result;
}

TEST_EACH(nesting_stops_at_its_cap, queue, 2)
{
	struct ringpool *pool = one_worker_pool(queue * 2 * RINGPOOL_MAX_NESTING, RINGPOOL_BLOCK);

	ringpool_prep_task(&pending, nest_until_refused, pool);
	require_eq(ringpool_run(pool, &pending), -EDEADLK);
	require(depth >= RINGPOOL_MAX_NESTING);
	pool_finish(pool);
}

static int64_t open_gate(void *arg UNUSED)
{
	gate_open(&gate);
	return 0;
}

static void submit_then_block(struct ringpool *pool)
{
	ringpool_prep_task(&pending, open_gate, NULL);
	require_eq(ringpool_submit(pool, &pending, NULL), 0);
	gate_pass(&gate);
}

TEST(a_task_from_a_blocked_task_reaches_a_spare_worker)
{
	struct ringpool *pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 2, 4));

	for (int round = 0; round < 100; round++) {
		gate_init(&gate);
		in_task(pool, submit_then_block);
		require_end(&pending, RINGPOOL_RAN, 0);
		close(gate.fd);
	}
	pool_finish(pool);
}

static void run_a_write(struct ringpool *pool)
{
	struct ringpool_job job = {0};
	const int fd = scratch_file();

	ringpool_prep_write(&job, fd, "own ring", 8, 0);
	require_eq(ringpool_run(pool, &job), 8);
	require_text(file_text(fd), "own ring");
}

TEST(io_that_a_task_runs_needs_no_place)
{
	struct full_pool full;

	full_pool_start(&full, RINGPOOL_IO_CREW, sized_options(RINGPOOL_IO_CREW, 1, 0));
	in_task(full.pool, run_a_write);
	full_pool_finish(&full);
}
