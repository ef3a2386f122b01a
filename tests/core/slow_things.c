/* Promise 10: one slow thing holds up only itself. */
#include "harness.h"

#include <signal.h>

static struct ringpool *pool;
static struct gate gate;

/* ---- A thread of the host's that loses its CPU ----
 *
 * A signal's handler stands in for the scheduler: it stops the thread at any instruction of a
 * submit, and for as long as the test likes. */

enum traffic {
	CALLS,
	TASKS,
	TASKS_IN_A_GROUP,
	OPERATIONS,
	MESSAGES,
	TRAFFICS
};

static enum traffic traffic;
static struct ringpool_group *group;
static sem_t has_stopped, may_go_on;
static atomic_uint host_submits, ticks;
static atomic_bool host_done;

static void stop_here(int number UNUSED)
{
	const int saved = errno;

	sem_post(&has_stopped);
	while (sem_wait(&may_go_on) != 0)
		continue;
	errno = saved;
}

static void do_nothing(void *arg UNUSED)
{
}

/* Does nothing while the job is still live. */
static void submit_traffic(struct ringpool_job *job)
{
	int err;

	if (ringpool_wait(job, 0) == -ETIMEDOUT)
		return;
	job->group = traffic == TASKS_IN_A_GROUP ? group : NULL;
	prep_quick(job, traffic >= OPERATIONS ? RINGPOOL_IO_CREW : RINGPOOL_TASK_CREW);
	if (traffic == CALLS)
		err = ringpool_execute(pool, do_nothing, NULL);
	else if (traffic == MESSAGES)
		err = ringpool_submit_to(pool, 1, job, NULL);
	else
		err = ringpool_submit(pool, job, NULL);
	require(err == 0 || err == -EAGAIN);
}

static void *keep_submitting(void *arg UNUSED)
{
	static struct ringpool_job jobs[1024];

	while (!host_done)
		submit_traffic(&jobs[host_submits++ % LENGTH(jobs)]);
	return NULL;
}

/* The home drives itself, since a submit by the test's thread may rightly wait for the host's. */
static void submit_at_each_tick(struct ringpool_job *timer, int64_t result)
{
	static struct ringpool_job jobs[1024];

	require_eq(result, 0);
	submit_traffic(&jobs[ticks % LENGTH(jobs)]);
	ticks++;
	if (!host_done)
		require_eq(ringpool_submit(pool, timer, submit_at_each_tick), 0);
}

/* Under a sanitizer, the thread could stop while it holds one of that runtime's own locks. */
TEST_EACH(a_callback_never_waits_for_a_submitter_that_has_lost_its_cpu, i, SANITIZED ? 0 : TRAFFICS)
{
	struct ringpool_job timer = {0};

	traffic = i;
	group = group_new();
	pool = pool_from(homes_options(1));
	require_eq(sem_init(&has_stopped, 0, 0), 0);
	require_eq(sem_init(&may_go_on, 0, 0), 0);
	require_eq(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stop_here}, NULL), 0);
	ringpool_prep_sleep(&timer, RINGPOOL_MS(0.1));
	require_eq(ringpool_submit_to(pool, 1, &timer, submit_at_each_tick), 0);

	const pthread_t host = thread_start(keep_submitting, NULL);

	for (int stop = 0; stop < 100; stop++) {
		const unsigned submits = host_submits;

		AWAIT(host_submits != submits);
		require_eq(pthread_kill(host, SIGUSR1), 0);
		semaphore_take(&has_stopped);

		const unsigned ticks_before = ticks;

		AWAIT(ticks - ticks_before > 2);
		sem_post(&may_go_on);
	}
	host_done = true;
	thread_join(host);
	pool_finish(pool);
	require_eq(ringpool_group_destroy(group), 0);
}

/* ---- Slow callbacks of tasks that have no home ---- */

enum {
	HOMES = 4,
	BURST = 4000
};

static struct ringpool_job burst[BURST];
static atomic_int callbacks;
static atomic_uint homes_used; /* a bit for each */

static void slow_callback(struct ringpool_job *job UNUSED, int64_t result UNUSED)
{
	homes_used |= 1U << ringpool_home();
	spin_ns(40000);
}

/* A loaded machine may be slow to start a home, so the burst's second half drags on until all
 * have had a share. */
static void slow_callback_until_spread(struct ringpool_job *job, int64_t result)
{
	slow_callback(job, result);
	if (callbacks++ > BURST / 2 && __builtin_popcount(homes_used) < HOMES)
		spin_ns(hang_ns() / 4 / BURST);
}

static void start_with_homes(uint32_t running, enum ringpool_growth growth)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, BURST);

	options.io.core_workers = running;
	options.io.max_workers = HOMES;
	options.io.growth = growth;
	pool = pool_from(options);
}

/* Behind a gate, all the tasks end before the pool can know that their callbacks are slow. */
static void run_burst(int count, bool behind_gate, ringpool_done_fn *done)
{
	struct ringpool_job holder = {0};

	gate_init(&gate);
	submit_gated(pool, RINGPOOL_TASK_CREW, &gate, &holder, behind_gate);
	for (int i = 0; i < count; i++) {
		prep_quick(&burst[i], RINGPOOL_TASK_CREW);
		require_eq(ringpool_submit(pool, &burst[i], done), 0);
		if (!behind_gate)
			spin_ns(10000);
	}
	gate_open(&gate);
	pool_settle(pool);
}

