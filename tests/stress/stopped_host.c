/* Promise 10: a thread of the host's that stands still in the middle of a call holds up no home.
 *
 * What it may hold up is left alone until it goes on: the lane, the IO queue, the group or the
 * shard of keys whose lock it has, a job that it has pinned or is beginning or ceasing to watch,
 * the waiters of a semaphore that it is releasing, and an inbox whose first post it is making. */
#include "points.h"

#define TASKS RINGPOOL_TASK_CREW
#define IO RINGPOOL_IO_CREW

#define WORKERS 2 /* in each crew */
#define INFLIGHT 2
#define QUEUE 4

#define LONG_QUEUE 32 /* which has room for the background class too */

#define KEY 7
#define NO_HOME 0
#define MAY_BE(outcome) (1U << RINGPOOL_##outcome)

/* A job that waits at the gate. */
struct subject {
	struct probe probe;
	enum ringpool_crew crew;
	unsigned outcomes; /* that it may have */
	bool accepted;
	atomic_int runs;
};

/* What sets the jobs of a call apart from ordinary ones. */
static const struct traits {
	uint64_t key;
	uint32_t flags;
	bool scheduled;
} all_traits[] = {
	{.key = KEY},
	{.flags = RINGPOOL_BACKGROUND},
	{.key = KEY, .flags = RINGPOOL_BACKGROUND},
	{.flags = RINGPOOL_URGENT},
	{.scheduled = true},
	{.scheduled = true, .key = KEY},
};

/* The first so many. */
#define TRAITS_THAT_TAKE_TURNS 3
#define UNSCHEDULED_TRAITS 4

struct scene {
	void (*prepare)(void);
	void (*call)(void);
	enum ringpool_crew crew;
	enum ringpool_policy_kind policy;
	bool waits; /* for the gate */
	const struct traits *traits;
	uint64_t delay_ns; /* if they are scheduled */
	bool long_queue;
	bool sheds;
	bool fibers; /* in place of the IO jobs, and among what must work meanwhile */
	void (*meanwhile)(struct ringpool *); /* in a callback */
	void (*finish)(void);
};

static const struct scene *scene;
static bool meddles; /* a callback cancels the jobs that the call is about */

static struct stage {
	struct ringpool *pool;
	struct ringpool_group *group;
	struct ringpool_inbox *inbox;
	struct gate gate, never;
	struct subject subjects[16];
	int count;
	struct subject *chosen[3]; /* for the call */
	int cells_accepted;
	atomic_int cells_run;
	int spawns_accepted;
	atomic_int spawns_run;
	struct ringpool_job futures[2], acquires[4];
	struct ringpool_semaphore *semaphore;

	/* what callbacks submit meanwhile */
	struct probe poll, task;
	int task_error;
	atomic_int callback_cells_run, callback_fibers_run;
	struct neighbour {
		struct probe probe;
		bool accepted;
	} neighbours[4];
	_Atomic pid_t second_home; /* its thread */
} stage;

/* ---- Setting the stage ---- */

static int64_t count_and_wait(void *arg)
{
	struct subject *const subject = arg;

	subject->runs++;
	return gate_task(&stage.gate);
}

static int64_t count_and_poll(void *arg)
{
	struct subject *const subject = arg;
	struct ringpool_job job = {0};

	subject->runs++;
	prep_gated(&job, IO, &stage.gate);
	return ringpool_run(stage.pool, &job);
}

static bool may_discard(void)
{
	return scene->policy == RINGPOOL_DISCARD_OLDEST || scene->sheds;
}

static struct subject *new_subject(enum ringpool_crew crew)
{
	require(stage.count < LENGTH(stage.subjects));

	struct subject *const subject = &stage.subjects[stage.count++];

	subject->crew = crew;
	subject->outcomes = MAY_BE(RAN);
	if (may_discard())
		subject->outcomes |= MAY_BE(DISCARDED);
	if (crew == TASKS)
		ringpool_prep_task(&subject->probe.job, count_and_wait, subject);
	else if (scene->fibers)
		ringpool_prep_fiber(&subject->probe.job, count_and_poll, subject);
	else
		prep_gated(&subject->probe.job, IO, &stage.gate);
	return subject;
}

