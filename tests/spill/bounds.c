/* How many jobs, and how many bytes, a spill lets into its pool. */
#include "fixture.h"

static int wait_at_gate(const struct ringpool_spill_job *job UNUSED, void *arg UNUSED)
{
	gate_pass(&gate);
	return 0;
}

static struct ringpool_spill *gated_spill(struct ringpool *pool,
					  struct ringpool_spill_options options)
{
	struct ringpool_spill *const spill = spill_open(pool, options);

	gate_init(&gate);
	require_eq(ringpool_spill_register(spill, "hold", wait_at_gate, NULL), 0);
	require_eq(ringpool_spill_start(spill), 0);
	return spill;
}

TEST_STORES(quick_jobs_pass_slow_ones_that_take_over_half_of_max_running)
{
	struct ringpool *const pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 130, 4096));
	struct ringpool_spill *const spill =
		gated_spill(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	store_numbers_for(spill, "hold", 0, 129);
	AWAIT(gate.arrived == 129);
	store_numbers(spill, 0, 300);
	AWAIT(noted == 300);
	gate_open(&gate);
	spill_finish(spill);
	require_noted_once(300);
	pool_finish(pool);
}

TEST_STORES(direct_jobs_take_at_most_64_mib)
{
	const size_t size = 4 << 20;
	char *const payload = calloc(1, size);
	struct ringpool *const pool = narrow_pool(4096);
	struct ringpool_spill *const spill =
		gated_spill(pool, spill_options(RINGPOOL_SPILL_OVERFLOW));

	for (int i = 0; i < 16; i++)
		require_eq(ringpool_spill_submit(spill, "hold", payload, size),
			   i < 15 ? RINGPOOL_SPILL_DIRECT : RINGPOOL_SPILL_STORED);
	gate_open(&gate);
	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	require_eq(ringpool_spill_submit(spill, "hold", payload, size), RINGPOOL_SPILL_DIRECT);
	spill_finish(spill);
	require_eq(gate.arrived, 17);
	pool_finish(pool);
	free(payload);
}

/* A claim may pass the limit by what it takes, which here is one job at a time. */
TEST_STORES(stored_jobs_stay_in_the_store_while_the_pool_has_its_bytes)
{
	static const char payload[64 << 10];
	struct ringpool *const pool = narrow_pool(4096);
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_OVERFLOW);

	options.max_pool_bytes = 4 * sizeof(payload);

	struct ringpool_spill *const spill = gated_spill(pool, options);

	for (int i = 0; i < 20; i++)
		require_eq(ringpool_spill_submit(spill, "hold", payload, sizeof(payload)),
			   i < 3 ? RINGPOOL_SPILL_DIRECT : RINGPOOL_SPILL_STORED);
	require_eq(jobs_in_state(spill, "claimed"), 2);
	require_eq(jobs_in_state(spill, "due"), 15);
	gate_open(&gate);
	spill_finish(spill);
	require_eq(gate.arrived, 20);
	pool_finish(pool);
}

static struct gate big_gate;

static int wait_at_big_gate(const struct ringpool_spill_job *job UNUSED, void *arg UNUSED)
{
	gate_pass(&big_gate);
	return 0;
}

TEST_STORES(claims_go_on_when_direct_jobs_give_up_their_bytes)
{
	static const char payload[64 << 10];
	const size_t counted = 1025; /* the least that counts against max_pool_bytes */
	struct ringpool *const pool = pool_from(sized_options(RINGPOOL_TASK_CREW, 4, 4096));
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_OVERFLOW);

	options.max_pool_bytes = sizeof(payload);

	struct ringpool_spill *const spill = spill_open(pool, options);

	gate_init(&gate);
	gate_init(&big_gate);
	require_eq(ringpool_spill_register(spill, "hold", wait_at_gate, NULL), 0);
	require_eq(ringpool_spill_register(spill, "big", wait_at_big_gate, NULL), 0);
	require_eq(ringpool_spill_start(spill), 0);
	require_eq(ringpool_spill_submit(spill, "big", payload, sizeof(payload)),
		   RINGPOOL_SPILL_DIRECT);
	for (int i = 0; i < 2; i++)
		require_eq(ringpool_spill_submit(spill, "hold", payload, counted),
			   RINGPOOL_SPILL_STORED);
	AWAIT(gate.arrived == 2);
	require_eq(ringpool_spill_submit(spill, "hold", payload, counted), RINGPOOL_SPILL_STORED);
	require_eq(ringpool_spill_wait_empty(spill, RINGPOOL_MS(30)), -ETIMEDOUT);
	require_eq(gate.arrived, 2);
	gate_open(&big_gate);
	AWAIT(gate.arrived == 3);
	gate_open(&gate);
	spill_finish(spill);
	pool_finish(pool);
}
