/* Promise 12: overload costs only the excess.
 *
 * Time is counted in ticks. In each, some requests arrive and the only worker answers one. A tick
 * lasts at least TICK, and on a slow machine longer, which only makes the pool shed sooner. */
#include "marks.h"

#define TICK RINGPOOL_MS(0.5)
#define TARGET (2 * TICK)

enum {
	TICKS = 400,
	PATIENCE = 60, /* of a client, in ticks: half as much again as the pool's interval */
	MOST_PER_TICK = 10
};

static struct request {
	struct ringpool_job job;
	uint64_t sent_ns;
	int sent_tick;
} requests[TICKS * MOST_PER_TICK];

static struct ringpool *pool;
static sem_t may_answer, answered;
static atomic_int tick, started, in_time, outstanding;
static atomic_bool closing;
static int sent, served;

static int64_t answer(void *arg)
{
	const struct request *request = arg;

	started++;
	if (closing)
		return 0;
	semaphore_take(&may_answer);
	in_time += !closing && tick - request->sent_tick <= PATIENCE;
	sem_post(&answered);
	return 0;
}

static void request_done(struct ringpool_job *job, int64_t result)
{
	const struct request *request = (struct request *)job;

	if (result != 0)
		require(result == -ENOBUFS && now_ns() - request->sent_ns >= 2 * TARGET);
	outstanding--;
}

static void open_server(uint32_t queue, bool shedding)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, queue);

	options.tasks.target_wait_ns = shedding ? TARGET : 0;
	pool = pool_from(options);
	require_eq(sem_init(&may_answer, 0, 0), 0);
	require_eq(sem_init(&answered, 0, 0), 0);
}

/* Returns whether the worker now has a request. If it woke so late that all were shed, it has not.
 */
static bool send_requests(int count)
{
	for (int i = 0; i < count; i++) {
		struct request *request = &requests[sent++];

		request->sent_ns = now_ns();
		request->sent_tick = tick;
		ringpool_prep_task(&request->job, answer, request);
		outstanding++;

		const int error = ringpool_submit(pool, &request->job, request_done);

		require(error == 0 || error == -EAGAIN);
		outstanding -= error != 0;
	}
	AWAIT(started > served || outstanding == 0);
	return started > served;
}

static void serve_one(void)
{
	pause_ns(TICK);
	sem_post(&may_answer);
	semaphore_take(&answered);
	served++;
	tick++;
}

static void close_server(void)
{
	closing = true;
	sem_post(&may_answer);
	pool_finish(pool);
}

static void offer(int per_tick, bool shedding)
{
	open_server(LENGTH(requests), shedding);
	for (int i = 0; i < TICKS; i++)
		if (send_requests(per_tick))
			serve_one();
}

TEST_EACH(nearly_the_capacity_is_answered_in_time, tenfold, 2)
{
	offer(tenfold ? MOST_PER_TICK : 2, true);
	if (served == 0 || in_time < served * 9 / 10)
		fail_at(__FILE__, __LINE__, "%d of %d answers were in time", in_time, served);
	require(task_stats(pool).shed > 0);
	require_eq(task_stats(pool).refused, 0);
	close_server();
}

/* This shows that the test above can fail. Request n waits n / 2 ticks, rounded up. */
TEST(without_shedding_only_the_first_answers_are_in_time)
{
	offer(2, false);
	require_eq(served, TICKS);
	require_eq(in_time, 2 * PATIENCE + 1);
	require_eq(task_stats(pool).discarded, 0);
	close_server();
}

static atomic_int started_before_check;

static int64_t check_health(void *arg UNUSED)
{
	started_before_check = started;
	return 0;
}

/* The ordinary class may have its one start in 16 first. */
TEST_EACH(a_health_check_is_never_refused_and_waits_for_at_most_one_more_request, shedding, 2)
{
	struct ringpool_job check = {.flags = RINGPOOL_URGENT};

	open_server(MOST_PER_TICK / 2, shedding);
	ringpool_prep_task(&check, check_health, NULL);
	for (int i = 0; i < TICKS / 4; i++) {
		if (!send_requests(MOST_PER_TICK))
			continue;

		const int before = started;

		started_before_check = 0;
		require_eq(ringpool_submit(pool, &check, NULL), 0);
		while (!started_before_check) {
			serve_one();
			AWAIT(started_before_check || started > served);
		}
		require_end(&check, RINGPOOL_RAN, 0);
		require(started_before_check <= before + 1);
	}
	require(task_stats(pool).refused > 0);
	close_server();
}

TEST_EACH(requests_run_beside_background_tasks_that_never_end, growth, GROWTH_MODES)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 3, 16);
	struct mark compactions[2 + 8] = {0}, batch[1 + 8] = {0};
	struct gate gate;

	options.tasks.growth = growth;
	options.tasks.core_workers = growth == RINGPOOL_GROW_QUEUE_FIRST ? 3 : 1;
	options.tasks.background_workers = 2;
	pool = pool_from(options);
	gate_init(&gate);
	for (int i = 0; i < LENGTH(compactions); i++)
		compactions[i].gate = &gate;
	marks_submit(pool, compactions, LENGTH(compactions), RINGPOOL_BACKGROUND, 0);
	AWAIT(gate.arrived == 2);
	for (int round = 0; round < 50; round++) {
		marks_submit(pool, batch, LENGTH(batch), 0, 0);
		require_in_order(batch, LENGTH(batch));
	}
	require_eq(gate.arrived, 2);
	gate_open(&gate);
	pool_finish(pool);
}

static int64_t compact(void *arg UNUSED)
{
	started++;
	spin_ns(20000);
	return 0;
}

static void compact_again(struct ringpool_job *job, int64_t result)
{
	require_eq(result, 0);
	if (!closing)
		require_eq(ringpool_submit(pool, job, compact_again), 0);
}

static int64_t count_started(void *arg UNUSED)
{
	return started;
}

/* One that the worker had just taken, and then the class's one start in 16. */
TEST(a_request_overtakes_an_endless_background_load_on_the_same_worker)
{
	struct ringpool_job request = {0};

	open_server(256, false);
	for (int i = 0; i < 100; i++) {
		requests[i].job.flags = RINGPOOL_BACKGROUND;
		ringpool_prep_task(&requests[i].job, compact, NULL);
		compact_again(&requests[i].job, 0);
	}
	ringpool_prep_task(&request, count_started, NULL);
	for (int i = 0; i < 100; i++) {
		require_eq(ringpool_submit(pool, &request, NULL), 0);

		const int before = started;

		require_eq(ringpool_wait(&request, hang_ns()), 0);
		require(request.result <= before + 2);
	}
	close_server();
}
