/* Promise 3: no job is refused while there is room for it, and the room is exactly as stated. */
#include "harness.h"

static struct gate gate;
static struct ringpool_job jobs[128];

static const struct shape {
	enum ringpool_crew crew;
	uint32_t workers, inflight, queue;
} shapes[] = {
	{RINGPOOL_TASK_CREW, 1, 1, 0},  {RINGPOOL_TASK_CREW, 20, 1, 2},
	{RINGPOOL_TASK_CREW, 3, 1, 50}, {RINGPOOL_IO_CREW, 1, 1, 0},
	{RINGPOOL_IO_CREW, 3, 16, 0},   {RINGPOOL_IO_CREW, 2, 4, 5},
};

TEST_EACH(a_crew_holds_exactly_its_capacity_in_each_growth_mode, i, 3 * LENGTH(shapes))
{
	const struct shape shape = shapes[i / 3];
	const int capacity = (int)(shape.workers * shape.inflight + shape.queue);
	struct ringpool_options options = sized_options(shape.crew, shape.workers, shape.queue);
	struct ringpool_job extra = {0};

	crew_options(&options, shape.crew)->max_inflight = shape.inflight;
	crew_options(&options, shape.crew)->growth = i % 3;
	struct ringpool *pool = pool_from(options);

	/* Later waves meet workers that are idle, or about to be. */
	for (int wave = 0; wave < 5; wave++) {
		gate_init(&gate);
		submit_gated(pool, shape.crew, &gate, jobs, capacity);
		prep_quick(&extra, shape.crew);
		require_eq(ringpool_submit(pool, &extra, NULL), -EAGAIN);
		gate_open(&gate);
		for (int j = 0; j < capacity; j++)
			require_end(&jobs[j], RINGPOOL_RAN, GATE_PASSED);
	}
	pool_finish(pool);
}

struct client {
	struct ringpool *pool;
	enum ringpool_crew crew;
};

static void *run_one_at_a_time(void *arg)
{
	const struct client *client = arg;
	struct ringpool_job job = {0};

	prep_quick(&job, client->crew);
	for (int i = 0; i < 1000; i++)
		require_eq(ringpool_run(client->pool, &job), 0);
	return NULL;
}

TEST_CREWS(a_place_is_free_by_the_time_its_waiter_wakes, crew)
{
	struct client client = {pool_from(sized_options(crew, 2, 1)), crew};
	pthread_t threads[3];

	for (int i = 0; i < LENGTH(threads); i++)
		threads[i] = thread_start(run_one_at_a_time, &client);
	for (int i = 0; i < LENGTH(threads); i++)
		thread_join(threads[i]);
	pool_finish(client.pool);
}

static int laps;

static void take_the_place_again(struct ringpool_job *job, int64_t result UNUSED)
{
	if (++laps < 1000)
		require_eq(ringpool_submit(job->data, job, take_the_place_again), 0);
}

TEST_CREWS(a_place_is_free_by_the_time_its_callback_starts, crew)
{
	struct ringpool *pool = pool_from(sized_options(crew, 1, 0));
	struct ringpool_job job = {.data = pool};

	prep_quick(&job, crew);
	require_eq(ringpool_submit(pool, &job, take_the_place_again), 0);
	pool_finish(pool);
	require_eq(laps, 1000);
}

TEST_CREWS(a_cancelled_job_gives_its_place_back, crew)
{
	struct full_pool full;

	full_pool_start(&full, crew, sized_options(crew, 1, 2));
	require_eq(ringpool_cancel(&full.queued[0]), 0);
	require_end(&full.queued[0], RINGPOOL_CANCELLED, -ECANCELED);
	require_eq(ringpool_submit(full.pool, &full.queued[0], NULL), 0);
	prep_quick(&jobs[0], crew);
	require_eq(ringpool_submit(full.pool, &jobs[0], NULL), -EAGAIN);
	full_pool_finish(&full);
}

TEST_CREWS(a_full_crew_leaves_the_other_open, crew)
{
	struct full_pool full;

	full_pool_start(&full, crew, sized_options(crew, 1, 0));
	prep_quick(&jobs[0], !crew);
	require_eq(ringpool_run(full.pool, &jobs[0]), 0);
	full_pool_finish(&full);
}

TEST(an_unbounded_queue_refuses_nothing)
{
	struct ringpool *pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 1, RINGPOOL_UNBOUNDED));
	atomic_int runs = 0;

	gate_init(&gate);
	submit_gated(pool, RINGPOOL_TASK_CREW, &gate, jobs, 1);
	for (int i = 0; i < 50000; i++)
		require_eq(ringpool_execute(pool, count_call, &runs), 0);
	gate_open(&gate);
	pool_finish(pool);
	require_eq(runs, 50000);
}

enum {
	INFLIGHT = 4
};

static struct ringpool *small_ring_pool(void)
{
	struct ringpool_options options = homes_options(1);

	options.io.max_inflight = INFLIGHT;
	gate_init(&gate);
	return pool_from(options);
}

