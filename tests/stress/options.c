/* Random options, and the checks of the limits that they set. */
#include "stress.h"

#include <fcntl.h>

static enum ringpool_policy_kind choose(const struct ringpool_job *job, void *arg UNUSED)
{
	const bool is_task = ringpool_get_task(job, NULL, NULL) == 0;

	return random_policy(is_task ? RINGPOOL_TASK_CREW : RINGPOOL_IO_CREW, RINGPOOL_CUSTOM);
}

static void randomise(struct ringpool_crew_options *options, bool io)
{
	const enum ringpool_crew crew = io ? RINGPOOL_IO_CREW : RINGPOOL_TASK_CREW;

	randomise_overload(options, crew);
	options->max_workers = 1 + below(MOST_WORKERS);
	options->core_workers = one_in(2) ? io : 1 + below(options->max_workers);
	options->max_inflight = io ? ONE_OF(1, 2, 8, 64, 16384) : 1;
	options->queue_limit = ONE_OF(0, 1, 4, 64, 4096, RINGPOOL_UNBOUNDED);
	options->growth = below(RINGPOOL_GROW_QUEUE_FIRST + 1);
	options->flags =
		ONE_OF(0, RINGPOOL_CORE_TIMEOUT) | (!io && one_in(8) ? RINGPOOL_TIMING : 0);
	options->idle_timeout_ns = ONE_OF(0, 20000, 200000, RINGPOOL_MS(2));
	options->policy = (struct ringpool_policy){
		.kind = random_policy(crew, RINGPOOL_CUSTOM + 1),
		.retries = 1 + below(2),
		.extra_workers = 1 + below(MOST_EXTRA),
		.timeout_ns = ONE_OF(0, up_to(200000)),
		.backoff_ns = up_to(20000),
		.choose = choose,
	};
}

static _Thread_local int open_hooks;

static void before_task(const struct ringpool_job *job UNUSED, void *arg UNUSED)
{
	require_eq(open_hooks++, here.tasks);
}

static void after_task(const struct ringpool_job *job UNUSED, int64_t result UNUSED,
		       void *arg UNUSED)
{
	require_eq(--open_hooks, here.tasks);
}

static bool on_saturation(enum ringpool_crew crew, const struct ringpool_job *job, void *arg UNUSED)
{
	require(!ringpool_in_fiber());
	require_eq(ringpool_get_task(job, NULL, NULL) == 0, crew == RINGPOOL_TASK_CREW);
	if (crew == RINGPOOL_TASK_CREW)
		note_saturation(job);
	return one_in(16);
}

static void on_slow_callback(uint32_t home, const char *label, uint64_t held_ns, void *arg UNUSED)
{
	require(home >= 1 && home <= MOST_HOMES && held_ns >= RINGPOOL_MS(1));
	require(!*label || strcmp(label, "parcel") == 0);
}

static void on_worker_start(enum ringpool_crew crew UNUSED, uint32_t number UNUSED,
			    void *arg UNUSED)
{
	crowd_join();
}

struct ringpool_options random_options(void)
{
	struct ringpool_options options = default_options();

	randomise(&options.tasks, false);
	randomise(&options.io, true);
	if (one_in(4)) {
		options.before_task = before_task;
		options.after_task = after_task;
	}
	options.flags = one_in(4) ? RINGPOOL_HISTOGRAMS : 0;
	options.on_slow_callback = one_in(4) ? on_slow_callback : NULL;
	options.slow_callback_ns = RINGPOOL_MS(1);
	options.fiber_stack_size = ONE_OF(0, 128 << 10, 4 << 20); /* few of the last fit a slab */
	options.on_worker_start = on_worker_start;
	options.on_abandon = abandon_errand;
	options.on_saturation = one_in(4) ? on_saturation : NULL;
	options.report_interval_ns = RINGPOOL_MS(5);
	options.report_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
	return options;
}

void reconfigure(struct lineage lineage UNUSED)
{
	struct ringpool_options options;
	const bool io = one_in(2);

	if (!one_in(16))
		return;
	require_eq(ringpool_get_options(trial.pool, &options), 0);
	randomise(io ? &options.io : &options.tasks, io);

	const int err = ringpool_reconfigure(trial.pool, &options);

	if (err == -ENOMEM)
		require(trial.faulty);
	else if (err)
		require(err == -ESHUTDOWN && peek(trial.stage) != OPEN);
}

