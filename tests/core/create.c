/* Create: the defaults, and failures in words that name the cause. */
#include "harness.h"

#include <signal.h>
#include <sys/resource.h>

TEST(null_options_are_the_documented_defaults)
{
	struct ringpool *pool;
	struct ringpool_options options;
	const uint32_t cpus = usable_cpus();

	require_eq(ringpool_create(&pool, NULL), 0);
	require_eq(ringpool_get_options(pool, &options), 0);
	ck_assert_str_eq(options.name, "ringpool");
	require_eq(options.tasks.max_workers, cpus > 32 ? 2 * cpus : 64);
	require(options.tasks.max_inflight == 1 && options.tasks.queue_limit == 4096);
	require(options.io.max_inflight == 16384 && options.io.queue_limit == 0);
	require_eq(options.report_fd, STDERR_FILENO);
	require_eq(options.report_interval_ns, RINGPOOL_MS(10000));
	for (int i = 0; i < 2; i++) {
		const struct ringpool_crew_options *crew = crew_options(&options, i);

		require(crew->core_workers == 1 && crew->growth == RINGPOOL_GROW_ADAPTIVE);
		require_eq(crew->idle_timeout_ns, RINGPOOL_MS(60000));
		require(crew->policy.kind == RINGPOOL_REJECT && crew->policy.timeout_ns == 0);
		require(crew->policy.retries == 3 && crew->policy.extra_workers == 1);
		require_eq(crew->policy.backoff_ns, RINGPOOL_MS(1));
		require(crew->target_wait_ns == 0 && crew->urgent_places == 64);
	}
	pool_finish(pool);
}

#define FIELD(path) \
	offsetof(struct ringpool_options, path), sizeof(((struct ringpool_options *)0)->path)

static const struct {
	size_t offset, size;
	uint64_t value;
	const char *words;
} mistakes[] = {
	{FIELD(tasks.max_workers), 0, "tasks.max_workers"},
	{FIELD(tasks.max_workers), RINGPOOL_MAX_WORKERS + 1, "tasks.max_workers"},
	{FIELD(tasks.core_workers), RINGPOOL_MAX_WORKERS, "tasks.core_workers"},
	{FIELD(tasks.max_inflight), 2, "tasks.max_inflight"},
	{FIELD(tasks.queue_limit), RINGPOOL_MAX_QUEUE + 1, "tasks.queue_limit"},
	{FIELD(tasks.growth), 3, "tasks.growth"},
	{FIELD(tasks.flags), 1U << 31, "tasks.flags"},
	{FIELD(tasks.policy.kind), RINGPOOL_CUSTOM + 1, "tasks.policy.kind"},
	{FIELD(tasks.policy.kind), RINGPOOL_CUSTOM, "choose"},
	{FIELD(tasks.policy.extra_workers), RINGPOOL_MAX_WORKERS + 1, "extra_workers"},
	{FIELD(tasks.policy.reserved0), 1, "reserved"},
	{FIELD(tasks.target_wait_ns), RINGPOOL_MIN_TARGET_WAIT - 1, "tasks.target_wait_ns"},
	{FIELD(tasks.target_wait_ns), RINGPOOL_MAX_TARGET_WAIT + 1, "tasks.target_wait_ns"},
	{FIELD(tasks.urgent_places), RINGPOOL_MAX_QUEUE + 1, "tasks.urgent_places"},
	{FIELD(tasks.background_workers), RINGPOOL_MAX_WORKERS + 1, "tasks.background_workers"},
	{FIELD(io.target_wait_ns), RINGPOOL_MS(5), "io.target_wait_ns"},
	{FIELD(io.urgent_places), RINGPOOL_MAX_QUEUE + 1, "io.urgent_places"},
	{FIELD(io.background_workers), 1, "io.background_workers"},
	{FIELD(io.core_workers), 0, "io.core_workers"},
	{FIELD(io.max_workers), UINT32_MAX, "io.max_workers"},
	{FIELD(io.max_inflight), 0, "io.max_inflight"},
	{FIELD(io.max_inflight), RINGPOOL_MAX_INFLIGHT + 1, "io.max_inflight"},
	{FIELD(io.reserved[5]), 1, "reserved"},
	{FIELD(io.policy.reserved[3]), 1, "reserved"},
	{FIELD(stack_size), 65535, "stack_size"},
	{FIELD(stack_size), RINGPOOL_MAX_STACK + 1, "stack_size"},
	{FIELD(trace_signal), SIGKILL, "trace_signal"},
	{FIELD(trace_signal), 1000, "trace_signal"},
	{FIELD(reserved[14]), 1, "reserved"},
};

