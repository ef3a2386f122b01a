/* A key whose tasks follow one another without a pause: none is lost, and others get their turn. */
#include "marks.h"

#define KEY UINT64_C(7)

static struct ringpool *pool;
static struct gate gate;
static struct mark holder, marks[8];

static void start_from(struct ringpool_options options)
{
	pool = pool_from(options);
	gate_init(&gate);
}

static atomic_bool stopping;
static atomic_int runs;

static void submit_again(struct ringpool_job *job, int64_t result)
{
	require_eq(result, 0);
	if (!stopping)
		require_eq(ringpool_submit(pool, job, submit_again), 0);
}

TEST_EACH(an_endless_key_does_not_keep_the_only_worker_to_itself, rank, CLASSES)
{
	static struct ringpool_job chain[200];
	struct ringpool_job scheduled = {0};
	atomic_int others = 0;

	start_from(sized_options(RINGPOOL_TASK_CREW, 1, RINGPOOL_UNBOUNDED));
	for (int i = 0; i < LENGTH(chain); i++) {
		chain[i].key = KEY;
		chain[i].flags = class_flag(rank);
		ringpool_prep_task(&chain[i], count_task, &runs);
		submit_again(&chain[i], 0);
	}
	for (int i = 0; i < 2 * CLASSES; i++) {
		marks_submit(pool, marks, 1, class_flag(i / 2), i % 2 ? KEY + 1 : 0);
		require_in_order(marks, 1);
	}
	require_eq(ringpool_execute(pool, count_call, &others), 0);
	ringpool_prep_scheduled(&scheduled, count_task, &others, 1, 0);
	require_eq(ringpool_submit(pool, &scheduled, NULL), 0);
	AWAIT(others == 2);
	stopping = true;
	pool_finish(pool);
}

static int64_t count_alone(void *plain_counter)
{
	++*(int *)plain_counter;
	return 0;
}

/* Each comes at about the time when the key runs out of tasks, and some leave again. */
TEST_EACH(a_task_that_joins_a_key_as_it_drains_is_never_left_behind, cancels, 2)
{
	struct ringpool_job jobs[4] = {0};
	uint32_t random = 1;
	int counted = 0;

	start_from(sized_options(RINGPOOL_TASK_CREW, 2, 8));
	for (int round = 0; round < 2000; round++) {
		for (int i = 0; i < LENGTH(jobs); i++) {
			jobs[i].key = KEY;
			ringpool_prep_task(&jobs[i], count_alone, &counted);
			require_eq(ringpool_submit(pool, &jobs[i], NULL), 0);
			spin_ns(next_random(&random) % 2000);
			if (cancels && next_random(&random) % 2)
				ringpool_cancel(&jobs[next_random(&random) % (i + 1)]);
		}
		for (int i = 0; i < LENGTH(jobs); i++)
			require_eq(ringpool_wait(&jobs[i], hang_ns()), 0);
	}
	pool_settle(pool);
	require_eq(counted, task_stats(pool).ran);
	require_eq(task_stats(pool).behind_keys, 0);
	pool_finish(pool);
}

enum exit_place {
	IN_THE_TASK,
	IN_THE_HOOK_BEFORE,
	IN_THE_HOOK_AFTER,
	EXIT_PLACES
};

static enum exit_place exit_place;
static struct ringpool_job quitter;
static atomic_int hooks_before;

static void exit_if_it_is_the_place(const struct ringpool_job *job, enum exit_place place)
{
	static atomic_bool has_exited;

	if (job == &quitter && place == exit_place && !atomic_exchange(&has_exited, true))
		pthread_exit(NULL);
}

static void before_task(const struct ringpool_job *job, void *arg UNUSED)
{
	hooks_before++;
	exit_if_it_is_the_place(job, IN_THE_HOOK_BEFORE);
}

static void after_task(const struct ringpool_job *job, int64_t result UNUSED, void *arg UNUSED)
{
	exit_if_it_is_the_place(job, IN_THE_HOOK_AFTER);
}

static int64_t quit(void *arg UNUSED)
{
	exit_if_it_is_the_place(&quitter, IN_THE_TASK);
	return 0;
}

TEST_EACH(a_worker_that_ends_in_the_middle_of_a_key_takes_no_task_with_it, i, 2 * EXIT_PLACES)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, i % 2 ? 4 : 1, 16);

	exit_place = i / 2;
	options.before_task = before_task;
	options.after_task = after_task;
	start_from(options);
	mark_hold(pool, &holder, 0, KEY, &gate);
	marks_submit(pool, marks, 4, 0, KEY);
	quitter.key = KEY;
	ringpool_prep_task(&quitter, quit, NULL);
	require_eq(ringpool_submit(pool, &quitter, NULL), 0);
	marks_submit(pool, &marks[4], 4, 0, KEY);
	gate_open(&gate);
	require_in_order(marks, LENGTH(marks));
	require_end(&quitter, RINGPOOL_RAN, -EOWNERDEAD);
	require_eq(hooks_before, LENGTH(marks) + 2);
	pool_finish(pool);
}

/* The key runs on a worker above a lowered maximum, or on one from the new-thread policy. */
TEST_EACH(a_worker_that_is_to_retire_leaves_no_task_of_its_key_behind, is_extra, 2)
{
	const struct ringpool_options one = sized_options(RINGPOOL_TASK_CREW, 1, 16);
	struct mark first = {0};
	struct gate first_free;

	start_from(
		brief_policy_options(RINGPOOL_TASK_CREW, is_extra ? 1 : 2, 0, RINGPOOL_NEW_THREAD));
	gate_init(&first_free);
	mark_hold(pool, &first, 0, 0, &first_free);
	mark_hold(pool, &holder, 0, KEY, &gate);
	require_eq(ringpool_reconfigure(pool, &one), 0);
	marks_submit(pool, marks, LENGTH(marks), 0, KEY);
	gate_open(&gate);
	require_end(&holder.job, RINGPOOL_RAN, 0);
	gate_open(&first_free);
	require_in_order(marks, LENGTH(marks));
	AWAIT(task_stats(pool).workers == 1);
	pool_finish(pool);
}

static int64_t end_the_next(void *how)
{
	gate_pass(&gate);
	early_end_cause(pool, &marks[0].job, (intptr_t)how);
	return 0;
}

/* Nothing else has had time to take it out of the queue. */
TEST_EACH(a_task_that_the_one_before_it_has_just_stopped_does_not_run, i, EARLY_ENDS - 1)
{
	const enum early_end how = i + (i >= BY_TIMEOUT);
	struct ringpool_job first = {.key = KEY};

	start_from(sized_options(RINGPOOL_TASK_CREW, 1, 8));
	mark_prep(marks, 0, KEY);
	early_end_prep(&marks[0].job, how);
	ringpool_prep_task(&first, end_the_next, (void *)(intptr_t)how);
	require_eq(ringpool_submit(pool, &first, NULL), 0);
	require_eq(ringpool_submit(pool, &marks[0].job, NULL), 0);
	marks_submit(pool, &marks[1], 1, 0, KEY);
	gate_open(&gate);
	require_end(&marks[0].job, RINGPOOL_CANCELLED, -ECANCELED);
	pool_finish(pool);
	require_eq(marks[1].turn != 0, how != BY_SHUTDOWN_NOW);
	require(!marks[0].job.group || ringpool_group_destroy(marks[0].job.group) == 0);
}
