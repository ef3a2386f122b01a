/* Shedding: which tasks are shed, and not before when. */
#include "marks.h"

#define TARGET RINGPOOL_MS(1)
#define INTERVAL (20 * TARGET)
#define KEY 7

static struct ringpool *pool;
static struct ringpool_options options;
static struct gate gate;
static struct mark holder, marks[8];

/* The holder is urgent, or a slow start would shed it too. */
static void start_held(struct ringpool_options chosen, uint64_t target_ns)
{
	options = chosen;
	options.tasks.target_wait_ns = target_ns;
	pool = pool_from(options);
	gate_init(&gate);
	mark_hold(pool, &holder, RINGPOOL_URGENT, 0, &gate);
}

static void start(uint64_t target_ns)
{
	start_held(sized_options(RINGPOOL_TASK_CREW, 1, 64), target_ns);
}

static void set_target(uint64_t target_ns)
{
	options.tasks.target_wait_ns = target_ns;
	require_eq(ringpool_reconfigure(pool, &options), 0);
}

static void finish(void)
{
	gate_open(&gate);
	pool_finish(pool);
}

#define require_shed(job) require_end(job, RINGPOOL_DISCARDED, -ENOBUFS)

/* Submits an ordinary task, and returns how long it lasted. */
static uint64_t shed_one(void)
{
	const uint64_t began = now_ns();
	struct mark victim = {0};

	marks_submit(pool, &victim, 1, 0, 0);
	require_shed(&victim.job);
	require_eq(victim.turn, 0);
	return now_ns() - began;
}

TEST(the_server_preset_changes_only_the_target)
{
	struct ringpool_options preset = default_options();
	const struct ringpool_options usual = default_options();

	ringpool_preset_server(&preset);
	require(usual.tasks.target_wait_ns == 0 && preset.io.target_wait_ns == 0);
	require_eq(preset.tasks.target_wait_ns, RINGPOOL_MS(5));
	require_eq(preset.tasks.core_workers, usual.tasks.core_workers);
	require_eq(preset.tasks.max_workers, usual.tasks.max_workers);
	require_eq(preset.tasks.queue_limit, usual.tasks.queue_limit);
	require_eq(preset.tasks.growth, usual.tasks.growth);
	require_eq(preset.tasks.policy.kind, usual.tasks.policy.kind);
	pool_finish(pool_from(preset));
}

TEST_EACH(a_standing_queue_is_shed_after_an_interval_though_no_worker_is_free, growth, GROWTH_MODES)
{
	struct ringpool_options chosen = sized_options(RINGPOOL_TASK_CREW, 1, 64);

	chosen.tasks.growth = growth;
	start_held(chosen, TARGET);

	const uint64_t began = now_ns();

	marks_submit(pool, marks, LENGTH(marks), 0, 0);
	require_shed(&marks[0].job);
	require(now_ns() - began >= TARGET + INTERVAL);
	for (int i = 0; i < LENGTH(marks); i++)
		require_shed(&marks[i].job);

	const struct ringpool_crew_stats stats = task_stats(pool);

	require(stats.shed == LENGTH(marks) && stats.discarded == LENGTH(marks));
	require(stats.discarded_oldest == 0 && stats.saturated == 0 && stats.refused == 0);
	require(stats.queued == 0 && stats.running == 1);
	finish();
	require_eq(holder.job.outcome, RINGPOOL_RAN);
}

TEST(the_shortest_target_works_too)
{
	start(RINGPOOL_MIN_TARGET_WAIT);
	require(shed_one() >= 21 * RINGPOOL_MIN_TARGET_WAIT);
	finish();
}

static void queue_mark(void *mark)
{
	marks_submit(pool, mark, 1, 0, 0);
}

static void queue_first_mark(struct ringpool *same_pool UNUSED)
{
	queue_mark(&marks[0]);
}

