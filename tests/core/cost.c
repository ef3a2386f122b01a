/* Promise 11: cost follows work, and what a burst took is given back.
 *
 * Where the pool has nothing to count, a test is so large that linear work takes a fraction of a
 * second and quadratic work runs into the hang limit. */
#include "harness.h"

#include <sys/resource.h>

static struct ringpool *pool;
static struct gate gate;

/* ---- Memory ---- */

enum {
	CALLS = 4000000,
	KEPT_KIB = 8192 /* an eighth of what the calls take, at 16 bytes each */
};

static void do_nothing(void *arg UNUSED)
{
}

static void execute_many(void *count)
{
	for (intptr_t i = 0; i < (intptr_t)count; i++)
		require_eq(ringpool_execute(pool, do_nothing, NULL), 0);
}

enum burst {
	FROM_ONE_THREAD,
	FROM_MANY_THREADS,
	FROM_A_TASK,
	FOLLOWED_BY_A_TRICKLE,
	BURSTS
};

static long resident_kib_after(int calls)
{
	execute_many((void *)(intptr_t)calls);
	return resident_kib();
}

/* A sanitizer holds on to freed memory. */
TEST_EACH(the_memory_of_a_burst_goes_back_to_the_system, burst, SANITIZED ? 0 : BURSTS)
{
	struct agent workers[2], hosts[16];
	const int threads = burst == FROM_MANY_THREADS ? LENGTH(hosts) : 1;

	pool = pool_from(sized_options(RINGPOOL_TASK_CREW, LENGTH(workers), RINGPOOL_UNBOUNDED));
	for (int i = 0; i < LENGTH(workers); i++)
		agent_start(&workers[i], pool);
	for (int i = 0; i < threads; i++)
		agent_start(&hosts[i], NULL);

	const long before = resident_kib();

	for (int i = 0; i < threads; i++)
		agent_call(burst == FROM_A_TASK ? &workers[0] : &hosts[i], execute_many,
			   (void *)(intptr_t)(CALLS / threads));
	require(resident_kib() > before + 2 * KEPT_KIB);
	for (int i = 0; i < LENGTH(workers); i++)
		agent_stop(&workers[i]);
	pool_settle(pool);
	AWAIT(resident_kib_after(burst == FOLLOWED_BY_A_TRICKLE) < before + KEPT_KIB);

	for (int i = 0; i < threads; i++)
		agent_stop(&hosts[i]);
	pool_finish(pool);
}

/* ---- Wake-ups ---- */

/* How often the calling thread has gone to sleep. */
static int64_t count_sleeps(void *arg UNUSED)
{
	struct rusage usage;

	require_eq(getrusage(RUSAGE_THREAD, &usage), 0);
	return usage.ru_nvcsw;
}

static int64_t sleeps_of_caller_and_worker(void)
{
	struct ringpool_job job = {0};

	ringpool_prep_task(&job, count_sleeps, NULL);
	return ringpool_run(pool, &job) + count_sleeps(NULL);
}

/* A pthread pool needs two: the caller's and the worker's. */
TEST(a_round_trip_on_one_cpu_takes_few_sleeps)
{
	const int trips = 1000;

	pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 1, 1));
	pin_process(some_cpus(1));

	const int64_t before = sleeps_of_caller_and_worker();
	int64_t sleeps = 0;

	for (int i = 0; i < trips; i++)
		sleeps = sleeps_of_caller_and_worker() - before;
	if (sleeps > 3 * trips)
		fail_at(__FILE__, __LINE__, "%" PRId64 " sleeps for %d trips", sleeps, trips);
	pool_finish(pool);
}

enum {
	HOMES = SANITIZED ? 32 : 256
};

static int64_t home_sleeps;

static void add_own_sleeps(struct ringpool *same_pool UNUSED)
{
	home_sleeps += count_sleeps(NULL);
}

static int64_t sleeps_of_all_homes(void)
{
	home_sleeps = 0;
	for (uint32_t home = 1; home <= HOMES; home++)
		in_callback(pool, home, add_own_sleeps);
	return home_sleeps;
}

