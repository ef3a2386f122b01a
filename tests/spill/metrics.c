/* A spill's figures for Prometheus. */
#include "fixture.h"

#define AGE "oldest_due_seconds{pool=\"ringpool\"}"

static int hold(const struct ringpool_spill_job *job, void *arg)
{
	gate_pass(&gate);
	return note(job, arg);
}

TEST_STORES(the_backlog_is_shown_by_state_with_the_age_of_the_oldest_due_job)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_ALWAYS);
	struct ringpool_spill_request later = {.handler = "note", .delay_ns = AN_HOUR};

	options.max_running = 1;

	struct ringpool_spill *const spill = spill_open(pool, options);

	gate_init(&gate);
	require_eq(ringpool_spill_register(spill, "hold", hold, NULL), 0);
	require_eq(ringpool_spill_start(spill), 0);
	store_numbers_for(spill, "unknown", 0, 3);
	store_numbers_for(spill, "hold", 0, 1);
	for (int i = 0; i < 2; i++)
		require_eq(ringpool_spill_enqueue(spill, &later, NULL, NULL),
			   RINGPOOL_SPILL_STORED);
	AWAIT(gate.arrived == 1);
	require(metric_of(spill, AGE) == 0);

	const uint64_t before = now_ns();

	store_numbers(spill, 1, 1);
	pause_ns(RINGPOOL_MS(100));
	store_numbers(spill, 2, 3);

	const double age = metric_of(spill, AGE);

	require(age >= 0.09 && age <= (double)(now_ns() - before) / 1e9 + 0.01);
	require_eq(jobs_in_state(spill, "claimed"), 1);
	require_eq(jobs_in_state(spill, "delayed"), 2);
	require_eq(jobs_in_state(spill, "set_aside"), 3);
	require_eq(jobs_in_state(spill, "due"), 4);
	require_eq(metric_of(spill, "stored_total{pool=\"ringpool\"}"), 10);
	gate_open(&gate);
	AWAIT(metric_of(spill, "succeeded_total{pool=\"ringpool\"}") == 5);
	require_eq(ringpool_spill_close(spill, 0), 0);
	pool_finish(pool);
}

TEST_STORES(a_claimed_job_that_waits_to_begin_has_an_age_too)
{
	for (uint32_t queue = 0; queue < 2; queue++) {
		struct ringpool *const pool = narrow_pool(queue);
		struct ringpool_spill *const spill = held_spill(pool, RINGPOOL_SPILL_ALWAYS, hold);

		store_numbers(spill, 1, 1);
		AWAIT(jobs_in_state(spill, "claimed") == 2);
		AWAIT(metric_of(spill, AGE) > 0.02);
		gate_open(&gate);
		spill_finish(spill);
		pool_finish(pool);
	}
}

static struct ringpool_spill *scraped;
static atomic_int due;

static void scrape(struct ringpool *pool UNUSED)
{
	due = jobs_in_state(scraped, "due");
}

static int scrape_in_callback(struct ringpool *pool)
{
	in_callback(pool, 1, scrape);
	return due;
}

TEST_STORES(a_callback_gets_figures_that_the_spill_keeps_up_to_date)
{
	struct ringpool *const pool = narrow_pool(8);

	scraped = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));
	store_numbers(scraped, 0, 2);
	AWAIT(scrape_in_callback(pool) == 2);
	store_numbers(scraped, 2, 1);
	AWAIT(scrape_in_callback(pool) == 3);
	require_eq(ringpool_spill_close(scraped, 0), 0);
	pool_finish(pool);
}

TEST_STORES(the_longest_and_oddest_pool_name_stays_a_label)
{
	struct ringpool_options options = default_options();
	char name[RINGPOOL_MAX_NAME + 1] = "\"\n";
	char *text;

	memset(name + 2, 0xff, RINGPOOL_MAX_NAME - 2);
	options.name = name;

	struct ringpool *const pool = pool_from(options);
	struct ringpool_spill *const spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));
	const int len = ringpool_spill_format_metrics(spill, &text);

	require_eq(len, strlen(text));
	require_eq(count_text(text, "{pool=\"\\\"\\n\\\\xff"), 11);
	require_text(text, "\\\\xff\"} 0.000000000\n");
	require_eq(ringpool_spill_format_metrics(spill, NULL), -EINVAL);
	free(text);
	require_eq(ringpool_spill_close(spill, 0), 0);
	pool_finish(pool);
}
