/* Classes: the order of starts, what discard-oldest takes, and that each is a job like any other.
 */
#include "marks.h"

enum {
	SHARE = 16,
	MANY = 100
};

static struct ringpool *pool;
static struct gate gate;
static struct mark holder, marks[CLASSES][MANY];

static void start_held(uint32_t queue, enum ringpool_policy_kind policy)
{
	struct ringpool_options options =
		brief_policy_options(RINGPOOL_TASK_CREW, 1, queue, policy);

	options.tasks.urgent_places = 0;
	pool = pool_from(options);
	gate_init(&gate);
	mark_hold(pool, &holder, 0, 0, &gate);
}

static void finish(void)
{
	gate_open(&gate);
	pool_finish(pool);
}

static void queue_class(void *arg)
{
	const enum task_class rank = (intptr_t)arg;

	marks_submit(pool, marks[rank], MANY, class_flag(rank), 0);
}

/* Checks the starts of a lower class between two turns, during which a higher one was waiting. */
static void require_its_share(const struct mark *lower, int from, int until)
{
	int count = 0, last = from;

	for (; lower[count].turn < until; last = lower[count++].turn) {
		require(lower[count].turn - last <= SHARE);
		require(count <= (until - from) / SHARE);
	}
	require(until - last <= SHARE);
}

TEST_EACH(a_higher_class_starts_first_and_each_lower_one_gets_one_start_in_16, own_threads, 2)
{
	start_held(2 * CLASSES * MANY, RINGPOOL_REJECT);
	for (intptr_t rank = BACKGROUND; rank >= URGENT; rank--) {
		struct agent host;

		agent_start(&host, NULL);
		if (own_threads)
			agent_call(&host, queue_class, (void *)rank);
		else
			queue_class((void *)rank);
		agent_stop(&host);
	}
	gate_open(&gate);
	for (int i = 0; i < CLASSES; i++)
		require_in_order(marks[i], MANY);
	require_its_share(marks[ORDINARY], holder.turn, marks[URGENT][MANY - 1].turn);
	require_its_share(marks[BACKGROUND], holder.turn, marks[ORDINARY][MANY - 1].turn);
	pool_finish(pool);
}

static void call_mark(void *mark)
{
	ringpool_task_fn *fn;

	require_eq(ringpool_get_task(&((struct mark *)mark)->job, &fn, NULL), 0);
	fn(mark);
}

TEST(tasks_from_execute_are_ordinary)
{
	start_held(2 * CLASSES * MANY, RINGPOOL_REJECT);
	queue_class((void *)BACKGROUND);
	for (int i = 0; i < MANY; i++) {
		mark_prep(&marks[ORDINARY][i], 0, 0);
		require_eq(ringpool_execute(pool, call_mark, &marks[ORDINARY][i]), 0);
	}
	queue_class((void *)URGENT);
	finish();
	require_its_share(marks[ORDINARY], holder.turn, marks[URGENT][MANY - 1].turn);
	require_its_share(marks[BACKGROUND], holder.turn, marks[ORDINARY][MANY - 1].turn);
}

TEST_EACH(a_late_task_of_a_higher_class_waits_for_the_running_one_and_not_the_rest, higher, 2)
{
	struct mark *running = &marks[higher + 1][5], *late = &marks[higher][0];
	struct gate second;

	start_held(4 * MANY, RINGPOOL_REJECT);
	gate_init(&second);
	running->gate = &second;
	queue_class((void *)(intptr_t)(higher + 1));
	gate_open(&gate);
	AWAIT(second.arrived == 1);
	marks_submit(pool, late, 1, class_flag(higher), 0);
	require_pending(&late->job);
	gate_open(&second);
	pool_finish(pool);
	require(late->turn <= running->turn + 2);
}

/* The queue holds three tasks, oldest first. A victim of -1 is the new task. */
static const struct {
	enum task_class queued[3], newcomer;
	int victim;
} evictions[] = {
	{{URGENT, ORDINARY, BACKGROUND}, URGENT, 2},
	{{URGENT, ORDINARY, BACKGROUND}, ORDINARY, 2},
	{{URGENT, ORDINARY, BACKGROUND}, BACKGROUND, 2},
	{{BACKGROUND, URGENT, ORDINARY}, ORDINARY, 0},
	{{URGENT, ORDINARY, ORDINARY}, URGENT, 1},
	{{URGENT, ORDINARY, ORDINARY}, ORDINARY, 1},
	{{URGENT, ORDINARY, ORDINARY}, BACKGROUND, -1},
	{{URGENT, URGENT, URGENT}, URGENT, 0},
	{{URGENT, URGENT, URGENT}, ORDINARY, -1},
	{{URGENT, URGENT, URGENT}, BACKGROUND, -1},
};

/* With a key, all three wait behind the task that holds the worker. */
TEST_EACH(discard_oldest_takes_from_the_lowest_class_and_never_a_higher, i, 2 * LENGTH(evictions))
{
	struct ringpool_options options =
		brief_policy_options(RINGPOOL_TASK_CREW, 1, 3, RINGPOOL_DISCARD_OLDEST);
	const int row = i / 2, victim = evictions[row].victim;
	const uint64_t key = i % 2;
	struct mark *queued = marks[0], newcomer = {0};

	options.tasks.urgent_places = 0;
	pool = pool_from(options);
	gate_init(&gate);
	mark_hold(pool, &holder, 0, key, &gate);
	for (int j = 0; j < 3; j++)
		marks_submit(pool, &queued[j], 1, class_flag(evictions[row].queued[j]), key);
	marks_submit(pool, &newcomer, 1, class_flag(evictions[row].newcomer), 0);
	require_end(victim < 0 ? &newcomer.job : &queued[victim].job, RINGPOOL_DISCARDED, -ENOBUFS);
	require_eq(task_stats(pool).discarded_oldest, victim >= 0);
	require(task_stats(pool).discarded == 1 && task_stats(pool).shed == 0);
	finish();
}