static void fill_with_follow_ups(struct ringpool *pool)
{
	struct ringpool_job extra = {0};

	submit_gated(pool, RINGPOOL_IO_CREW, &gate, jobs, 2 * INFLIGHT);
	prep_gated(&extra, RINGPOOL_IO_CREW, &gate);
	require_eq(ringpool_submit(pool, &extra, NULL), -EAGAIN);
}

TEST(follow_ups_go_to_twice_max_inflight_and_count_towards_saturation)
{
	struct ringpool *pool = small_ring_pool();
	struct ringpool_job extra = {0};

	in_callback(pool, 1, fill_with_follow_ups);
	ringpool_prep_nop(&extra);
	require_eq(ringpool_submit(pool, &extra, NULL), -EAGAIN);
	require_eq(ringpool_submit_to(pool, RINGPOOL_ANY_HOME, &extra, NULL), -EAGAIN);
	gate_open(&gate);
	pool_finish(pool);
}

/* Enough for a submitter to be given credit for more places than it uses. */
static struct ringpool_job crowd[64];

static void follow_up_with_the_rest(struct ringpool *pool)
{
	submit_gated(pool, RINGPOOL_IO_CREW, &gate, crowd + 2, LENGTH(crowd) - 2);
}

TEST(follow_ups_saturate_the_crew_for_a_thread_that_has_submitted_before)
{
	struct ringpool_options options = homes_options(1);
	struct ringpool_job extra = {0};

	options.io.max_inflight = LENGTH(crowd);

	struct ringpool *pool = pool_from(options);

	gate_init(&gate);
	submit_gated(pool, RINGPOOL_IO_CREW, &gate, crowd, 2);
	in_callback(pool, 1, follow_up_with_the_rest);
	prep_gated(&extra, RINGPOOL_IO_CREW, &gate);
	require_eq(ringpool_submit(pool, &extra, NULL), -EAGAIN);
	gate_open(&gate);
	pool_finish(pool);
}

TEST(io_sent_to_a_home_goes_to_twice_max_inflight)
{
	struct ringpool *pool = small_ring_pool();

	for (int i = 0; i <= 2 * INFLIGHT; i++) {
		prep_gated(&jobs[i], RINGPOOL_IO_CREW, &gate);
		require_eq(ringpool_submit_to(pool, 1, &jobs[i], NULL),
			   i < 2 * INFLIGHT ? 0 : -EAGAIN);
	}
	gate_open(&gate);
	pool_finish(pool);
}

TEST(messages_sleeps_and_closes_need_no_place)
{
	struct ringpool *pool = small_ring_pool();
	struct ringpool_job job = {0};

	in_callback(pool, 1, fill_with_follow_ups);
	ringpool_prep_nop(&job);
	require_eq(ringpool_submit_to(pool, 1, &job, NULL), 0);
	require_end(&job, RINGPOOL_RAN, 0);
	ringpool_prep_sleep(&job, 1000);
	require_eq(ringpool_submit_to(pool, 1, &job, NULL), 0);
	require_end(&job, RINGPOOL_RAN, 0);
	ringpool_prep_close(&job, scratch_file());
	require_eq(ringpool_run(pool, &job), 0);
	gate_open(&gate);
	pool_finish(pool);
}

static void reply(struct ringpool_job *job, int64_t result)
{
	require_eq(result, GATE_PASSED);
	submit_gated(job->data, RINGPOOL_IO_CREW, &gate, jobs, 1);
}

TEST(a_full_ring_still_takes_the_first_follow_up_of_a_job)
{
	struct ringpool *pool = small_ring_pool();
	struct ringpool_job request = {.data = pool};
	struct gate arrival;

	gate_init(&arrival);
	prep_gated(&request, RINGPOOL_IO_CREW, &arrival);
	require_eq(ringpool_submit_to(pool, 1, &request, reply), 0);
	for (int i = 1; i < 2 * INFLIGHT; i++) {
		prep_gated(&jobs[i], RINGPOOL_IO_CREW, &gate);
		require_eq(ringpool_submit_to(pool, 1, &jobs[i], NULL), 0);
	}
	gate_open(&arrival);
	AWAIT(crew_stats(pool, RINGPOOL_IO_CREW).accepted == 2 * INFLIGHT + 1);
	gate_open(&gate);
	pool_finish(pool);
	require_eq(jobs[0].result, GATE_PASSED);
}

/* ---- Many submitters ---- */

enum {
	SUBMITTERS = 80, /* more than a word has bits */
	SHARE = 12,
	CAPACITY = SUBMITTERS * SHARE
};

static struct ringpool *shared_pool;
static enum ringpool_crew shared_crew;
static struct ringpool_job shared_jobs[CAPACITY + SUBMITTERS + 1];
static atomic_int attempts, accepted;
static pthread_barrier_t starting_line;

static void set_capacity(int capacity)
{
	const struct ringpool_options options = sized_options(shared_crew, 2, capacity - 2);

	if (shared_pool)
		require_eq(ringpool_reconfigure(shared_pool, &options), 0);
	else
		shared_pool = pool_from(options);
}

