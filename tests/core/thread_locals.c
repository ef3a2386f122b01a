/* A host with much thread-local data, which the C library takes out of every thread's stack. That
 * goes for a whole program, so this suite is one of its own. */
#include "harness.h"

#define KIB ((size_t)1024)

static _Thread_local volatile char host_data[200 * KIB];
static const size_t stack_sizes[] = {64 * KIB, 128 * KIB, 256 * KIB, 1024 * KIB};
static size_t promised;

static int64_t use_the_whole_stack(void *arg UNUSED)
{
	const size_t left = stack_left(), for_calls = 8 * KIB;

	if (left < promised)
		fail_at(__FILE__, __LINE__, "%zu bytes of stack, not %zu", left, promised);
	host_data[0] = host_data[sizeof(host_data) - 1] = 1;
	require_eq(with_stack_used(promised - for_calls, empty_task, NULL), 0);
	return host_data[0] + host_data[sizeof(host_data) - 1];
}

TEST_EACH(a_task_has_the_whole_stack_size_to_itself, i, 2 * LENGTH(stack_sizes))
{
	struct ringpool_options options = default_options();
	struct ringpool_job job = {0};

	options.tasks.core_workers = i % 2;
	options.stack_size = promised = stack_sizes[i / 2];
	struct ringpool *pool = pool_from(options);

	ringpool_prep_task(&job, use_the_whole_stack, NULL);
	require_eq(ringpool_submit(pool, &job, NULL), 0);
	require_end(&job, RINGPOOL_RAN, 2);
	pool_finish(pool);
}

TEST(the_pools_other_threads_work_with_the_smallest_stack_size)
{
	struct ringpool_options options = default_options();

	options.io.max_workers = 2;
	options.stack_size = stack_sizes[0];
	options.report_fd = scratch_file();
	struct ringpool *pool = pool_from(options);

	home_barrier(pool, 2);
	ringpool_request_report(pool);
	AWAIT(*file_text(options.report_fd));
	pool_finish(pool);
}
