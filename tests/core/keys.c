/* Tasks with keys: one at a time and in order, whatever happens to some of them. */
#include "marks.h"

#define KEY UINT64_C(7)

static struct ringpool *pool;
static struct gate gate;
static struct mark holder, marks[16], extra;

/* Returns once `holder` runs with KEY. */
static void start_from(struct ringpool_options options)
{
	pool = pool_from(options);
	gate_init(&gate);
	mark_hold(pool, &holder, 0, KEY, &gate);
}

static void start(uint32_t workers, uint32_t queue)
{
	start_from(sized_options(RINGPOOL_TASK_CREW, workers, queue));
}

/* Also checks that the key has become free. */
static void finish(void)
{
	struct mark last = {0};

	gate_open(&gate);
	pool_settle(pool);
	require(task_stats(pool).behind_keys == 0 && task_stats(pool).longest_key_queue == 0);
	if (!ringpool_is_shutdown(pool)) {
		marks_submit(pool, &last, 1, 0, KEY);
		require_end(&last.job, RINGPOOL_RAN, 0);
	}
	pool_finish(pool);
}

/* ---- Order ---- */

enum {
	ACCOUNTS = 5,
	ENTRIES = SANITIZED ? 2000 : 10000
};

/* Plain counters, so that ThreadSanitizer checks that each task sees what the last one wrote. */
static struct account {
	pthread_mutex_t submitting;
	int accepted, ran, called_back;
} accounts[ACCOUNTS];

static struct entry {
	struct ringpool_job job;
	struct account *account;
	int number;
} entries[ENTRIES];

static atomic_int next_entry;
static struct ringpool_inbox *inbox;

static int64_t book_entry(void *arg)
{
	const struct entry *entry = arg;

	require_eq(entry->account->ran, entry->number);
	if (entry->number % 64 == 0)
		sched_yield();
	entry->account->ran++;
	return 0;
}

static void entry_done(struct ringpool_job *job, int64_t result)
{
	const struct entry *entry = (struct entry *)job;

	require_eq(result, 0);
	require_eq(entry->account->called_back++, entry->number);
}

static void *submit_entries(void *seed)
{
	uint32_t random = (uintptr_t)seed;

	for (int i; (i = next_entry++) < ENTRIES;) {
		const uint32_t index = next_random(&random) % ACCOUNTS;
		struct entry *entry = &entries[i];

		entry->account = &accounts[index];
		entry->job.key = UINT64_MAX - ((uint64_t)index << 32);
		entry->job.flags = class_flag(next_random(&random) % CLASSES);
		entry->job.inbox = inbox;
		ringpool_prep_task(&entry->job, book_entry, entry);
		pthread_mutex_lock(&entry->account->submitting);
		entry->number = entry->account->accepted++;
		require_eq(ringpool_submit_to(pool, 1 + index % 2, &entry->job, entry_done), 0);
		pthread_mutex_unlock(&entry->account->submitting);
	}
	return NULL;
}

TEST_EACH(tasks_and_callbacks_of_a_key_keep_their_order_across_threads_and_classes, i, 6)
{
	struct ringpool_options options = homes_options(2);
	pthread_t threads[3];

	options.tasks.core_workers = options.tasks.max_workers = i % 3 ? 4 : 1;
	options.tasks.queue_limit = i % 3 == 2 ? 8 : RINGPOOL_UNBOUNDED;
	options.tasks.policy.kind = RINGPOOL_CALLER_RUNS;
	pool = pool_from(options);
	if (i / 3)
		require_eq(ringpool_inbox_create(&inbox), 0);
	for (int j = 0; j < ACCOUNTS; j++)
		pthread_mutex_init(&accounts[j].submitting, NULL);
	for (int j = 0; j < LENGTH(threads); j++)
		threads[j] = thread_start(submit_entries, (void *)(intptr_t)(j + 1));
	for (int j = 0; j < LENGTH(threads); j++)
		thread_join(threads[j]);
	pool_finish(pool);
	if (inbox) {
		require_eq(ringpool_inbox_drain(inbox, ENTRIES), ENTRIES);
		require_eq(ringpool_inbox_destroy(inbox), 0);
	}
	for (int j = 0; j < ACCOUNTS; j++)
		require_eq(accounts[j].called_back, accounts[j].accepted);
}