static void begin_wave(void)
{
	gate_init(&gate);
	attempts = accepted = 0;
}

static void end_wave(void)
{
	gate_open(&gate);
	pool_settle(shared_pool);
	close(gate.fd);
}

static void pass_gate(void *arg UNUSED)
{
	gate_pass(&gate);
}

/* Returns whether it got a place, which it then holds until the wave ends. */
static bool take_a_place(void)
{
	const int number = attempts++;

	require(number < LENGTH(shared_jobs));
	prep_gated(&shared_jobs[number], shared_crew, &gate);

	const int err = shared_crew == RINGPOOL_TASK_CREW && number % 2
				? ringpool_execute(shared_pool, pass_gate, NULL)
				: ringpool_submit(shared_pool, &shared_jobs[number], NULL);

	require(err == 0 || err == -EAGAIN);
	accepted += !err;
	return !err;
}

static void take_places(void *count)
{
	for (intptr_t i = 0; i < (intptr_t)count; i++)
		require(take_a_place());
}

static void require_no_place(void *arg UNUSED)
{
	require(!take_a_place());
}

enum history {
	STILL_QUEUED,
	HAVE_RUN,
	THREADS_GONE,
	LIMIT_LOWERED,
	HISTORIES
};

TEST_EACH(one_thread_gets_exactly_the_places_that_many_others_left, i, 2 * HISTORIES)
{
	static struct agent agents[SUBMITTERS];
	const enum history history = i / 2;

	shared_crew = i % 2;
	set_capacity(history == LIMIT_LOWERED ? 100 * CAPACITY : CAPACITY);
	begin_wave();
	for (int j = 0; j < SUBMITTERS; j++) {
		agent_start(&agents[j], NULL);
		agent_call(&agents[j], take_places, (void *)(intptr_t)(1 + j % 3));
	}
	if (history == HAVE_RUN) {
		end_wave();
		begin_wave();
	}
	if (history == LIMIT_LOWERED)
		set_capacity(CAPACITY);
	for (int j = 0; j < SUBMITTERS && history == THREADS_GONE; j++)
		agent_stop(&agents[j]);

	while (take_a_place())
		continue;
	require_eq(accepted, CAPACITY);

	for (int j = 0; j < SUBMITTERS && history != THREADS_GONE; j++) {
		agent_call(&agents[j], require_no_place, NULL);
		agent_stop(&agents[j]);
	}
	end_wave();
	pool_finish(shared_pool);
}

/* Runs `fn` on that many threads, which wait for one another at the starting line. */
static void race(int count, void *(*fn)(void *))
{
	pthread_t threads[SUBMITTERS];

	pthread_barrier_init(&starting_line, NULL, count);
	for (int i = 0; i < count; i++)
		threads[i] = thread_start(fn, (void *)(intptr_t)(CAPACITY / count));
	for (int i = 0; i < count; i++)
		thread_join(threads[i]);
	pthread_barrier_destroy(&starting_line);
}

/* No place is refused until every thread has its share, and none is granted after. */
static void *take_a_share(void *share)
{
	pthread_barrier_wait(&starting_line);
	take_places(share);
	pthread_barrier_wait(&starting_line);
	require_no_place(NULL);
	return NULL;
}

static void *take_all_that_is_left(void *share UNUSED)
{
	pthread_barrier_wait(&starting_line);
	while (take_a_place())
		continue;
	return NULL;
}

TEST_EACH(threads_that_race_for_the_last_places_get_exactly_the_capacity, i, 4)
{
	const int threads = i / 2 ? SUBMITTERS : 4;

	shared_crew = i % 2;
	set_capacity(CAPACITY);
	for (int wave = 0; wave < (i / 2 || SANITIZED ? 4 : 40); wave++) {
		begin_wave();
		race(threads, wave % 2 ? take_a_share : take_all_that_is_left);
		require_eq(accepted, CAPACITY);
		end_wave();
	}
	pool_finish(shared_pool);
}

static void *keep_a_share_outstanding(void *share)
{
	const intptr_t count = (intptr_t)share;
	struct ringpool_job *own = &shared_jobs[atomic_fetch_add(&attempts, (int)count)];

	pthread_barrier_wait(&starting_line);
	for (int lap = 0; lap < (SANITIZED ? 5 : 30); lap++) {
		for (int i = 0; i < count; i++) {
			if (lap)
				require_end(&own[i], RINGPOOL_RAN, 0);
			prep_quick(&own[i], shared_crew);
			require_eq(ringpool_submit(shared_pool, &own[i], NULL), 0);
		}
	}
	return NULL;
}

TEST_EACH(threads_that_keep_a_crew_just_full_are_never_refused, i, 4)
{
	shared_crew = i % 2;
	set_capacity(CAPACITY);
	race(i / 2 ? SUBMITTERS : 4, keep_a_share_outstanding);
	pool_finish(shared_pool);
}
