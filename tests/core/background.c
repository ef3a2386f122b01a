/* Background tasks: their cap, their half of the queue, and waits for them. */
#include "marks.h"

static struct ringpool *pool;
static struct ringpool_options options;
static struct gate gate;
static struct mark marks[32], others[32], extra;

static void choose(uint32_t workers, uint32_t cap, uint32_t queue)
{
	options = brief_policy_options(RINGPOOL_TASK_CREW, workers, queue, RINGPOOL_REJECT);
	options.tasks.background_workers = cap;
}

static void start_chosen(void)
{
	pool = pool_from(options);
	gate_init(&gate);
	for (int i = 0; i < LENGTH(marks); i++)
		marks[i].gate = others[i].gate = &gate;
}

static void start(uint32_t workers, uint32_t cap, uint32_t queue)
{
	choose(workers, cap, queue);
	start_chosen();
}

/* Submits `count` that wait at the gate, and returns when `running` have reached it. */
static void fill(int count, int running)
{
	marks_submit(pool, marks, count, RINGPOOL_BACKGROUND, 0);
	AWAIT(gate.arrived == running);
}

static void finish(void)
{
	gate_open(&gate);
	pool_settle(pool);
	AWAIT(task_stats(pool).running_background == 0);
	require_eq(task_stats(pool).queued_background, 0);
	pool_finish(pool);
}

/* ---- The cap ---- */

TEST_EACH(tasks_that_the_cap_holds_back_start_no_worker, growth, GROWTH_MODES)
{
	choose(8, 2, 8);
	options.tasks.core_workers = 2;
	options.tasks.growth = growth;
	start_chosen();
	fill(2, 2);

	const uint64_t workers = task_stats(pool).workers_started;

	marks_submit(pool, &marks[2], 4, RINGPOOL_BACKGROUND, 0);
	require_eq(ringpool_wait(&marks[2].job, 3 * A_WHILE), -ETIMEDOUT);

	const struct ringpool_crew_stats stats = task_stats(pool);

	require_eq(stats.workers_started, workers);
	require(gate.arrived == 2 && stats.running_background == 2 && stats.running == 2);
	require(stats.queued_background == 4 && stats.queued == 4);
	finish();
}

TEST_EACH(a_crew_grows_to_the_cap, eager, 2)
{
	choose(8, 4, 16);
	options.tasks.growth = eager ? RINGPOOL_GROW_EAGER : RINGPOOL_GROW_ADAPTIVE;
	start_chosen();
	fill(8, 4);
	finish();
}

TEST_EACH(the_default_cap_is_half_of_the_cpus_and_at_least_one, i, 3)
{
	pin_process(some_cpus(1 << i));

	const int cap = usable_cpus() < 2 ? 1 : (int)usable_cpus() / 2;

	require_eq(default_options().tasks.background_workers, 0);
	start(8, 0, 16);
	fill(8, cap);
	require_pending(&marks[cap].job);
	require_eq(gate.arrived, cap);
	finish();
}

static atomic_int at_once;

static int64_t count_company(void *arg UNUSED)
{
	const int count = ++at_once;

	sched_yield();
	at_once--;
	return count;
}

TEST_EACH(idle_workers_keep_to_the_cap_also_during_a_shutdown, shut_down, 2)
{
	static struct ringpool_job jobs[2000];

	choose(6, 2, RINGPOOL_UNBOUNDED);
	options.tasks.core_workers = 6;
	start_chosen();
	fill(2, 2);
	for (int i = 0; i < LENGTH(jobs); i++) {
		jobs[i].flags = RINGPOOL_BACKGROUND;
		ringpool_prep_task(&jobs[i], count_company, NULL);
		require_eq(ringpool_submit(pool, &jobs[i], NULL), 0);
		if (i == LENGTH(jobs) / 2 && !shut_down)
			gate_open(&gate);
	}
	if (shut_down)
		ringpool_shutdown(pool);
	finish();
	for (int i = 0; i < LENGTH(jobs); i++)
		require(jobs[i].result == 1 || jobs[i].result == 2);
}