TEST_EACH(a_job_wakes_about_one_home_however_many_there_are, any_home, 2)
{
	static struct ringpool_job jobs[HOMES];
	const int laps = 20;

	pool = pool_from(homes_options(HOMES));

	const int64_t before = sleeps_of_all_homes();

	for (int lap = 0; lap < laps; lap++) {
		for (uint32_t i = 0; i < HOMES; i++) {
			const uint32_t home = any_home ? RINGPOOL_ANY_HOME : i + 1;

			ringpool_prep_nop(&jobs[i]);
			require_eq(ringpool_submit_to(pool, home, &jobs[i], NULL), 0);
		}
		for (int i = 0; i < HOMES; i++)
			require_end(&jobs[i], RINGPOOL_RAN, 0);
	}

	const int64_t sleeps = sleeps_of_all_homes() - before;

	if (sleeps > 3 * laps * HOMES)
		fail_at(__FILE__, __LINE__, "%" PRId64 " sleeps for %d jobs", sleeps, laps * HOMES);
	pool_finish(pool);
}

/* ---- Long queues ---- */

enum {
	BACKLOG = SANITIZED ? 6000 : 300000
};

enum fate {
	ALL_RUN,
	TIMED_ONES_EXPIRE,
	CANCELLED_FROM_THE_BACK,
	CANCELLED_AS_A_GROUP,
	FATES
};

TEST_EACH(a_backlog_in_which_every_third_task_has_a_timeout_ends_in_linear_time, fate, FATES)
{
	struct ringpool_job *jobs = calloc(BACKLOG, sizeof(*jobs));
	struct ringpool_group *all = group_new();
	struct agent workers[2];

	require(jobs);
	pool = pool_from(sized_options(RINGPOOL_TASK_CREW, LENGTH(workers), RINGPOOL_UNBOUNDED));
	for (int i = 0; i < LENGTH(workers); i++)
		agent_start(&workers[i], pool);
	for (int i = 0; i < BACKLOG; i++) {
		if (i % 3 == 0)
			jobs[i].timeout_ns = fate == TIMED_ONES_EXPIRE ? RINGPOOL_MS(1) : AN_HOUR;
		jobs[i].group = fate == CANCELLED_AS_A_GROUP ? all : NULL;
		prep_quick(&jobs[i], RINGPOOL_TASK_CREW);
		require_eq(ringpool_submit(pool, &jobs[i], NULL), 0);
	}

	const int expired = fate == TIMED_ONES_EXPIRE ? BACKLOG / 3 : 0;
	const int cancelled = fate >= CANCELLED_FROM_THE_BACK ? BACKLOG : 0;

	for (int i = BACKLOG - 1; i >= 0 && fate == CANCELLED_FROM_THE_BACK; i--)
		require_eq(ringpool_cancel(&jobs[i]), 0);
	ringpool_group_cancel(all);
	AWAIT(crew_stats(pool, RINGPOOL_TASK_CREW).expired == (uint64_t)expired);
	for (int i = 0; i < LENGTH(workers); i++)
		agent_stop(&workers[i]);
	pool_settle(pool);
	require_eq(crew_stats(pool, RINGPOOL_TASK_CREW).cancelled, cancelled);
	require_eq(crew_stats(pool, RINGPOOL_TASK_CREW).ran,
		   LENGTH(workers) + BACKLOG - expired - cancelled);
	pool_finish(pool);
	require_eq(ringpool_group_destroy(all), 0);
	free(jobs);
}

/* ---- Fork and join ---- */

/* Gives half of the leaves to a child, and counts the other half meanwhile. */
static int64_t count_leaves(void *arg)
{
	const intptr_t leaves = (intptr_t)arg;

	if (leaves == 1)
		return 1;

	struct ringpool_job child = {0};

	ringpool_prep_task(&child, count_leaves, (void *)(leaves / 2));
	require_eq(ringpool_submit(pool, &child, NULL), 0);

	const int64_t own = count_leaves((void *)(leaves - leaves / 2));

	require_eq(ringpool_wait(&child, RINGPOOL_FOREVER), 0);
	return own + child.result;
}

/* Only the tasks on the workers' paths through the tree are live, so a short queue is enough. */
TEST_EACH(a_million_tasks_fork_and_join_in_a_short_queue, i, 2)
{
	const intptr_t leaves = SANITIZED ? 20000 : 1000000;
	struct ringpool_job root = {0};

	pool = pool_from(sized_options(RINGPOOL_TASK_CREW, i ? 4 : 1, 256));
	ringpool_prep_task(&root, count_leaves, (void *)leaves);
	require_eq(ringpool_submit(pool, &root, NULL), 0);
	require_end(&root, RINGPOOL_RAN, leaves);
	pool_settle(pool);
	require_eq(crew_stats(pool, RINGPOOL_TASK_CREW).ran, leaves);
	pool_finish(pool);
}

/* ---- Groups ---- */

enum {
	MEMBERS = SANITIZED ? 4000 : 300000
};

