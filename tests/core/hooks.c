/* Hooks, and the threads that workers run on. */
#include "harness.h"

#include <sys/prctl.h>

static struct full_pool full;
static struct ringpool_job job;
static atomic_int calls;

static _Thread_local const struct ringpool_job *announced;

static void before_task(const struct ringpool_job *task, void *counter)
{
	require(announced == NULL);
	announced = task;
	count_call(counter);
}

static void after_task(const struct ringpool_job *task, int64_t result, void *counter)
{
	ringpool_task_fn *fn;
	void *arg;

	require(announced == task);
	announced = NULL;
	require_eq(ringpool_get_task(task, &fn, &arg), 0);
	if (fn == thread_id_task)
		require_eq(result, gettid());
	if (!fn)
		require(arg == &job);
	count_call(counter);
}

static void require_announced(void *arg UNUSED)
{
	require(announced != NULL);
}

TEST(task_hooks_surround_each_task_that_runs_on_its_thread)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 1);

	options.before_task = before_task;
	options.after_task = after_task;
	options.hook_arg = &calls;
	options.tasks.policy.kind = RINGPOOL_CALLER_RUNS;
	full_pool_start(&full, RINGPOOL_TASK_CREW, options);
	require_eq(calls, 1);

	ringpool_prep_task(&job, thread_id_task, NULL);
	require_eq(ringpool_run(full.pool, &job), gettid());
	require_eq(calls, 3);
	ringpool_prep_nop(&job);
	require_eq(ringpool_run(full.pool, &job), 0);
	require_eq(ringpool_cancel(&full.queued[0]), 0);
	require_end(&full.queued[0], RINGPOOL_CANCELLED, -ECANCELED);
	require_eq(calls, 3);

	require_eq(ringpool_execute(full.pool, require_announced, &job), 0);
	full_pool_finish(&full);
	require_eq(calls, 6);
}

static _Thread_local uint32_t own_number;
static atomic_int started[2], stopped[2];

static void worker_started(enum ringpool_crew crew, uint32_t number, void *arg)
{
	require(arg == &calls && own_number == 0 && number >= 1);
	own_number = number;
	started[crew]++;
}

static void worker_stopped(enum ringpool_crew crew, uint32_t number, void *arg)
{
	require(arg == &calls && own_number == number);
	stopped[crew]++;
}

static struct ringpool_options with_worker_hooks(struct ringpool_options options)
{
	options.on_worker_start = worker_started;
	options.on_worker_stop = worker_stopped;
	options.hook_arg = &calls;
	return options;
}

static void require_number_is_home(struct ringpool *pool UNUSED)
{
	require_eq(own_number, ringpool_home());
}

TEST_CREWS(worker_hooks_pair_up_on_the_workers_thread, crew)
{
	struct ringpool_options options = with_worker_hooks(sized_options(crew, 3, 0));
	struct ringpool_job jobs[3] = {0};

	crew_options(&options, crew)->idle_timeout_ns = RINGPOOL_MS(1);
	full_pool_start(&full, crew, options);
	submit_gated(full.pool, crew, &full.gate, jobs, 2);
	AWAIT(crew_stats(full.pool, crew).running == 3);
	require_eq(started[crew], 3);
	in_callback(full.pool, crew == RINGPOOL_IO_CREW ? 3 : 1, require_number_is_home);
	gate_open(&full.gate);
	AWAIT(stopped[crew] == 2);
	pool_finish(full.pool);
	require(stopped[0] == started[0] && stopped[1] == started[1]);
}

static void abandoned(void (*fn)(void *), void *arg)
{
	require(fn == count_call && ringpool_home() != 0);
	atomic_fetch_add((atomic_int *)arg, 100);
}

TEST(executed_tasks_that_never_run_are_abandoned_once)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 2);
	atomic_int fates[6] = {0};

	options.on_abandon = abandoned;
	options.tasks.policy.kind = RINGPOOL_DISCARD_OLDEST;
	full_pool_start(&full, RINGPOOL_TASK_CREW, options);
	for (int i = 0; i < 5; i++)
		require_eq(ringpool_execute(full.pool, count_call, &fates[i]), 0);
	AWAIT(fates[0] && fates[1] && fates[2]);
	require(!fates[3] && !fates[4]);

	ringpool_shutdown_now(full.pool);
	require_eq(ringpool_execute(full.pool, count_call, &fates[5]), -ESHUTDOWN);
	full_pool_finish(&full);
	for (int i = 0; i < LENGTH(fates); i++)
		require_eq(fates[i], i < 5 ? 100 : 0);
}

