/* Promise 6 for keys: a waiter runs what stands in its way, and a wait without end is refused. */
#include "marks.h"

#include <fcntl.h>
#include <stdio.h>

#define KEY UINT64_C(7)

static struct ringpool *pool;
static struct gate gate;
static struct mark marks[8];
static enum wait_way way;

static void start(uint32_t workers, enum wait_way chosen)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, workers, 16);

	options.tasks.background_workers = 1;
	pool = pool_from(options);
	gate_init(&gate);
	way = chosen;
}

static void submit_task(struct ringpool_job *job, uint64_t key, ringpool_task_fn *fn, uint64_t arg)
{
	job->key = key;
	ringpool_prep_task(job, fn, (void *)(uintptr_t)arg);
	require_eq(ringpool_submit(pool, job, NULL), 0);
}

static void require_result(uint64_t key, ringpool_task_fn *fn, uint64_t arg, int64_t result)
{
	struct ringpool_job job = {0};

	submit_task(&job, key, fn, arg);
	require_end(&job, RINGPOOL_RAN, result);
}

/* Submits a task with the key and waits for it. */
static int64_t use_key(void *key)
{
	struct mark child = {0};

	mark_prep(&child, 0, (uintptr_t)key);

	const int64_t result = submit_and_wait(pool, &child.job, way);

	require_eq(child.turn != 0, result == 0);
	return result;
}

static int64_t use_key_after_the_gate(void *key)
{
	gate_pass(&gate);
	return use_key(key);
}

/* ---- Waits that end ---- */

static int64_t wait_for_the_last_of_a_key(void *arg UNUSED)
{
	struct mark stranger = {0};

	marks_submit(pool, &stranger, 1, 0, KEY + 1);
	for (int i = 0; i < 6; i++)
		marks_submit(pool, &marks[i], 1, class_flag(i % CLASSES), KEY);
	require_eq(ringpool_wait(&marks[5].job, RINGPOOL_MS(2)), -ETIMEDOUT);
	require_eq(marks[0].turn, 0);
	mark_prep(&marks[6], 0, KEY);
	require_eq(submit_and_wait(pool, &marks[6].job, way), 0);
	require_in_order(marks, 7);
	end_early(pool, &stranger.job, BY_CANCEL);
	return 0;
}

TEST_EACH(the_only_worker_runs_the_earlier_tasks_of_the_key_and_no_others, chosen, WAIT_WAYS)
{
	start(1, chosen);
	require_result(0, wait_for_the_last_of_a_key, 0, 0);
	pool_finish(pool);
}

/* The key's task runs elsewhere, and its worker then takes a task that stays. */
TEST_EACH(a_waiter_takes_over_when_the_key_becomes_free, chosen, WAIT_WAYS)
{
	struct ringpool_job waiter = {0};
	struct mark holder = {0}, stayer = {.gate = &gate};
	struct gate key_free;

	start(2, chosen);
	gate_init(&key_free);
	mark_hold(pool, &holder, 0, KEY, &key_free);
	marks_submit(pool, marks, 3, 0, KEY);
	submit_task(&waiter, 0, use_key, KEY);
	AWAIT(task_stats(pool).behind_keys == 4);
	marks_submit(pool, &stayer, 1, RINGPOOL_URGENT, 0);
	require_eq(ringpool_wait(&waiter, chosen == IN_RUN ? PAST_DEADLOCK_CHECK : A_WHILE),
		   -ETIMEDOUT);
	gate_open(&key_free);
	require_end(&waiter, RINGPOOL_RAN, 0);
	require_in_order(marks, 3);
	gate_open(&gate);
	pool_finish(pool);
}

TEST_EACH(a_waiter_runs_an_earlier_task_that_the_cap_holds_back, chosen, WAIT_WAYS)
{
	struct mark capped = {0};

	start(4, chosen);
	mark_hold(pool, &capped, RINGPOOL_BACKGROUND, 0, &gate);
	marks_submit(pool, marks, 2, RINGPOOL_BACKGROUND, KEY);
	require_result(0, use_key, KEY, 0);
	require_in_order(marks, 2);
	gate_open(&gate);
	pool_finish(pool);
}