enum strangers {
	TASKS_OF_ANOTHER_POOL_FIRST,
	TASKS_OF_ANOTHER_POOL_BETWEEN,
	OPERATIONS_FIRST,
	STRANGERS
};

static struct ringpool_group *group;
static atomic_int own_runs;

static int64_t open_gate_if_last(void *arg UNUSED)
{
	if (++own_runs == MEMBERS / 2)
		gate_open(&gate);
	return 0;
}

static void wait_for_the_group(void *arg UNUSED)
{
	require_eq(ringpool_group_wait(group, RINGPOOL_FOREVER), 0);
}

/* The waiter has the only worker, so it runs its own pool's half while the other half stays. */
TEST_EACH(a_task_that_waits_for_a_group_passes_over_what_it_cannot_run_once, kind, STRANGERS)
{
	const enum ringpool_crew crew =
		kind == OPERATIONS_FIRST ? RINGPOOL_IO_CREW : RINGPOOL_TASK_CREW;
	struct ringpool *other = pool_from(sized_options(crew, 1, RINGPOOL_UNBOUNDED));
	struct ringpool_job *jobs = calloc(MEMBERS, sizeof(*jobs)), holder = {0};
	struct agent waiter;

	require(jobs);
	pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 1, RINGPOOL_UNBOUNDED));
	group = group_new();
	gate_init(&gate);
	submit_gated(other, crew, &gate, &holder, 1);
	agent_start(&waiter, pool);
	for (int i = 0; i < MEMBERS; i++) {
		const bool own = kind == TASKS_OF_ANOTHER_POOL_BETWEEN ? i % 2 : i >= MEMBERS / 2;

		jobs[i].group = group;
		if (own)
			ringpool_prep_task(&jobs[i], open_gate_if_last, NULL);
		else
			prep_quick(&jobs[i], crew);
		require_eq(ringpool_submit(own ? pool : other, &jobs[i], NULL), 0);
	}
	agent_call(&waiter, wait_for_the_group, NULL);
	agent_stop(&waiter);
	pool_finish(other);
	pool_finish(pool);
	require_eq(ringpool_group_destroy(group), 0);
	free(jobs);
}

/* ---- Room jobs ---- */

enum {
	CLIENTS = SANITIZED ? 2000 : 20000,
	CROWD = SANITIZED ? 2000 : 100000
};

static struct ringpool_job rooms[CLIENTS];
static enum ringpool_crew full_crew;
static atomic_int wakes, served;

static void count_served(struct ringpool_job *job UNUSED, int64_t result)
{
	require_eq(result, 0);
	served++;
}

/* It takes longer than a callback does, so that the crew stays full. */
static int64_t serve_client(void *arg UNUSED)
{
	spin_ns(10000);
	return 0;
}

static void submit_or_wait_again(struct ringpool_job *job, int64_t result)
{
	require_eq(result, 0);
	if (++wakes > 20 * CROWD)
		fail_at(__FILE__, __LINE__, "%d wake-ups served %d clients", wakes, served);
	if (full_crew == RINGPOOL_TASK_CREW)
		ringpool_prep_task(job, serve_client, NULL);
	else
		ringpool_prep_nop(job);

	const int err = ringpool_submit_to(pool, RINGPOOL_ANY_HOME, job, count_served);

	if (!err)
		return;
	require_eq(err, -EAGAIN);
	ringpool_prep_room(job, full_crew);
	require_eq(ringpool_submit(pool, job, submit_or_wait_again), 0);
}

TEST_CREWS(a_crowd_gets_through_few_places_with_few_wake_ups_each, crew)
{
	struct ringpool_job holders[16] = {0}, *crowd = calloc(CROWD, sizeof(*crowd));

	require(crowd);
	full_crew = crew;
	pool = pool_from(sized_options(crew, 1, LENGTH(holders) - 1));
	gate_init(&gate);
	submit_gated(pool, crew, &gate, holders, LENGTH(holders));
	for (int i = 0; i < CROWD; i++) {
		ringpool_prep_room(&crowd[i], crew);
		require_eq(ringpool_submit(pool, &crowd[i], submit_or_wait_again), 0);
	}
	home_barrier(pool, 1);
	gate_open(&gate);
	pool_finish(pool);
	require_eq(served, CROWD);
	free(crowd);
}

static atomic_bool called_back[CLIENTS];
static bool as_futures;

static void note_callback(struct ringpool_job *job, int64_t result UNUSED)
{
	called_back[job - rooms] = true;
}

