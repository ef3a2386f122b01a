/* A fiber is admitted like IO: its place, the policies, and its time in the queue. */
#include "callers.h"
#include "faults.h"

static struct full_pool full;
static struct probe probe;
static atomic_int runs;

static void saturate(uint32_t queue, enum ringpool_policy_kind kind)
{
	full_pool_start(&full, RINGPOOL_IO_CREW,
			brief_policy_options(RINGPOOL_IO_CREW, 1, queue, kind));
}

static int64_t count_in_fiber(void *arg UNUSED)
{
	require(ringpool_in_fiber() && ringpool_home() != 0);
	require_eq(ringpool_sleep(1000), 0);
	runs++;
	return 0;
}

static void count_in_spawned(void *arg)
{
	count_in_fiber(arg);
}

static int submit_probe(void)
{
	probe.calls = 0;
	ringpool_prep_fiber(&probe.job, count_in_fiber, NULL);
	return ringpool_submit(full.pool, &probe.job, probe_done);
}

static int spawn_anywhere(void)
{
	return ringpool_spawn(full.pool, RINGPOOL_ANY_HOME, count_in_spawned, NULL);
}

/* ---- Places ---- */

static void exchange_bytes(struct ringpool *pool)
{
	const struct pair pair = socket_pair();
	char byte;

	for (int i = 0; i < 10; i++) {
		require_eq(ringpool_send(pair.far, "x", 1, RINGPOOL_FOREVER), 1);
		require_eq(ringpool_recv(pair.near, &byte, 1, RINGPOOL_FOREVER), 1);
	}
	require_eq(ringpool_recv(pair.near, &byte, 1, 1000), -ETIMEDOUT);
	require_eq(io_stats(pool).saturated, 0);
}

TEST_EACH(one_place_covers_a_fiber_and_its_io, home_is_full, 2)
{
	struct ringpool *pool = pool_from(sized_options(RINGPOOL_IO_CREW, 1, 0));
	struct ringpool_job other = {0};
	struct gate gate;

	gate_init(&gate);
	submit_gated(pool, RINGPOOL_IO_CREW, &gate, &other, home_is_full);
	in_caller(pool, FIBER_CALLER, exchange_bytes);
	gate_open(&gate);
	pool_finish(pool);
}

TEST(a_crew_holds_as_many_waiting_fibers_as_it_has_places)
{
	struct ringpool_options options = sized_options(RINGPOOL_IO_CREW, 2, 0);
	struct ringpool_job fibers[6] = {0}, extra = {0};

	options.io.max_inflight = LENGTH(fibers) / 2;
	full.pool = pool_from(options);
	for (int round = 0; round < 2; round++) {
		gate_init(&full.gate);
		for (int i = 0; i < LENGTH(fibers); i++) {
			ringpool_prep_fiber(&fibers[i], gate_fiber, &full.gate);
			require_eq(ringpool_submit(full.pool, &fibers[i], NULL), 0);
			AWAIT(full.gate.arrived == i + 1);
		}
		ringpool_prep_nop(&extra);
		require_eq(ringpool_submit(full.pool, &extra, NULL), -EAGAIN);
		require_eq(submit_probe(), -EAGAIN);
		gate_open(&full.gate);
		for (int i = 0; i < LENGTH(fibers); i++)
			require_end(&fibers[i], RINGPOOL_RAN, GATE_PASSED);
	}
	pool_finish(full.pool);
}

static void wait_at_gate(void *gate)
{
	require_eq(gate_fiber(gate), GATE_PASSED);
	runs++;
}

TEST_EACH(fibers_sent_to_a_home_go_to_twice_max_inflight_whatever_the_policy, kind, RINGPOOL_CUSTOM)
{
	saturate(0, kind);
	require_eq(ringpool_spawn(full.pool, 1, wait_at_gate, &full.gate), 0);
	require_eq(ringpool_spawn(full.pool, 1, wait_at_gate, &full.gate), -EAGAIN);
	ringpool_prep_fiber(&probe.job, count_in_fiber, NULL);
	require_eq(ringpool_submit_to(full.pool, 1, &probe.job, probe_done), -EAGAIN);
	AWAIT(full.gate.arrived == 1);
	full_pool_finish(&full);
	require_eq(runs, 1);
}