static struct subject *new_member(enum ringpool_crew crew)
{
	struct subject *const subject = new_subject(crew);

	subject->probe.job.group = stage.group;
	return subject;
}

static struct subject *with_traits(struct subject *subject)
{
	struct ringpool_job *const job = &subject->probe.job;

	if (!scene->traits)
		return subject;
	job->key = scene->traits->key;
	job->flags = scene->traits->flags;
	if (scene->traits->scheduled)
		ringpool_prep_scheduled(job, count_and_wait, subject, scene->delay_ns, 0);
	return subject;
}

static void submit(struct subject *subject, uint32_t home)
{
	struct ringpool_job *const job = &subject->probe.job;
	const int err = home == NO_HOME ? ringpool_submit(stage.pool, job, probe_done)
					: ringpool_submit_to(stage.pool, home, job, probe_done);

	if (!(meddles && err == -ECANCELED))
		require_eq(err, 0);
	subject->accepted = !err;
}

static uint64_t io_subjects_running(void)
{
	const struct ringpool_crew_stats stats = crew_stats(stage.pool, IO);

	return scene->fibers ? stats.fibers : stats.running;
}

/* Keeps all of a crew's workers busy. Returns the last job of those. */
static struct subject *occupy(enum ringpool_crew crew, struct subject *(*make)(enum ringpool_crew))
{
	const int count = crew == TASKS ? WORKERS : WORKERS * INFLIGHT;

	for (int i = 0; i < count; i++)
		submit(make(crew), NO_HOME);
	AWAIT(crew == TASKS ? stage.gate.arrived == count
			    : io_subjects_running() == (uint64_t)count);
	return &stage.subjects[stage.count - 1];
}

/* One plain job, one in the group, and one with a timeout and an inbox too. */
static void choose_jobs(void)
{
	stage.chosen[0] = with_traits(new_subject(scene->crew));
	stage.chosen[1] = with_traits(new_member(scene->crew));
	stage.chosen[2] = with_traits(new_member(scene->crew));
	stage.chosen[2]->probe.job.timeout_ns = AN_HOUR;
	stage.chosen[2]->probe.job.inbox = stage.inbox;
}

static void submit_chosen_to(uint32_t home)
{
	for (int i = 0; i < LENGTH(stage.chosen) && stage.chosen[i]; i++)
		submit(stage.chosen[i], home);
}

static void choose_a_member(void)
{
	stage.chosen[0] = new_member(scene->crew);
}

static void choose_jobs_that_expire(void)
{
	occupy(scene->crew, new_subject);
	stage.chosen[0] = with_traits(new_member(scene->crew));
	stage.chosen[0]->probe.job.timeout_ns = 1;
	stage.chosen[0]->outcomes = MAY_BE(EXPIRED);
}

static void saturate(void)
{
	occupy(scene->crew, new_subject);
	for (int i = 0; i < QUEUE; i++)
		submit(i % 2 ? new_subject(scene->crew) : new_member(scene->crew), NO_HOME);
}

static void saturate_and_choose(void)
{
	saturate();
	stage.chosen[0] = with_traits(new_member(scene->crew));
}

/* Half of the queue is like the chosen job, which is all that the background class may have. */
static void saturate_with_its_like(void)
{
	occupy(TASKS, new_subject);
	for (int i = 0; i < QUEUE; i++)
		submit(i < QUEUE / 2 ? with_traits(new_member(TASKS)) : new_subject(TASKS),
		       NO_HOME);
	stage.chosen[0] = with_traits(new_member(TASKS));
}

