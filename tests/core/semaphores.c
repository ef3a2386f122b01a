/* Semaphores: the order of their jobs, and that no permit is lost or made up. */
#include "callers.h"

#include <limits.h>

static struct ringpool *pool;
static struct ringpool_semaphore *semaphore;
static struct ringpool_job jobs[8];
static struct gate gate;

static void start(unsigned permits)
{
	pool = pool_from(homes_options(2));
	semaphore = semaphore_new(permits);
	gate_init(&gate);
}

static void release(unsigned permits)
{
	require_eq(ringpool_semaphore_release(semaphore, permits), 0);
}

/* What fits below the limit shows how many there were. */
static void destroy_with(unsigned permits)
{
	release(UINT_MAX - permits);
	require_eq(ringpool_semaphore_release(semaphore, 1), -EOVERFLOW);
	require_eq(ringpool_semaphore_destroy(semaphore), 0);
}

static void finish(unsigned permits_left)
{
	pool_finish(pool);
	destroy_with(permits_left);
}

/* Returns once the future has reached its home. */
static void queue_up(struct ringpool *to, uint32_t home, struct ringpool_job *job, unsigned permits)
{
	ringpool_prep_acquire(job, semaphore, permits);
	require_eq(ringpool_submit_to(to, home, job, NULL), 0);
	home_barrier(to, home);
}

static void require_waiting(int first, int count)
{
	home_barrier(pool, 1);
	home_barrier(pool, 2);
	for (int i = first; i < first + count; i++)
		require_eq(ringpool_wait(&jobs[i], 0), -ETIMEDOUT);
}

static int64_t acquire(void *permits)
{
	struct ringpool_job job = {0};

	ringpool_prep_acquire(&job, semaphore, (unsigned)(uintptr_t)permits);
	return ringpool_run(pool, &job);
}

/* ---- Permits ---- */

TEST_CALLERS(free_permits_are_taken_at_once, own, CALLER_SORTS)
{
	pool = own;
	semaphore = semaphore_new(5);
	require_eq(acquire((void *)2), 0);
	require_eq(acquire((void *)3), 0);
	require_eq(acquire((void *)0), 0);
	release(0);
	release(7);
	require_eq(acquire((void *)6), 0);
	destroy_with(1);
}

TEST_EACH(a_release_wakes_any_sort_of_caller, sort, CALLER_SORTS)
{
	struct caller caller = {0};

	start(1);
	caller_start_waiting(&caller, pool, sort, acquire, (void *)2);
	require(!caller.returned);
	release(1);
	require_eq(caller_join(&caller), 0);
	finish(0);
}

TEST(a_release_that_would_overflow_adds_nothing)
{
	start(UINT_MAX);
	require_eq(ringpool_semaphore_release(semaphore, 1), -EOVERFLOW);
	require_eq(ringpool_semaphore_release(semaphore, UINT_MAX), -EOVERFLOW);
	require_eq(acquire((void *)(uintptr_t)UINT_MAX), 0);
	release(2);
	require_eq(ringpool_semaphore_release(semaphore, UINT_MAX - 1), -EOVERFLOW);
	queue_up(pool, 1, &jobs[0], UINT_MAX);
	release(UINT_MAX - 3);
	require_waiting(0, 1);
	release(1);
	require_end(&jobs[0], RINGPOOL_RAN, 0);
	finish(0);
}

TEST(a_null_semaphore_is_refused)
{
	start(0);
	require_eq(ringpool_semaphore_create(NULL, 1), -EINVAL);
	require_eq(ringpool_semaphore_release(NULL, 1), -EINVAL);
	ringpool_prep_acquire(&jobs[0], NULL, 1);
	require_eq(ringpool_submit(pool, &jobs[0], NULL), -EINVAL);
	finish(0);
}

/* ---- Order ---- */

TEST(jobs_are_served_in_the_order_in_which_they_reached_their_homes)
{
	struct ringpool *other = pool_default();

	start(0);
	for (int i = 0; i < LENGTH(jobs); i++)
		queue_up(i % 3 ? pool : other, i % 3 ? i % 3 : 1, &jobs[i], 1);
	for (int i = 0; i < LENGTH(jobs); i++) {
		require_waiting(i, LENGTH(jobs) - i);
		release(1);
		require_end(&jobs[i], RINGPOOL_RAN, 0);
	}
	pool_finish(other);
	finish(0);
}