TEST(tasks_are_shed_whichever_thread_or_callback_submitted_them)
{
	struct agent hosts[LENGTH(marks) - 1];

	start(TARGET);
	in_callback(pool, 1, queue_first_mark);
	for (int i = 0; i < LENGTH(hosts); i++) {
		agent_start(&hosts[i], NULL);
		agent_call(&hosts[i], queue_mark, &marks[i + 1]);
	}
	for (int i = 0; i < LENGTH(hosts); i++)
		agent_stop(&hosts[i]);
	for (int i = 0; i < LENGTH(marks); i++)
		require_shed(&marks[i].job);
	finish();
}

TEST(a_shed_task_calls_back_at_its_home_or_inbox_and_leaves_its_group)
{
	struct ringpool_options chosen = sized_options(RINGPOOL_TASK_CREW, 1, 64);
	struct ringpool_group *group = group_new();
	struct probe homed = {.job = {.group = group, .timeout_ns = AN_HOUR}}, boxed = {0};

	chosen.io.max_workers = 2;
	start_held(chosen, TARGET);
	require_eq(ringpool_inbox_create(&boxed.job.inbox), 0);
	prep_quick(&homed.job, RINGPOOL_TASK_CREW);
	prep_quick(&boxed.job, RINGPOOL_TASK_CREW);
	require_eq(ringpool_submit_to(pool, 2, &homed.job, probe_done), 0);
	require_eq(ringpool_submit_many(pool, (struct ringpool_job *[]){&boxed.job}, 1, probe_done),
		   1);
	require_eq(ringpool_group_wait(group, hang_ns()), 0);
	require(homed.calls == 1 && homed.home == 2);
	require_probe(&homed, RINGPOOL_DISCARDED, -ENOBUFS);
	AWAIT(ringpool_inbox_drain(boxed.job.inbox, 1) == 1);
	require_probe(&boxed, RINGPOOL_DISCARDED, -ENOBUFS);
	finish();
	require_eq(ringpool_inbox_destroy(boxed.job.inbox), 0);
	require_eq(ringpool_group_destroy(group), 0);
}

enum exemption {
	IS_URGENT,
	IS_BACKGROUND,
	IS_SCHEDULED,
	FROM_EXECUTE,
	FROM_A_TASK,
	FROM_A_TASK_OF_ANOTHER_POOL,
	QUEUED_BEFORE,
	BEHIND_A_KEY,
	EXEMPTIONS
};

static void submit_job(void *job)
{
	require_eq(ringpool_submit(pool, job, NULL), 0);
}

/* It is older than the tasks that are shed, in front of them in the queue, and starts no interval.
 */
TEST_EACH(only_ordinary_tasks_from_outside_are_shed_or_cause_it, kind, EXEMPTIONS)
{
	struct ringpool *other = pool_default();
	struct ringpool_job job = {.key = kind == BEHIND_A_KEY ? KEY : 0};
	struct agent worker, stranger;
	atomic_int runs = 0;

	options = sized_options(RINGPOOL_TASK_CREW, 2, 64);
	pool = pool_from(options);
	gate_init(&gate);
	mark_hold(pool, &holder, 0, KEY, &gate);
	agent_start(&worker, pool);
	agent_start(&stranger, other);
	set_target(kind == QUEUED_BEFORE ? 0 : TARGET);

	job.flags = kind <= IS_BACKGROUND ? class_flag(kind == IS_URGENT ? URGENT : BACKGROUND) : 0;
	if (kind == IS_SCHEDULED)
		ringpool_prep_scheduled(&job, count_task, &runs, 1, 0);
	else
		ringpool_prep_task(&job, count_task, &runs);
	if (kind == FROM_EXECUTE)
		require_eq(ringpool_execute(pool, count_call, &runs), 0);
	else if (kind == FROM_A_TASK || kind == FROM_A_TASK_OF_ANOTHER_POOL)
		agent_call(kind == FROM_A_TASK ? &worker : &stranger, submit_job, &job);
	else
		submit_job(&job);
	set_target(TARGET);

	require_eq(ringpool_wait(&holder.job, 2 * INTERVAL), -ETIMEDOUT);
	require_eq(task_stats(pool).overloaded, 0);
	require(shed_one() >= TARGET + INTERVAL);
	shed_one();
	require_eq(task_stats(pool).shed, 2);
	set_target(0);
	agent_stop(&worker);
	agent_stop(&stranger);
	finish();
	pool_finish(other);
	require_eq(runs, 1);
}