TEST(an_urgent_fiber_has_a_place_in_reserve)
{
	saturate(1, RINGPOOL_REJECT);
	probe.job.flags = RINGPOOL_URGENT;
	require_eq(submit_probe(), 0);
	require_probe(&probe, RINGPOOL_RAN, 0);
	full_pool_finish(&full);
}

/* ---- Policies ---- */

static const struct verdict {
	int submit, outcome; /* of a fiber with a job */
	int spawn;
} verdicts[] = {
	[RINGPOOL_REJECT] = {-EAGAIN, 0, -EAGAIN},
	[RINGPOOL_DISCARD] = {0, RINGPOOL_DISCARDED, -EAGAIN},
	[RINGPOOL_DISCARD_OLDEST] = {0, RINGPOOL_RAN, -EAGAIN},
	[RINGPOOL_CALLER_RUNS] = {0, RINGPOOL_RAN, -EAGAIN},
	[RINGPOOL_BLOCK] = {-ETIMEDOUT, 0, -ETIMEDOUT},
	[RINGPOOL_BACKOFF] = {-EAGAIN, 0, -EAGAIN},
	[RINGPOOL_NEW_THREAD] = {0, RINGPOOL_RAN, 0},
};

static enum ringpool_policy_kind as_told(const struct ringpool_job *job, void *kind)
{
	require(job);
	return (enum ringpool_policy_kind)(intptr_t)kind;
}

/* The policy is the crew's own, or the one that a custom policy names. */
static const struct verdict *saturate_for_case(int i)
{
	const enum ringpool_policy_kind kind = i / 2;
	struct ringpool_options options =
		brief_policy_options(RINGPOOL_IO_CREW, 1, 1, i % 2 ? RINGPOOL_CUSTOM : kind);

	options.io.policy.choose = as_told;
	options.io.policy.arg = (void *)(intptr_t)kind;
	full_pool_start(&full, RINGPOOL_IO_CREW, options);
	return &verdicts[kind];
}

TEST_EACH(a_fiber_meets_each_policy_as_io_does, i, 2 * LENGTH(verdicts))
{
	const struct verdict *verdict = saturate_for_case(i);

	require_eq(submit_probe(), verdict->submit);
	if (i / 2 == RINGPOOL_CALLER_RUNS)
		require_eq(runs, 1);
	require_eq(io_stats(full.pool).saturated, 1);
	full_pool_finish(&full);
	require_eq(probe.job.outcome, verdict->outcome);
	require_eq(probe.calls, verdict->submit == 0);
	require_eq(runs, verdict->outcome == RINGPOOL_RAN);
	require_eq(full.queued[0].outcome,
		   i / 2 == RINGPOOL_DISCARD_OLDEST ? RINGPOOL_DISCARDED : RINGPOOL_RAN);
}

TEST_EACH(a_spawn_is_refused_where_a_job_would_be_discarded_or_run_by_its_caller, i,
	  2 * LENGTH(verdicts))
{
	const struct verdict *verdict = saturate_for_case(i);

	require_eq(spawn_anywhere(), verdict->spawn);
	require_eq(io_stats(full.pool).refused, verdict->spawn != 0);
	full_pool_finish(&full);
	require_eq(runs, verdict->spawn == 0);
	require_eq(full.queued[0].outcome, RINGPOOL_RAN);
}

static int64_t submit_or_spawn(void *spawns)
{
	return spawns ? spawn_anywhere() : submit_probe();
}

