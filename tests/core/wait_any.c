/* ringpool_wait_any(), and many waiters for one future. */
#include "callers.h"

#define FOREVER RINGPOOL_FOREVER

/* More entries than need no allocation. */
#define MANY 40

static struct ringpool *pool;
static struct ringpool_job jobs[MANY], *entries[MANY];
static struct caller caller;

/* Submits futures that only a cancel ends. */
static void submit_sleeps(struct ringpool *to, int first, int count)
{
	for (int i = first; i < first + count; i++) {
		entries[i] = &jobs[i];
		ringpool_prep_sleep(&jobs[i], AN_HOUR);
		require_eq(ringpool_submit_to(to, 1, &jobs[i], NULL), 0);
	}
}

static void end_sleep(int i)
{
	require_eq(ringpool_cancel(&jobs[i]), 0);
	require_end(&jobs[i], RINGPOOL_CANCELLED, -ECANCELED);
}

static void cancel_all(void)
{
	for (int i = 0; i < MANY; i++)
		if (ringpool_cancel(&jobs[i]) == 0)
			require_eq(ringpool_wait(&jobs[i], hang_ns()), 0);
}

static int64_t wait_for_entries(void *count)
{
	return ringpool_wait_any(entries, (unsigned)(intptr_t)count, FOREVER);
}

TEST_EACH(the_first_to_complete_wakes_the_waiter_and_the_others_stay_live, sort, CALLER_SORTS)
{
	const intptr_t counts[] = {1, 2, 8, 9, MANY};

	pool = pool_from(homes_options(1));
	for (int i = 0; i < 2 * LENGTH(counts); i++) {
		const intptr_t count = counts[i / 2], first = i % 2 ? count - 1 : 0;

		submit_sleeps(pool, 0, count);
		caller_start_waiting(&caller, pool, sort, wait_for_entries, (void *)count);
		require(!caller.returned);
		require_eq(ringpool_cancel(&jobs[first]), 0);
		require_eq(caller_join(&caller), first);
		for (int other = 0; other < count; other++)
			require_eq(ringpool_wait(&jobs[other], 0), other == first ? 0 : -ETIMEDOUT);
		cancel_all();
	}
	pool_finish(pool);
}

TEST_CALLERS(it_gives_the_lowest_index_and_passes_over_null, own, CALLER_SORTS)
{
	const int ended[] = {3, 4, 17, MANY - 1};

	submit_sleeps(own, 0, MANY);
	for (int i = LENGTH(ended) - 1; i >= 0; i--)
		end_sleep(ended[i]);
	entries[0] = NULL;
	entries[1] = entries[2];
	for (int i = 0; i < LENGTH(ended); i++) {
		require_eq(ringpool_wait_any(entries, MANY, FOREVER), ended[i]);
		require_eq(ringpool_wait_any(entries, MANY, 0), ended[i]);
		entries[ended[i]] = NULL;
	}
	require_eq(ringpool_wait_any(entries, MANY, 0), -ETIMEDOUT);
	cancel_all();
}

TEST_CALLERS(a_timeout_leaves_every_job_live, own, CALLER_SORTS)
{
	const uint64_t began = now_ns();

	submit_sleeps(own, 0, MANY);
	require_eq(ringpool_wait_any(entries, 2, RINGPOOL_MS(1)), -ETIMEDOUT);
	require_eq(ringpool_wait_any(entries, MANY, RINGPOOL_MS(1)), -ETIMEDOUT);
	require_eq(ringpool_wait(entries[0], RINGPOOL_MS(1)), -ETIMEDOUT);
	require(now_ns() - began >= RINGPOOL_MS(3));
	for (int i = 0; i < MANY; i++)
		end_sleep(i);
}

TEST_CALLERS(a_job_may_be_named_twice, own, CALLER_SORTS)
{
	struct ringpool_job job = {0};
	struct ringpool_job *const twice[] = {NULL, &job, &job};

	ringpool_prep_sleep(&job, RINGPOOL_MS(1));
	require_eq(ringpool_submit(own, &job, NULL), 0);
	require_eq(ringpool_wait_any(twice, LENGTH(twice), FOREVER), 1);
}