/* One more stays in the queue, and must not be forgotten there. */
static void queue_chosen(void)
{
	occupy(scene->crew, new_subject);
	choose_jobs();
	submit_chosen_to(NO_HOME);

	struct subject *const last = new_subject(scene->crew);

	submit(scene->delay_ns && scene->traits->scheduled ? last : with_traits(last), NO_HOME);
	stage.chosen[0]->outcomes = MAY_BE(CANCELLED);
	for (int i = 1; i < LENGTH(stage.chosen); i++)
		stage.chosen[i]->outcomes |= MAY_BE(CANCELLED);
}

static void start_chosen(void)
{
	stage.chosen[0] = occupy(scene->crew, new_member);
	if (scene->crew == IO)
		stage.chosen[0]->outcomes |= MAY_BE(CANCELLED);
}

static void start_shedding(void)
{
	struct ringpool_options options;

	occupy(TASKS, new_subject);
	require_eq(ringpool_get_options(stage.pool, &options), 0);
	options.tasks.target_wait_ns = RINGPOOL_MIN_TARGET_WAIT;
	require_eq(ringpool_reconfigure(stage.pool, &options), 0);

	struct subject *const first = new_subject(TASKS);

	submit(first, NO_HOME);
	require_probe(&first->probe, RINGPOOL_DISCARDED, -ENOBUFS);
	choose_jobs();
}

/* The first has started, and has the key or the background's worker. Its end passes that on. */
static void queue_chosen_behind_their_like(void)
{
	const uint32_t home = scene->crew == IO ? 2 : NO_HOME;

	submit(with_traits(new_subject(scene->crew)), home);
	AWAIT(crew_stats(stage.pool, scene->crew).running == 1);
	choose_jobs();
	submit_chosen_to(home);
	for (int i = 0; i < LENGTH(stage.chosen); i++)
		stage.chosen[i]->outcomes |= MAY_BE(CANCELLED);
}

static int64_t run_until_interrupted(void *arg)
{
	struct subject *const subject = arg;
	struct ringpool_job job = {0};

	subject->runs++;
	if (scene->traits->scheduled)
		ringpool_prep_scheduled(&job, empty_task, NULL, AN_HOUR, 0);
	else
		prep_gated(&job, IO, &stage.never);
	require_eq(ringpool_run(stage.pool, &job), -ECANCELED);
	return 0;
}

static void start_an_interruptible_task(void)
{
	struct subject *const subject = stage.chosen[0] = with_traits(new_member(TASKS));

	subject->probe.job.flags |= RINGPOOL_INTERRUPTIBLE;
	ringpool_prep_task(&subject->probe.job, run_until_interrupted, subject);
	submit(subject, NO_HOME);
	AWAIT(crew_stats(stage.pool, IO).running || crew_stats(stage.pool, TASKS).scheduled);
}

/* Of each crew, some that have started and one that is queued. */
static void start_members(void)
{
	for (int crew = TASKS; crew <= IO; crew++) {
		occupy(crew, new_member);
		submit(new_member(crew), NO_HOME);
	}
}

static void start_doomed_members(void)
{
	start_members();
	for (int i = 0; i < stage.count; i++)
		if (!stage.subjects[i].runs)
			stage.subjects[i].outcomes |= MAY_BE(CANCELLED);
}

static void submit_futures(void)
{
	for (int crew = TASKS; crew <= IO; crew++)
		submit_gated(stage.pool, crew, &stage.gate, &stage.futures[crew], 1);
}

static void submit_acquire(int index, uint32_t home)
{
	ringpool_prep_acquire(&stage.acquires[index], stage.semaphore, 1);
	require_eq(ringpool_submit_to(stage.pool, home, &stage.acquires[index], NULL), 0);
}

/* All but the last, which comes meanwhile. */
static void line_up_acquires(void)
{
	require_eq(ringpool_semaphore_create(&stage.semaphore, 0), 0);
	for (int i = 0; i < LENGTH(stage.acquires) - 1; i++) {
		submit_acquire(i, 1 + i % WORKERS);
		home_barrier(stage.pool, 1 + i % WORKERS);
	}
}

/* ---- The calls ---- */

static void execute(void)
{
	require_eq(ringpool_execute(stage.pool, count_call, &stage.cells_run), 0);
	stage.cells_accepted++;
}

