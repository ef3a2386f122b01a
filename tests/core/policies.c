/* What each policy does with a job that finds its crew saturated. */
#include "harness.h"

static struct full_pool full;
static struct probe probe;
static struct ringpool_job jobs[4];

/* Fills a crew, and prepares `probe` as the job that is one too many. */
static void saturate(enum ringpool_crew crew, uint32_t queue, struct ringpool_policy policy)
{
	struct ringpool_options options = sized_options(crew, 1, queue);

	crew_options(&options, crew)->policy = policy;
	full_pool_start(&full, crew, options);
	prep_quick(&probe.job, crew);
}

static struct ringpool_policy policy_of(enum ringpool_policy_kind kind)
{
	struct ringpool_policy policy = default_options().tasks.policy;

	policy.kind = kind;
	return policy;
}

static int submit_probe(void)
{
	probe.calls = 0;
	return ringpool_submit(full.pool, &probe.job, probe_done);
}

static void require_refusal(struct ringpool *pool UNUSED)
{
	require_eq(submit_probe(), -EAGAIN);
}

TEST_EACH(try_is_refused_whatever_the_policy, i, 2 * RINGPOOL_CUSTOM)
{
	saturate(i % 2, 1, policy_of(i / 2));
	probe.job.flags = RINGPOOL_TRY;
	require_refusal(full.pool);
	require_eq(crew_stats(full.pool, i % 2).refused, 1);
	full_pool_finish(&full);
	require_eq(full.queued[0].result, GATE_PASSED);
}

TEST_CREWS(discard_completes_the_new_job_for_its_callback_or_waiter, crew)
{
	saturate(crew, 1, policy_of(RINGPOOL_DISCARD));
	require_eq(submit_probe(), 0);
	require_probe(&probe, RINGPOOL_DISCARDED, -ENOBUFS);
	require(probe.thread != gettid());
	require_eq(ringpool_submit(full.pool, &probe.job, NULL), 0);
	require_end(&probe.job, RINGPOOL_DISCARDED, -ENOBUFS);
	require_eq(ringpool_run(full.pool, &probe.job), -ENOBUFS);

	const struct ringpool_crew_stats stats = crew_stats(full.pool, crew);
	require(stats.saturated == 3 && stats.discarded == 3 && stats.discarded_oldest == 0);
	require_eq(stats.refused, 0);
	full_pool_finish(&full);
}

static void hold_up_the_home(struct ringpool_job *job UNUSED, int64_t result UNUSED)
{
	gate_pass(&full.gate);
}

TEST_CREWS(discards_that_await_their_callback_are_capped, crew)
{
	enum {
		PLENTY = 1 << 17
	};
	struct ringpool_options options = sized_options(crew, 1, 0);
	struct probe *flood = calloc(PLENTY, sizeof(*flood));
	int accepted = 0, error = 0;

	options.io.max_workers = 1;
	crew_options(&options, crew)->policy.kind = RINGPOOL_DISCARD;
	full_pool_start(&full, crew, options);
	const int arrived = full.gate.arrived;

	ringpool_prep_nop(&jobs[0]);
	require_eq(ringpool_submit_to(full.pool, 1, &jobs[0], hold_up_the_home), 0);
	AWAIT(full.gate.arrived > arrived);
	for (; error == 0; accepted += error == 0) {
		require(accepted < PLENTY);
		prep_quick(&flood[accepted].job, crew);
		error = ringpool_submit(full.pool, &flood[accepted].job, probe_done);
	}
	require(error == -EAGAIN && accepted > 0);
	full_pool_finish(&full);
	for (int i = 0; i < accepted; i++)
		require_probe(&flood[i], RINGPOOL_DISCARDED, -ENOBUFS);
	free(flood);
}

TEST_CREWS(discard_oldest_makes_way_from_the_head_of_the_queue, crew)
{
	saturate(crew, 3, policy_of(RINGPOOL_DISCARD_OLDEST));
	submit_gated(full.pool, crew, &full.gate, jobs, 2);
	require_end(&full.queued[0], RINGPOOL_DISCARDED, -ENOBUFS);
	require_end(&full.queued[1], RINGPOOL_DISCARDED, -ENOBUFS);
	require_eq(crew_stats(full.pool, crew).discarded_oldest, 2);
	full_pool_finish(&full);
	require(full.running.result == GATE_PASSED && full.queued[2].result == GATE_PASSED);
	require(jobs[0].result == GATE_PASSED && jobs[1].result == GATE_PASSED);
}

