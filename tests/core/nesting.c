/* A task that runs inside another has its share of the stack, or does not run there. */
#include "harness.h"

#define KIB ((size_t)1024)
#define LEAST_SHARE (32 * KIB)

/* The ways in which a task comes to run inside its parent. */
enum way {
	BY_WAIT,
	BY_GROUP,
	BY_GROUP_WITH_CALLBACK,
	BY_RUN,
	BY_BLOCK,
	BY_CALLER_RUNS,
	BY_CALLER_RUNS_IN_RUN,
	BY_CALLER_RUNS_IN_EXECUTE,
	WAYS
};

static struct ringpool *pool;
static enum way way;
static size_t share, buffer_size;
static int last_depth = 2 * RINGPOOL_MAX_NESTING;

/* One task of a chain in which each starts the next. It lives on its parent's stack. */
struct link {
	struct probe probe;
	int depth;
	int64_t result;
};

static atomic_int deepest;

static int64_t start_child(void *parent);

static int64_t link_task(void *arg)
{
	struct link *link = arg;
	const size_t left = stack_left();

	if (left < share)
		fail_at(__FILE__, __LINE__, "%zu KiB of stack at depth %d, not %zu", left / KIB,
			link->depth, share / KIB);
	deepest = link->depth;
	link->result =
		link->depth < last_depth ? with_stack_used(buffer_size, start_child, link) : 0;
	return link->result;
}

static void link_call(void *link)
{
	link_task(link);
}

/* After -EDEADLK the child is still live, and a cancel and a second wait get it back. */
static int wait_for(struct ringpool_job *child)
{
	const int err = ringpool_wait(child, RINGPOOL_FOREVER);

	if (err) {
		require_eq(err, -EDEADLK);
		ringpool_cancel(child);
		require_eq(ringpool_wait(child, RINGPOOL_FOREVER), 0);
	}
	return err;
}

static int submit_and_wait_in_group(struct ringpool_job *child, ringpool_done_fn *done)
{
	struct ringpool_group *group = child->group = group_new();

	require_eq(ringpool_submit(pool, child, done), 0);

	const int err = ringpool_group_wait(group, RINGPOOL_FOREVER);

	if (err) {
		require_eq(err, -EDEADLK);
		ringpool_group_cancel(group);
		require_eq(ringpool_group_wait(group, RINGPOOL_FOREVER), 0);
	}
	require_eq(ringpool_group_destroy(group), 0);
	return err;
}

/* Returns 0 if the chain reached its end, or the error that stopped it. */
static int64_t start_child(void *parent)
{
	struct link child = {.depth = ((struct link *)parent)->depth + 1};
	struct ringpool_job *job = &child.probe.job;
	int64_t err;

	ringpool_prep_task(job, link_task, &child);
	if (way == BY_GROUP || way == BY_GROUP_WITH_CALLBACK)
		err = submit_and_wait_in_group(job, way == BY_GROUP ? NULL : probe_done);
	else if (way == BY_RUN || way == BY_CALLER_RUNS_IN_RUN)
		err = ringpool_run(pool, job);
	else if (way == BY_CALLER_RUNS_IN_EXECUTE)
		err = ringpool_execute(pool, link_call, &child);
	else if ((err = ringpool_submit(pool, job, NULL)) == 0)
		err = wait_for(job);

	require_eq(ringpool_cancel(job), -ENOENT); /* It is not live, so this frame may go. */
	return err ? err : child.result;
}

static struct ringpool_options options_for_the_way(uint32_t workers)
{
	struct ringpool_options options =
		sized_options(RINGPOOL_TASK_CREW, workers, way < BY_BLOCK ? RINGPOOL_UNBOUNDED : 0);

	options.tasks.policy.kind = way == BY_BLOCK ? RINGPOOL_BLOCK : RINGPOOL_CALLER_RUNS;
	return options;
}

static int64_t run_chain_on_a_worker(void)
{
	struct link first = {0};

	ringpool_prep_task(&first.probe.job, link_task, &first);
	require_eq(ringpool_submit(pool, &first.probe.job, NULL), 0);
	require_eq(ringpool_wait(&first.probe.job, hang_ns()), 0);
	return first.result;
}

static void expect_stack(size_t size)
{
	share = size / 4 > LEAST_SHARE ? size / 4 : LEAST_SHARE;
	buffer_size = size / 32;
}

