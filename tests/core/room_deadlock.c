/* Promise 6 for room jobs: task workers that all wait for room in their own crew are told so. */
#include "harness.h"

/* Well beyond the 100 ms after which the pool reports a deadlock. */
#define LONG_ENOUGH RINGPOOL_MS(300)

static struct ringpool *pool;
static struct gate all_running;

enum way {
	BY_RUN,
	BY_WAIT,
	BY_GROUP,
	BY_GROUP_WITH_CALLBACK,
	WAYS
};

/* Returns the room job's result. */
static int64_t wait_for_room(void *arg)
{
	const enum way way = (intptr_t)arg;
	struct probe room = {0};

	gate_pass(&all_running);
	ringpool_prep_room(&room.job, RINGPOOL_TASK_CREW);
	if (way == BY_RUN)
		return ringpool_run(pool, &room.job);
	if (way == BY_WAIT) {
		require_eq(ringpool_submit(pool, &room.job, NULL), 0);
		require_eq(ringpool_wait(&room.job, RINGPOOL_FOREVER), 0);
		return room.job.result;
	}

	struct ringpool_group *group = room.job.group = group_new();

	require_eq(ringpool_submit(pool, &room.job, way == BY_GROUP ? NULL : probe_done), 0);
	require_eq(ringpool_group_wait(group, RINGPOOL_FOREVER), 0);
	require_eq(ringpool_group_destroy(group), 0);
	return room.job.result;
}

static void start_pool(uint32_t workers, uint32_t queue)
{
	pool = pool_from(sized_options(RINGPOOL_TASK_CREW, workers, queue));
	gate_init(&all_running);
}

static void start_task(struct ringpool_job *job, ringpool_task_fn *fn, intptr_t arg)
{
	const int arrived = all_running.arrived;

	ringpool_prep_task(job, fn, (void *)arg);
	require_eq(ringpool_submit(pool, job, NULL), 0);
	AWAIT(all_running.arrived > arrived);
}

TEST_EACH(the_only_worker_cannot_wait_for_its_own_place, way, WAYS)
{
	struct ringpool_job job = {0};

	start_pool(1, 0);
	start_task(&job, wait_for_room, way);
	gate_open(&all_running);
	require_end(&job, RINGPOOL_RAN, -EDEADLK);
	pool_finish(pool);
}

TEST(of_workers_that_all_wait_for_room_one_is_told_and_the_rest_get_it)
{
	struct ringpool_job waiters[WAYS] = {0}, queued[2] = {0};

	start_pool(WAYS, LENGTH(queued));
	for (int round = 0; round < 2; round++) {
		int told = 0;

		for (int way = 0; way < WAYS; way++)
			start_task(&waiters[way], wait_for_room, way);
		submit_gated(pool, RINGPOOL_TASK_CREW, &all_running, queued, LENGTH(queued));
		gate_open(&all_running);
		pool_settle(pool);
		for (int way = 0; way < WAYS; way++) {
			require(waiters[way].result == 0 || waiters[way].result == -EDEADLK);
			told += waiters[way].result == -EDEADLK;
		}
		require_eq(told, 1);
		gate_init(&all_running);
	}
	pool_finish(pool);
}

static struct ringpool_job child;

static int64_t wait_for_the_child(void *by_group)
{
	gate_pass(&all_running);
	if (by_group)
		return ringpool_group_wait(child.group, RINGPOOL_FOREVER);
	return ringpool_wait(&child, RINGPOOL_FOREVER);
}

/* The child has a worker of its own, or is queued and so runs inside its waiter. */
TEST_EACH(waiting_for_a_task_that_waits_for_room_is_waiting_for_room, i, 4)
{
	const bool by_group = i % 2, queued = i / 2;
	struct ringpool_job parent = {0};

	start_pool(queued ? 1 : 2, queued);
	child.group = group_new();
	start_task(&parent, wait_for_the_child, by_group);
	ringpool_prep_task(&child, wait_for_room, (void *)BY_RUN);
	require_eq(ringpool_submit(pool, &child, NULL), 0);
	AWAIT(queued || all_running.arrived == 2);
	gate_open(&all_running);
	require_end(&child, RINGPOOL_RAN, -EDEADLK);
	require_end(&parent, RINGPOOL_RAN, 0);
	pool_finish(pool);
	require_eq(ringpool_group_destroy(child.group), 0);
}

/* What a worker may be doing that ends without the others' help. */
enum business {
	BLOCKS,
	RUNS_IO,
	WAITS_FOR_IO,
	WAITS_FOR_A_GROUP_WITH_IO,
	WAITS_FOR_ANOTHER_POOL,
	WAITS_FOR_ROOM_IN_ANOTHER_POOL,
	WAITS_FOR_ROOM_WITH_A_TIMEOUT,
	WAITS_FOR_ROOM_WITH_A_TIME_LIMIT,
	BUSINESSES
};

