/* Promise 11, for fibers, semaphores and group waits.
 *
 * Where there is nothing to count, a test is so large that linear work takes a fraction of a second
 * and quadratic work runs into the hang limit. */
#include "callers.h"
#include "faults.h"

#include <malloc.h>
#include <sys/wait.h>

enum {
	/* Before Linux 6.13, there are mappings for about 32,000. */
	FIBERS = COSTLY_FIBERS ? 50 : SANITIZED ? 1000 : 25000,
	WAITS = SANITIZED ? 2000 : 64000
};

static struct ringpool *pool;
static struct ringpool_job jobs[WAITS];
static struct ringpool_semaphore *semaphore;
static struct ringpool_group *latch;
static atomic_int arrived;

static void start(void)
{
	struct ringpool_options options = homes_options(1);

	options.io.max_inflight = WAITS;
	options.fiber_stack_size = 64 << 10;
	pool = pool_from(options);
	semaphore = semaphore_new(0);
	latch = latch_new();
}

/* Waits for the pool, which must get there within one hang limit of `began`. */
static void require_ends(uint64_t began, int count, enum ringpool_outcome outcome, int64_t result)
{
	pool_settle(pool);
	require(now_ns() - began < hang_ns());
	for (int i = 0; i < count; i++)
		require(jobs[i].outcome == outcome && jobs[i].result == result);
}

/* The later that one of `count` waits begins, the sooner it ends. */
static uint64_t falling_timeout(uint64_t began, int i, int count)
{
	const uint64_t deadline = began + RINGPOOL_MS(SANITIZED ? 10 : 60) + 100 * (count - i);
	const uint64_t now = now_ns();

	return now < deadline ? deadline - now : 1;
}

/* ---- Jobs that wait for a semaphore or a group ---- */

enum ending {
	BY_RELEASES,
	BY_CANCELS_FROM_THE_BACK,
	BY_EXPIRY,
	ENDINGS
};

TEST_EACH(many_waits_for_one_semaphore_or_group_end_in_linear_time, for_group, 2)
{
	start();
	for (int ending = ENDINGS - 1; ending >= 0; ending--) {
		const uint64_t began = now_ns();

		for (int i = 0; i < WAITS; i++) {
			jobs[i].timeout_ns =
				ending == BY_EXPIRY ? falling_timeout(began, i, WAITS) : 0;
			if (for_group)
				ringpool_prep_group_wait(&jobs[i], latch);
			else
				ringpool_prep_acquire(&jobs[i], semaphore, 1);
			require_eq(ringpool_submit_to(pool, 1, &jobs[i], NULL), 0);
		}
		home_barrier(pool, 1);
		if (ending == BY_EXPIRY) {
			require_ends(began, WAITS, RINGPOOL_EXPIRED, -ETIMEDOUT);
		} else if (ending == BY_CANCELS_FROM_THE_BACK) {
			for (int i = WAITS - 1; i >= 0; i--)
				require_eq(ringpool_cancel(&jobs[i]), 0);
			require_ends(began, WAITS, RINGPOOL_CANCELLED, -ECANCELED);
		} else {
			require_eq(ringpool_group_release(latch), 0);
			for (int i = 0; i < WAITS; i++)
				require_eq(ringpool_semaphore_release(semaphore, 1), 0);
			require_ends(began, WAITS, RINGPOOL_RAN, 0);
		}
	}
	pool_finish(pool);
}

/* ---- Fibers ---- */

static struct ringpool_job first;
static uint64_t round_began;

static int64_t sleep_until_stopped(void *job UNUSED)
{
	arrived++;
	return ringpool_sleep(AN_HOUR);
}

static int64_t wait_for_the_one_before(void *arg)
{
	struct ringpool_job *job = arg;

	arrived++;
	return ringpool_wait(job == jobs ? &first : job - 1, RINGPOOL_FOREVER);
}

static int64_t wait_for_first(void *job UNUSED)
{
	arrived++;
	return ringpool_wait_any(&(struct ringpool_job *){&first}, 1, RINGPOOL_FOREVER);
}

static int64_t time_out(void *arg)
{
	const int i = (int)((struct ringpool_job *)arg - jobs);
	const uint64_t timeout_ns = falling_timeout(round_began, i, FIBERS);

	arrived++;
	return i % 2 ? ringpool_wait(&first, timeout_ns) : ringpool_group_wait(latch, timeout_ns);
}

static void start_fibers(ringpool_task_fn *fn, int count)
{
	round_began = now_ns();
	arrived = 0;
	for (int i = 0; i < count; i++)
		fiber_submit(pool, 1, &jobs[i], fn, &jobs[i]);
	AWAIT(arrived == count);
}