TEST(a_small_job_does_not_pass_a_large_one)
{
	start(2);
	queue_up(pool, 1, &jobs[0], 4);
	queue_up(pool, 2, &jobs[1], 1);
	queue_up(pool, 1, &jobs[2], 2);
	queue_up(pool, 1, &jobs[3], 2);
	release(1);
	require_waiting(0, 4);
	release(1);
	require_end(&jobs[0], RINGPOOL_RAN, 0);
	require_waiting(1, 3);
	release(4);
	require_end(&jobs[1], RINGPOOL_RAN, 0);
	require_end(&jobs[2], RINGPOOL_RAN, 0);
	require_waiting(3, 1);
	end_early(pool, &jobs[3], BY_CANCEL);
	finish(1);
}

static atomic_int served;

static void take_turn(struct ringpool_job *job, int64_t result)
{
	require_eq(result, 0);
	require_eq(ringpool_home(), 2);
	require_eq(served++, job - jobs);
}

static void release_all_at_their_home(struct ringpool *own UNUSED)
{
	release(LENGTH(jobs));
	require_eq(served, 0);
}

TEST_EACH(the_jobs_of_one_release_call_back_in_order_and_not_inside_it, from_their_home, 2)
{
	start(0);
	for (int i = 0; i < LENGTH(jobs); i++) {
		ringpool_prep_acquire(&jobs[i], semaphore, 1);
		require_eq(ringpool_submit_to(pool, 2, &jobs[i], take_turn), 0);
	}
	home_barrier(pool, 2);
	if (from_their_home)
		in_callback(pool, 2, release_all_at_their_home);
	else
		release(LENGTH(jobs));
	finish(0);
	require_eq(served, LENGTH(jobs));
}

/* Those behind it are another pool's, so that no shutdown ends them. */
TEST_EACH(a_head_that_ends_early_takes_nothing_and_lets_the_next_through, how, EARLY_ENDS)
{
	struct ringpool *other = pool_default();

	start(3);
	early_end_prep(&jobs[0], how);
	queue_up(pool, 1, &jobs[0], 4);
	queue_up(other, 1, &jobs[1], 1);
	queue_up(other, 1, &jobs[2], 1);
	end_early(pool, &jobs[0], how);
	require_end(&jobs[1], RINGPOOL_RAN, 0);
	require_end(&jobs[2], RINGPOOL_RAN, 0);
	pool_finish(other);
	finish(1);
}

TEST(a_job_that_leaves_the_middle_or_the_end_keeps_the_others_in_order)
{
	start(0);
	for (int i = 0; i < 4; i++)
		queue_up(pool, 1, &jobs[i], 1);
	end_early(pool, &jobs[1], BY_CANCEL);
	end_early(pool, &jobs[3], BY_CANCEL);
	queue_up(pool, 1, &jobs[4], 1);
	release(2);
	require_end(&jobs[0], RINGPOOL_RAN, 0);
	require_end(&jobs[2], RINGPOOL_RAN, 0);
	require_waiting(4, 1);
	release(1);
	require_end(&jobs[4], RINGPOOL_RAN, 0);
	finish(0);
}

/* ---- Permits exactly if it ran ---- */

TEST_EACH(an_end_that_meets_a_release_at_a_busy_home_loses_no_permit, i, 2 * EARLY_ENDS)
{
	const enum early_end how = i / 2;
	struct ringpool_job holder = {0};

	start(0);
	early_end_prep(&jobs[0], how);
	queue_up(pool, 1, &jobs[0], 2);
	home_hold(pool, 1, &holder, &gate);
	if (i % 2)
		release(2);
	if (how == BY_CANCEL)
		ringpool_cancel(&jobs[0]); /* it may have completed */
	else
		early_end_cause(pool, &jobs[0], how);
	pause_ns(jobs[0].timeout_ns);
	if (i % 2 == 0)
		release(2);
	gate_open(&gate);
	require_eq(ringpool_wait(&jobs[0], hang_ns()), 0);
	finish(jobs[0].outcome == RINGPOOL_RAN ? 0 : 2);
}

TEST(cancels_and_timeouts_that_race_with_releases_lose_no_permit)
{
	unsigned permits = 0;
	uint32_t seed = 1;

	start(0);
	for (int round = 0; round < 200; round++) {
		for (int i = 0; i < 4; i++) {
			jobs[i].timeout_ns = i / 2 ? 1 + next_random(&seed) % 100000 : 0;
			ringpool_prep_acquire(&jobs[i], semaphore, permits + 1 + i % 2);
			require_eq(ringpool_submit_to(pool, 1 + i % 2, &jobs[i], NULL), 0);
		}
		spin_ns(next_random(&seed) % 100000);
		ringpool_cancel(&jobs[round % 2]);
		release(2);
		ringpool_cancel(&jobs[1 - round % 2]);

		unsigned taken = 0;

		for (int i = 0; i < 4; i++) {
			require_eq(ringpool_wait(&jobs[i], hang_ns()), 0);
			taken += jobs[i].outcome == RINGPOOL_RAN ? permits + 1 + i % 2 : 0;
		}
		require(taken <= permits + 2);
		permits += 2 - taken;
	}
	finish(permits);
}