/* A test that loses its CPU sees the overload end, so it looks for one round without that. */
TEST(an_overloaded_crew_sheds_at_twice_the_target)
{
	const uint64_t target = 3 * TARGET, began = now_ns();
	uint64_t lasted;

	start(target);
	do {
		require(now_ns() - began < hang_ns());
		lasted = shed_one();
		require(lasted >= 2 * target);
	} while (lasted >= 20 * target);
	finish();
}

TEST(overload_ends_after_an_interval_with_nothing_shed_and_starts_afresh)
{
	start(TARGET);
	for (int round = 0; round < 2; round++) {
		uint64_t last_submit;

		require(shed_one() >= TARGET + INTERVAL);
		AWAIT((last_submit = now_ns(), shed_one(), task_stats(pool).overloaded == 1));
		AWAIT(task_stats(pool).overloaded == 0);
		require(now_ns() - last_submit >= 2 * TARGET + INTERVAL);
	}
	finish();
}

TEST(an_overloaded_crew_runs_the_tasks_that_it_reaches_in_time)
{
	struct ringpool_job job = {0};

	start(TARGET);
	shed_one();
	gate_open(&gate);
	prep_quick(&job, RINGPOOL_TASK_CREW);
	for (int ran = 0; ran < 100;) {
		const uint64_t began = now_ns();

		if (ringpool_run(pool, &job) == 0)
			ran++;
		else
			require(now_ns() - began >= 2 * TARGET);
	}
	pool_finish(pool);
}

/* Together they last several intervals, and each keeps its tasks for over twice the target. */
TEST(bursts_that_clear_within_the_interval_lose_nothing)
{
	start(TARGET);
	for (int burst = 0; burst < 15; burst++) {
		const uint64_t began = now_ns();

		marks_submit(pool, marks, LENGTH(marks), 0, 0);
		(void)ringpool_wait(&marks[0].job, 5 * TARGET);
		gate_open(&gate);
		pool_settle(pool);
		close(gate.fd);
		gate_init(&gate);
		if (task_stats(pool).shed) {
			require(now_ns() - began >= TARGET + INTERVAL);
			break;
		}
		mark_hold(pool, &holder, RINGPOOL_URGENT, 0, &gate);
	}
	finish();
}

TEST(waiting_starts_when_the_key_is_free_and_a_shed_task_passes_it_on)
{
	struct gate key_free;
	struct mark first = {0};

	options = sized_options(RINGPOOL_TASK_CREW, 1, 64);
	options.tasks.target_wait_ns = TARGET;
	pool = pool_from(options);
	gate_init(&gate);
	gate_init(&key_free);
	mark_hold(pool, &first, RINGPOOL_URGENT, KEY, &key_free);
	holder.gate = &gate;
	marks_submit(pool, &holder, 1, RINGPOOL_URGENT, 0);
	marks_submit(pool, marks, 3, 0, KEY);
	marks_submit(pool, &marks[3], 1, RINGPOOL_BACKGROUND, KEY);
	require_eq(ringpool_wait(&marks[0].job, 2 * INTERVAL), -ETIMEDOUT);

	const uint64_t began = now_ns();

	gate_open(&key_free);
	for (int i = 0; i < 3; i++) {
		require_shed(&marks[i].job);
		require(now_ns() - began >= TARGET + INTERVAL + 2 * TARGET * i);
	}
	gate_open(&gate);
	require_end(&marks[3].job, RINGPOOL_RAN, 0);
	pool_finish(pool);
}

TEST_EACH(time_in_a_submit_that_is_held_up_is_not_waiting, backs_off, 2)
{
	struct ringpool_options chosen = sized_options(RINGPOOL_TASK_CREW, 1, 1);
	struct submitter waiting = {0};

	chosen.tasks.policy.kind = backs_off ? RINGPOOL_BACKOFF : RINGPOOL_BLOCK;
	chosen.tasks.policy.retries = 1000000;
	start_held(chosen, TARGET);
	marks_submit(pool, marks, 1, RINGPOOL_URGENT, 0);
	prep_quick(&waiting.job, RINGPOOL_TASK_CREW);
	submitter_start(&waiting, pool);
	AWAIT(task_stats(pool).saturated == 1);
	require_eq(ringpool_wait(&marks[0].job, 2 * INTERVAL), -ETIMEDOUT);

	const uint64_t began = now_ns();

	end_early(pool, &marks[0].job, BY_CANCEL);
	require_eq(submitter_join(&waiting), 0);
	require_shed(&waiting.job);
	require(now_ns() - began >= TARGET + INTERVAL);
	finish();
}

