/* A fiber's waits, when its neighbours hold up the home, close its socket or share its future. */
#include "callers.h"

#include <sys/wait.h>

#define FOREVER RINGPOOL_FOREVER

static struct ringpool *pool;
static struct ringpool_job first, second, shared;
static struct pair pair;
static atomic_bool is_over;

static int64_t work_in_long_turns(void *arg UNUSED)
{
	for (const uint64_t until = now_ns() + hang_ns() / 4; !is_over; ringpool_sleep(0)) {
		require(now_ns() < until);
		spin_ns(RINGPOOL_MS(2));
	}
	return 0;
}

static int64_t try_connect_and_accept(void *arg UNUSED)
{
	struct sockaddr_storage address = {.ss_family = AF_UNIX};
	socklen_t size = sizeof(address);
	const int listener = socket(AF_UNIX, SOCK_STREAM, 0);

	require_eq(bind(listener, (void *)&address, sizeof(sa_family_t)), 0); /* to any free name */
	require_eq(listen(listener, 1), 0);
	require_eq(getsockname(listener, (void *)&address, &size), 0);
	require_eq(ringpool_connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, size, 0), 0);
	require(ringpool_accept(listener, 0) >= 0);
	require_eq(ringpool_accept(listener, 0), -ETIMEDOUT);
	is_over = true;
	return 0;
}

TEST(a_timeout_of_zero_gets_its_one_try_however_slow_the_home)
{
	pool = pool_from(homes_options(1));
	fiber_submit(pool, 1, &first, try_connect_and_accept, NULL);
	fiber_submit(pool, 1, &second, work_in_long_turns, NULL);
	require_end(&first, RINGPOOL_RAN, 0);
	pool_finish(pool);
}

static int64_t receive_twice(void *arg UNUSED)
{
	char byte;

	require_eq(ringpool_recv(pair.near, &byte, 1, FOREVER), -ECANCELED);
	return ringpool_recv(pair.near, &byte, 1, FOREVER);
}

static int64_t close_socket(void *arg UNUSED)
{
	return ringpool_close(pair.near);
}

/* After the close it would give -EBADF, or reach whoever got the number next. */
TEST(the_next_call_of_a_fiber_that_a_close_wakes_comes_before_the_close)
{
	struct caller receiver = {0};

	pool = pool_from(homes_options(1));
	pair = socket_pair();
	caller_start_waiting(&receiver, pool, FIBER_CALLER, receive_twice, NULL);
	fiber_submit(pool, 1, &second, close_socket, NULL);
	require_eq(caller_join(&receiver), -ECANCELED);
	require_end(&second, RINGPOOL_RAN, 0);
	pool_finish(pool);
}

static int64_t close_or_receive_next(void *closes)
{
	char byte;

	require_eq(ringpool_wait(&shared, FOREVER), 0);
	return closes ? ringpool_close(pair.near) : ringpool_recv(pair.near, &byte, 1, FOREVER);
}

TEST(so_does_that_of_a_fiber_which_was_woken_along_with_the_closer)
{
	struct caller closer = {0}, receiver = {0};

	pool = pool_from(homes_options(1));
	pair = socket_pair();
	ringpool_prep_sleep(&shared, AN_HOUR);
	require_eq(ringpool_submit_to(pool, 1, &shared, NULL), 0);
	caller_start_waiting(&closer, pool, FIBER_CALLER, close_or_receive_next, &closer);
	caller_start_waiting(&receiver, pool, FIBER_CALLER, close_or_receive_next, NULL);
	require_eq(ringpool_cancel(&shared), 0);
	require_eq(caller_join(&receiver), -ECANCELED);
	require_eq(caller_join(&closer), 0);
	pool_finish(pool);
}

/* More timers than a home fires in one batch, so that some fibers run before it reads its mail. */
#define WAITERS 32
#define PATIENCE RINGPOOL_MS(30)

static struct ringpool_job waiters[WAITERS];
static struct gate gate;

static int64_t wait_a_while(void *arg UNUSED)
{
	return ringpool_wait(&shared, PATIENCE);
}

/* All in one turn: the waiters begin, the task completes, and their time runs out. */
static int64_t hold_home_past_the_timeouts(void *arg UNUSED)
{
	gate_open(&gate);
	AWAIT(ringpool_wait(&shared, 0) == 0);
	pause_ns(PATIENCE);
	return 0;
}

static void start_waiters(struct ringpool *own)
{
	for (int i = 0; i < WAITERS; i++)
		fiber_submit(own, 1, &waiters[i], wait_a_while, NULL);
	fiber_submit(own, 1, &first, hold_home_past_the_timeouts, NULL);
}

TEST(a_wait_does_not_time_out_for_a_future_that_has_completed)
{
	pool = pool_from(homes_options(1));
	gate_init(&gate);
	submit_gated(pool, RINGPOOL_TASK_CREW, &gate, &shared, 1);
	in_callback(pool, 1, start_waiters);
	for (int i = 0; i < WAITERS; i++)
		require_end(&waiters[i], RINGPOOL_RAN, 0);
	pool_finish(pool);
}

static int64_t wait_and_maybe_resubmit(void *resubmits)
{
	const int err = ringpool_wait(&shared, FOREVER);

	return err || !resubmits ? err : ringpool_submit(pool, &shared, NULL);
}

TEST(a_waiter_sees_a_completion_though_an_earlier_one_submits_the_job_again)
{
	struct caller owner = {0}, other = {0};

	pool = pool_from(homes_options(1));
	ringpool_prep_sleep(&shared, AN_HOUR);
	require_eq(ringpool_submit_to(pool, 1, &shared, NULL), 0);
	caller_start_waiting(&owner, pool, FIBER_CALLER, wait_and_maybe_resubmit, &owner);
	caller_start_waiting(&other, pool, FIBER_CALLER, wait_and_maybe_resubmit, NULL);
	require_eq(ringpool_cancel(&shared), 0);
	require_eq(caller_join(&owner), 0);
	require_eq(caller_join(&other), 0);
	require_eq(ringpool_cancel(&shared), 0);
	pool_finish(pool);
}

static int64_t wait_in_forked_child(void *latch)
{
	const pid_t child = fork();
	int status;

	if (!child)
		_exit(ringpool_sleep(0) != -ECHILD || ringpool_sleep(1) != -ECHILD ||
		      ringpool_group_wait(latch, FOREVER) != -ECHILD);
	require_eq(waitpid(child, &status, 0), child);
	return status;
}

TEST(a_fiber_is_never_suspended_in_a_forked_child)
{
	struct ringpool_group *const latch = latch_new();

	pool = pool_from(homes_options(1));
	fiber_submit(pool, 1, &first, wait_in_forked_child, latch);
	require_end(&first, RINGPOOL_RAN, 0);
	require_eq(ringpool_group_release(latch), 0);
	require_eq(ringpool_group_destroy(latch), 0);
	pool_finish(pool);
}
