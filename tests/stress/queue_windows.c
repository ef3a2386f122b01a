/* Windows in the queues and in the count of places: no wake-up is lost, and no place is given
 * twice. */
#include "points.h"

#define CAPACITY 24 /* enough for a thread to draw credit for several */

static struct stage {
	struct ringpool *pool;
	struct gate gate;
	_Atomic pid_t worker;
	struct ringpool_job jobs[2 * CAPACITY];
	atomic_int used, accepted;
} stage;

static bool as_cells;
static int workers;

static void set_stage(uint32_t queue)
{
	struct ringpool_options options =
		sized_options(RINGPOOL_TASK_CREW, (uint32_t)workers, queue);

	options.tasks.core_workers = (uint32_t)workers;
	stage = (struct stage){.pool = pool_from(options)};
	gate_init(&stage.gate);
}

static void clear_stage(void)
{
	gate_open(&stage.gate);
	pool_finish(stage.pool);
	require_eq(stage.gate.arrived, stage.accepted);
	close(stage.gate.fd);
}

static void wait_at_the_gate(void *gate)
{
	gate_pass(gate);
}

/* False if the crew is saturated. */
static bool add_gated_task(void)
{
	int err;

	if (as_cells) {
		err = ringpool_execute(stage.pool, wait_at_the_gate, &stage.gate);
	} else {
		const int index = stage.used++;

		require(index < LENGTH(stage.jobs));
		prep_gated(&stage.jobs[index], RINGPOOL_TASK_CREW, &stage.gate);
		err = ringpool_submit(stage.pool, &stage.jobs[index], NULL);
	}
	require(err == 0 || err == -EAGAIN);
	stage.accepted += !err;
	return !err;
}

static void stop_afterwards(void *arg UNUSED)
{
	interlude = stand_still;
	stage.worker = gettid();
}

/* The worker's points are those on its way to sleep, and then on its way to its next task. */
static void submit_behind_a_workers_back(void)
{
	set_stage(CAPACITY);
	pause_ns(LULL / 4);
	require_eq(ringpool_execute(stage.pool, stop_afterwards, NULL), 0);
	AWAIT(is_asleep(stage.worker));
	if (!is_standing()) {
		require(add_gated_task());
		AWAIT(is_standing() || stage.gate.arrived);
	}
	while (stage.accepted < workers)
		require(add_gated_task());
	pause_ns(LULL); /* for the others to give up on a lane that it has locked */
	go_on();
	AWAIT(stage.gate.arrived == workers);
	clear_stage();
}

TEST_EACH(every_worker_gets_a_task_wherever_one_of_them_was_when_they_came, i, 6)
{
	as_cells = i % 2;
	workers = i / 2 + 1;
	at_every_point(submit_behind_a_workers_back);
}

static void stop_this_home(struct ringpool *pool UNUSED)
{
	stop_afterwards(NULL);
}

static void queue_io_behind_a_homes_back(void)
{
	stage = (struct stage){.pool = pool_from(homes_options(1))};
	gate_init(&stage.gate);
	gate_open(&stage.gate);
	in_callback(stage.pool, 1, stop_this_home);
	AWAIT(is_asleep(stage.worker));
	submit_gated(stage.pool, RINGPOOL_IO_CREW, &stage.gate, stage.jobs, 1);
	go_on();
	require_end(stage.jobs, RINGPOOL_RAN, GATE_PASSED);
	clear_stage();
}

TEST(a_home_takes_queued_io_wherever_it_was_when_that_came)
{
	at_every_point(queue_io_behind_a_homes_back);
}

/* The first recounts, the second draws credit, and the third has some. */
static void add_three_tasks(void)
{
	for (int i = 0; i < 3; i++)
		add_gated_task();
}

static void fill_the_crew(void)
{
	while (add_gated_task())
		require(stage.accepted <= CAPACITY);
}