TEST_CALLERS(it_needs_a_job_and_only_futures, own, CALLER_SORTS)
{
	static struct probe probe;

	require_eq(ringpool_wait_any(NULL, 0, FOREVER), -EINVAL);
	require_eq(ringpool_wait_any(NULL, 1, FOREVER), -EINVAL);
	require_eq(ringpool_wait_any(entries, MANY, FOREVER), -EINVAL);
	submit_sleeps(own, 0, 1);
	require_eq(ringpool_wait_any(entries, 0, FOREVER), -EINVAL);

	entries[1] = &probe.job;
	ringpool_prep_sleep(&probe.job, AN_HOUR);
	require_eq(ringpool_wait_any(entries, 2, FOREVER), -EINVAL);
	require_eq(ringpool_submit(own, &probe.job, probe_done), 0);
	require_eq(ringpool_wait_any(entries, 2, FOREVER), -EINVAL);
	require_eq(ringpool_cancel(&probe.job), 0);
	end_sleep(0);
}

static void wait_without_waiting(struct ringpool *own UNUSED)
{
	require_eq(ringpool_wait_any(entries, 3, FOREVER), 2);
	require_eq(ringpool_wait_any(entries, 2, FOREVER), -EDEADLK);
	require_eq(ringpool_wait_any(entries, 2, 1), ringpool_wait(entries[0], 1));
	require_eq(ringpool_wait_any(entries, 2, 0), ringpool_wait(entries[0], 0));
}

TEST(in_a_plain_callback_it_fails_only_if_it_would_wait)
{
	pool = pool_default();
	submit_sleeps(pool, 0, 3);
	end_sleep(2);
	in_callback(pool, 1, wait_without_waiting);
	cancel_all();
	pool_finish(pool);
}

TEST_EACH(the_futures_may_be_of_several_pools_which_then_go, sort, CALLER_SORTS)
{
	struct ringpool *pools[3];

	pool = pool_from(homes_options(1));
	for (int i = 0; i < LENGTH(pools); i++) {
		pools[i] = pool_from(homes_options(1));
		submit_sleeps(pools[i], i, 1);
	}
	for (int i = LENGTH(pools) - 1; i >= 0; i--) {
		caller_start_waiting(&caller, pool, sort, wait_for_entries, (void *)3);
		require_eq(ringpool_destroy(pools[i], 0), -ETIMEDOUT);
		require_eq(caller_join(&caller), i);
		entries[i] = NULL;
	}
	pool_finish(pool);
}

/* ---- In a task ---- */

static int64_t tell_time(void *arg UNUSED)
{
	return (int64_t)now_ns();
}

static void wait_for_a_queued_task(struct ringpool *own)
{
	const uint64_t began = now_ns();

	submit_sleeps(own, 0, 1);
	entries[1] = &jobs[1];
	ringpool_prep_task(&jobs[1], tell_time, NULL);
	require_eq(ringpool_submit(own, &jobs[1], NULL), 0);
	require_eq(ringpool_wait_any(entries, 2, FOREVER), 1);
	require((uint64_t)jobs[1].result - began >= RINGPOOL_MS(100));
	end_sleep(0);
}

TEST(the_only_worker_runs_a_queued_task_after_a_while_if_io_may_come_first)
{
	pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 1, 8));
	in_task(pool, wait_for_a_queued_task);
	pool_finish(pool);
}

static void submit_two_tasks(struct ringpool *own)
{
	for (int i = 0; i < 2; i++) {
		entries[i] = &jobs[i];
		prep_quick(&jobs[i], RINGPOOL_TASK_CREW);
		require_eq(ringpool_submit(own, &jobs[i], NULL), 0);
	}
}

/* At 100 ms each, these would pass the limit for a hang. */
static void wait_for_many_pairs_of_tasks(struct ringpool *own)
{
	for (int round = 0; round < 500; round++) {
		submit_two_tasks(own);

		const int first = ringpool_wait_any(entries, 2, FOREVER);

		require(first == 0 || first == 1);
		entries[first] = NULL;
		require_eq(ringpool_wait_any(entries, 2, FOREVER), 1 - first);
	}
}

TEST(the_only_worker_runs_one_at_once_if_all_are_tasks)
{
	pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 1, 8));
	in_task(pool, wait_for_many_pairs_of_tasks);
	pool_finish(pool);
}

static void time_out_on_queued_tasks(struct ringpool *own)
{
	submit_two_tasks(own);
	require_eq(ringpool_wait_any(entries, 2, RINGPOOL_MS(120)), -ETIMEDOUT);
}

TEST(with_a_time_limit_the_only_worker_runs_nothing)
{
	pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 1, 8));
	in_task(pool, time_out_on_queued_tasks);
	require_end(&jobs[1], RINGPOOL_RAN, 0);
	pool_finish(pool);
}

