/* Which call may be made where, and with what. */
#include "fixture.h"

#include <ctype.h>
#include <stdio.h>

static struct ringpool_spill *spill;
static atomic_int answers;

static void require_no_waiting(void)
{
	require_eq(submit_number(spill, "note", -1), -EDEADLK);
	require_eq(ringpool_spill_wait_empty(spill, RINGPOOL_FOREVER), -EDEADLK);
	require_eq(ringpool_spill_requeue(spill, RINGPOOL_SPILL_ALL), -EDEADLK);
	require_eq(ringpool_spill_remove(spill, 1), -EDEADLK);
	require_eq(ringpool_spill_enqueue(
			   spill, &(struct ringpool_spill_request){.handler = "note"}, NULL, NULL),
		   -EDEADLK);
	require_eq(ringpool_spill_close(spill, 0), -EDEADLK);
}

static void on_answer(int result, void *arg UNUSED)
{
	require_eq(result, RINGPOOL_SPILL_STORED);
	require_eq(ringpool_home(), 0);
	require_no_waiting();
	gate_pass(&gate);
	answers++;
}

static int submit_async(int number)
{
	return ringpool_spill_submit_async(spill, "note", &number, sizeof(number), on_answer, NULL);
}

static void submit_from_callback(struct ringpool *pool UNUSED)
{
	require_no_waiting();
	require_eq(submit_async(0), RINGPOOL_SPILL_PENDING);
}

TEST_STORES(a_callback_may_submit_but_never_waits)
{
	struct ringpool *const pool = pool_default();

	gate_init(&gate);
	gate_open(&gate);
	spill = spill_started(pool, spill_options(RINGPOOL_SPILL_ALWAYS));
	in_callback(pool, 1, submit_from_callback);
	spill_finish(spill);
	require_eq(answers, 1);
	require_noted_in_order(1);
	pool_finish(pool);
}

static void never_wait(struct ringpool_job *job UNUSED, int64_t result UNUSED)
{
	require_no_waiting();
}

TEST_STORES(nor_does_a_callback_in_an_inbox_wait)
{
	struct ringpool *const pool = pool_default();
	struct ringpool_job job = {0};

	spill = spill_started(pool, spill_options(RINGPOOL_SPILL_ALWAYS));
	require_eq(ringpool_inbox_create(&job.inbox), 0);
	ringpool_prep_nop(&job);
	require_eq(ringpool_submit(pool, &job, never_wait), 0);
	require_eq(ringpool_wait_idle(pool, RINGPOOL_FOREVER), 0);
	require_eq(ringpool_inbox_drain(job.inbox, 1), 1);
	require_eq(ringpool_inbox_destroy(job.inbox), 0);
	spill_finish(spill);
	pool_finish(pool);
}

TEST_STORES(submits_that_await_a_commit_are_bounded)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_ALWAYS);
	int count = 1;

	options.max_pending_bytes = 64 << 10;
	spill = spill_started(pool, options);
	gate_init(&gate);
	require_eq(submit_async(0), RINGPOOL_SPILL_PENDING);
	AWAIT(gate.arrived == 1);
	while (submit_async(count) == RINGPOOL_SPILL_PENDING)
		require(++count < 1000);
	require_eq(submit_async(count), -EAGAIN);
	require_text(ringpool_spill_last_error(), "max_pending_bytes");
	gate_open(&gate);
	spill_finish(spill);
	require_eq(answers, count);
	require_noted_in_order(count);
	pool_finish(pool);
}

static int wait_for_own_spill(const struct ringpool_spill_job *job UNUSED, void *arg UNUSED)
{
	require_eq(ringpool_spill_wait_empty(spill, RINGPOOL_FOREVER), -EDEADLK);
	require_eq(ringpool_spill_close(spill, 0), -EDEADLK);
	require_eq(submit_number(spill, "note", 0), RINGPOOL_SPILL_STORED);
	return 0;
}