void inspect(struct lineage lineage UNUSED)
{
	const struct ringpool_crew_stats stats = crew_stats(trial.pool, below(2));

	require(stats.workers <= stats.largest_workers && stats.largest_workers <= MOST_HOMES);
	require(stats.queued <= stats.accepted && stats.running <= stats.accepted);
	check_gauges(&stats);
	require_eq(ringpool_in_fiber(), here.in_fiber);
	if (!here.frame)
		require_eq(ringpool_time_left(), RINGPOOL_FOREVER);
	if (one_in(16))
		ringpool_request_report(trial.pool);
	if (one_in(64)) {
		char *text = NULL;

		require(ringpool_format_metrics(&trial.pool, 1, &text) > 0 || trial.faulty);
		free(text);
	}
	if (here.calling)
		require_eq(ringpool_wait_idle(trial.pool, 1), -EDEADLK);
}

#define MOST_AUDITED_QUEUE 4
#define MOST_AUDITED_URGENT 3

/* Jobs that hold their places until the audit ends. */
static struct audit {
	enum ringpool_crew crew;
	struct gate gate;
	struct ringpool_job jobs[MOST_WORKERS * 2 + MOST_AUDITED_QUEUE + MOST_AUDITED_URGENT + 1];
	int accepted;
} audit;

static void audit_begin(enum ringpool_crew crew)
{
	audit = (struct audit){.crew = crew};
	gate_init(&audit.gate);
}

static int offer(uint32_t class)
{
	struct ringpool_job *job = &audit.jobs[audit.accepted];

	job->flags = class;
	prep_gated(job, audit.crew, &audit.gate);

	const int err = ringpool_submit(trial.pool, job, NULL);

	audit.accepted += !err;
	add(trial.books[audit.crew].refused, err != 0);
	return err;
}

static void require_room_for_exactly(uint32_t count, uint32_t class)
{
	while (count--)
		require_eq(offer(class), 0);
	require_eq(offer(class), -EAGAIN);
}

static void audit_end(void)
{
	gate_open(&audit.gate);
	pool_settle(trial.pool);
	close(audit.gate.fd);
	add(trial.books[audit.crew].accepted, audit.accepted);
	add(trial.books[audit.crew].ended[RINGPOOL_RAN], audit.accepted);
}

static void audit_crew(enum ringpool_crew crew, const struct ringpool_crew_options *options)
{
	const uint32_t running = options->max_workers * options->max_inflight;

	audit_begin(crew);
	require_room_for_exactly(running + options->queue_limit, 0);
	AWAIT(crew_stats(trial.pool, crew).running >= running);
	require_room_for_exactly(options->urgent_places, RINGPOOL_URGENT);
	audit_end();
}

/* Background tasks get their workers and half of the queue, and leave the rest to others. */
static void audit_background(struct ringpool_options *options)
{
	struct ringpool_crew_options *sizes = &options->tasks;
	const uint32_t cap = 1 + below(sizes->max_workers),
		       half = below(MOST_AUDITED_QUEUE / 2 + 1);

	sizes->growth = RINGPOOL_GROW_EAGER;
	sizes->background_workers = cap;
	sizes->queue_limit = 2 * half;
	note_background_workers(cap);
	require_eq(ringpool_reconfigure(trial.pool, options), 0);
	audit_begin(RINGPOOL_TASK_CREW);
	require_room_for_exactly(cap + half, RINGPOOL_BACKGROUND);
	AWAIT(audit.gate.arrived >= (int)cap);
	require_room_for_exactly(sizes->max_workers - cap + half, 0);
	AWAIT(audit.gate.arrived == (int)sizes->max_workers);

	const struct ringpool_crew_stats stats = crew_stats(trial.pool, RINGPOOL_TASK_CREW);

	require_eq(stats.running_background, cap);
	require_eq(stats.queued_background, half);
	audit_end();
}

void audit_limits(void)
{
	struct ringpool_options options;

	await_gauges_at_zero();
	require_eq(ringpool_get_options(trial.pool, &options), 0);
	for (int crew = RINGPOOL_TASK_CREW; crew <= RINGPOOL_IO_CREW; crew++) {
		struct ringpool_crew_options *sizes = crew_options(&options, crew);

		sizes->max_inflight = crew == RINGPOOL_IO_CREW ? 1 + below(2) : 1;
		sizes->queue_limit = below(MOST_AUDITED_QUEUE + 1);
		sizes->urgent_places = below(MOST_AUDITED_URGENT + 1);
		sizes->target_wait_ns = 0;
		sizes->policy = (struct ringpool_policy){.kind = RINGPOOL_REJECT};
		require_eq(ringpool_reconfigure(trial.pool, &options), 0);
		audit_crew(crew, sizes);
	}
	audit_background(&options);
	audit_keys();
	witness(AUDITS);
}