TEST(a_task_that_ends_its_thread_leaves_its_share_of_the_cap)
{
	struct ringpool_job quitter = {.flags = RINGPOOL_BACKGROUND};

	start(2, 1, 8);
	ringpool_prep_task(&quitter, exit_task, &gate);
	require_eq(ringpool_submit(pool, &quitter, NULL), 0);
	fill(2, 1);
	gate_open(&gate);
	require_end(&quitter, RINGPOOL_RAN, -EOWNERDEAD);
	require_in_order(marks, 2);
	finish();
}

/* The worker that leaves the cap takes the urgent task, so the other must be told. */
TEST(a_freed_share_of_the_cap_does_not_wait_while_a_worker_idles)
{
	struct gate first;

	start(2, 1, 8);
	gate_init(&first);
	mark_hold(pool, &marks[0], RINGPOOL_BACKGROUND, 7, &first);
	marks_submit(pool, others, 1, RINGPOOL_URGENT, 7);
	marks_submit(pool, &extra, 1, RINGPOOL_BACKGROUND, 0);
	require_pending(&extra.job);
	gate_open(&first);
	require_end(&extra.job, RINGPOOL_RAN, 0);
	finish();
}

TEST(a_raised_cap_starts_tasks_and_a_lowered_one_lets_them_drain)
{
	struct gate later;

	start(6, 1, 16);
	gate_init(&later);
	for (int i = 3; i < 6; i++)
		marks[i].gate = &later;
	fill(6, 1);
	options.tasks.background_workers = 3;
	require_eq(ringpool_reconfigure(pool, &options), 0);
	AWAIT(gate.arrived == 3);
	options.tasks.background_workers = 1;
	require_eq(ringpool_reconfigure(pool, &options), 0);
	gate_open(&gate);
	AWAIT(later.arrived > 0);
	require_pending(&marks[5].job);
	require_eq(later.arrived, 1);
	gate_open(&later);
	finish();
}

TEST(io_ignores_the_flag)
{
	struct ringpool_job polls[8] = {0}, one_more = {.flags = RINGPOOL_BACKGROUND};

	pool = pool_from(sized_options(RINGPOOL_IO_CREW, 4, 4));
	gate_init(&gate);
	for (int i = 0; i < LENGTH(polls); i++)
		polls[i].flags = RINGPOOL_BACKGROUND;
	submit_gated(pool, RINGPOOL_IO_CREW, &gate, polls, LENGTH(polls));
	AWAIT(crew_stats(pool, RINGPOOL_IO_CREW).running == 4);
	require_eq(crew_stats(pool, RINGPOOL_IO_CREW).queued_background, 0);
	ringpool_prep_nop(&one_more);
	require_eq(ringpool_submit(pool, &one_more, NULL), -EAGAIN);
	finish();
}

/* ---- Admission: promise 3 ---- */

/* With so many ordinary tasks before them, so many background ones fit. */
static const struct shape {
	int workers, cap, queue, ordinary, background;
} shapes[] = {
	{4, 2, 0, 0, 2}, {4, 2, 8, 0, 6}, {1, 1, 4, 0, 3},  {2, 8, 4, 0, 4},    {4, 2, 0, 3, 1},
	{4, 2, 8, 4, 4}, {4, 2, 8, 8, 4}, {4, 2, 8, 10, 2}, {20, 16, 2, 0, 17},
};

/* Later waves meet workers that are idle, or about to be. */
TEST_EACH(those_that_can_start_and_half_a_queue_are_admitted, i, (GROWTH_MODES * LENGTH(shapes)))
{
	const struct shape shape = shapes[i / GROWTH_MODES];
	const int rest = shape.workers + shape.queue - shape.ordinary - shape.background;

	choose(shape.workers, shape.cap, shape.queue);
	options.tasks.growth = i % GROWTH_MODES;
	start_chosen();
	for (int wave = 0; wave < 4; wave++) {
		marks_submit(pool, others, shape.ordinary, 0, 0);
		marks_submit(pool, marks, shape.background, RINGPOOL_BACKGROUND, 0);
		require_eq(mark_submit(pool, &extra, RINGPOOL_BACKGROUND, 0), -EAGAIN);
		marks_submit(pool, &others[shape.ordinary], rest, 0, 0);
		require_eq(mark_submit(pool, &extra, 0, 0), -EAGAIN);
		gate_open(&gate);
		pool_settle(pool);
		gate_init(&gate);
	}
	finish();
}