static void fill_the_crew_around_a_submitter(void)
{
	struct host submitter, filler;

	set_stage(CAPACITY - (uint32_t)workers);
	host_run_to_point(&submitter, add_three_tasks, NULL);
	host_start(&filler, fill_the_crew); /* the two may share a lane, and its lock */
	host_await_rest(&filler);
	go_on();
	host_join(&submitter);
	host_join(&filler);
	fill_the_crew();
	require_eq(stage.accepted, CAPACITY);
	clear_stage();
}

TEST_EACH(a_crew_holds_exactly_its_capacity_wherever_a_submitter_was_when_it_filled, cells, 2)
{
	as_cells = cells;
	workers = 2;
	at_every_point(fill_the_crew_around_a_submitter);
}

static void add_a_task_that_fits(void)
{
	require(add_gated_task());
}

static void pass_tasks_through_around_a_submitter(void)
{
	struct ringpool_job job = {0};
	struct host submitter;

	set_stage(CAPACITY - (uint32_t)workers);
	host_run_to_point(&submitter, add_a_task_that_fits, NULL);
	prep_quick(&job, RINGPOOL_TASK_CREW);
	for (int i = 0; i < CAPACITY; i++)
		require_eq(ringpool_run(stage.pool, &job), 0);
	go_on();
	host_join(&submitter);
	clear_stage();
}

TEST(a_submitter_is_not_refused_for_places_that_came_and_went_while_it_counted)
{
	workers = 2;
	at_every_point(pass_tasks_through_around_a_submitter);
}

static struct full_pool full;
static enum ringpool_crew full_crew;

static void submit_and_block(void)
{
	prep_gated(stage.jobs, full_crew, &full.gate);
	require_eq(ringpool_submit(full.pool, stage.jobs, NULL), 0);
}

static void make_room(void)
{
	gate_open(&full.gate);
}

static void empty_the_crew_around_a_blocked_submitter(void)
{
	struct ringpool_options options = sized_options(full_crew, 1, 0);
	struct host submitter;

	crew_options(&options, full_crew)->policy.kind = RINGPOOL_BLOCK;
	full_pool_start(&full, full_crew, options);
	host_run_to_point(&submitter, submit_and_block, make_room);
	make_room();
	require_end(&full.running, RINGPOOL_RAN, GATE_PASSED);
	pause_ns(LULL);
	go_on();
	host_join(&submitter);
	require_end(stage.jobs, RINGPOOL_RAN, GATE_PASSED);
	full_pool_finish(&full);
	close(full.gate.fd);
}

TEST_CREWS(a_blocked_submitter_gets_in_wherever_it_was_when_the_last_place_came_back, crew)
{
	full_crew = crew;
	at_every_point(empty_the_crew_around_a_blocked_submitter);
}

static void submit_with_key(void)
{
	struct ringpool_job *const job = &stage.jobs[stage.used++];

	job->key = 1;
	ringpool_prep_task(job, empty_task, NULL);
	require_eq(ringpool_submit(stage.pool, job, NULL), 0);
}

/* For a moment two tasks wait for the key in one place, and seem to account for the holder's too.
 * The crew has no worker, and tries again to start one just then. */
static void evict_behind_a_key_without_a_worker(void)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 1);
	struct host host = {0};

	options.tasks.core_workers = 0;
	options.tasks.policy.kind = RINGPOOL_DISCARD_OLDEST;
	stage = (struct stage){.pool = pool_from(options)};
	stage.jobs[0].flags = RINGPOOL_URGENT; /* so that the holder is not the one to go */
	forbid_descriptors();
	submit_with_key();
	submit_with_key();
	AWAIT(crew_stats(stage.pool, RINGPOOL_TASK_CREW).start_failures);
	host_run_to_point(&host, submit_with_key, NULL);
	allow_descriptors();
	pause_ns(5 * MOMENT);
	go_on();
	host_join(&host);
	require_end(&stage.jobs[0], RINGPOOL_RAN, 0);
	pool_finish(stage.pool);
}

TEST(a_worker_comes_for_a_keys_holder_wherever_a_discard_behind_it_has_stopped)
{
	at_every_point(evict_behind_a_key_without_a_worker);
}