static int64_t wait_for_a_group_over_several_keys(void *arg UNUSED)
{
	struct ringpool_group *group = group_new();

	for (int i = 0; i < LENGTH(marks); i++) {
		marks[i].job.group = i >= 3 ? group : NULL;
		marks_submit(pool, &marks[i], 1, class_flag(i % CLASSES), KEY + i / 2 % 2);
	}
	require_eq(ringpool_group_wait(group, RINGPOOL_FOREVER), 0);
	require_eq(task_stats(pool).ran, LENGTH(marks));
	return ringpool_group_destroy(group);
}

TEST(a_group_wait_runs_the_earlier_tasks_of_each_key)
{
	start(1, IN_GROUP_WAIT);
	require_result(0, wait_for_a_group_over_several_keys, 0, 0);
	pool_finish(pool);
}

static int64_t wait_for_job(void *job)
{
	gate.arrived++;
	return ringpool_wait(job, RINGPOOL_FOREVER);
}

TEST_EACH(a_waiter_hears_when_its_task_ends_early_behind_the_key, how, EARLY_ENDS)
{
	struct ringpool_job waiter = {0};
	struct mark holder = {0};

	start(2, IN_WAIT);
	mark_hold(pool, &holder, 0, KEY, &gate);
	mark_prep(marks, 0, KEY);
	early_end_prep(&marks[0].job, how);
	require_eq(ringpool_submit(pool, &marks[0].job, NULL), 0);
	submit_task(&waiter, 0, wait_for_job, (uintptr_t)&marks[0].job);
	AWAIT(gate.arrived == 2);
	early_end_cause(pool, &marks[0].job, how);
	require_end(&waiter, RINGPOOL_RAN, 0);
	require_eq(marks[0].job.outcome, how == BY_TIMEOUT ? RINGPOOL_EXPIRED : RINGPOOL_CANCELLED);
	gate_open(&gate);
	pool_finish(pool);
	require(!marks[0].job.group || ringpool_group_destroy(marks[0].job.group) == 0);
}

static int64_t use_the_same_key_in(void *other)
{
	mark_prep(marks, 0, KEY);
	return submit_and_wait(other, &marks[0].job, way);
}

TEST_EACH(a_task_may_wait_for_its_own_key_in_another_pool, chosen, WAIT_WAYS)
{
	struct ringpool *other = pool_default();

	start(1, chosen);
	require_result(KEY, use_the_same_key_in, (uintptr_t)other, 0);
	pool_finish(other);
	pool_finish(pool);
}

enum {
	LEVELS = 4
};

static int level_runs[LEVELS + 1];

/* Keys are taken in rising order, as locks would be, so there is never a cycle. */
static int64_t descend(void *arg)
{
	const uintptr_t level = (uintptr_t)arg, next = level + 1 + level_runs[level] % 2;
	struct ringpool_job child = {.key = next, .flags = class_flag(level_runs[level] % CLASSES)};

	level_runs[level]++;
	if (next > LEVELS)
		return 0;
	ringpool_prep_task(&child, descend, (void *)next);
	return submit_and_wait(pool, &child, level_runs[level] % WAIT_WAYS);
}

TEST_EACH(tasks_that_take_keys_in_one_order_never_deadlock, i, 3)
{
	static struct ringpool_job jobs[1000];

	pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 1 << i, RINGPOOL_UNBOUNDED));
	for (int j = 0; j < LENGTH(jobs); j++)
		submit_task(&jobs[j], 1 + j % LEVELS, descend, 1 + j % LEVELS);
	for (int j = 0; j < LENGTH(jobs); j++)
		require_end(&jobs[j], RINGPOOL_RAN, 0);
	pool_finish(pool);
}

static int64_t run_quitter_on_the_way(void *quitter)
{
	submit_task(quitter, KEY, exit_task, 0);
	marks_submit(pool, marks, 1, 0, KEY);
	return ringpool_wait(&marks[0].job, RINGPOOL_FOREVER);
}

TEST(a_thread_that_ends_inside_a_waiter_frees_the_keys_of_both_tasks)
{
	struct ringpool_job quitter = {0};

	start(1, IN_WAIT);
	require_result(KEY + 1, run_quitter_on_the_way, (uintptr_t)&quitter, -EOWNERDEAD);
	require_end(&quitter, RINGPOOL_RAN, -EOWNERDEAD);
	require_in_order(marks, 1);
	require_result(KEY + 1, use_key, KEY, 0);
	pool_finish(pool);
}

/* ---- Waits that cannot end ---- */