static const size_t stack_sizes[] = {64 * KIB, 256 * KIB, 8192 * KIB};

TEST_EACH(a_nested_task_has_a_quarter_of_a_workers_stack, i, WAYS *LENGTH(stack_sizes))
{
	way = i % WAYS;

	struct ringpool_options options = options_for_the_way(1);

	options.stack_size = stack_sizes[i / WAYS];
	expect_stack(options.stack_size);
	pool = pool_from(options);
	require_eq(run_chain_on_a_worker(), -EDEADLK);

	/* Nor is it refused early: half of a large stack holds 16 buffers. */
	require(deepest >= (options.stack_size > 256 * KIB ? 16 : 1));
	pool_finish(pool);
}

static void *run_chain_here(void *arg UNUSED)
{
	require_eq(start_child(&(struct link){0}), -EDEADLK);
	require(deepest >= 1);
	return NULL;
}

static void on_a_thread_with_stack(size_t size, void *(*fn)(void *))
{
	pthread_attr_t attributes;
	pthread_t thread;

	require_eq(pthread_attr_init(&attributes), 0);
	require_eq(pthread_attr_setstacksize(&attributes, size), 0);
	require_eq(pthread_create(&thread, &attributes, fn, NULL), 0);
	pthread_attr_destroy(&attributes);
	thread_join(thread);
}

#define CALLER_RUNS_WAYS (WAYS - BY_CALLER_RUNS)

static void start_full_pool(struct full_pool *full, int caller_runs_way)
{
	way = BY_CALLER_RUNS + caller_runs_way;
	full_pool_start(full, RINGPOOL_TASK_CREW, options_for_the_way(1));
	pool = full->pool;
}

/* ThreadSanitizer's own data takes much of a small stack. */
static const size_t host_stack_sizes[] = {SANITIZED ? 4096 * KIB : 128 * KIB, 8192 * KIB};

TEST_EACH(a_task_that_the_host_runs_has_a_quarter_of_that_threads_stack, i,
	  CALLER_RUNS_WAYS *LENGTH(host_stack_sizes))
{
	const size_t size = host_stack_sizes[i / CALLER_RUNS_WAYS];
	struct full_pool full;

	start_full_pool(&full, i % CALLER_RUNS_WAYS);
	expect_stack(size);
	on_a_thread_with_stack(size, run_chain_here);
	full_pool_finish(&full);
}

/* Its stack grows on demand, and may have no limit. */
TEST_EACH(a_task_that_the_main_thread_runs_has_a_quarter_of_its_stack, i, CALLER_RUNS_WAYS)
{
	struct full_pool full;

	start_full_pool(&full, i);
	expect_stack(stack_size() < 8192 * KIB ? stack_size() : 8192 * KIB);
	run_chain_here(NULL);
	require(deepest >= (share > 64 * KIB ? 16 : 1)); /* It is not refused early. */
	full_pool_finish(&full);
}

static void *submit_with_little_stack_left(void *arg UNUSED)
{
	const size_t used = stack_left() - share / 2;

	share = buffer_size = 1;
	require_eq(with_stack_used(used, start_child, &(struct link){0}), -EDEADLK);
	require_eq(deepest, 1);
	return NULL;
}

/* The first is not inside another task, so its stack is the host's own affair. */
TEST_EACH(a_host_that_is_short_of_stack_runs_one_task_and_none_inside_it, i, CALLER_RUNS_WAYS)
{
	struct full_pool full;

	start_full_pool(&full, i);
	expect_stack(4096 * KIB);
	on_a_thread_with_stack(4096 * KIB, submit_with_little_stack_left);
	full_pool_finish(&full);
}

/* Other workers take some of the children, so a cancel may find its job queued, running or done. */
TEST_EACH(a_child_on_the_stack_can_always_be_got_back, i, 2 * (BY_RUN + 1))
{
	way = i / 2;

	struct ringpool_options options = options_for_the_way(i % 2 ? 3 : 1);

	options.stack_size = 8192 * KIB;
	buffer_size = 1;
	last_depth = 4 * RINGPOOL_MAX_NESTING;
	pool = pool_from(options);
	for (int round = 0; round < 10; round++)
		require_eq(run_chain_on_a_worker(), -EDEADLK);
	pool_finish(pool);
}