TEST_EACH(an_impossible_option_is_named, i, LENGTH(mistakes))
{
	struct ringpool_options options = default_options();
	struct ringpool *pool;
	const uint32_t narrow = (uint32_t)mistakes[i].value;
	const size_t size = mistakes[i].size;

	memcpy((char *)&options + mistakes[i].offset,
	       size == sizeof(narrow) ? (const void *)&narrow : &mistakes[i].value, size);
	require_eq(ringpool_create(&pool, &options), -EINVAL);
	require_text(ringpool_last_error(), mistakes[i].words);

	/* Only the crews' options can be changed. */
	if (mistakes[i].offset >= offsetof(struct ringpool_options, before_task))
		return;
	pool = pool_default();
	require_eq(ringpool_reconfigure(pool, &options), -EINVAL);
	require_text(ringpool_last_error(), mistakes[i].words);
	pool_finish(pool);
}

TEST(the_stated_limits_are_allowed)
{
	struct ringpool_options options = default_options();
	struct ringpool_job job = {0};

	options.tasks.max_workers = options.io.max_workers = RINGPOOL_MAX_WORKERS;
	options.tasks.queue_limit = RINGPOOL_MAX_QUEUE;
	options.io.queue_limit = RINGPOOL_UNBOUNDED;
	options.io.max_inflight = RINGPOOL_MAX_INFLIGHT;
	options.tasks.target_wait_ns = RINGPOOL_MAX_TARGET_WAIT;
	options.tasks.urgent_places = options.io.urgent_places = RINGPOOL_MAX_QUEUE;
	options.tasks.background_workers = RINGPOOL_MAX_WORKERS;
	struct ringpool *pool = pool_from(options);

	for (int crew = 0; crew < 2; crew++) {
		prep_quick(&job, crew);
		require_eq(ringpool_run(pool, &job), 0);
	}
	require_eq(ringpool_submit_to(pool, RINGPOOL_MAX_WORKERS, &job, NULL), 0);
	pool_finish(pool);
}

TEST(the_name_is_copied_and_has_a_limit)
{
	char name[RINGPOOL_MAX_NAME + 2] = "";
	struct ringpool_options options = default_options();
	struct ringpool *pool;

	options.name = memset(name, 'n', RINGPOOL_MAX_NAME + 1);
	require_eq(ringpool_create(&pool, &options), -EINVAL);
	require_text(ringpool_last_error(), "name");

	name[RINGPOOL_MAX_NAME] = '\0';
	pool = pool_from(options);
	name[0] = '\0';
	require_eq(ringpool_get_options(pool, &options), 0);
	require_eq(strlen(options.name), RINGPOOL_MAX_NAME);
	pool_finish(pool);
}

static void *require_no_error(void *arg UNUSED)
{
	ck_assert_str_eq(ringpool_last_error(), "");
	return NULL;
}

TEST(the_last_error_belongs_to_its_thread_and_its_call)
{
	const struct ringpool_options zeroed = {0};
	struct ringpool *pool;

	require_eq(ringpool_create(&pool, &zeroed), -EINVAL);
	thread_join(thread_start(require_no_error, NULL));
	ck_assert_str_ne(ringpool_last_error(), "");
	pool_finish(pool_default());
	require_no_error(NULL);
}

TEST(running_out_of_descriptors_at_any_step_is_explained_and_leaves_nothing_behind)
{
	const struct ringpool_options options = homes_options(2);
	const int descriptors = open_descriptors();
	struct ringpool *pool;
	struct rlimit usual;
	int failures = 0;

	require_eq(getrlimit(RLIMIT_NOFILE, &usual), 0);
	for (struct rlimit low = {descriptors - 1, usual.rlim_max};; low.rlim_cur++, failures++) {
		require_eq(setrlimit(RLIMIT_NOFILE, &low), 0);
		const int error = ringpool_create(&pool, &options);
		require_eq(setrlimit(RLIMIT_NOFILE, &usual), 0);
		if (error == 0)
			break;
		require_eq(error, -EMFILE);
		require_text(ringpool_last_error(), "descriptors");
		require_eq(open_descriptors(), descriptors);
	}
	require(failures >= 3);
	pool_finish(pool);
}