static int64_t use_own_key(void *arg UNUSED)
{
	struct ringpool_group *group = marks[0].job.group = group_new();

	mark_prep(marks, 0, KEY);
	require_eq(ringpool_run(pool, &marks[0].job), -EDEADLK);
	require(marks[0].job.outcome == 0 && task_stats(pool).behind_keys == 0);

	require_eq(ringpool_submit(pool, &marks[0].job, NULL), 0);
	require_eq(ringpool_wait(&marks[0].job, RINGPOOL_FOREVER), -EDEADLK);
	require_eq(ringpool_group_wait(group, RINGPOOL_FOREVER), -EDEADLK);
	require_eq(ringpool_wait(&marks[0].job, 0), -ETIMEDOUT);
	require_eq(ringpool_cancel(&marks[0].job), 0);
	require_eq(ringpool_wait(&marks[0].job, RINGPOOL_FOREVER), 0);
	require_eq(ringpool_group_wait(group, RINGPOOL_FOREVER), 0);

	marks_submit(pool, &marks[1], 1, 0, KEY);
	return ringpool_group_destroy(group);
}

static int64_t use_own_key_in_a_child(void *key)
{
	struct ringpool_job child = {.key = (uintptr_t)key};

	ringpool_prep_task(&child, use_own_key, NULL);
	return ringpool_run(pool, &child);
}

TEST_EACH(a_task_cannot_wait_for_a_key_that_is_held_on_its_own_stack, i, 4)
{
	start(i == 0 ? 4 : 1, IN_RUN);
	require_result(KEY, i < 2 ? use_own_key : use_own_key_in_a_child, i == 3 ? KEY + 1 : 0, 0);
	require_in_order(&marks[1], 1);
	pool_finish(pool);
}

static int64_t run_an_earlier_task_that_needs_this_key(void *earlier)
{
	submit_task(earlier, KEY + 1, use_key, KEY);
	return use_key((void *)(KEY + 1));
}

TEST_EACH(an_earlier_task_that_runs_in_a_waiter_cannot_have_the_waiters_key, chosen, WAIT_WAYS)
{
	struct ringpool_job earlier = {0};

	start(1, chosen);
	require_result(KEY, run_an_earlier_task_that_needs_this_key, (uintptr_t)&earlier, 0);
	require_end(&earlier, RINGPOOL_RAN, -EDEADLK);
	pool_finish(pool);
}

/* Each has its own worker and key, and waits for the key of the next. */
static void form_ring(struct ringpool_job *jobs, int count)
{
	for (int i = 0; i < count; i++)
		submit_task(&jobs[i], KEY + i, use_key_after_the_gate, KEY + (i + 1) % count);
	AWAIT(gate.arrived == count);
}

/* The others go on once one has given up. */
TEST_EACH(a_cycle_of_keys_is_broken, i, 2 * WAIT_WAYS)
{
	const int count = i % 2 ? 5 : 2;
	struct ringpool_job jobs[5] = {0};
	int told = 0;

	start(count + i % 2, i / 2);
	form_ring(jobs, count);
	gate_open(&gate);
	pool_settle(pool);
	for (int j = 0; j < count; j++) {
		require(jobs[j].result == 0 || jobs[j].result == -EDEADLK);
		told += jobs[j].result == -EDEADLK;
	}
	require(told >= 1);
	require_eq(task_stats(pool).cancelled, told);
	pool_finish(pool);
}

static enum wait_way parents_way;

/* Has `depth` generations of children without keys, each on its own worker. The last needs KEY. */
static int64_t beget(void *depth)
{
	if (!depth)
		return use_key_after_the_gate((void *)KEY);

	struct ringpool_group *group = group_new();
	struct ringpool_job child = {.group = group};

	submit_task(&child, 0, beget, (uintptr_t)depth - 1);
	gate_pass(&gate);
	if (parents_way == IN_GROUP_WAIT)
		require_eq(ringpool_group_wait(group, RINGPOOL_FOREVER), 0);
	require_eq(ringpool_wait(&child, RINGPOOL_FOREVER), 0);
	AWAIT(ringpool_group_destroy(group) == 0);
	return child.result;
}

TEST_EACH(a_cycle_through_children_on_other_workers_is_broken, i, 2 * WAIT_WAYS)
{
	const int depth = i < WAIT_WAYS ? 1 : 3;
	struct ringpool_job parent = {0};

	start(5, i % WAIT_WAYS);
	parents_way = i % 2 ? IN_GROUP_WAIT : IN_WAIT;
	submit_task(&parent, KEY, beget, depth);
	AWAIT(gate.arrived == depth + 1);
	gate_open(&gate);
	require_end(&parent, RINGPOOL_RAN, -EDEADLK);
	pool_finish(pool);
}