static void *run_one_at_a_time(void *arg UNUSED)
{
	struct ringpool_job job = {.flags = RINGPOOL_BACKGROUND};

	prep_quick(&job, RINGPOOL_TASK_CREW);
	for (int i = 0; i < 1000; i++)
		require_eq(ringpool_run(pool, &job), 0);
	return NULL;
}

TEST(a_share_of_the_cap_is_free_by_the_time_its_waiter_wakes)
{
	start(4, 2, 0);

	const pthread_t thread = thread_start(run_one_at_a_time, NULL);

	run_one_at_a_time(NULL);
	thread_join(thread);
	finish();
}

static int laps;

static void submit_again(struct ringpool_job *job, int64_t result UNUSED)
{
	if (++laps < 1000)
		require_eq(ringpool_submit(pool, job, submit_again), 0);
}

TEST(a_share_of_the_cap_is_free_by_the_time_its_callback_starts)
{
	start(4, 1, 0);
	mark_prep(&extra, RINGPOOL_BACKGROUND, 0);
	submit_again(&extra.job, 0);
	finish();
	require_eq(laps, 1000);
}

TEST_EACH(a_task_that_ends_early_leaves_its_part_of_the_half, how, ENDS_OF_ONE_JOB)
{
	start(4, 1, 4);
	fill(2, 1);
	for (int round = 0; round < 2; round++) {
		early_end_prep(&extra.job, how);
		marks_submit(pool, &extra, 1, RINGPOOL_BACKGROUND, 0);
		end_early(pool, &extra.job, how);
	}
	finish();
}

/* ---- Policies ---- */

TEST(a_task_that_is_discarded_for_a_higher_class_leaves_its_part_of_the_half)
{
	choose(1, 1, 2);
	options.tasks.policy.kind = RINGPOOL_DISCARD_OLDEST;
	start_chosen();
	fill(2, 1);
	marks_submit(pool, others, 2, 0, 0);
	require_end(&marks[1].job, RINGPOOL_DISCARDED, -ENOBUFS);
	require_eq(ringpool_cancel(&others[0].job), 0);
	require_end(&others[0].job, RINGPOOL_CANCELLED, -ECANCELED);
	require_eq(mark_submit(pool, &extra, RINGPOOL_BACKGROUND | RINGPOOL_TRY, 0), 0);
	finish();
}

TEST_EACH(past_half_of_the_queue_a_task_meets_the_policy, policy, RINGPOOL_CUSTOM)
{
	static const int errors[RINGPOOL_CUSTOM] = {[RINGPOOL_REJECT] = -EAGAIN,
						    [RINGPOOL_BLOCK] = -ETIMEDOUT,
						    [RINGPOOL_BACKOFF] = -EAGAIN,
						    [RINGPOOL_NEW_THREAD] = -EAGAIN};

	choose(4, 1, 4);
	options.tasks.policy.kind = policy;
	start_chosen();
	fill(3, 1);
	require_eq(mark_submit(pool, &extra, RINGPOOL_BACKGROUND | RINGPOOL_TRY, 0), -EAGAIN);
	require_eq(mark_submit(pool, &extra, RINGPOOL_BACKGROUND, 0), errors[policy]);
	if (policy == RINGPOOL_DISCARD)
		require_end(&extra.job, RINGPOOL_DISCARDED, -ENOBUFS);
	if (policy == RINGPOOL_DISCARD_OLDEST)
		require_end(&marks[1].job, RINGPOOL_DISCARDED, -ENOBUFS);
	require_eq(extra.thread, policy == RINGPOOL_CALLER_RUNS ? gettid() : 0);

	const struct ringpool_crew_stats stats = task_stats(pool);

	require(stats.saturated == 2 && stats.extra_workers == 0);
	require(stats.queued_background == 2 && stats.running_background == 1);
	finish();
}