TEST(a_future_is_complete_once_the_next_of_its_key_is)
{
	struct ringpool_options options = default_options();
	struct ringpool_job first = {.key = KEY}, second = {.key = KEY};

	options.tasks.core_workers = 4;
	pool = pool_from(options);
	prep_quick(&first, RINGPOOL_TASK_CREW);
	prep_quick(&second, RINGPOOL_TASK_CREW);
	for (int i = 0; i < 2000; i++) {
		require_eq(ringpool_submit(pool, &first, NULL), 0);
		require_eq(ringpool_run(pool, &second), 0);
		require_eq(ringpool_wait(&first, 0), 0);
	}
	pool_finish(pool);
}

TEST(a_key_holds_back_only_its_own_tasks_in_its_own_pool)
{
	const uint64_t keys[] = {0, KEY + 1, KEY << 32, KEY | UINT64_C(1) << 63};
	struct ringpool *other = pool_default();

	start(2, 8);
	marks_submit(pool, marks, 1, RINGPOOL_URGENT, KEY);
	for (int i = 0; i < LENGTH(keys); i++) {
		marks_submit(pool, &extra, 1, 0, keys[i]);
		require_end(&extra.job, RINGPOOL_RAN, 0);
	}
	marks_submit(other, &extra, 1, 0, KEY);
	require_end(&extra.job, RINGPOOL_RAN, 0);
	require_eq(marks[0].turn, 0);
	pool_finish(other);
	finish();
}

TEST_EACH(a_task_whose_turn_comes_joins_the_back_of_its_class, rank, CLASSES)
{
	start(1, 16);
	marks_submit(pool, &marks[3], 1, class_flag(rank), KEY);
	marks_submit(pool, marks, 3, class_flag(rank), 0);
	gate_open(&gate);
	require_in_order(marks, 4);
	finish();
}

TEST(a_background_task_whose_turn_comes_keeps_its_key_while_the_cap_holds_it)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 4, 8);
	struct gate capped;

	options.tasks.background_workers = 1;
	start_from(options);
	gate_init(&capped);
	mark_hold(pool, &extra, RINGPOOL_BACKGROUND, 0, &capped);
	marks_submit(pool, &marks[0], 1, RINGPOOL_BACKGROUND, KEY);
	marks_submit(pool, &marks[1], 1, RINGPOOL_URGENT, KEY);
	gate_open(&gate);
	AWAIT(task_stats(pool).queued_background == 1);
	require_pending(&marks[1].job);
	require_eq(marks[0].turn, 0);
	gate_open(&capped);
	require_in_order(marks, 2);
	finish();
}

/* The key passes on without a worker becoming free: its holder is queued, and is cancelled. */
TEST_EACH(a_task_whose_turn_comes_starts_a_worker, eager, 2)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 2, 8);

	options.tasks.growth = eager ? RINGPOOL_GROW_EAGER : RINGPOOL_GROW_ADAPTIVE;
	options.tasks.background_workers = 1;
	pool = pool_from(options);
	gate_init(&gate);
	mark_hold(pool, &holder, RINGPOOL_BACKGROUND, 0, &gate);
	marks_submit(pool, &extra, 1, RINGPOOL_BACKGROUND, KEY);
	marks_submit(pool, marks, 4, 0, KEY);
	require_pending(&marks[0].job);
	end_early(pool, &extra.job, BY_CANCEL);
	require_in_order(marks, 4);
	finish();
}

/* ---- Places and workers ---- */

TEST_EACH(tasks_behind_a_key_have_places_and_start_no_worker, growth, GROWTH_MODES)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 6, 3);

	options.tasks.growth = growth;
	start_from(options);

	const uint64_t workers = task_stats(pool).workers_started;

	marks_submit(pool, marks, 8, 0, KEY);
	require_eq(ringpool_wait(&marks[0].job, 3 * A_WHILE), -ETIMEDOUT);
	require_eq(task_stats(pool).workers_started, workers);
	require_eq(mark_submit(pool, &extra, 0, KEY), -EAGAIN);
	require_eq(mark_submit(pool, &extra, 0, 0), -EAGAIN);
	marks_submit(pool, &marks[8], 1, RINGPOOL_URGENT, KEY);
	gate_open(&gate);
	require_in_order(marks, 9);
	finish();
}