static void wait_for_room(int client)
{
	called_back[client] = false;
	ringpool_prep_room(&rooms[client], full_crew);
	require_eq(ringpool_submit(pool, &rooms[client], as_futures ? NULL : note_callback), 0);
}

static bool has_woken(int client)
{
	return as_futures ? ringpool_wait(&rooms[client], 0) == 0 : called_back[client];
}

static int count_woken(int clients)
{
	int count = 0;

	for (int i = 0; i < clients; i++)
		count += has_woken(i);
	return count;
}

static void crowd_a_full_pool(struct full_pool *full, int variant, int clients)
{
	full_crew = variant % 2;
	as_futures = variant / 2 % 2;
	full_pool_start(full, full_crew, sized_options(full_crew, 1, LENGTH(full->queued)));
	pool = full->pool;
	for (int i = 0; i < clients; i++)
		wait_for_room(i);
	home_barrier(pool, 1);
}

/* Frees some places, fills them again once a client has heard, and returns how many did. */
static int woken_by(struct full_pool *full, int places, int clients)
{
	int woken = 0;

	for (int i = 0; i < places; i++) {
		require_eq(ringpool_cancel(&full->queued[i]), 0);
		require_end(&full->queued[i], RINGPOOL_CANCELLED, -ECANCELED);
	}
	AWAIT(count_woken(clients) > 0);
	submit_gated(pool, full_crew, &full->gate, full->queued, places);
	home_barrier(pool, 1);
	for (int i = 0; i < clients; i++) {
		if (has_woken(i)) {
			woken++;
			wait_for_room(i);
		}
	}
	home_barrier(pool, 1);
	return woken;
}

/* If this thread loses its CPU while the places are free, the pool is right to wake more. So the
 * test looks for a run of rounds without that. */
TEST_EACH(about_as_many_room_jobs_wake_as_there_is_room_for, i, 8)
{
	const int places = i / 4 ? 4 : 1, clients = 200;
	const uint64_t start = now_ns();
	struct full_pool full;

	crowd_a_full_pool(&full, i, clients);
	for (int run = 0; run < 10;) {
		const int woken = woken_by(&full, places, clients);

		run = woken <= 4 * places ? run + 1 : 0;
		if (!run && now_ns() - start > hang_ns())
			fail_at(__FILE__, __LINE__, "%d woke for %d places", woken, places);
	}
	full_pool_finish(&full);
}

TEST_EACH(room_that_the_woken_leave_unused_reaches_all_the_rest, i, 4)
{
	struct full_pool full;

	crowd_a_full_pool(&full, i, CLIENTS);
	require_eq(ringpool_cancel(&full.queued[0]), 0);
	AWAIT(count_woken(CLIENTS) == CLIENTS);
	full_pool_finish(&full);
	for (int client = 0; client < CLIENTS; client++)
		require(rooms[client].outcome == RINGPOOL_RAN && rooms[client].result == 0);
}

/* ---- Growth ---- */

static atomic_int computing;

static void compute_until_the_gate_opens(void *arg UNUSED)
{
	computing++;
	while (!gate.open)
		continue;
}

static void block_until_the_gate_opens(void *arg UNUSED)
{
	gate_pass(&gate);
}

/* A worker or two for each look at the crew would outlast the hang limit. */
TEST_EACH(tasks_that_block_all_start_beside_tasks_that_compute, one_for_each_cpu, 2)
{
	const int blocking = SANITIZED ? 100 : 3000;
	struct ringpool_options options = default_options();

	raise_descriptor_limit();
	pin_process(some_cpus(2));

	const int computers = one_for_each_cpu ? (int)usable_cpus() : 1;

	options.tasks.max_workers = blocking + computers;
	options.stack_size = 256 << 10;
	pool = pool_from(options);
	gate_init(&gate);
	for (int i = 0; i < computers; i++)
		require_eq(ringpool_execute(pool, compute_until_the_gate_opens, NULL), 0);
	AWAIT(computing == computers);
	for (int i = 0; i < blocking; i++)
		require_eq(ringpool_execute(pool, block_until_the_gate_opens, NULL), 0);

	/* The user's limits may not allow so many workers. */
	for (const uint64_t start = now_ns(); gate.arrived < blocking; pause_ns(RINGPOOL_MS(10))) {
		if (crew_stats(pool, RINGPOOL_TASK_CREW).start_failures)
			break;
		if (now_ns() - start > hang_ns())
			fail_at(__FILE__, __LINE__, "only %d started", gate.arrived);
	}
	gate_open(&gate);
	pool_finish(pool);
}