TEST(new_thread_serves_a_task_that_the_cap_does_not_hold_back)
{
	choose(1, 1, 0);
	options.tasks.policy.kind = RINGPOOL_NEW_THREAD;
	start_chosen();
	mark_hold(pool, others, 0, 0, &gate);
	marks_submit(pool, &extra, 1, RINGPOOL_BACKGROUND, 0);
	require_end(&extra.job, RINGPOOL_RAN, 0);
	finish();
}

static void block_submitter(struct submitter *submitter, uint32_t flags)
{
	const uint64_t blocked = task_stats(pool).blocked;

	submitter->job.flags = flags;
	prep_gated(&submitter->job, RINGPOOL_TASK_CREW, &gate);
	submitter_start(submitter, pool);
	AWAIT(task_stats(pool).blocked > blocked);
}

static void start_blocking(uint32_t workers, uint32_t cap, uint32_t queue)
{
	choose(workers, cap, queue);
	options.tasks.policy.kind = RINGPOOL_BLOCK;
	options.tasks.policy.timeout_ns = 0;
	start_chosen();
}

TEST(a_blocked_background_submitter_holds_up_no_other_class)
{
	struct submitter patient = {0}, ordinary = {0};

	start_blocking(1, 1, 4);
	fill(3, 1);
	block_submitter(&patient, RINGPOOL_BACKGROUND);
	marks_submit(pool, others, 2, RINGPOOL_TRY, 0);
	block_submitter(&ordinary, 0);
	end_early(pool, &others[0].job, BY_CANCEL);
	require_eq(submitter_join(&ordinary), 0);
	require(!patient.returned);
	end_early(pool, &marks[1].job, BY_CANCEL);
	require_eq(submitter_join(&patient), 0);
	finish();
}

enum relief {
	ONE_IS_CANCELLED,
	ONE_FINISHES,
	THE_CAP_RISES,
	THE_QUEUE_GROWS,
	THE_POOL_SHUTS_DOWN,
	RELIEFS
};

TEST_EACH(a_blocked_submitter_or_a_room_job_hears_of_room_in_the_class, i, 2 * RELIEFS)
{
	const enum relief relief = i / 2;
	struct ringpool_job room = {0};
	struct submitter patient = {0};
	struct gate first;

	start_blocking(4, 1, 4);
	gate_init(&first);
	mark_hold(pool, &extra, RINGPOOL_BACKGROUND, 0, &first);
	fill(2, 0);
	ringpool_prep_room(&room, RINGPOOL_TASK_CREW);
	require_eq(ringpool_run(pool, &room), 0);
	room.flags = RINGPOOL_BACKGROUND | RINGPOOL_CANCEL_ON_SHUTDOWN;
	if (i % 2) {
		require_eq(ringpool_submit(pool, &room, NULL), 0);
		require_pending(&room);
	} else {
		block_submitter(&patient, RINGPOOL_BACKGROUND);
	}

	if (relief == ONE_IS_CANCELLED)
		end_early(pool, &marks[1].job, BY_CANCEL);
	if (relief == ONE_FINISHES)
		gate_open(&first);
	options.tasks.background_workers += relief == THE_CAP_RISES;
	options.tasks.queue_limit += relief == THE_QUEUE_GROWS ? 2 : 0;
	if (relief == THE_CAP_RISES || relief == THE_QUEUE_GROWS)
		require_eq(ringpool_reconfigure(pool, &options), 0);
	if (relief == THE_POOL_SHUTS_DOWN)
		ringpool_shutdown(pool);

	if (i % 2 == 0)
		require_eq(submitter_join(&patient),
			   relief == THE_POOL_SHUTS_DOWN ? -ESHUTDOWN : 0);
	else if (relief == THE_POOL_SHUTS_DOWN)
		require_end(&room, RINGPOOL_CANCELLED, -ECANCELED);
	else
		require_end(&room, RINGPOOL_RAN, 0);
	gate_open(&first);
	finish();
}