static const struct {
	uint32_t running;
	enum ringpool_growth growth;
} io_crews[] = {
	{1, RINGPOOL_GROW_ADAPTIVE},
	{1, RINGPOOL_GROW_EAGER},
	{HOMES, RINGPOOL_GROW_QUEUE_FIRST},
};

TEST_EACH(slow_callbacks_of_tasks_without_a_home_spread_over_the_homes, i, 2 * LENGTH(io_crews))
{
	start_with_homes(io_crews[i / 2].running, io_crews[i / 2].growth);
	run_burst(BURST, i % 2, slow_callback_until_spread);
	require_eq(__builtin_popcount(homes_used), HOMES);
	pool_finish(pool);
}

TEST(slow_callbacks_start_no_home_under_queue_first_growth)
{
	start_with_homes(1, RINGPOOL_GROW_QUEUE_FIRST);
	run_burst(BURST / 2, true, slow_callback);
	require_eq(crew_stats(pool, RINGPOOL_IO_CREW).largest_workers, 1);
	pool_finish(pool);
}

/* ---- Destructors of a worker's thread-local data ---- */

static pthread_key_t key;
static atomic_bool destructor_returned;

static void slow_destructor(void *value UNUSED)
{
	gate_pass(&gate);
	destructor_returned = true;
}

static void set_thread_local(struct ringpool *same_pool UNUSED)
{
	require_eq(pthread_setspecific(key, &key), 0);
}

static int64_t set_thread_local_and_exit(void *arg UNUSED)
{
	set_thread_local(pool);
	pthread_exit(NULL);
}

enum ending {
	ONLY_TASK_WORKER_RETIRES,
	A_TASK_WORKER_RETIRES,
	TASK_EXITS_ITS_THREAD,
	HOME_RETIRES,
	ENDINGS
};

static uint32_t task_workers;

/* Makes a pool, and has one of its threads end with `destructor` to run. */
static void end_a_worker(enum ending ending, void (*destructor)(void *))
{
	task_workers = ending == A_TASK_WORKER_RETIRES ? 4 : 1;

	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, task_workers, 8);
	struct ringpool_job job = {0};

	options.tasks.core_workers = 0;
	options.io.max_workers = 3;
	options.tasks.idle_timeout_ns = options.io.idle_timeout_ns = RINGPOOL_MS(1);
	require_eq(pthread_key_create(&key, destructor), 0);
	gate_init(&gate);
	pool = pool_from(options);

	if (ending == HOME_RETIRES) {
		in_callback(pool, 2, set_thread_local);
	} else if (ending == TASK_EXITS_ITS_THREAD) {
		ringpool_prep_task(&job, set_thread_local_and_exit, NULL);
		require_eq(ringpool_submit(pool, &job, NULL), 0);
		require_end(&job, RINGPOOL_RAN, -EOWNERDEAD);
	} else {
		in_task(pool, set_thread_local);
	}
}

TEST_EACH(workers_start_and_timeouts_pass_during_a_slow_destructor, ending, ENDINGS)
{
	struct ringpool_job holders[4] = {0}, expiring = {.timeout_ns = RINGPOOL_MS(1)};
	struct gate hold;

	end_a_worker(ending, slow_destructor);
	AWAIT(gate.arrived == 1);

	gate_init(&hold);
	submit_gated(pool, RINGPOOL_TASK_CREW, &hold, holders, (int)task_workers);
	AWAIT(hold.arrived == (int)task_workers);
	submit_gated(pool, RINGPOOL_TASK_CREW, &hold, &expiring, 1);
	require_end(&expiring, RINGPOOL_EXPIRED, -ETIMEDOUT);
	gate_open(&hold);
	home_barrier(pool, 2);
	home_barrier(pool, 3);

	gate_open(&gate);
	pool_finish(pool);
}

static void destructor_that_runs_a_task(void *value UNUSED)
{
	struct ringpool_job job = {0};

	prep_quick(&job, RINGPOOL_TASK_CREW);
	require_eq(ringpool_run(pool, &job), 0);
	destructor_returned = true;
}

TEST_EACH(a_destructor_may_run_a_task, ending, ENDINGS)
{
	end_a_worker(ending, destructor_that_runs_a_task);
	AWAIT(destructor_returned);
	pool_finish(pool);
}

static void *destroy_pool(void *arg UNUSED)
{
	const int err = ringpool_destroy(pool, 0);

	require(err == 0 || err == -ETIMEDOUT);
	require(destructor_returned);
	return NULL;
}

TEST_EACH(destroy_waits_for_a_slow_destructor, ending, ENDINGS)
{
	end_a_worker(ending, slow_destructor);
	AWAIT(gate.arrived == 1);

	const pthread_t destroyer = thread_start(destroy_pool, NULL);

	pause_ns(RINGPOOL_MS(30)); /* A destroy that does not wait gets the time to show it. */
	gate_open(&gate);
	thread_join(destroyer);
}