static struct gate late;

static int64_t wait_late_for(void *job)
{
	gate_pass(&late);
	return ringpool_wait(job, RINGPOOL_FOREVER);
}

TEST(a_cycle_that_closes_late_is_broken_too)
{
	struct ringpool_job holder = {0}, early = {0};

	start(2, IN_RUN);
	gate_init(&late);
	submit_task(&holder, KEY, wait_late_for, (uintptr_t)&early);
	AWAIT(late.arrived == 1);
	submit_task(&early, 0, use_key, KEY);
	AWAIT(task_stats(pool).behind_keys == 1);
	require_eq(ringpool_wait(&holder, PAST_DEADLOCK_CHECK), -ETIMEDOUT);
	gate_open(&late);
	require_end(&holder, RINGPOOL_RAN, 0);
	require_eq(early.result, -EDEADLK);
	pool_finish(pool);
}

/* One of the two runs on the thread that submitted it. */
TEST(a_cycle_through_a_task_that_runs_in_its_submitter_is_broken)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 2);
	struct submitter host = {.job.key = KEY + 1};
	struct ringpool_job job = {0};

	options.tasks.policy.kind = RINGPOOL_CALLER_RUNS;
	pool = pool_from(options);
	gate_init(&gate);
	submit_task(&job, KEY, use_key_after_the_gate, KEY + 1);
	AWAIT(gate.arrived == 1);
	marks_submit(pool, marks, 2, 0, 0);
	ringpool_prep_task(&host.job, use_key_after_the_gate, (void *)KEY);
	submitter_start(&host, pool);
	AWAIT(gate.arrived == 2);
	end_early(pool, &marks[0].job, BY_CANCEL);
	end_early(pool, &marks[1].job, BY_CANCEL);
	gate_open(&gate);
	require_eq(submitter_join(&host), 0);
	pool_finish(pool);
	require(job.result == -EDEADLK || host.job.result == -EDEADLK);
}

/* ---- Waits that only look endless ---- */

TEST(a_chain_of_keys_whose_last_task_can_finish_is_left_alone)
{
	struct ringpool_job chain[WAIT_WAYS] = {0};
	struct mark last = {0};

	start(LENGTH(chain) + 1, IN_WAIT);
	gate_init(&late);
	mark_hold(pool, &last, 0, KEY + LENGTH(chain), &late);
	for (int i = 0; i < LENGTH(chain); i++)
		submit_task(&chain[i], KEY + i, use_key_after_the_gate, KEY + i + 1);
	AWAIT(gate.arrived == LENGTH(chain));
	gate_open(&gate);
	require_eq(ringpool_wait(&chain[0], PAST_DEADLOCK_CHECK), -ETIMEDOUT);
	gate_open(&late);
	for (int i = 0; i < LENGTH(chain); i++)
		require_end(&chain[i], RINGPOOL_RAN, 0);
	pool_finish(pool);
}

static int64_t use_key_with_a_time_limit(void *key)
{
	gate_pass(&gate);
	marks_submit(pool, marks, 1, 0, (uintptr_t)key);
	return ringpool_wait(&marks[0].job, PAST_DEADLOCK_CHECK);
}

TEST(a_cycle_with_a_time_limit_in_it_is_left_alone)
{
	struct ringpool_job patient = {0}, hasty = {0};

	start(2, IN_RUN);
	submit_task(&patient, KEY, use_key_after_the_gate, KEY + 1);
	submit_task(&hasty, KEY + 1, use_key_with_a_time_limit, KEY);
	AWAIT(gate.arrived == 2);
	gate_open(&gate);
	require_end(&hasty, RINGPOOL_RAN, -ETIMEDOUT);
	require_end(&patient, RINGPOOL_RAN, 0);
	pool_finish(pool);
}

/* ---- Room ---- */

static int64_t wait_for_room(void *arg UNUSED)
{
	struct ringpool_job room = {0};

	gate_pass(&gate);
	ringpool_prep_room(&room, RINGPOOL_TASK_CREW);
	return submit_and_wait(pool, &room, way);
}