/* The other task makes the crew count what waits. */
TEST_EACH(a_crew_that_grows_for_another_task_does_not_count_those_behind_a_key, eager, 2)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 6, 16);

	options.tasks.core_workers = 1;
	options.tasks.growth = eager ? RINGPOOL_GROW_EAGER : RINGPOOL_GROW_ADAPTIVE;
	start_from(options);
	marks_submit(pool, marks, 8, 0, KEY);
	mark_hold(pool, &extra, 0, 0, &gate);
	require_eq(ringpool_wait(&marks[0].job, 3 * A_WHILE), -ETIMEDOUT);
	require_eq(task_stats(pool).workers_started, 2);
	finish();
}

TEST(background_tasks_behind_a_key_fill_only_half_of_the_queue)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 4, 4);

	options.tasks.background_workers = 2;
	start_from(options);
	marks_submit(pool, marks, 2, RINGPOOL_BACKGROUND, KEY);
	require_eq(mark_submit(pool, &extra, RINGPOOL_BACKGROUND, KEY), -EAGAIN);
	finish();
}

TEST(a_background_task_that_can_start_is_admitted_beside_those_behind_a_key)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 4, 4);

	options.tasks.background_workers = 2;
	start_from(options);
	for (int i = 0; mark_submit(pool, &marks[i], RINGPOOL_BACKGROUND, KEY) == 0;)
		require(++i < LENGTH(marks));
	marks_submit(pool, &extra, 1, RINGPOOL_BACKGROUND, 0);
	require_end(&extra.job, RINGPOOL_RAN, 0);
	finish();
}

TEST(a_refused_task_leaves_its_key_free)
{
	struct ringpool_group *cancelled = group_new();

	start(1, 0);
	require_eq(mark_submit(pool, &extra, 0, KEY + 1), -EAGAIN);
	gate_open(&gate);
	pool_settle(pool);
	ringpool_group_cancel(cancelled);
	extra.job.group = cancelled;
	require_eq(mark_submit(pool, &extra, 0, KEY + 1), -ECANCELED);
	marks_submit(pool, marks, 1, 0, KEY + 1);
	require_end(&marks[0].job, RINGPOOL_RAN, 0);
	finish();
	require_eq(ringpool_group_destroy(cancelled), 0);
}

TEST(a_reconfigure_keeps_each_key_in_order)
{
	const struct ringpool_options fewer = sized_options(RINGPOOL_TASK_CREW, 1, 0);
	struct ringpool_options more = sized_options(RINGPOOL_TASK_CREW, 64, 4096);

	more.tasks.core_workers = 4;
	start(2, 8);
	marks_submit(pool, marks, 8, 0, KEY);
	require_eq(ringpool_reconfigure(pool, &more), 0);
	marks_submit(pool, &marks[8], 8, 0, KEY);
	require_pending(&marks[8].job);
	require_eq(ringpool_reconfigure(pool, &fewer), 0);
	gate_open(&gate);
	require_in_order(marks, 16);
	finish();
}

/* ---- Early ends ---- */

TEST_EACH(a_task_behind_its_key_ends_early_by_itself, i, 3 * EARLY_ENDS)
{
	const enum early_end how = i / 3;
	const int before = i % 3;

	start(4, 8);
	marks_submit(pool, marks, before, 0, KEY);
	mark_prep(&extra, 0, KEY);
	early_end_prep(&extra.job, how);
	require_eq(ringpool_submit(pool, &extra.job, NULL), 0);
	marks_submit(pool, &marks[before], 2 - before, 0, KEY);
	end_early(pool, &extra.job, how);
	if (how == BY_SHUTDOWN_NOW) {
		require_end(&marks[0].job, RINGPOOL_CANCELLED, -ECANCELED);
		require_end(&marks[1].job, RINGPOOL_CANCELLED, -ECANCELED);
	} else {
		require_pending(&marks[0].job);
		gate_open(&gate);
		require_in_order(marks, 2);
	}
	finish();
}