static int64_t wait_behind_own_key(void *arg UNUSED)
{
	entries[0] = &jobs[0];
	jobs[0].key = caller.job.key;
	prep_quick(&jobs[0], RINGPOOL_TASK_CREW);
	require_eq(ringpool_submit(pool, &jobs[0], NULL), 0);
	return ringpool_wait_any(entries, 1, FOREVER);
}

TEST(a_task_cannot_wait_for_one_that_needs_its_key)
{
	pool = pool_default();
	caller.job.key = 7;
	caller_start(&caller, pool, TASK_CALLER, wait_behind_own_key, NULL);
	require_eq(caller_join(&caller), -EDEADLK);
	require_end(&jobs[0], RINGPOOL_RAN, 0);
	pool_finish(pool);
}

TEST_EACH(a_task_or_a_fiber_cannot_wait_for_itself_alone, sort, POOL_CALLERS)
{
	pool = pool_default();
	entries[1] = &caller.job;
	caller_start(&caller, pool, sort, wait_for_entries, (void *)2);
	require_eq(caller_join(&caller), -EDEADLK);
	pool_finish(pool);
}

/* ---- Many waiters ---- */

static int64_t wait_for_the_second(void *timeout_ns)
{
	const int error = ringpool_wait(entries[1], (uint64_t)timeout_ns);

	return error ? error : 1;
}

/* A third of them give up first, from the middle of whatever holds the waiters. */
TEST(one_future_wakes_all_its_waiters_of_every_sort)
{
	static struct caller callers[3 * CALLER_SORTS];

	pool = pool_from(sized_options(RINGPOOL_TASK_CREW, LENGTH(callers), 0));
	submit_sleeps(pool, 0, 2);
	for (int i = 0; i < LENGTH(callers); i++) {
		const uint64_t arg = (uint64_t[]){2, RINGPOOL_MS(2), FOREVER}[i % 3];

		caller_start_waiting(&callers[i], pool, i / 3,
				     i % 3 ? wait_for_the_second : wait_for_entries, (void *)arg);
	}
	for (int i = 1; i < LENGTH(callers); i += 3)
		require_eq(caller_join(&callers[i]), -ETIMEDOUT);
	require_eq(ringpool_cancel(&jobs[1]), 0);
	for (int i = 0; i < LENGTH(callers); i++)
		if (i % 3 != 1)
			require_eq(caller_join(&callers[i]), 1);
	end_sleep(0);
	pool_finish(pool);
}

/* Ends, timeouts and frees race, and the waiter's own record goes from its stack each time. */
TEST_CALLERS(each_job_can_be_freed_as_soon_as_it_is_named, own, CALLER_SORTS)
{
	uint32_t seed = 1;

	for (int round = 0; round < 30; round++) {
		const int count = 1 + round % 12;

		for (int i = 0; i < count; i++) {
			entries[i] = calloc(1, sizeof(*entries[i]));
			if (i % 2)
				ringpool_prep_sleep(entries[i], next_random(&seed) % 50000);
			else
				prep_quick(entries[i], RINGPOOL_TASK_CREW);
			require_eq(ringpool_submit_to(own, 1 + i / 2 % 2, entries[i], NULL), 0);
		}
		for (int left = count; left > 0;) {
			const int i = ringpool_wait_any(entries, (unsigned)count,
							left % 2 ? AN_HOUR : 10000);

			if (i == -ETIMEDOUT)
				continue;
			require(i >= 0 && entries[i]->outcome == RINGPOOL_RAN);
			memset(entries[i], 0xff, sizeof(*entries[i]));
			free(entries[i]);
			entries[i] = NULL;
			left--;
		}
	}
}

static int64_t fill_queue_and_wait_for_room(void *arg UNUSED)
{
	ringpool_prep_task(&jobs[1], empty_task, NULL);
	require_eq(ringpool_submit(pool, &jobs[1], NULL), 0);
	ringpool_prep_room(&jobs[0], RINGPOOL_TASK_CREW);
	require_eq(ringpool_submit(pool, &jobs[0], NULL), 0);
	entries[1] = &jobs[0];
	return ringpool_wait_any(entries, 2, FOREVER);
}

TEST(a_wait_for_one_job_is_looked_at_for_deadlocks_like_any_other)
{
	pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 1, 1));
	caller_start(&caller, pool, TASK_CALLER, fill_queue_and_wait_for_room, NULL);
	require_eq(caller_join(&caller), 1);
	require_eq(jobs[0].result, -EDEADLK);
	pool_finish(pool);
}