/* The crew is full of tasks behind its key, so the other workers have nothing to do. */
TEST_EACH(a_task_cannot_wait_for_room_that_only_its_key_can_make, i, 2 * WAIT_WAYS)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 3, 2);
	struct ringpool_job waiter = {0};

	options.tasks.core_workers = i % 2 ? 3 : 1;
	pool = pool_from(options);
	gate_init(&gate);
	way = i / 2;
	submit_task(&waiter, KEY, wait_for_room, 0);
	marks_submit(pool, marks, 4, 0, KEY);
	gate_open(&gate);
	require_end(&waiter, RINGPOOL_RAN, -EDEADLK);
	require_in_order(marks, 4);
	pool_finish(pool);
}

TEST(waiting_for_the_key_of_a_task_that_waits_for_room_is_waiting_for_room)
{
	struct ringpool_job holder = {0}, waiter = {0};

	pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 2, 1));
	gate_init(&gate);
	submit_task(&holder, KEY, wait_for_room, 0);
	AWAIT(gate.arrived == 1);
	submit_task(&waiter, 0, use_key, KEY);
	AWAIT(task_stats(pool).behind_keys == 1);
	gate_open(&gate);
	require_end(&holder, RINGPOOL_RAN, -EDEADLK);
	require_end(&waiter, RINGPOOL_RAN, 0);
	pool_finish(pool);
}

TEST(a_task_may_wait_for_room_that_another_key_can_make)
{
	struct ringpool_job waiter = {0};
	struct mark holder = {0};

	pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 3, 1));
	gate_init(&gate);
	gate_init(&late);
	mark_hold(pool, &holder, 0, KEY + 1, &late);
	submit_task(&waiter, KEY, wait_for_room, 0);
	marks_submit(pool, marks, 2, 0, KEY);
	gate_open(&gate);
	require_eq(ringpool_wait(&waiter, PAST_DEADLOCK_CHECK), -ETIMEDOUT);
	gate_open(&late);
	require_end(&waiter, RINGPOOL_RAN, 0);
	pool_finish(pool);
}

TEST(a_cycle_is_broken_though_one_wait_began_before_the_first_key)
{
	struct ringpool_job last = {0}, middle = {0}, holder = {0};

	start(3, IN_RUN);
	gate_init(&late);
	gate_open(&late);
	submit_task(&last, 0, use_key_after_the_gate, KEY);
	AWAIT(gate.arrived == 1);
	submit_task(&middle, 0, wait_late_for, (uintptr_t)&last);
	AWAIT(late.arrived == 1);
	require_pending(&middle);
	submit_task(&holder, KEY, wait_late_for, (uintptr_t)&middle);
	AWAIT(late.arrived == 2);
	gate_open(&gate);
	require_end(&last, RINGPOOL_RAN, -EDEADLK);
	pool_finish(pool);
}

/* ---- A cycle through a task that was asked to stop ---- */

static struct {
	struct ringpool *pool;
	struct ringpool_job child;
	struct gate gate;
	_Atomic pid_t parent_thread;
} stopped;

static int64_t wait_for_parents_key(void *arg UNUSED)
{
	struct ringpool_job keyed = {.key = 1};

	gate_pass(&stopped.gate);
	ringpool_prep_task(&keyed, empty_task, NULL);
	return ringpool_run(stopped.pool, &keyed);
}

static int64_t wait_for_running_child(void *arg UNUSED)
{
	ringpool_prep_task(&stopped.child, wait_for_parents_key, NULL);
	require_eq(ringpool_submit(stopped.pool, &stopped.child, NULL), 0);
	AWAIT(stopped.gate.arrived);
	stopped.parent_thread = gettid();
	require_eq(ringpool_wait(&stopped.child, RINGPOOL_FOREVER), 0);
	return stopped.child.result;
}

static bool is_asleep(pid_t thread)
{
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/self/task/%d/stat", (int)thread);

	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	const bool sleeps = strstr(file_text(fd), ") S ");

	close(fd);
	return sleeps;
}

/* The cancel changes the word that the parent sleeps on, and does not wake it. */
TEST(a_cycle_is_found_after_a_running_task_in_it_was_cancelled)
{
	struct ringpool_job parent = {.key = 1};

	stopped.pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 2, 8));
	gate_init(&stopped.gate);
	ringpool_prep_task(&parent, wait_for_running_child, NULL);
	require_eq(ringpool_submit(stopped.pool, &parent, NULL), 0);
	AWAIT(stopped.parent_thread && is_asleep(stopped.parent_thread));
	ringpool_cancel(&stopped.child);
	gate_open(&stopped.gate);
	require_end(&parent, RINGPOOL_RAN, -EDEADLK);
	pool_finish(stopped.pool);
}