TEST_STORES(a_handler_may_submit_but_not_wait_for_itself)
{
	struct ringpool *const pool = narrow_pool(0);

	spill = spill_open(pool, spill_options(RINGPOOL_SPILL_OVERFLOW));
	require_eq(ringpool_spill_register(spill, "wait", wait_for_own_spill, NULL), 0);
	require_eq(ringpool_spill_start(spill), 0);
	require_eq(submit_number(spill, "wait", 0), RINGPOOL_SPILL_DIRECT);
	spill_finish(spill);
	require_noted_in_order(1);
	pool_finish(pool);
}

static void use_the_parents_spill(void)
{
	require_eq(submit_number(spill, "note", 0), -ECHILD);
	require_eq(ringpool_spill_close(spill, 0), -ECHILD);
}

static void submit_and_wait(struct ringpool *pool)
{
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_ALWAYS);

	options.max_running = 2;
	spill = spill_started(pool, options);
	store_numbers(spill, 0, 20);
	require_eq(ringpool_spill_wait_empty(spill, RINGPOOL_FOREVER), 0);
	require_noted_in_order(20);
	spill_finish(spill);
}

TEST_STORES(a_task_that_waits_on_the_only_worker_runs_the_backlog_itself)
{
	struct ringpool *const pool = narrow_pool(8);

	in_task(pool, submit_and_wait);
	pool_finish(pool);
}

TEST(mistakes_are_refused_in_words)
{
	struct ringpool *const pool = pool_default();
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_OVERFLOW);
	char long_name[RINGPOOL_SPILL_MAX_NAME + 2] = "";

	(void)snprintf(store, sizeof(store), "jobs.db");
	require_no_open(-EINVAL, "sqlite:PATH");
	(void)snprintf(store, sizeof(store), "rediss://:secret@127.0.0.1");
	require_no_open(-ENOTSUP, "TLS");
	use_store();
	options.flags = 2;
	require_eq(ringpool_spill_open(&spill, pool, store, &options), -EINVAL);
	require_text(ringpool_spill_last_error(), "flags");
	options.max_running = 0;
	require_eq(ringpool_spill_open(&spill, pool, store, &options), -EINVAL);
	require_text(ringpool_spill_last_error(), "max_running");
	require_eq(ringpool_spill_open(&spill, NULL, store, NULL), -EINVAL);
	require_eq(submit_number(NULL, "note", 0), -EINVAL);
	require_eq(ringpool_spill_close(NULL, 0), -EINVAL);

	spill = spill_open(pool, spill_options(RINGPOOL_SPILL_OVERFLOW));
	memset(long_name, 'x', sizeof(long_name) - 1);
	require_eq(submit_number(spill, long_name, 0), -EINVAL);
	require_eq(submit_number(spill, "", 0), -EINVAL);
	require_eq(ringpool_spill_submit(spill, "note", NULL, 1), -EINVAL);
	require_eq(ringpool_spill_submit_async(spill, "note", "", 0, NULL, NULL), -EINVAL);
	require_eq(ringpool_spill_register(spill, "note", note, NULL), -EEXIST);
	require_eq(ringpool_spill_start(spill), 0);
	require_eq(ringpool_spill_start(spill), -EALREADY);
	require_eq(ringpool_spill_register(spill, "late", note, NULL), -EBUSY);
	require(!dies_in_child(use_the_parents_spill));
	spill_finish(spill);
	pool_finish(pool);
}

TEST_STORES(a_scheme_may_be_in_capitals)
{
	struct ringpool *const pool = narrow_pool(8);

	spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));
	store_numbers(spill, 0, 1);
	require_eq(ringpool_spill_close(spill, 0), 0);
	for (char *c = store; *c != ':'; c++)
		*c = (char)toupper(*c);
	spill_finish(spill_started(pool, spill_options(RINGPOOL_SPILL_ALWAYS)));
	require_noted_in_order(1);
	pool_finish(pool);
}