static struct full_pool other;

static int64_t go_about_business(void *arg)
{
	struct ringpool_job job = {.group = group_new()};

	gate_pass(&all_running);
	prep_gated(&job, RINGPOOL_IO_CREW, &other.gate);
	switch ((enum business)(intptr_t)arg) {
	case RUNS_IO:
		require_eq(ringpool_run(pool, &job), GATE_PASSED);
		break;
	case WAITS_FOR_IO:
		require_eq(ringpool_submit(pool, &job, NULL), 0);
		require_eq(ringpool_wait(&job, RINGPOOL_FOREVER), 0);
		break;
	case WAITS_FOR_A_GROUP_WITH_IO:
		require_eq(ringpool_submit(pool, &job, NULL), 0);
		require_eq(ringpool_group_wait(job.group, RINGPOOL_FOREVER), 0);
		break;
	case WAITS_FOR_ANOTHER_POOL:
		require_eq(ringpool_wait(&other.running, RINGPOOL_FOREVER), 0);
		break;
	case WAITS_FOR_ROOM_IN_ANOTHER_POOL:
		ringpool_prep_room(&job, RINGPOOL_TASK_CREW);
		require_eq(ringpool_run(other.pool, &job), 0);
		break;
	case WAITS_FOR_ROOM_WITH_A_TIMEOUT:
		job.timeout_ns = LONG_ENOUGH;
		ringpool_prep_room(&job, RINGPOOL_TASK_CREW);
		require_eq(ringpool_run(pool, &job), -ETIMEDOUT);
		break;
	case WAITS_FOR_ROOM_WITH_A_TIME_LIMIT:
		ringpool_prep_room(&job, RINGPOOL_TASK_CREW);
		require_eq(ringpool_submit(pool, &job, NULL), 0);
		require_eq(ringpool_wait(&job, LONG_ENOUGH), -ETIMEDOUT);
		require_eq(ringpool_cancel(&job), 0);
		require_end(&job, RINGPOOL_CANCELLED, -ECANCELED);
		break;
	default:
		gate_pass(&other.gate);
	}
	return ringpool_group_destroy(job.group);
}

TEST_EACH(no_deadlock_is_reported_while_one_worker_can_still_finish, business, BUSINESSES)
{
	struct ringpool_job waiter = {0}, busy = {0};

	full_pool_start(&other, RINGPOOL_TASK_CREW, sized_options(RINGPOOL_TASK_CREW, 1, 0));
	start_pool(2, 0);
	start_task(&waiter, wait_for_room, business % WAYS);
	start_task(&busy, go_about_business, business);
	gate_open(&all_running);
	(void)ringpool_wait(&waiter, LONG_ENOUGH);
	gate_open(&other.gate);
	require_end(&waiter, RINGPOOL_RAN, 0);
	require_end(&busy, RINGPOOL_RAN, 0);
	pool_finish(pool);
	pool_finish(other.pool);
}

static void hold_the_home(struct ringpool_job *job, int64_t result UNUSED)
{
	gate_pass(job->data);
}

TEST(no_deadlock_is_reported_while_an_ended_task_awaits_its_callback)
{
	struct gate home_free;
	struct ringpool_job slow = {.data = &home_free}, waiter = {0};
	struct probe ended = {0};

	start_pool(1, 1);
	gate_init(&home_free);
	ringpool_prep_nop(&slow);
	require_eq(ringpool_submit_to(pool, 1, &slow, hold_the_home), 0);
	AWAIT(home_free.arrived == 1);
	prep_quick(&ended.job, RINGPOOL_TASK_CREW);
	require_eq(ringpool_submit_to(pool, 1, &ended.job, probe_done), 0);
	start_task(&waiter, wait_for_room, BY_RUN);
	gate_open(&all_running);
	(void)ringpool_wait(&waiter, LONG_ENOUGH);
	gate_open(&home_free);
	require_end(&waiter, RINGPOOL_RAN, 0);
	require_probe(&ended, RINGPOOL_RAN, 0);
	pool_finish(pool);
}

static void note_wait_for_room(void *result)
{
	*(int64_t *)result = wait_for_room((void *)BY_RUN);
}

TEST(a_deadlock_that_closes_late_is_reported_too)
{
	struct ringpool_job early = {0};
	struct agent late;
	int64_t late_result;

	start_pool(2, 0);
	agent_start(&late, pool);
	start_task(&early, wait_for_room, BY_RUN);
	gate_open(&all_running);
	require_eq(ringpool_wait(&early, LONG_ENOUGH), -ETIMEDOUT);
	agent_call(&late, note_wait_for_room, &late_result);
	agent_stop(&late);
	pool_settle(pool);
	require_eq(early.result + late_result, -EDEADLK);
	pool_finish(pool);
}