/* The second has credit, and a slab. */
static void execute_twice(void)
{
	execute();
	execute();
}

static void spawn_at(uint32_t home)
{
	require_eq(ringpool_spawn(stage.pool, home, count_call, &stage.spawns_run), 0);
	stage.spawns_accepted++;
}

static void spawn(void)
{
	spawn_at(RINGPOOL_ANY_HOME);
}

/* The first maps a slab, and the second finds a stack on the shelf. */
static void spawn_twice(void)
{
	spawn_at(2);
	spawn();
}

static int wait_for_futures(uint64_t timeout_ns)
{
	struct ringpool_job *const jobs[] = {&stage.futures[TASKS], &stage.futures[IO]};
	const int result = ringpool_wait_any(jobs, LENGTH(jobs), timeout_ns);

	if (result >= 0)
		require_eq(jobs[result]->result, GATE_PASSED);
	return result;
}

static void wait_for_any(void)
{
	require(wait_for_futures(RINGPOOL_FOREVER) >= 0);
}

static void glance_at_futures(void)
{
	const int result = wait_for_futures(1);

	require(result >= 0 || result == -ETIMEDOUT);
}

static void release_permits(void)
{
	require_eq(ringpool_semaphore_release(stage.semaphore, LENGTH(stage.acquires)), 0);
}

static void submit_chosen(void)
{
	submit_chosen_to(NO_HOME);
}

static void submit_chosen_to_a_home(void)
{
	submit_chosen_to(2);
}

static void submit_chosen_to_any_home(void)
{
	submit_chosen_to(RINGPOOL_ANY_HOME);
}

static void cancel(struct subject *subject)
{
	const int err = ringpool_cancel(&subject->probe.job);

	require(err == 0 || err == -ENOENT);
}

static void cancel_chosen(void)
{
	for (int i = 0; i < LENGTH(stage.chosen) && stage.chosen[i]; i++)
		cancel(stage.chosen[i]);
}

static void submit_and_cancel_chosen(void)
{
	for (int i = 0; i < LENGTH(stage.chosen); i++)
		stage.chosen[i]->outcomes |= MAY_BE(CANCELLED);
	submit_chosen();
	cancel_chosen();
}

static void cancel_group(void)
{
	ringpool_group_cancel(stage.group);
}

static void wait_for_group(void)
{
	require_eq(ringpool_group_wait(stage.group, RINGPOOL_FOREVER), 0);
}

static void grow_and_shrink(void)
{
	struct ringpool_options options;

	require_eq(ringpool_get_options(stage.pool, &options), 0);
	options.tasks.max_workers = options.io.max_workers = 2 * WORKERS;
	require_eq(ringpool_reconfigure(stage.pool, &options), 0);
	options.tasks.max_workers = options.io.max_workers = WORKERS;
	require_eq(ringpool_reconfigure(stage.pool, &options), 0);
}

/* ---- What must work meanwhile ---- */

static void open_gate(void)
{
	gate_open(&stage.gate);
}

static void submit_a_poll(struct ringpool *pool)
{
	prep_gated(&stage.poll.job, IO, &stage.never);
	require_eq(ringpool_submit(pool, &stage.poll.job, probe_done), 0);
}

static void cancel_the_poll(struct ringpool *pool UNUSED)
{
	require_eq(ringpool_cancel(&stage.poll.job), 0);
}

static void meddle(struct ringpool *pool UNUSED)
{
	for (int i = 0; i < stage.count; i++)
		cancel(&stage.subjects[i]);
	cancel_group();
}

static void try_to_execute(struct ringpool *pool)
{
	const int err = ringpool_execute(pool, count_call, &stage.callback_cells_run);

	require(err == 0 || err == -EAGAIN);
}

static void try_to_submit_a_task(struct ringpool *pool)
{
	stage.task.job.flags = RINGPOOL_TRY;
	prep_quick(&stage.task.job, TASKS);
	stage.task_error = ringpool_submit(pool, &stage.task.job, probe_done);
	require(stage.task_error == 0 || stage.task_error == -EAGAIN);
}