static int guarded; /* plain, so that ThreadSanitizer checks the order that a permit gives */
static atomic_int holders;

static int64_t use_as_a_lock(void *own)
{
	struct ringpool_job job = {0};

	ringpool_prep_acquire(&job, semaphore, 1);
	for (int i = 0; i < 50; i++) {
		require_eq(ringpool_run(own, &job), 0);
		require_eq(atomic_fetch_add_explicit(&holders, 1, memory_order_relaxed), 0);
		guarded++;
		if (ringpool_current())
			require_eq(ringpool_sleep(0), 0);
		atomic_fetch_sub_explicit(&holders, 1, memory_order_relaxed);
		release(1);
	}
	return 0;
}

TEST(one_permit_admits_one_caller_of_any_sort_and_pool_at_a_time)
{
	struct ringpool *other = pool_default();
	struct caller callers[2 * CALLER_SORTS] = {0};

	start(0);
	for (int i = 0; i < LENGTH(callers); i++)
		caller_start(&callers[i], i % 2 ? other : pool, i / 2, use_as_a_lock,
			     i % 2 ? other : pool);
	release(1);
	for (int i = 0; i < LENGTH(callers); i++)
		require_eq(caller_join(&callers[i]), 0);
	require_eq(guarded, 50 * LENGTH(callers));
	pool_finish(other);
	finish(1);
}

TEST_EACH(an_interruptible_task_stops_waiting_and_takes_nothing, how, EARLY_ENDS)
{
	struct caller task = {0};

	start(1);
	early_end_prep(&task.job, how);
	caller_start_waiting(&task, pool, INTERRUPTIBLE_CALLER, acquire, (void *)2);
	early_end_cause(pool, &task.job, how);
	require_eq(caller_join(&task), -ECANCELED);
	finish(1);
}

TEST_EACH(in_a_sequence_it_holds_back_what_follows_and_takes_nothing_if_cancelled, fails, 2)
{
	struct ringpool_job *const sequence[] = {&jobs[0], &jobs[1], &jobs[2]};

	start(1);
	ringpool_prep_write(&jobs[0], fails ? -1 : memory_file(), "x", 1, 0);
	ringpool_prep_acquire(&jobs[1], semaphore, 2);
	ringpool_prep_nop(&jobs[2]);
	require_eq(ringpool_submit_sequence(pool, sequence, LENGTH(sequence), NULL), 0);
	require_end(&jobs[0], RINGPOOL_RAN, fails ? -EBADF : 1);
	if (!fails)
		require_waiting(1, 2);
	release(1);
	for (int i = 1; i < LENGTH(sequence); i++)
		require_end(&jobs[i], fails ? RINGPOOL_CANCELLED : RINGPOOL_RAN,
			    fails ? -ECANCELED : 0);
	finish(fails ? 2 : 0);
}

TEST_EACH(a_job_that_ends_behind_its_key_takes_nothing, how, EARLY_ENDS)
{
	start(1);
	jobs[0].key = jobs[1].key = 7;
	prep_gated(&jobs[0], RINGPOOL_IO_CREW, &gate);
	require_eq(ringpool_submit_to(pool, 1, &jobs[0], NULL), 0);
	early_end_prep(&jobs[1], how);
	queue_up(pool, 1, &jobs[1], 1);
	end_early(pool, &jobs[1], how);
	gate_open(&gate);
	finish(1);
}

TEST_EACH(a_job_whose_home_cannot_start_can_end_and_takes_nothing, how, ENDS_OF_ONE_JOB)
{
	struct ringpool_options options = homes_options(1);

	options.io.max_workers = 2;
	pool = pool_from(options);
	semaphore = semaphore_new(1);
	forbid_descriptors();
	early_end_prep(&jobs[0], how);
	ringpool_prep_acquire(&jobs[0], semaphore, 1);
	require_eq(ringpool_submit_to(pool, 2, &jobs[0], NULL), 0);
	end_early(pool, &jobs[0], how);
	destroy_with(1);
	allow_descriptors();
	pool_finish(pool);
}

/* ---- What it takes ---- */

TEST_CREWS(jobs_that_wait_need_no_place, crew)
{
	struct full_pool full;

	semaphore = semaphore_new(0);
	full_pool_start(&full, crew, sized_options(crew, 1, 0));
	for (int i = 0; i < LENGTH(jobs); i++) {
		ringpool_prep_acquire(&jobs[i], semaphore, 1);
		require_eq(i % 2 ? ringpool_submit(full.pool, &jobs[i], NULL)
				 : ringpool_submit_to(full.pool, 1, &jobs[i], NULL),
			   0);
	}
	release(LENGTH(jobs));
	for (int i = 0; i < LENGTH(jobs); i++)
		require_end(&jobs[i], RINGPOOL_RAN, 0);
	full_pool_finish(&full);
	destroy_with(0);
}

