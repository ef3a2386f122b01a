/* The order in which tasks start, and in which discard-oldest takes them. */
#include "harness.h"

enum {
	WORKERS = 4,
	HOSTS = 70 /* more threads than a word has bits */
};

/* A task, numbered by its index. Tasks are submitted in the order of their numbers. */
static struct item {
	struct ringpool_job job;
	atomic_bool started, discarded;
} items[SANITIZED ? 4000 : 12000];

static struct ringpool *pool;
static void (*on_start)(int number);
static atomic_int submitted, started;
static struct agent hosts[HOSTS], tasks[WORKERS];
static struct gate gate;

static void item_call(void *arg)
{
	struct item *item = arg;

	item->started = true;
	on_start((int)(item - items));
}

static int64_t item_task(void *item)
{
	item_call(item);
	return 0;
}

static void item_done(struct ringpool_job *job, int64_t result UNUSED)
{
	((struct item *)job)->discarded = job->outcome == RINGPOOL_DISCARDED;
}

static void item_abandoned(void (*fn)(void *) UNUSED, void *item)
{
	((struct item *)item)->discarded = true;
}

/* Takes the next number and submits that task, in one of the ways in. Does nothing once all are
 * submitted. The lock makes the order of the numbers that of acceptance. */
static void submit_next(void *arg UNUSED)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static uint32_t seed = 1;

	pthread_mutex_lock(&lock);
	if (submitted < LENGTH(items)) {
		struct item *item = &items[submitted];
		struct ringpool_job *job = &item->job;
		const uint32_t way = next_random(&seed) % 6;

		job->timeout_ns = way == 0 ? AN_HOUR : 0;
		ringpool_prep_task(job, item_task, item);
		if (way <= 1)
			require_eq(ringpool_submit(pool, job, item_done), 0);
		else if (way == 2)
			require_eq(ringpool_submit_many(pool, &job, 1, item_done), 1);
		else
			require_eq(ringpool_execute(pool, item_call, item), 0);
		submitted++;
	}
	pthread_mutex_unlock(&lock);
}

static void submit_next_in_callback(struct ringpool *same_pool UNUSED)
{
	submit_next(NULL);
}

static struct ringpool_options options_for(uint32_t workers, uint32_t queue)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, workers, queue);

	options.tasks.core_workers = workers;
	options.io.core_workers = options.io.max_workers = 2;
	options.on_abandon = item_abandoned;
	return options;
}

/* Each agent that is a task holds a worker. */
static void start_agents(int task_count)
{
	for (int i = 0; i < HOSTS; i++)
		agent_start(&hosts[i], NULL);
	for (int i = 0; i < task_count; i++)
		agent_start(&tasks[i], pool);
}

static void stop_agents(int task_count)
{
	for (int i = 0; i < task_count; i++)
		agent_stop(&tasks[i]);
	for (int i = 0; i < HOSTS; i++)
		agent_stop(&hosts[i]);
}

static void submit_next_from_anywhere(int task_count)
{
	static uint32_t seed = 7;
	const uint32_t kind = next_random(&seed) % 4, which = next_random(&seed);

	if (kind == 0)
		in_callback(pool, 1 + which % 2, submit_next_in_callback);
	else if (kind == 1 && task_count)
		agent_call(&tasks[which % task_count], submit_next, NULL);
	else
		agent_call(&hosts[which % HOSTS], submit_next, NULL);
}

/* ---- From one thread ---- */

static void submit_all(struct ringpool *same_pool UNUSED)
{
	while (submitted < LENGTH(items))
		submit_next(NULL);
}

static void submit_all_from(int source)
{
	if (source == 0)
		submit_all(pool);
	else if (source == 1)
		in_task(pool, submit_all);
	else
		in_callback(pool, 1, submit_all);
}

/* Each other worker may have taken an earlier task, and not yet got as far as counting it. */
static void require_nearly_next(int number)
{
	require(started++ >= number - (WORKERS - 1));
}

TEST_EACH(tasks_from_one_thread_start_in_order_while_it_submits, source, 3)
{
	pool = pool_from(options_for(WORKERS, RINGPOOL_UNBOUNDED));
	on_start = require_nearly_next;
	submit_all_from(source);
	pool_finish(pool);
	require_eq(started, LENGTH(items));
}

enum {
	STEPS = 600
};

static sem_t has_started, may_end;

static void hold_worker(int number)
{
	sem_post(&has_started);
	if (number < STEPS)
		semaphore_take(&may_end);
}