static _Thread_local int saturations[2];

static bool note_saturation(enum ringpool_crew crew, const struct ringpool_job *refused, void *arg)
{
	require(refused == &job && arg == &calls);
	saturations[crew]++;
	return false;
}

TEST_CREWS(the_saturation_hook_runs_on_the_submitter_once_for_each_job, crew)
{
	struct ringpool_options options = sized_options(crew, 1, 1);

	options.on_saturation = note_saturation;
	options.hook_arg = &calls;
	options.report_fd = scratch_file();
	crew_options(&options, crew)->policy.kind = RINGPOOL_BACKOFF;
	full_pool_start(&full, crew, options);
	prep_quick(&job, crew);
	require_eq(ringpool_submit(full.pool, &job, NULL), -EAGAIN);
	full_pool_finish(&full);
	require(saturations[crew] == 1 && saturations[!crew] == 0);
	ck_assert_str_eq(file_text(options.report_fd), "");
}

static const struct {
	const char *pool, *task, *io, *supervisor;
} names[] = {
	{"web", "web-t1", "web-io12", "web-sup"},
	{"a-very-long-pool-name", "a-very-long--t1", "a-very-lon-io12", "a-very-long-sup"},
};

static char thread_name[16];

static void read_thread_name(struct ringpool *pool UNUSED)
{
	require_eq(prctl(PR_GET_NAME, thread_name), 0);
}

TEST_EACH(thread_names_show_pool_crew_and_number, i, LENGTH(names))
{
	struct ringpool_options options = default_options();

	options.name = names[i].pool;
	options.io.max_workers = 12;
	struct ringpool *pool = pool_from(options);

	in_task(pool, read_thread_name);
	ck_assert_str_eq(thread_name, names[i].task);
	in_callback(pool, 12, read_thread_name);
	ck_assert_str_eq(thread_name, names[i].io);
	require_eq(threads_named(names[i].supervisor), 1);
	pool_finish(pool);
}

enum {
	LARGE_STACK = 48 << 20
};

static void require_large_stack(struct ringpool *pool UNUSED)
{
	pthread_attr_t attributes;
	size_t size;

	require_eq(pthread_getattr_np(pthread_self(), &attributes), 0);
	require_eq(pthread_attr_getstacksize(&attributes, &size), 0);
	require(size >= LARGE_STACK);
	pthread_attr_destroy(&attributes);
}

TEST(workers_get_the_stack_size_asked_for)
{
	struct ringpool_options options = default_options();

	options.stack_size = LARGE_STACK;
	struct ringpool *pool = pool_from(options);

	in_task(pool, require_large_stack);
	in_callback(pool, 1, require_large_stack);
	pool_finish(pool);
}

static int64_t exit_thread(void *arg UNUSED)
{
	pthread_exit(NULL);
}

TEST(a_task_that_exits_its_thread_completes_and_its_worker_is_replaced)
{
	struct ringpool *pool =
		pool_from(with_worker_hooks(sized_options(RINGPOOL_TASK_CREW, 1, 8)));
	struct probe exits[4] = {0};

	for (int i = 0; i < LENGTH(exits); i++) {
		ringpool_prep_task(&exits[i].job, exit_thread, NULL);
		require_eq(ringpool_submit(pool, &exits[i].job, probe_done), 0);
	}
	for (int i = 0; i < LENGTH(exits); i++)
		require_probe(&exits[i], RINGPOOL_RAN, -EOWNERDEAD);
	AWAIT(started[RINGPOOL_TASK_CREW] == LENGTH(exits) + 1);
	prep_quick(&job, RINGPOOL_TASK_CREW);
	require_eq(ringpool_run(pool, &job), 0);
	require_eq(crew_stats(pool, RINGPOOL_TASK_CREW).workers, 1);
	pool_finish(pool);
	require_eq(stopped[RINGPOOL_TASK_CREW], LENGTH(exits) + 1);
}

static int64_t run_a_task_that_exits(void *pool)
{
	ringpool_prep_task(&job, exit_thread, NULL);
	return ringpool_run(pool, &job);
}

TEST(an_exit_in_a_nested_task_completes_the_outer_one_too)
{
	struct ringpool *pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 1, 8));
	struct ringpool_job outer = {0};

	ringpool_prep_task(&outer, run_a_task_that_exits, pool);
	require_eq(ringpool_run(pool, &outer), -EOWNERDEAD);
	require_end(&job, RINGPOOL_RAN, -EOWNERDEAD);
	pool_finish(pool);
}