/* ---- Waits: promise 6 ---- */

static int64_t wait_for_a_background_child(void *way)
{
	struct mark child = {0};

	mark_prep(&child, RINGPOOL_BACKGROUND, 0);
	require_eq(submit_and_wait(pool, &child.job, (intptr_t)way), 0);
	require_eq(child.thread, gettid());
	require_eq(task_stats(pool).running_background, 1);
	return 0;
}

/* The cap is taken by the waiter itself, or by a task that stays. */
TEST_EACH(a_task_that_waits_ignores_the_cap, i, 3 * WAIT_WAYS)
{
	const bool takes_the_cap = i % 3 < 2;
	struct ringpool_job parent = {.flags = takes_the_cap ? RINGPOOL_BACKGROUND : 0};

	start(i % 3 ? 4 : 1, 1, 8);
	if (!takes_the_cap)
		fill(2, 1);
	ringpool_prep_task(&parent, wait_for_a_background_child, (void *)(intptr_t)(i / 3));
	require_eq(ringpool_submit(pool, &parent, NULL), 0);
	require_end(&parent, RINGPOOL_RAN, 0);
	finish();
}

static int64_t run_the_first_other(void *arg UNUSED)
{
	mark_prep(others, RINGPOOL_BACKGROUND, 0);
	return ringpool_run(pool, &others[0].job);
}

TEST_EACH(one_that_runs_in_its_submitter_or_waiter_does_not_count, in_waiter, 2)
{
	struct submitter host = {0};
	struct gate first;

	choose(4, 1, in_waiter ? 4 : 0);
	options.tasks.policy.kind = RINGPOOL_CALLER_RUNS;
	start_chosen();
	gate_init(&first);
	mark_hold(pool, marks, RINGPOOL_BACKGROUND, 0, &first);
	host.job.flags = in_waiter ? 0 : RINGPOOL_BACKGROUND;
	ringpool_prep_task(&host.job, in_waiter ? run_the_first_other : gate_task, &gate);
	submitter_start(&host, pool);
	AWAIT(gate.arrived == 1);
	require_eq(task_stats(pool).running_background, 1);
	gate_open(&first);
	require_end(&marks[0].job, RINGPOOL_RAN, 0);
	marks_submit(pool, &extra, 1, RINGPOOL_BACKGROUND | RINGPOOL_TRY, 0);
	require_end(&extra.job, RINGPOOL_RAN, 0);
	gate_open(&gate);
	require_eq(submitter_join(&host), 0);
	finish();
}

static int64_t submit_past_the_half(void *arg UNUSED)
{
	marks_submit(pool, marks, 1, RINGPOOL_BACKGROUND, 0);
	marks_submit(pool, &extra, 1, RINGPOOL_BACKGROUND, 0);
	require_eq(extra.thread, gettid());
	return 0;
}

TEST(a_task_that_would_block_on_its_own_class_runs_the_new_one)
{
	struct ringpool_job parent = {.flags = RINGPOOL_BACKGROUND};

	start_blocking(4, 1, 2);
	ringpool_prep_task(&parent, submit_past_the_half, NULL);
	require_eq(ringpool_submit(pool, &parent, NULL), 0);
	require_end(&parent, RINGPOOL_RAN, 0);
	finish();
}

static struct gate all_submitted;

static int64_t wait_for_background_room(void *way)
{
	struct ringpool_job room = {.flags = RINGPOOL_BACKGROUND};

	gate_pass(&all_submitted);
	ringpool_prep_room(&room, RINGPOOL_TASK_CREW);
	return submit_and_wait(pool, &room, (intptr_t)way);
}

static void start_room_waiter(struct ringpool_job *job, uint32_t flags, intptr_t way)
{
	gate_init(&all_submitted);
	job->flags = flags;
	ringpool_prep_task(job, wait_for_background_room, (void *)way);
	require_eq(ringpool_submit(pool, job, NULL), 0);
	AWAIT(all_submitted.arrived == 1);
}