TEST_EACH(whichever_worker_comes_free_starts_the_next_task_of_a_thread, source, 3)
{
	sem_init(&has_started, 0, 0);
	sem_init(&may_end, 0, 0);
	pool = pool_from(options_for(WORKERS, RINGPOOL_UNBOUNDED));
	on_start = hold_worker;
	submit_all_from(source);
	for (int i = 0; i < WORKERS; i++)
		semaphore_take(&has_started);
	for (int next = WORKERS; next < STEPS; next++) {
		require(!items[next].started);
		sem_post(&may_end);
		semaphore_take(&has_started);
		require(items[next].started);
	}
	for (int i = 0; i < WORKERS; i++)
		sem_post(&may_end);
	pool_finish(pool);
}

/* ---- With one worker ---- */

static void require_next(int number)
{
	require_eq(number, started++);
}

static void require_next_and_submit(int number)
{
	require_next(number);
	if (number % 5 == 0)
		submit_next(NULL);
}

static void submit_in_each_callback(struct ringpool_job *job, int64_t result UNUSED)
{
	submit_next(NULL);
	if (submitted < LENGTH(items))
		require_eq(ringpool_submit(pool, job, submit_in_each_callback), 0);
}

static void *submit_until_all_are(void *arg UNUSED)
{
	gate_pass(&gate);
	while (submitted < LENGTH(items)) {
		submit_next(NULL);
		if (submitted % 16 == 0)
			pause_ns(1000); /* Lets the others in, and the worker catch up. */
	}
	return NULL;
}

static void shrink_to_one_worker(void)
{
	const struct ringpool_options options = options_for(1, RINGPOOL_UNBOUNDED);

	require_eq(ringpool_reconfigure(pool, &options), 0);
}

TEST_EACH(one_worker_starts_tasks_from_everywhere_in_order_of_acceptance, had_more, 2)
{
	struct ringpool_job messages[2] = {0};
	pthread_t threads[8];

	pool = pool_from(options_for(had_more ? WORKERS : 1, RINGPOOL_UNBOUNDED));
	if (had_more) {
		start_agents(WORKERS);
		stop_agents(WORKERS);
		shrink_to_one_worker();
	}
	on_start = require_next_and_submit;
	gate_init(&gate);
	for (int i = 0; i < LENGTH(threads); i++)
		threads[i] = thread_start(submit_until_all_are, NULL);
	gate_open(&gate);
	for (int i = 0; i < LENGTH(messages); i++) {
		ringpool_prep_sleep(&messages[i], 1000);
		require_eq(ringpool_submit_to(pool, i + 1, &messages[i], submit_in_each_callback),
			   0);
	}
	for (int i = 0; i < LENGTH(threads); i++)
		thread_join(threads[i]);
	pool_finish(pool);
	require_eq(started, LENGTH(items));
}

TEST_EACH(one_worker_starts_a_backlog_in_order_even_if_queued_for_more_workers, had_more, 2)
{
	const int workers = had_more ? WORKERS : 1;

	pool = pool_from(options_for(workers, RINGPOOL_UNBOUNDED));
	on_start = require_next;
	start_agents(workers);
	for (int i = 0; i < 400; i++) {
		if (i == 300)
			shrink_to_one_worker();
		submit_next_from_anywhere(workers);
	}
	stop_agents(workers);
	pool_finish(pool);
	require_eq(started, 400);
}

/* ---- Discard-oldest ---- */

static enum ringpool_policy_kind choose_oldest(const struct ringpool_job *job UNUSED,
					       void *arg UNUSED)
{
	return RINGPOOL_DISCARD_OLDEST;
}

static void count_start(int number UNUSED)
{
	started++;
}

TEST_EACH(discard_oldest_takes_exactly_the_oldest_whoever_submitted_it, i, 4)
{
	const int workers = i % 2 ? WORKERS : 1, queue = 100, total = 300;
	struct ringpool_options options = options_for(workers, queue);

	options.tasks.policy.kind = i / 2 ? RINGPOOL_CUSTOM : RINGPOOL_DISCARD_OLDEST;
	options.tasks.policy.choose = choose_oldest;
	pool = pool_from(options);
	on_start = count_start;
	start_agents(workers);
	for (int number = 0; number < total; number++) {
		submit_next_from_anywhere(workers);
		if (number >= queue)
			AWAIT(items[number - queue].discarded);
	}
	stop_agents(workers);
	pool_finish(pool);
	for (int number = 0; number < total; number++) {
		require_eq(items[number].discarded, number < total - queue);
		require_eq(items[number].started, number >= total - queue);
	}
}