TEST_EACH(shed_tasks_give_their_places_back_under_each_policy, policy, RINGPOOL_CUSTOM)
{
	struct ringpool_job room = {0};

	start_held(brief_policy_options(RINGPOOL_TASK_CREW, 1, LENGTH(marks), policy), TARGET);
	ringpool_prep_room(&room, RINGPOOL_TASK_CREW);
	for (int round = 0; round < 2; round++) {
		marks_submit(pool, marks, LENGTH(marks), 0, 0);
		require_eq(ringpool_submit(pool, &room, NULL), 0);
		require_end(&room, RINGPOOL_RAN, 0);
		for (int i = 0; i < LENGTH(marks); i++)
			require_shed(&marks[i].job);
	}
	require_eq(task_stats(pool).saturated, 0);
	finish();
}

TEST(a_blocked_submitter_gets_the_place_of_a_shed_task)
{
	struct ringpool_options chosen = sized_options(RINGPOOL_TASK_CREW, 1, 1);

	chosen.tasks.policy.kind = RINGPOOL_BLOCK;
	start_held(chosen, TARGET);
	marks_submit(pool, marks, LENGTH(marks), 0, 0);
	require_shed(&marks[LENGTH(marks) - 1].job);
	require_eq(task_stats(pool).shed, LENGTH(marks));
	finish();
}

TEST(queue_first_growth_takes_an_overloaded_queue_to_be_full)
{
	struct ringpool_options chosen = sized_options(RINGPOOL_TASK_CREW, 2, 64);
	struct ringpool_job job = {0};

	chosen.tasks.growth = RINGPOOL_GROW_QUEUE_FIRST;
	start_held(chosen, TARGET);

	const uint64_t began = now_ns();

	prep_quick(&job, RINGPOOL_TASK_CREW);
	AWAIT(ringpool_run(pool, &job) == 0);
	require(now_ns() - began >= TARGET + INTERVAL);
	require_eq(task_stats(pool).workers, 2);
	finish();
}

TEST_EACH(a_task_that_ends_otherwise_does_not_count_as_shed, how, EARLY_ENDS)
{
	start(RINGPOOL_MAX_TARGET_WAIT);
	mark_prep(&marks[0], 0, 0);
	early_end_prep(&marks[0].job, how);
	submit_job(&marks[0].job);
	end_early(pool, &marks[0].job, how);
	require(task_stats(pool).shed == 0 && task_stats(pool).overloaded == 0);
	finish();
}

TEST(shedding_goes_on_during_an_orderly_shutdown)
{
	start(TARGET);
	marks_submit(pool, marks, 1, 0, 0);
	ringpool_shutdown(pool);
	require_shed(&marks[0].job);
	finish();
}

TEST(a_lowered_target_applies_to_tasks_that_are_queued)
{
	start(RINGPOOL_MAX_TARGET_WAIT);
	marks_submit(pool, marks, 1, 0, 0);
	require_pending(&marks[0].job);
	set_target(TARGET);
	require_shed(&marks[0].job);
	finish();
}

TEST_EACH(shedding_stops_when_the_target_is_taken_away_or_raised, raised, 2)
{
	start(TARGET);
	shed_one();
	set_target(raised ? RINGPOOL_MAX_TARGET_WAIT : 0);
	marks_submit(pool, marks, 1, 0, 0);
	require_eq(ringpool_wait(&marks[0].job, 2 * INTERVAL), -ETIMEDOUT);
	AWAIT(raised || task_stats(pool).overloaded == 0);
	finish();
	require_eq(marks[0].job.outcome, RINGPOOL_RAN);
}