/* Neither an idle worker nor an ordinary task that ends can make that room. */
TEST_EACH(a_task_cannot_wait_for_background_room_that_only_it_can_make, way, WAIT_WAYS)
{
	struct ringpool_job waiter = {0};

	start(4, 1, 2);
	start_room_waiter(&waiter, RINGPOOL_BACKGROUND, way);
	fill(1, 0);
	marks_submit(pool, others, way == IN_WAIT, 0, 0);
	gate_open(&all_submitted);
	require_end(&waiter, RINGPOOL_RAN, -EDEADLK);
	finish();
}

TEST_EACH(a_task_may_wait_for_background_room_that_another_can_make, is_background, 2)
{
	struct ringpool_job waiter = {0};

	start(4, 1 + is_background, 2);
	start_room_waiter(&waiter, is_background ? RINGPOOL_BACKGROUND : 0, IN_RUN);
	fill(2, 1);
	gate_open(&all_submitted);
	require_eq(ringpool_wait(&waiter, PAST_DEADLOCK_CHECK), -ETIMEDOUT);
	gate_open(&gate);
	require_end(&waiter, RINGPOOL_RAN, 0);
	finish();
}

/* ---- Tasks that have a key or a worker, and no place ---- */

static int64_t pass_and_repeat(void *at)
{
	gate_pass(at);
	return 0;
}

static void start_periodic(struct ringpool_job *job)
{
	ringpool_prep_scheduled(job, pass_and_repeat, &gate, 0, AN_HOUR);
	require_eq(ringpool_submit(pool, job, NULL), 0);
	AWAIT(gate.arrived == 1);
}

TEST(a_submitter_that_is_blocked_by_a_periodic_tasks_key_enters_when_that_is_free)
{
	struct ringpool_job periodic = {.key = 7}, sooner = {0};
	struct submitter blocked = {.job = {.key = 7, .flags = RINGPOOL_BACKGROUND}};

	options = sized_options(RINGPOOL_TASK_CREW, 2, 0);
	options.tasks.core_workers = 2;
	options.tasks.policy.kind = RINGPOOL_BLOCK;
	start_chosen();
	/* With this one due first, the end of the periodic run does not wake the supervisor. */
	ringpool_prep_scheduled(&sooner, empty_task, NULL, AN_HOUR / 2, 0);
	require_eq(ringpool_submit(pool, &sooner, NULL), 0);
	start_periodic(&periodic);
	prep_quick(&blocked.job, RINGPOOL_TASK_CREW);
	submitter_start(&blocked, pool);
	AWAIT(task_stats(pool).blocked == 1);
	require_pending(&periodic);
	gate_open(&gate);
	AWAIT(blocked.returned);
	require_eq(submitter_join(&blocked), 0);
	end_early(pool, &periodic, BY_CANCEL);
	end_early(pool, &sooner, BY_CANCEL);
	finish();
}

TEST(none_could_start_at_once_while_a_scheduled_run_has_the_cap)
{
	struct ringpool_job periodic = {.flags = RINGPOOL_BACKGROUND};

	start(4, 1, 0);
	start_periodic(&periodic);
	require_eq(mark_submit(pool, &extra, RINGPOOL_BACKGROUND, 0), -EAGAIN);
	gate_open(&gate);
	end_early(pool, &periodic, BY_CANCEL);
	finish();
}

static int64_t run_gated_in_background(void *arg UNUSED)
{
	mark_prep(&marks[0], RINGPOOL_BACKGROUND, 0);
	return ringpool_run(pool, &marks[0].job);
}

TEST(one_that_runs_in_its_waiter_leaves_the_cap_to_the_next)
{
	struct ringpool_job waiter = {0};

	start(1, 1, 2);
	ringpool_prep_task(&waiter, run_gated_in_background, NULL);
	require_eq(ringpool_submit(pool, &waiter, NULL), 0);
	AWAIT(gate.arrived == 1);
	choose(3, 1, 0);
	require_eq(ringpool_reconfigure(pool, &options), 0);
	require_eq(mark_submit(pool, &extra, RINGPOOL_BACKGROUND, 0), 0);
	require_end(&extra.job, RINGPOOL_RAN, 0);
	finish();
}
