/* Processes that are killed while they hold jobs, and jobs that kill their process. */
#include "fixture.h"

#include <fcntl.h>
#include <signal.h>

static bool check_poison(const struct ringpool_spill_job *job, void *attempts)
{
	require_eq(strcmp(job->handler, "risky"), 0);
	require_eq(job->attempt, *(const uint32_t *)attempts);
	require_eq(job->error, -EOWNERDEAD);
	return true;
}

#define POISON 5
#define BATCH 12

static int die_of_poison(const struct ringpool_spill_job *job, void *arg UNUSED)
{
	const int marks = open("marks", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (number_of(job) == POISON)
		(void)raise(SIGKILL);
	require_eq(pwrite(marks, "x", 1, number_of(job)), 1);
	return close(marks);
}

static void submit_batch(void)
{
	struct ringpool_spill *const spill =
		spill_open(pool_default(), spill_options(RINGPOOL_SPILL_ALWAYS));

	for (int i = 0; i < BATCH; i++)
		require_eq(submit_number(spill, "risky", i), RINGPOOL_SPILL_STORED);
	(void)raise(SIGKILL);
}

static void run_batch(void)
{
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_ALWAYS);

	options.max_attempts = 2;

	struct ringpool_spill *const spill = spill_open(narrow_pool(BATCH), options);

	require_eq(ringpool_spill_register(spill, "risky", die_of_poison, NULL), 0);
	require_eq(ringpool_spill_start(spill), 0);
	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	require_eq(ringpool_spill_list(spill, check_poison, &options.max_attempts), 1);
}

TEST_STORES(a_job_that_kills_its_process_is_set_aside_and_its_neighbours_run)
{
	require(dies_in_child(submit_batch));
	require(dies_in_child(run_batch));
	require(dies_in_child(run_batch));
	require(!dies_in_child(run_batch));
	require_eq(memcmp(file_text(open("marks", O_RDONLY | O_CLOEXEC)), "xxxxx\0xxxxxx", BATCH),
		   0);
}

#define WORKERS 4
#define HELD 200

static struct ledger *ledger;

static struct ringpool_spill *spill_with(ringpool_spill_handler_fn *handler, uint32_t max_attempts)
{
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_ALWAYS);

	options.max_attempts = max_attempts;

	struct ringpool_spill *const spill =
		spill_open(pool_from(sized_options(RINGPOOL_TASK_CREW, WORKERS, 4096)), options);

	require_eq(ringpool_spill_register(spill, "risky", handler, NULL), 0);
	return spill;
}

static int die_when_all_work(const struct ringpool_spill_job *job, void *arg UNUSED)
{
	ledger->runs[number_of(job)]++;
	if (++gate.arrived == WORKERS)
		(void)raise(SIGKILL);
	pause_ns(hang_ns());
	return 0;
}

static void claim_many_and_begin_few(void)
{
	struct ringpool_spill *const spill = spill_with(die_when_all_work, 10);

	store_numbers_for(spill, "risky", 0, HELD);
	require_eq(ringpool_spill_start(spill), 0);
	pause_ns(hang_ns());
}

/* No job ends until a full crew of them is running. */
static int run_together(const struct ringpool_spill_job *job, void *arg UNUSED)
{
	const int crew = gate.arrived++ / WORKERS;

	require_eq(job->attempt, ++ledger->runs[number_of(job)]);
	AWAIT(gate.arrived >= (crew + 1) * WORKERS);
	return 0;
}

static void run_the_rest_together(void)
{
	struct ringpool_spill *const spill = spill_with(run_together, 10);

	require_eq(ringpool_spill_start(spill), 0);
	spill_finish(spill);
	require_eq(gate.arrived, HELD);
}

TEST_STORES(a_kill_costs_only_running_jobs_an_attempt_and_all_go_on_in_parallel)
{
	ledger = ledger_new();
	require(dies_in_child(claim_many_and_begin_few));
	require(!dies_in_child(run_the_rest_together));
}

static int fail_and_then_work(const struct ringpool_spill_job *job, void *arg)
{
	ledger->done[number_of(job)] = job->attempt == 3;
	return job->attempt == 1 ? -EIO : job->attempt == 2 ? die_when_all_work(job, arg) : 0;
}

static void run_last_attempts(void)
{
	struct ringpool_spill *const spill = spill_with(fail_and_then_work, 2);

	if (!ledger->runs[0])
		store_numbers_for(spill, "risky", 0, WORKERS);
	require_eq(ringpool_spill_start(spill), 0);
	spill_finish(spill);
}

TEST_STORES(a_kill_in_their_last_attempt_sets_no_jobs_aside)
{
	ledger = ledger_new();
	require(dies_in_child(run_last_attempts));
	require(!dies_in_child(run_last_attempts));
	for (int i = 0; i < WORKERS; i++)
		require(ledger->done[i]);
}

#define LATE_POISON 150

/* The jobs beside the poison are always running when it strikes, if they may be. */
static int die_among_neighbours(const struct ringpool_spill_job *job, void *arg UNUSED)
{
	const int number = number_of(job);

	ledger->runs[number]++;
	if (number == LATE_POISON)
		(void)raise(SIGKILL);
	if (number == LATE_POISON - 1 || number == LATE_POISON - 2)
		pause_ns(RINGPOOL_MS(100));
	ledger->done[number] = true;
	return 0;
}

static void run_a_fast_flow(void)
{
	uint32_t max_attempts = 2;
	struct ringpool_spill *const spill = spill_with(die_among_neighbours, max_attempts);

	if (!ledger->runs[LATE_POISON])
		store_numbers_for(spill, "risky", 0, HELD);
	require_eq(ringpool_spill_start(spill), 0);
	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	require_eq(ringpool_spill_list(spill, check_poison, &max_attempts), 1);
}

/* Its first attempt comes too soon after others to be counted beforehand. */
TEST_STORES(poison_in_a_fast_flow_is_found_and_its_neighbours_are_not_blamed)
{
	ledger = ledger_new();
	while (dies_in_child(run_a_fast_flow))
		require(ledger->runs[LATE_POISON] <= 3);
	for (int i = 0; i < HELD; i++)
		require_eq(ledger->done[i], i != LATE_POISON);
}

TEST_STORES(repeated_kills_of_a_consumer_lose_no_job)
{
	uint32_t seed = 7;

	ledger = ledger_new();
	for (int life = 0; life < 12; life++) {
		const pid_t consumer = start_consumer(ledger);

		await_progress(ledger, &seed);
		kill_consumer(consumer);
	}
	require_nothing_lost(ledger);
}
