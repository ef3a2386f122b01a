/* Promise 4: a blocked task never delays IO. The tasks here stay stuck until the IO is done. */
#include "harness.h"

enum {
	WORKERS = 4
};

static struct gate gate;

static int64_t spin_at_gate(void *arg UNUSED)
{
	gate.arrived++;
	while (!gate.open)
		continue;
	return GATE_PASSED;
}

static int64_t read_gate_on_own_ring(void *pool)
{
	struct ringpool_job job = {0};

	gate.arrived++;
	prep_gated(&job, RINGPOOL_IO_CREW, &gate);
	return ringpool_run(pool, &job);
}

static int64_t sleep_at_gate(void *arg UNUSED)
{
	return gate_task(&gate);
}

static ringpool_task_fn *const stuck[] = {sleep_at_gate, spin_at_gate, read_gate_on_own_ring};

TEST_EACH(io_timers_and_callbacks_go_on_while_every_task_worker_is_stuck, how, LENGTH(stuck))
{
	struct ringpool *pool = pool_from(sized_options(RINGPOOL_TASK_CREW, WORKERS, WORKERS));
	const struct pair ends = pipe_pair();
	struct ringpool_job tasks[2 * WORKERS] = {0};
	struct probe reading = {0}, sleeping = {0}, expiring = {.job.timeout_ns = RINGPOOL_MS(2)};
	char byte;

	gate_init(&gate);
	for (int i = 0; i < LENGTH(tasks); i++) {
		ringpool_prep_task(&tasks[i], stuck[how], pool);
		require_eq(ringpool_submit(pool, &tasks[i], NULL), 0);
	}
	AWAIT(gate.arrived == WORKERS);

	ringpool_prep_read(&reading.job, ends.near, &byte, 1, -1);
	ringpool_prep_sleep(&sleeping.job, RINGPOOL_MS(2));
	ringpool_prep_poll(&expiring.job, gate.fd, POLLIN);
	require_eq(ringpool_submit(pool, &reading.job, probe_done), 0);
	require_eq(ringpool_submit(pool, &sleeping.job, probe_done), 0);
	require_eq(ringpool_submit(pool, &expiring.job, probe_done), 0);
	write_all(ends.far, "x", 1);
	require_probe(&reading, RINGPOOL_RAN, 1);
	require_probe(&sleeping, RINGPOOL_RAN, 0);
	require_probe(&expiring, RINGPOOL_EXPIRED, -ETIMEDOUT);

	gate_open(&gate);
	for (int i = 0; i < LENGTH(tasks); i++)
		require_end(&tasks[i], RINGPOOL_RAN, GATE_PASSED);
	pool_finish(pool);
}

static void open_gate(struct ringpool_job *job UNUSED, int64_t result)
{
	require_eq(result, 0);
	gate_open(&gate);
}

static void submit_io_then_block(struct ringpool *pool)
{
	static struct ringpool_job job;

	ringpool_prep_sleep(&job, RINGPOOL_MS(1));
	require_eq(ringpool_submit(pool, &job, open_gate), 0);
	gate_pass(&gate);
}

TEST(io_that_a_task_submits_goes_on_after_the_task_blocks)
{
	struct ringpool *pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 1, 0));

	gate_init(&gate);
	in_task(pool, submit_io_then_block);
	pool_finish(pool);
}

static struct probe earlier;

TEST(a_callback_is_not_held_back_by_the_next_task_on_its_worker)
{
	struct full_pool full;
	struct ringpool_job blocker = {0};

	full_pool_start(&full, RINGPOOL_TASK_CREW, sized_options(RINGPOOL_TASK_CREW, 1, 2));
	for (int i = 0; i < 2; i++) {
		require_eq(ringpool_cancel(&full.queued[i]), 0);
		require_end(&full.queued[i], RINGPOOL_CANCELLED, -ECANCELED);
	}
	gate_init(&gate);
	prep_quick(&earlier.job, RINGPOOL_TASK_CREW);
	require_eq(ringpool_submit(full.pool, &earlier.job, probe_done), 0);
	submit_gated(full.pool, RINGPOOL_TASK_CREW, &gate, &blocker, 1);
	gate_open(&full.gate);
	require_probe(&earlier, RINGPOOL_RAN, 0);
	gate_open(&gate);
	pool_finish(full.pool);
}