TEST_CREWS(discard_oldest_without_a_queue_discards_the_new_job, crew)
{
	saturate(crew, 0, policy_of(RINGPOOL_DISCARD_OLDEST));
	require_eq(submit_probe(), 0);
	require_probe(&probe, RINGPOOL_DISCARDED, -ENOBUFS);
	require_eq(crew_stats(full.pool, crew).discarded_oldest, 0);
	full_pool_finish(&full);
}

TEST(caller_runs_a_task_and_leaves_its_callback_to_a_home)
{
	saturate(RINGPOOL_TASK_CREW, 1, policy_of(RINGPOOL_CALLER_RUNS));
	ringpool_prep_task(&probe.job, thread_id_task, NULL);
	require_eq(submit_probe(), 0);
	require_probe(&probe, RINGPOOL_RAN, gettid());
	require(probe.thread != gettid() && probe.home != 0);
	require_eq(crew_stats(full.pool, RINGPOOL_TASK_CREW).caller_ran, 1);
	full_pool_finish(&full);
}

TEST(caller_runs_waits_for_an_operation_but_not_its_callback)
{
	saturate(RINGPOOL_IO_CREW, 1, policy_of(RINGPOOL_CALLER_RUNS));
	const uint64_t start = now_ns();

	ringpool_prep_sleep(&jobs[0], RINGPOOL_MS(10));
	require_eq(ringpool_submit(full.pool, &jobs[0], hold_up_the_home), 0);
	require(now_ns() - start >= RINGPOOL_MS(10));
	AWAIT(full.gate.arrived == 1);
	require_eq(crew_stats(full.pool, RINGPOOL_IO_CREW).caller_ran, 1);
	full_pool_finish(&full);
	require_eq(jobs[0].outcome, RINGPOOL_RAN);
}

static void require_refusal_of_new_work(struct ringpool *pool)
{
	require_eq(ringpool_submit_to(pool, RINGPOOL_ANY_HOME, &probe.job, probe_done), -EAGAIN);
}

TEST_EACH(a_callback_is_never_held_up_by_a_policy, i, 6)
{
	const enum ringpool_crew crew = i % 2;
	struct ringpool_policy policy = policy_of(RINGPOOL_CALLER_RUNS + i / 2);

	policy.backoff_ns = AN_HOUR;
	saturate(crew, 0, policy);
	in_callback(full.pool, 1, require_refusal_of_new_work);
	if (crew == RINGPOOL_TASK_CREW)
		in_callback(full.pool, 1, require_refusal);
	full_pool_finish(&full);
	require_eq(probe.calls, 0);
}

TEST_CREWS(block_admits_first_come_first_served, crew)
{
	struct submitter line[4] = {0};
	struct gate gates[LENGTH(line)];

	saturate(crew, 0, policy_of(RINGPOOL_BLOCK));
	for (int i = 0; i < LENGTH(line); i++) {
		gate_init(&gates[i]);
		prep_gated(&line[i].job, crew, &gates[i]);
		submitter_start(&line[i], full.pool);
		AWAIT(crew_stats(full.pool, crew).blocked == (uint64_t)i + 1);
	}
	gate_open(&full.gate);
	for (int i = 0; i < LENGTH(line); i++) {
		/* A newcomer does not overtake those who wait. */
		probe.job.flags = RINGPOOL_TRY;
		require_refusal(full.pool);
		require_eq(submitter_join(&line[i]), 0);
		for (int behind = i + 1; behind < LENGTH(line); behind++)
			require(!line[behind].returned);
		gate_open(&gates[i]);
	}
	pool_finish(full.pool);
}