TEST_EACH(a_queued_task_of_each_class_can_end_early, i, (CLASSES * EARLY_ENDS))
{
	const enum task_class rank = i / EARLY_ENDS;
	const enum early_end how = i % EARLY_ENDS;
	struct mark *neighbours = marks[rank], target = {0};

	start_held(8, RINGPOOL_REJECT);
	marks_submit(pool, &neighbours[0], 1, class_flag(rank), 0);
	mark_prep(&target, class_flag(rank), 0);
	early_end_prep(&target.job, how);
	require_eq(ringpool_submit(pool, &target.job, NULL), 0);
	marks_submit(pool, &neighbours[1], 1, class_flag(rank), 0);
	end_early(pool, &target.job, how);

	const uint64_t left = how == BY_SHUTDOWN_NOW ? 0 : 2;

	AWAIT(task_stats(pool).queued == left);
	AWAIT(task_stats(pool).queued_urgent == (rank == URGENT ? left : 0));
	AWAIT(task_stats(pool).queued_background == (rank == BACKGROUND ? left : 0));
	gate_open(&gate);
	require_in_order(neighbours, (int)left);
	pool_finish(pool);
}

TEST_EACH(each_class_calls_back_at_its_home_or_inbox, rank, CLASSES)
{
	struct probe homed = {.job.flags = class_flag(rank)}, boxed = {.job = homed.job};

	pool = pool_from(homes_options(2));
	require_eq(ringpool_inbox_create(&boxed.job.inbox), 0);
	prep_quick(&homed.job, RINGPOOL_TASK_CREW);
	prep_quick(&boxed.job, RINGPOOL_TASK_CREW);
	require_eq(ringpool_submit_to(pool, 2, &homed.job, probe_done), 0);
	require_eq(ringpool_submit(pool, &boxed.job, probe_done), 0);
	pool_finish(pool);
	require(homed.calls == 1 && homed.home == 2 && boxed.calls == 0);
	require_eq(ringpool_inbox_drain(boxed.job.inbox, 2), 1);
	require_probe(&boxed, RINGPOOL_RAN, 0);
	require_eq(ringpool_inbox_destroy(boxed.job.inbox), 0);
}

TEST_EACH(each_class_starts_a_worker_when_there_is_none, i, (CLASSES * GROWTH_MODES))
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 2, 8);

	options.tasks.growth = i % GROWTH_MODES;
	options.tasks.core_workers = 0;
	options.tasks.idle_timeout_ns = RINGPOOL_MS(1);
	pool = pool_from(options);
	for (uint64_t key = 0; key < 2; key++) {
		AWAIT(task_stats(pool).workers == 0);
		marks_submit(pool, marks[0], 2, class_flag(i / GROWTH_MODES), key);
		require_end(&marks[0][0].job, RINGPOOL_RAN, 0);
		require_end(&marks[0][1].job, RINGPOOL_RAN, 0);
	}
	pool_finish(pool);
}

TEST_EACH(an_orderly_shutdown_refuses_each_class_and_finishes_what_is_queued, rank, CLASSES)
{
	struct mark late = {0};

	start_held(8, RINGPOOL_REJECT);
	marks_submit(pool, marks[rank], 4, class_flag(rank), 0);
	ringpool_shutdown(pool);
	require_eq(mark_submit(pool, &late, class_flag(rank), 0), -ESHUTDOWN);
	gate_open(&gate);
	require_eq(ringpool_await_termination(pool, hang_ns()), 0);
	require_in_order(marks[rank], 4);
	pool_finish(pool);
}

TEST_CREWS(a_job_cannot_be_both_urgent_and_background, crew)
{
	struct ringpool_job job = {.flags = RINGPOOL_URGENT | RINGPOOL_BACKGROUND};

	pool = pool_default();
	prep_quick(&job, crew);
	require_eq(ringpool_submit(pool, &job, NULL), -EINVAL);
	require_eq(ringpool_run(pool, &job), -EINVAL);
	require_eq(job.outcome, 0);
	pool_finish(pool);
}

static int64_t wait_for_room(void *flags)
{
	struct ringpool_job room = {.flags = (uintptr_t)flags};

	gate_pass(&gate);
	ringpool_prep_room(&room, RINGPOOL_TASK_CREW);
	return ringpool_run(pool, &room);
}

/* A scheduled task has no place to give back, whether it is the waiter or is far off. */
TEST_EACH(the_only_worker_cannot_wait_for_room_in_any_class, i, 2 * CLASSES)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 2);
	const uintptr_t flags = class_flag(i / 2);
	struct ringpool_job waiter = {0}, far_off = {0};

	options.tasks.urgent_places = 2;
	pool = pool_from(options);
	gate_init(&gate);
	ringpool_prep_scheduled(&far_off, empty_task, NULL, AN_HOUR, 0);
	require_eq(ringpool_submit(pool, &far_off, NULL), 0);
	if (i % 2)
		ringpool_prep_scheduled(&waiter, wait_for_room, (void *)flags, 0, 0);
	else
		ringpool_prep_task(&waiter, wait_for_room, (void *)flags);
	require_eq(ringpool_submit(pool, &waiter, NULL), 0);
	AWAIT(gate.arrived == 1);
	for (int j = 0; mark_submit(pool, &marks[0][j], flags, 0) == 0;)
		require(++j < MANY);
	gate_open(&gate);
	require_end(&waiter, RINGPOOL_RAN, -EDEADLK);
	end_early(pool, &far_off, BY_CANCEL);
	pool_finish(pool);
}