static void nap_and_count(void *counter)
{
	require_eq(ringpool_sleep(1), 0);
	count_call(counter);
}

static void spawn_here(struct ringpool *pool)
{
	require_eq(ringpool_spawn(pool, ringpool_home(), nap_and_count, &stage.callback_fibers_run),
		   0);
}

static void require_that_fibers_run(void)
{
	for (uint32_t home = 1; home <= WORKERS; home++)
		in_callback(stage.pool, home, spawn_here);
	AWAIT(stage.callback_fibers_run == WORKERS);
}

static void wait_in_a_fiber(void *arg UNUSED)
{
	wait_for_any();
}

static void watch_the_same_futures(struct ringpool *pool)
{
	require_eq(ringpool_spawn(pool, ringpool_home(), wait_in_a_fiber, NULL), 0);
}

static void join_and_leave_the_acquires(struct ringpool *pool UNUSED)
{
	submit_acquire(LENGTH(stage.acquires) - 1, 2);
	(void)ringpool_cancel(&stage.acquires[0]);
}

static bool a_callback_gets_a_task_in(void)
{
	in_callback(stage.pool, 1, try_to_submit_a_task);
	return !stage.task_error;
}

static bool a_callback_gets_a_cell_run(void)
{
	in_callback(stage.pool, 2, try_to_execute);
	return stage.callback_cells_run;
}

/* They need what the host's thread may have locked: to get in, to expire, to fall due, and to be
 * cancelled. They may have to wait for it, but the home and the supervisor may not. */
static void submit_neighbours(struct ringpool *pool)
{
	for (int i = 0; i < LENGTH(stage.neighbours); i++) {
		struct neighbour *const neighbour = &stage.neighbours[i];
		struct ringpool_job *const job = &neighbour->probe.job;

		job->key = scene->traits->key;
		job->flags = scene->traits->flags | RINGPOOL_TRY;
		job->timeout_ns = i == 0 ? LULL / 10 : 0;
		if (i < 2)
			prep_quick(job, TASKS);
		else
			ringpool_prep_scheduled(job, empty_task, NULL, i == 2 ? LULL / 10 : AN_HOUR,
						0);

		const int err = ringpool_submit(pool, job, probe_done);

		require(err == 0 || (err == -EAGAIN && i < 2));
		neighbour->accepted = !err;
	}
	for (int i = 1; i < LENGTH(stage.neighbours); i += 2)
		(void)ringpool_cancel(&stage.neighbours[i].probe.job);
}

static void read_statistics(struct ringpool *pool)
{
	(void)crew_stats(pool, TASKS);
}

static void note_second_home(struct ringpool *pool UNUSED)
{
	stage.second_home = gettid();
}

static bool second_home_has_another_thread(pid_t first)
{
	in_callback(stage.pool, 2, note_second_home);
	return stage.second_home != first;
}

/* Home 2 retires whenever it is idle, and only the supervisor can start it again. */
static void require_that_the_supervisor_moves(void)
{
	in_callback(stage.pool, 2, note_second_home);

	const pid_t first = stage.second_home;

	AWAIT(second_home_has_another_thread(first));
}

static bool has_neighbours(void)
{
	return scene->traits && scene->crew == TASKS;
}

static void require_that_the_pool_moves(void)
{
	if (has_neighbours()) {
		in_callback(stage.pool, 1, submit_neighbours);
		in_callback(stage.pool, 1, read_statistics);
		home_sleep(stage.pool, LULL / 4);
		require_that_the_supervisor_moves();
	}
	if (scene->meanwhile)
		in_callback(stage.pool, 1, scene->meanwhile);
	for (uint32_t home = 1; home <= WORKERS; home++)
		home_barrier(stage.pool, home);
	if (scene->fibers)
		require_that_fibers_run();
	in_callback(stage.pool, 1, submit_a_poll);
	in_callback(stage.pool, 2, try_to_execute); /* it meets the policy if the crew is full */
	in_callback(stage.pool, 2, cancel_the_poll);
	require_probe(&stage.poll, RINGPOOL_CANCELLED, -ECANCELED);
	if (meddles)
		in_callback(stage.pool, 1, meddle);

	open_gate();
	AWAIT(a_callback_gets_a_cell_run());
	AWAIT(a_callback_gets_a_task_in());
	AWAIT(stage.task.calls);
	require(stage.task.job.outcome == RINGPOOL_RAN || may_discard());
	if (has_neighbours())
		require_that_the_supervisor_moves();
}