TEST_EACH(a_blocked_submit_of_a_fiber_ends_with_room_or_a_shutdown, i, 4)
{
	struct ringpool_options options = sized_options(RINGPOOL_IO_CREW, 1, 0);
	const bool shuts_down = i / 2;
	struct caller host = {0};

	options.io.policy.kind = RINGPOOL_BLOCK;
	full_pool_start(&full, RINGPOOL_IO_CREW, options);
	caller_start(&host, NULL, HOST_CALLER, submit_or_spawn, (void *)(intptr_t)(i % 2));
	AWAIT(io_stats(full.pool).blocked == 1);
	if (shuts_down)
		ringpool_shutdown(full.pool);
	else
		require_eq(ringpool_cancel(&full.running), 0);
	require_eq(caller_join(&host), shuts_down ? -ESHUTDOWN : 0);
	full_pool_finish(&full);
	require_eq(runs, !shuts_down);
}

static void require_refusals(struct ringpool *pool)
{
	struct ringpool_job job = {0};

	ringpool_prep_task(&job, count_task, &runs);
	require_eq(ringpool_submit(pool, &job, NULL), -EAGAIN);
	require_eq(ringpool_run(pool, &job), -EAGAIN);
	require_eq(ringpool_execute(pool, count_call, &runs), -EAGAIN);
}

TEST_EACH(a_fiber_is_never_held_up_by_a_policy, i, 3)
{
	struct ringpool_options options = sized_options(RINGPOOL_TASK_CREW, 1, 0);

	options.tasks.policy.kind = RINGPOOL_CALLER_RUNS + i;
	options.tasks.policy.backoff_ns = AN_HOUR;
	full_pool_start(&full, RINGPOOL_TASK_CREW, options);
	in_caller(full.pool, FIBER_CALLER, require_refusals);
	full_pool_finish(&full);
	require_eq(runs, 0);
}

/* ---- In the queue ---- */

/* Fills the only worker, and leaves a queue of one empty. */
static void occupy(enum ringpool_policy_kind kind)
{
	saturate(1, kind);
	end_early(full.pool, &full.queued[0], BY_CANCEL);
}

TEST(a_queued_fiber_starts_when_a_home_has_room)
{
	occupy(RINGPOOL_REJECT);
	require_eq(submit_probe(), 0);
	home_barrier(full.pool, 1);

	const struct ringpool_crew_stats stats = io_stats(full.pool);

	require(runs == 0 && stats.queued == 1 && stats.fibers == 0);
	full_pool_finish(&full);
	require_probe(&probe, RINGPOOL_RAN, 0);
}

TEST_EACH(a_queued_fiber_that_ends_early_never_runs, how, EARLY_ENDS)
{
	occupy(RINGPOOL_REJECT);
	early_end_prep(&probe.job, how);
	ringpool_prep_fiber(&probe.job, count_in_fiber, NULL);
	require_eq(ringpool_submit(full.pool, &probe.job, NULL), 0);
	end_early(full.pool, &probe.job, how);
	full_pool_finish(&full);
	require_eq(runs, 0);
}

TEST_EACH(a_fiber_that_ends_before_its_home_gets_to_it_never_runs, how, EARLY_ENDS)
{
	struct ringpool *pool = pool_from(homes_options(1));
	struct ringpool_job holder = {0};
	struct gate gate;

	gate_init(&gate);
	home_hold(pool, 1, &holder, &gate);
	early_end_prep(&probe.job, how);
	fiber_submit(pool, 1, &probe.job, count_in_fiber, NULL);
	early_end_cause(pool, &probe.job, how);
	pause_ns(probe.job.timeout_ns);
	gate_open(&gate);
	pool_finish(pool);
	require_eq(probe.job.outcome, how == BY_TIMEOUT ? RINGPOOL_EXPIRED : RINGPOOL_CANCELLED);
	require_eq(runs, 0);
}