static void submit_first(void)
{
	ringpool_prep_sleep(&first, AN_HOUR);
	require_eq(ringpool_submit_to(pool, 1, &first, NULL), 0);
}

/* One test, so that the stacks are made once. */
TEST(many_fibers_end_in_linear_time_whatever_they_wait_for)
{
	start();
	start_fibers(sleep_until_stopped, FIBERS);
	for (int i = FIBERS - 1; i >= 0; i--)
		require_eq(ringpool_cancel(&jobs[i]), 0);
	require_ends(round_began, FIBERS, RINGPOOL_RAN, -ECANCELED);

	for (int chained = 0; chained < 2; chained++) {
		submit_first();
		start_fibers(chained ? wait_for_the_one_before : wait_for_first, FIBERS);
		require_eq(ringpool_cancel(&first), 0);
		require_ends(round_began, FIBERS, RINGPOOL_RAN, 0);
	}

	submit_first();
	start_fibers(time_out, FIBERS);
	AWAIT(io_stats(pool).fibers == 0);
	require_eq(ringpool_cancel(&first), 0);
	require_ends(round_began, FIBERS, RINGPOOL_RAN, -ETIMEDOUT);

	start_fibers(sleep_until_stopped, FIBERS);
	ringpool_shutdown_now(pool);
	require_ends(round_began, FIBERS, RINGPOOL_RAN, -ECANCELED);
	pool_finish(pool);
}

static void wait_in_each_way(struct ringpool *own, struct pair pair)
{
	struct ringpool_job job = {0}, *entries[8] = {[7] = &job};
	char byte;

	require_eq(ringpool_sleep(0), 0);
	require_eq(ringpool_send(pair.far, "x", 1, AN_HOUR), 1);
	require_eq(ringpool_recv(pair.near, &byte, 1, AN_HOUR), 1);
	ringpool_prep_acquire(&job, semaphore, 1);
	require_eq(ringpool_submit(own, &job, NULL), 0);
	require_eq(ringpool_semaphore_release(semaphore, 1), 0);
	require_eq(ringpool_wait_any(entries, LENGTH(entries), AN_HOUR), 7);
	require_eq(ringpool_group_wait(latch, 1), -ETIMEDOUT);
}

TEST_FIBER(a_fibers_waits_allocate_nothing, own)
{
	const struct pair pair = socket_pair();

	semaphore = semaphore_new(0);
	latch = latch_new();
	wait_in_each_way(own, pair);

	const uint64_t before = fault_own_calls(FAULT_ALLOCATION);

	for (int i = 0; i < 20; i++)
		wait_in_each_way(own, pair);
	require_eq(fault_own_calls(FAULT_ALLOCATION), before);
}

/* ---- What a burst took ---- */

enum {
	BURST = 400,
	USED_KIB = 48
};

static int64_t use_stack_and_wait(void *job)
{
	return with_stack_used(USED_KIB << 10, wait_for_first, job);
}

static void give_back_a_burst(void)
{
	static struct ringpool_job survivor;

#ifdef M_ARENA_MAX
	mallopt(M_ARENA_MAX, 1); /* or a thread's first allocation would map 64 MiB */
#endif
	start();
	submit_first();
	fiber_submit(pool, 1, &survivor, sleep_until_stopped, NULL);
	home_barrier(pool, 1);

	const long resident = resident_kib(), mapped = mapped_kib(), burst_kib = BURST * USED_KIB;

	start_fibers(use_stack_and_wait, BURST);
	require(resident_kib() > resident + burst_kib / 2 && mapped_kib() > mapped + burst_kib);
	require_eq(ringpool_cancel(&first), 0);
	AWAIT(resident_kib() < resident + burst_kib / 4 && mapped_kib() < mapped + burst_kib / 2);

	/* Longer than a stack is kept, so that a timer which went on would show. */
	pause_ns(A_WHILE);
	AWAIT(sleeps_through(RINGPOOL_MS(1100)));
	require_eq(ringpool_cancel(&survivor), 0);
	pool_finish(pool);
}

/* It mostly waits, so a second process tries the other kind of guard meanwhile. A sanitizer holds
 * on to memory. */
TEST_EACH(the_stacks_of_a_burst_go_back_to_the_system_and_the_pool_then_never_wakes,
	  only_run UNUSED, !SANITIZED)
{
	const pid_t child = check_fork();
	int status;

	if (child == 0)
		pretend_old_guards();
	give_back_a_burst();
	if (child == 0)
		_exit(0);
	require_eq(waitpid(child, &status, 0), child);
	require_eq(status, 0);
}