static void require_one_end(const struct subject *subject)
{
	const uint32_t outcome = subject->probe.job.outcome;

	require_eq(subject->probe.calls, subject->accepted);
	require_eq(subject->runs,
		   (subject->crew == TASKS || scene->fibers) && outcome == RINGPOOL_RAN);
	if (subject->accepted)
		require(1U << outcome & (subject->outcomes | (meddles ? MAY_BE(CANCELLED) : 0)));
}

/* A permit is left only if the cancel came in time. */
static void require_that_permits_add_up(void)
{
	for (int i = 1; i < LENGTH(stage.acquires); i++)
		require_eq(stage.acquires[i].outcome, RINGPOOL_RAN);
	destroy_semaphore_with(stage.semaphore, stage.acquires[0].outcome != RINGPOOL_RAN);
}

static void set_stage(void)
{
	struct ringpool_options options =
		sized_options(TASKS, WORKERS, scene->long_queue ? LONG_QUEUE : QUEUE);

	options.io.core_workers = options.io.max_workers = WORKERS;
	options.io.max_inflight = INFLIGHT;
	options.io.queue_limit = QUEUE;
	options.tasks.background_workers = 1;
	options.fiber_stack_size = FEW_TO_A_SLAB;
	if (has_neighbours()) {
		options.io.core_workers = 1;
		options.io.idle_timeout_ns = 1;
	}
	crew_options(&options, scene->crew)->policy.kind = scene->policy;
	stage = (struct stage){.pool = pool_from(options), .group = group_new()};
	require_eq(ringpool_inbox_create(&stage.inbox), 0);
	gate_init(&stage.gate);
	gate_init(&stage.never);
	if (scene->prepare)
		scene->prepare();
}

static void clear_stage(void)
{
	pool_finish(stage.pool);
	require(ringpool_inbox_drain(stage.inbox, LENGTH(stage.subjects)) >= 0);
	for (int i = 0; i < stage.count; i++)
		require_one_end(&stage.subjects[i]);
	for (int i = 0; i < LENGTH(stage.neighbours); i++)
		require_eq(stage.neighbours[i].probe.calls, stage.neighbours[i].accepted);
	require_eq(stage.cells_run, stage.cells_accepted);
	require_eq(stage.spawns_run, stage.spawns_accepted);
	if (scene->finish)
		scene->finish();
	require_eq(ringpool_inbox_destroy(stage.inbox), 0);
	require_eq(ringpool_group_destroy(stage.group), 0);
	close(stage.gate.fd);
	close(stage.never.fd);
}

static void play(void)
{
	struct host host;

	set_stage();
	pause_ns(LULL / 4);
	host_run_to_point(&host, scene->call, scene->waits ? open_gate : NULL);
	require_that_the_pool_moves();
	pause_ns(LULL); /* so that only the host's thread is left to wake anyone */
	go_on();
	host_join(&host);
	clear_stage();
}

static void play_at_every_point(struct scene chosen, bool with_meddling)
{
	scene = &chosen;
	meddles = with_meddling;
	at_every_point(play);
	scene = NULL;
}

/* Defines a test of a scene in one crew or in each, with and without meddling. */
#define TEST_SCENE(name, ...)                                             \
	TEST_EACH(name, i, 2)                                             \
	{                                                                 \
		play_at_every_point((struct scene){__VA_ARGS__}, i == 1); \
	}