TEST_EACH(a_queued_task_that_ends_early_passes_its_key_on, i, (CLASSES * EARLY_ENDS))
{
	const enum early_end how = i % EARLY_ENDS;

	start(1, 8);
	mark_prep(&extra, class_flag(i / EARLY_ENDS), KEY + 1);
	early_end_prep(&extra.job, how);
	require_eq(ringpool_submit(pool, &extra.job, NULL), 0);
	marks_submit(pool, marks, 2, 0, KEY + 1);
	end_early(pool, &extra.job, how);
	if (how == BY_SHUTDOWN_NOW) {
		require_end(&marks[1].job, RINGPOOL_CANCELLED, -ECANCELED);
	} else {
		AWAIT(task_stats(pool).behind_keys == 1);
		gate_open(&gate);
		require_in_order(marks, 2);
	}
	finish();
}

TEST(a_cancelled_group_takes_a_whole_key_with_it)
{
	struct ringpool_group *group = group_new();

	start(1, 16);
	for (int i = 0; i < LENGTH(marks); i++)
		marks[i].job.group = group;
	marks_submit(pool, marks, 8, 0, KEY);
	marks_submit(pool, &marks[8], 8, 0, KEY + 1);
	ringpool_group_cancel(group);
	require_eq(ringpool_group_wait(group, hang_ns()), 0);
	require_eq(task_stats(pool).cancelled, 16);
	finish();
	require_eq(ringpool_group_destroy(group), 0);
}

TEST(a_running_task_keeps_its_key_after_a_cancel)
{
	start(2, 8);
	marks_submit(pool, marks, 1, 0, KEY);
	require_eq(ringpool_cancel(&holder.job), 0);
	require_pending(&marks[0].job);
	finish();
}

TEST(a_task_that_ends_its_thread_passes_its_key_on)
{
	struct ringpool_job quitter = {.key = KEY};

	start(2, 8);
	ringpool_prep_task(&quitter, exit_task, NULL);
	require_eq(ringpool_submit(pool, &quitter, NULL), 0);
	marks_submit(pool, marks, 2, 0, KEY);
	gate_open(&gate);
	require_end(&quitter, RINGPOOL_RAN, -EOWNERDEAD);
	require_in_order(marks, 2);
	finish();
}

/* ---- Policies ---- */

static void *submit_extra(void *arg UNUSED)
{
	require_eq(ringpool_submit(pool, &extra.job, NULL), 0);
	return NULL;
}

static void saturate(enum ringpool_policy_kind policy, uint64_t block_timeout_ns)
{
	struct ringpool_options options = brief_policy_options(RINGPOOL_TASK_CREW, 1, 2, policy);

	options.tasks.policy.timeout_ns = block_timeout_ns;
	start_from(options);
	marks_submit(pool, marks, 2, 0, KEY);
}

/* Caller-runs then waits as the block policy does, timeout included. */
TEST_EACH(each_policy_keeps_the_order_of_a_busy_key, policy, RINGPOOL_CUSTOM)
{
	static const int errors[RINGPOOL_CUSTOM] = {[RINGPOOL_REJECT] = -EAGAIN,
						    [RINGPOOL_CALLER_RUNS] = -ETIMEDOUT,
						    [RINGPOOL_BLOCK] = -ETIMEDOUT,
						    [RINGPOOL_BACKOFF] = -EAGAIN,
						    [RINGPOOL_NEW_THREAD] = -EAGAIN};

	saturate(policy, RINGPOOL_MS(1));
	require_eq(mark_submit(pool, &marks[2], 0, KEY), errors[policy]);
	if (policy == RINGPOOL_DISCARD)
		require_end(&marks[2].job, RINGPOOL_DISCARDED, -ENOBUFS);
	if (policy == RINGPOOL_DISCARD_OLDEST)
		require_end(&marks[0].job, RINGPOOL_DISCARDED, -ENOBUFS);
	require(task_stats(pool).caller_ran == 0 && task_stats(pool).extra_workers == 0);
	require_eq(task_stats(pool).behind_keys, 2);
	gate_open(&gate);
	require_in_order(&marks[policy == RINGPOOL_DISCARD_OLDEST], 2);
	finish();
}