TEST_EACH(a_fiber_whose_home_cannot_start_can_still_end, how, ENDS_OF_ONE_JOB)
{
	struct ringpool_options options = homes_options(1);

	options.io.max_workers = 2;

	struct ringpool *pool = pool_from(options);

	forbid_descriptors();
	early_end_prep(&probe.job, how);
	fiber_submit(pool, 2, &probe.job, count_in_fiber, NULL);
	end_early(pool, &probe.job, how);
	allow_descriptors();
	pool_finish(pool);
	require_eq(runs, 0);
}

TEST(discard_oldest_evicts_a_queued_fiber)
{
	occupy(RINGPOOL_DISCARD_OLDEST);
	require_eq(submit_probe(), 0);
	submit_gated(full.pool, RINGPOOL_IO_CREW, &full.gate, full.queued, 1);
	require_probe(&probe, RINGPOOL_DISCARDED, -ENOBUFS);
	full_pool_finish(&full);
	require_eq(runs, 0);
}

TEST(discard_oldest_never_evicts_a_spawned_fiber)
{
	struct ringpool_job holder = {0}, newer = {0};

	occupy(RINGPOOL_DISCARD_OLDEST);
	home_hold(full.pool, 1, &holder, &full.gate);
	require_eq(spawn_anywhere(), 0);
	ringpool_prep_nop(&newer);
	require_eq(ringpool_submit(full.pool, &newer, NULL), 0);
	full_pool_finish(&full);
	require_eq(newer.outcome, RINGPOOL_DISCARDED);
	require_eq(runs, 1);
}

enum loss {
	CANCELLED,
	EXPIRED,
	EVICTED,
	DISCARDED,
	REFUSED,
	REFUSED_BY_ITS_GROUP,
	SPAWN_REFUSED,
	LOSSES
};

static void lose_a_fiber(enum loss loss)
{
	struct ringpool_job fiber = {.timeout_ns = loss == EXPIRED ? 1 : 0}, newer = {0};

	ringpool_prep_fiber(&fiber, count_in_fiber, NULL);
	ringpool_prep_nop(&newer);
	switch (loss) {
	case SPAWN_REFUSED:
		require_eq(spawn_anywhere(), -EAGAIN);
		break;
	case REFUSED:
		fiber.flags = RINGPOOL_TRY;
		require_eq(ringpool_submit(full.pool, &fiber, NULL), -EAGAIN);
		break;
	case REFUSED_BY_ITS_GROUP:
		fiber.group = group_new();
		ringpool_group_cancel(fiber.group);
		require_eq(ringpool_submit_to(full.pool, 1, &fiber, NULL), -ECANCELED);
		require_eq(ringpool_group_destroy(fiber.group), 0);
		break;
	case DISCARDED:
		require_eq(ringpool_run(full.pool, &fiber), -ENOBUFS);
		break;
	case EVICTED:
		require_eq(ringpool_submit(full.pool, &fiber, NULL), 0);
		require_eq(ringpool_submit(full.pool, &newer, NULL), 0);
		require_end(&fiber, RINGPOOL_DISCARDED, -ENOBUFS);
		end_early(full.pool, &newer, BY_CANCEL);
		break;
	default:
		require_eq(ringpool_submit(full.pool, &fiber, NULL), 0);
		end_early(full.pool, &fiber, loss == EXPIRED ? BY_TIMEOUT : BY_CANCEL);
	}
}

/* Each new stack needs a new guard. */
TEST_EACH(the_stack_of_a_fiber_that_never_ran_is_used_again, loss, LOSSES)
{
	const uint64_t rounds = 40;

	if (loss < DISCARDED)
		occupy(RINGPOOL_DISCARD_OLDEST);
	else
		saturate(0, RINGPOOL_DISCARD);
	lose_a_fiber(loss);

	const uint64_t guards = fault_calls(FAULT_GUARD);

	for (uint64_t i = 0; i < rounds; i++)
		lose_a_fiber(loss);
	require(fault_calls(FAULT_GUARD) - guards < rounds / 4);
	full_pool_finish(&full);
	require_eq(runs, 0);
}