#define TEST_SCENES(name, ...)                                                           \
	TEST_EACH(name, i, 4)                                                            \
	{                                                                                \
		play_at_every_point((struct scene){__VA_ARGS__, .crew = i % 2}, i >= 2); \
	}

/* Defines a test of a scene with fibers, without meddling. */
#define TEST_FIBERS(name, ...)                                                               \
	TEST(name)                                                                           \
	{                                                                                    \
		play_at_every_point((struct scene){__VA_ARGS__, .crew = IO, .fibers = true}, \
				    false);                                                  \
	}

/* As TEST_SCENE, for a scene of tasks with each of the first `count` traits. */
#define TEST_TRAITS(name, count, ...)                                                             \
	TEST_EACH(name, i, 2 * (count))                                                           \
	{                                                                                         \
		play_at_every_point(                                                              \
			(struct scene){__VA_ARGS__, .crew = TASKS, .traits = &all_traits[i / 2]}, \
			i % 2);                                                                   \
	}

TEST_SCENE(homes_go_on_during_an_execute, .call = execute_twice, .crew = TASKS)

TEST_SCENES(homes_go_on_during_a_submit, .prepare = choose_jobs, .call = submit_chosen)

TEST_SCENES(homes_go_on_during_a_submit_that_outlasts_its_timeout,
	    .prepare = choose_jobs_that_expire, .call = submit_chosen)

TEST_SCENES(homes_go_on_during_a_submit_to_a_home, .prepare = choose_jobs,
	    .call = submit_chosen_to_a_home)

TEST_SCENE(homes_go_on_during_a_submit_to_any_home, .prepare = choose_jobs,
	   .call = submit_chosen_to_any_home, .crew = IO)

TEST_SCENES(homes_go_on_during_a_blocked_submit, .prepare = saturate_and_choose,
	    .call = submit_chosen, .policy = RINGPOOL_BLOCK, .waits = true)

TEST_SCENE(homes_go_on_during_a_blocked_execute, .prepare = saturate, .call = execute,
	   .crew = TASKS, .policy = RINGPOOL_BLOCK, .waits = true)

TEST_SCENES(homes_go_on_during_a_discard_of_the_oldest, .prepare = saturate_and_choose,
	    .call = submit_chosen, .policy = RINGPOOL_DISCARD_OLDEST)

TEST_SCENES(homes_go_on_during_a_cancel_of_a_queued_job, .prepare = queue_chosen,
	    .call = cancel_chosen)

TEST_SCENES(homes_go_on_during_a_cancel_of_a_job_that_has_started, .prepare = start_chosen,
	    .call = cancel_chosen)

TEST_SCENE(homes_go_on_during_a_cancel_of_a_group, .prepare = start_doomed_members,
	   .call = cancel_group)

TEST_SCENE(homes_go_on_during_a_wait_for_a_group, .prepare = start_members, .call = wait_for_group,
	   .waits = true)

TEST_SCENE(homes_go_on_during_a_reconfigure, .prepare = saturate, .call = grow_and_shrink,
	   .crew = TASKS)

TEST_TRAITS(the_pool_goes_on_during_a_submit_with_a_key_a_class_or_a_schedule, LENGTH(all_traits),
	    .prepare = choose_jobs, .call = submit_chosen, .long_queue = true)

TEST_TRAITS(the_pool_goes_on_during_such_a_submit_that_outlasts_its_timeout, LENGTH(all_traits),
	    .prepare = choose_jobs_that_expire, .call = submit_chosen, .long_queue = true,
	    .delay_ns = AN_HOUR)

TEST_TRAITS(the_pool_goes_on_during_such_a_submit_to_a_full_crew, LENGTH(all_traits),
	    .prepare = saturate_and_choose, .call = submit_chosen, .policy = RINGPOOL_BLOCK,
	    .waits = true)

TEST_TRAITS(the_pool_goes_on_while_such_a_task_runs_in_its_submitter, UNSCHEDULED_TRAITS,
	    .prepare = saturate_and_choose, .call = submit_chosen, .policy = RINGPOOL_CALLER_RUNS,
	    .waits = true)