TEST_EACH(a_task_whose_key_is_free_runs_in_its_caller_or_a_new_thread, new_thread, 2)
{
	saturate(new_thread ? RINGPOOL_NEW_THREAD : RINGPOOL_CALLER_RUNS, 0);
	marks_submit(pool, &extra, 1, 0, KEY + 1);
	require_end(&extra.job, RINGPOOL_RAN, 0);
	require_eq(extra.thread == gettid(), !new_thread);
	finish();
}

TEST_EACH(a_caller_that_waits_for_room_joins_the_back_of_the_key, blocks, 2)
{
	saturate(blocks ? RINGPOOL_BLOCK : RINGPOOL_CALLER_RUNS, 0);
	mark_prep(&extra, 0, KEY);

	const pthread_t caller = thread_start(submit_extra, NULL);

	AWAIT(task_stats(pool).blocked == 1);
	end_early(pool, &marks[0].job, BY_CANCEL);
	thread_join(caller);
	require_pending(&extra.job);
	finish();
	require(extra.turn > marks[1].turn);
}

/* The submitter's thread may also end inside the task. */
TEST_EACH(a_task_that_runs_in_its_caller_holds_its_key, exits, 2)
{
	struct gate in_caller;

	saturate(RINGPOOL_CALLER_RUNS, 0);
	gate_init(&in_caller);
	extra.job.key = KEY + 1;
	ringpool_prep_task(&extra.job, exits ? exit_task : gate_task, &in_caller);

	const pthread_t caller = thread_start(submit_extra, NULL);

	AWAIT(in_caller.arrived == 1);
	gate_open(&gate);
	require_in_order(marks, 2);
	marks_submit(pool, marks, 1, 0, KEY + 1);
	require_pending(&marks[0].job);
	gate_open(&in_caller);
	thread_join(caller);
	require_end(&extra.job, RINGPOOL_RAN, exits ? -EOWNERDEAD : GATE_PASSED);
	require_in_order(marks, 1);
	finish();
}

static void submit_with_each_key(void *arg UNUSED)
{
	require_eq(mark_submit(pool, &extra, 0, KEY), -EAGAIN);
	require_eq(mark_submit(pool, &extra, 0, KEY + 1), 0);
	require_eq(extra.thread, gettid());
}

TEST_EACH(a_task_of_the_full_crew_is_refused_a_busy_key_and_runs_a_free_one, blocks, 2)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 2, 0);
	struct agent worker;

	options.tasks.policy.kind = blocks ? RINGPOOL_BLOCK : RINGPOOL_CALLER_RUNS;
	start_from(options);
	agent_start(&worker, pool);
	agent_call(&worker, submit_with_each_key, NULL);
	agent_stop(&worker);
	finish();
}

/* Each row gives the keys of three queued tasks, oldest first. KEY is that of the running task. */
TEST_EACH(discard_oldest_compares_tasks_behind_keys_with_the_others, row, 4)
{
	static const uint64_t keys[][3] = {
		{KEY, 0, KEY}, {0, KEY, 0}, {KEY + 1, 0, KEY + 1}, {KEY + 1, KEY, KEY + 1}};

	start_from(brief_policy_options(RINGPOOL_TASK_CREW, 1, 3, RINGPOOL_DISCARD_OLDEST));
	for (int i = 0; i < 3; i++)
		marks_submit(pool, &marks[i], 1, 0, keys[row][i]);
	for (int i = 0; i < 2; i++) {
		marks_submit(pool, &marks[3 + i], 1, 0, KEY);
		require_eq(ringpool_wait(&marks[i + 1].job, 0), -ETIMEDOUT);
		require_end(&marks[i].job, RINGPOOL_DISCARDED, -ENOBUFS);
	}
	gate_open(&gate);
	require_in_order(&marks[3], 2);
	finish();
}