/* ---- Fairness ---- */

enum {
	FLOOD_DEPTH = 4 * WORKERS
};

static atomic_bool flood_over;
static atomic_int flood_queued, flood_runs;
static sem_t flood_places;

/* It keeps its worker until more of the flood is queued, so that the flood has no gaps. */
static void flood_call(void *arg UNUSED)
{
	flood_queued--;
	flood_runs++;
	sem_post(&flood_places);
	AWAIT(flood_queued > WORKERS || flood_over);
}

static void *flood(void *arg UNUSED)
{
	while (!flood_over) {
		semaphore_take(&flood_places);
		require_eq(ringpool_execute(pool, flood_call, NULL), 0);
		flood_queued++;
	}
	return NULL;
}

static void resubmit_itself(void *arg UNUSED)
{
	flood_runs++;
	if (!flood_over)
		require_eq(ringpool_execute(pool, resubmit_itself, NULL), 0);
}

/* One worker is an agent's, so that some tasks come from a worker that will not run them. */
static void require_others_get_through(void)
{
	on_start = count_start;
	for (int i = 0; i < 40; i++) {
		const int runs = flood_runs;

		AWAIT(flood_runs > runs + FLOOD_DEPTH);
		submit_next_from_anywhere(1);
		AWAIT(items[i].started);
	}
	flood_over = true;
}

TEST_EACH(no_task_is_overtaken_without_bound_by_another_threads_flood, many_workers, 2)
{
	pool = pool_from(options_for(many_workers ? WORKERS : 2, RINGPOOL_UNBOUNDED));
	start_agents(1);
	sem_init(&flood_places, 0, FLOOD_DEPTH);

	const pthread_t flooder = thread_start(flood, NULL);

	require_others_get_through();
	thread_join(flooder);
	stop_agents(1);
	pool_finish(pool);
}

enum {
	BACKLOG = 2000
};

static void run_as_latecomer(void *arg UNUSED)
{
	require(flood_runs < BACKLOG / 4); /* several turns */
}

static void submit_latecomer(struct ringpool *own)
{
	require_eq(ringpool_execute(own, run_as_latecomer, NULL), 0);
}

static void run_from_backlog(void *arg UNUSED)
{
	if (++flood_runs == 10)
		in_callback(pool, 1, submit_latecomer);
}

TEST(no_task_waits_for_the_whole_of_another_threads_backlog)
{
	pool = pool_from(options_for(2, RINGPOOL_UNBOUNDED));
	agent_start(&tasks[0], pool);
	agent_start(&tasks[1], pool);
	for (int i = 0; i < BACKLOG; i++)
		require_eq(ringpool_execute(pool, run_from_backlog, NULL), 0);
	agent_stop(&tasks[0]);
	AWAIT(flood_runs == BACKLOG);
	agent_stop(&tasks[1]);
	pool_finish(pool);
}

TEST_EACH(no_task_is_overtaken_without_bound_by_tasks_that_resubmit_themselves, many_workers, 2)
{
	pool = pool_from(options_for(many_workers ? WORKERS : 2, RINGPOOL_UNBOUNDED));
	start_agents(1);
	for (int i = 0; i < FLOOD_DEPTH; i++)
		require_eq(ringpool_execute(pool, resubmit_itself, NULL), 0);
	require_others_get_through();
	stop_agents(1);
	pool_finish(pool);
}

static void submit_for_each_free_worker(void *arg UNUSED)
{
	for (int i = 1; i < WORKERS; i++)
		submit_next(NULL);
}

/* The pauses let the tasks find workers that still look for work, fall asleep, or sleep. */
TEST_EACH(no_task_waits_while_a_worker_idles, source, 3)
{
	uint32_t seed = 3;

	sem_init(&has_started, 0, 0);
	sem_init(&may_end, 0, 0);
	pool = pool_from(options_for(WORKERS, RINGPOOL_UNBOUNDED));
	on_start = hold_worker;
	start_agents(1);
	while (submitted + WORKERS < STEPS) {
		if (source == 0)
			submit_for_each_free_worker(NULL);
		else if (source == 1)
			agent_call(&tasks[0], submit_for_each_free_worker, NULL);
		else
			for (int i = 1; i < WORKERS; i++)
				submit_next_from_anywhere(1);
		for (int i = 1; i < WORKERS; i++)
			semaphore_take(&has_started);
		for (int i = 1; i < WORKERS; i++)
			sem_post(&may_end);
		spin_ns(next_random(&seed) % 100000);
	}
	stop_agents(1);
	pool_finish(pool);
}