TEST_SCENE(the_pool_goes_on_during_a_submit_to_a_crew_that_sheds, .prepare = start_shedding,
	   .call = submit_chosen, .crew = TASKS, .traits = &(const struct traits){.key = KEY},
	   .long_queue = true, .sheds = true)

TEST_SCENE(the_pool_goes_on_during_a_cancel_in_a_crew_that_sheds, .prepare = start_shedding,
	   .call = submit_and_cancel_chosen, .crew = TASKS, .traits = &(const struct traits){0},
	   .long_queue = true, .sheds = true)

TEST_TRAITS(the_pool_goes_on_during_a_discard_of_such_a_task, UNSCHEDULED_TRAITS,
	    .prepare = saturate_with_its_like, .call = submit_chosen,
	    .policy = RINGPOOL_DISCARD_OLDEST)

TEST_TRAITS(the_pool_goes_on_during_a_cancel_of_such_a_task, LENGTH(all_traits),
	    .prepare = queue_chosen, .call = cancel_chosen, .long_queue = true, .delay_ns = AN_HOUR)

TEST_TRAITS(the_pool_goes_on_during_a_cancel_of_a_task_whose_turn_comes_meanwhile,
	    TRAITS_THAT_TAKE_TURNS, .prepare = queue_chosen_behind_their_like,
	    .call = cancel_chosen, .long_queue = true)

TEST_TRAITS(the_pool_goes_on_during_a_cancel_of_a_group_of_such_tasks, TRAITS_THAT_TAKE_TURNS,
	    .prepare = queue_chosen_behind_their_like, .call = cancel_group, .long_queue = true)

TEST_TRAITS(the_pool_goes_on_during_an_interruption, LENGTH(all_traits),
	    .prepare = start_an_interruptible_task, .call = cancel_chosen, .long_queue = true)

TEST_SCENE(homes_go_on_during_a_submit_of_io_with_a_key, .prepare = choose_jobs,
	   .call = submit_chosen_to_a_home, .crew = IO,
	   .traits = &(const struct traits){.key = KEY})

TEST_SCENE(homes_go_on_during_a_cancel_of_io_with_a_key, .prepare = queue_chosen_behind_their_like,
	   .call = cancel_chosen, .crew = IO, .traits = &(const struct traits){.key = KEY})

TEST_SCENE(homes_go_on_during_a_submit_of_urgent_io_to_a_full_crew, .prepare = saturate_and_choose,
	   .call = submit_chosen, .crew = IO,
	   .traits = &(const struct traits){.flags = RINGPOOL_URGENT})

TEST_FIBERS(homes_go_on_during_a_spawn, .call = spawn_twice)

TEST_FIBERS(homes_go_on_during_a_blocked_spawn, .prepare = saturate, .call = spawn,
	    .policy = RINGPOOL_BLOCK, .waits = true)

TEST_SCENE(homes_go_on_during_a_submit_of_a_fiber, .prepare = choose_a_member,
	   .call = submit_chosen, .crew = IO, .fibers = true)

TEST_FIBERS(homes_go_on_during_a_discard_of_a_fiber, .prepare = saturate_and_choose,
	    .call = submit_chosen, .policy = RINGPOOL_DISCARD_OLDEST)

TEST_FIBERS(homes_go_on_during_a_cancel_of_a_fiber_that_waits, .prepare = start_chosen,
	    .call = cancel_chosen)

TEST_FIBERS(homes_go_on_during_a_wait_for_any_future, .prepare = submit_futures,
	    .call = wait_for_any, .meanwhile = watch_the_same_futures, .waits = true)

TEST_FIBERS(homes_go_on_during_such_a_wait_that_gives_up, .prepare = submit_futures,
	    .call = glance_at_futures, .meanwhile = watch_the_same_futures)

TEST_FIBERS(homes_go_on_during_a_release_of_a_semaphore, .prepare = line_up_acquires,
	    .call = release_permits, .meanwhile = join_and_leave_the_acquires,
	    .finish = require_that_permits_add_up)