TEST_CREWS(block_gives_up_after_its_timeout, crew)
{
	struct ringpool_policy policy = policy_of(RINGPOOL_BLOCK);

	policy.timeout_ns = RINGPOOL_MS(10);
	saturate(crew, 1, policy);
	const uint64_t start = now_ns();

	require_eq(submit_probe(), -ETIMEDOUT);
	require(now_ns() - start >= policy.timeout_ns);

	const struct ringpool_crew_stats stats = crew_stats(full.pool, crew);
	require(stats.blocked == 1 && stats.block_timeouts == 1 && stats.refused == 1);
	full_pool_finish(&full);
	require_eq(probe.calls, 0);
}

TEST_CREWS(backoff_pauses_before_each_retry_and_then_refuses, crew)
{
	struct ringpool_policy policy = policy_of(RINGPOOL_BACKOFF);

	policy.retries = 4;
	policy.backoff_ns = RINGPOOL_MS(3);
	saturate(crew, 1, policy);
	const uint64_t start = now_ns();

	require_refusal(full.pool);
	require(now_ns() - start >= 4 * policy.backoff_ns);

	const struct ringpool_crew_stats stats = crew_stats(full.pool, crew);
	require(stats.backoff_retries == 4 && stats.saturated == 1 && stats.refused == 1);
	full_pool_finish(&full);
}

TEST_EACH(a_waiting_submitter_gets_the_place_of_a_cancelled_job, i, 4)
{
	const enum ringpool_crew crew = i % 2;
	struct ringpool_policy policy = policy_of(i / 2 ? RINGPOOL_BACKOFF : RINGPOOL_BLOCK);
	struct submitter waiting = {0};

	policy.retries = 1000000;
	saturate(crew, 1, policy);
	prep_quick(&waiting.job, crew);
	submitter_start(&waiting, full.pool);
	AWAIT(crew_stats(full.pool, crew).saturated == 1);
	require_eq(ringpool_cancel(&full.queued[0]), 0);
	require_eq(submitter_join(&waiting), 0);
	full_pool_finish(&full);
	require_eq(waiting.job.outcome, RINGPOOL_RAN);
}

TEST_CREWS(new_thread_adds_bounded_workers_that_retire_once_idle, crew)
{
	struct ringpool_policy policy = policy_of(RINGPOOL_NEW_THREAD);
	struct gate gate;

	policy.extra_workers = 2;
	saturate(crew, 0, policy);
	for (uint64_t round = 1; round <= 2; round++) {
		gate_init(&gate);
		submit_gated(full.pool, crew, &gate, jobs, 2);
		require_refusal(full.pool);
		AWAIT(crew_stats(full.pool, crew).running == 3);
		require_eq(crew_stats(full.pool, crew).workers, 3);
		require_eq(crew_stats(full.pool, crew).extra_workers, 2 * round);
		gate_open(&gate);
		AWAIT(crew_stats(full.pool, crew).workers == 1);
	}
	full_pool_finish(&full);
}

static enum ringpool_policy_kind as_the_job_says(const struct ringpool_job *job, void *thread)
{
	require_eq(gettid(), *(const pid_t *)thread);
	return *(const enum ringpool_policy_kind *)job->data;
}

TEST_CREWS(custom_names_a_policy_for_each_job, crew)
{
	static const struct {
		enum ringpool_policy_kind answer;
		int64_t result;
	} cases[] = {
		{RINGPOOL_REJECT, -EAGAIN},     {RINGPOOL_DISCARD, -ENOBUFS},
		{RINGPOOL_CALLER_RUNS, 0},      {RINGPOOL_BLOCK, -ETIMEDOUT},
		{RINGPOOL_BACKOFF, -EAGAIN},    {RINGPOOL_CUSTOM, -EINVAL},
		{RINGPOOL_CUSTOM + 1, -EINVAL}, {RINGPOOL_DISCARD_OLDEST, -ENOBUFS},
		{RINGPOOL_NEW_THREAD, 0},
	};
	struct ringpool_policy policy = policy_of(RINGPOOL_CUSTOM);
	pid_t thread = gettid();

	policy.choose = as_the_job_says;
	policy.arg = &thread;
	policy.timeout_ns = RINGPOOL_MS(1);
	saturate(crew, 0, policy);
	for (int i = 0; i < LENGTH(cases); i++) {
		probe.job.data = (void *)&cases[i].answer;
		require_eq(ringpool_run(full.pool, &probe.job), cases[i].result);
	}
	full_pool_finish(&full);
}