TEST(jobs_that_wait_leave_the_places_to_others)
{
	struct ringpool_job nop = {0};

	pool = pool_from(sized_options(RINGPOOL_IO_CREW, 1, 0));
	semaphore = semaphore_new(0);
	for (int i = 0; i < LENGTH(jobs); i++)
		queue_up(pool, 1, &jobs[i], 1);
	ringpool_prep_nop(&nop);
	require_eq(ringpool_run(pool, &nop), 0);
	release(LENGTH(jobs));
	finish(0);
}

/* ---- Destroy ---- */

TEST(it_cannot_be_destroyed_from_a_jobs_submit_to_its_completion)
{
	struct ringpool_job holder = {0};

	start(0);
	home_hold(pool, 1, &holder, &gate);
	ringpool_prep_acquire(&jobs[0], semaphore, 1);
	require_eq(ringpool_submit_to(pool, 1, &jobs[0], NULL), 0);
	require_eq(ringpool_semaphore_destroy(semaphore), -EBUSY);
	gate_open(&gate);
	home_barrier(pool, 1);
	require_eq(ringpool_semaphore_destroy(semaphore), -EBUSY);
	end_early(pool, &jobs[0], BY_CANCEL);
	destroy_with(0);
	pool_finish(pool);
}

TEST(a_job_that_was_refused_does_not_keep_it)
{
	start(1);
	ringpool_prep_acquire(&jobs[0], semaphore, 1);
	require_eq(ringpool_submit_to(pool, 3, &jobs[0], NULL), -EINVAL);
	ringpool_prep_fiber(&jobs[1], empty_task, NULL);
	require_eq(ringpool_submit_sequence(pool, (struct ringpool_job *[]){&jobs[0], &jobs[1]}, 2,
					    NULL),
		   -EINVAL);
	jobs[0].group = group_new();
	ringpool_group_cancel(jobs[0].group);
	require_eq(ringpool_submit(pool, &jobs[0], NULL), -ECANCELED);
	ringpool_shutdown(pool);
	require_eq(acquire((void *)1), -ESHUTDOWN);
	finish(1);
}

static int64_t release_one(void *which)
{
	return ringpool_semaphore_release(which, 1);
}

/* The release may still be under way. */
TEST_CALLERS(it_can_be_destroyed_right_after_the_last_acquire, own, CALLER_SORTS)
{
	pool = own;
	for (int round = 0; round < 50; round++) {
		struct ringpool_job job = {0}, releaser = {0};

		semaphore = semaphore_new(0);
		ringpool_prep_acquire(&job, semaphore, 1);
		ringpool_prep_task(&releaser, release_one, semaphore);
		require_eq(ringpool_submit(own, &job, NULL), 0);
		require_eq(ringpool_submit(own, &releaser, NULL), 0);
		require_end(&job, RINGPOOL_RAN, 0);
		require_eq(ringpool_semaphore_destroy(semaphore), 0);
		require_eq(ringpool_wait(&releaser, RINGPOOL_FOREVER), 0);
	}
}

static void destroy_semaphore(struct ringpool_job *job, int64_t result)
{
	require_eq(result, 0);
	require_eq(ringpool_semaphore_destroy(job->data), 0);
	free(job);
}

TEST(the_last_jobs_callback_can_destroy_it)
{
	pool = pool_from(homes_options(2));
	for (int round = 0; round < 100; round++) {
		struct ringpool_job *job = calloc(1, sizeof(*job));

		job->data = semaphore = semaphore_new(0);
		ringpool_prep_acquire(job, semaphore, 1);
		require_eq(ringpool_submit_to(pool, 1 + round % 2, job, destroy_semaphore), 0);
		spin_ns(500 * (uint64_t)round);
		release(1);
	}
	pool_finish(pool);
}

/* The release must not touch the pool once its job can complete. */
TEST(a_pool_can_be_destroyed_right_after_its_last_acquire)
{
	semaphore = semaphore_new(0);
	for (int round = 0; round < 10; round++) {
		struct caller releaser = {0};

		pool = pool_from(homes_options(1));
		queue_up(pool, 1, &jobs[0], 1);
		caller_start(&releaser, NULL, HOST_CALLER, release_one, semaphore);
		require_eq(ringpool_destroy(pool, hang_ns()), 0);
		require_eq(caller_join(&releaser), 0);
	}
	destroy_with(0);
}
