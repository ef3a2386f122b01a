/* Delays, while the clocks that this process sees are moved. */
#include "spill/stores/sqlite/store.h"

#include "bare.h"

#define HOUR_S 3600

static atomic_long wall_shift_s, boot_shift_s;

int read_real_clock(clockid_t clock, struct timespec *time) __asm__("__real_clock_gettime");
int read_moved_clock(clockid_t clock, struct timespec *time) __asm__("__wrap_clock_gettime");

int read_moved_clock(clockid_t clock, struct timespec *time)
{
	const int result = read_real_clock(clock, time);

	if (clock == CLOCK_REALTIME)
		time->tv_sec += load_relaxed(&wall_shift_s);
	else if (clock == CLOCK_BOOTTIME)
		time->tv_sec += load_relaxed(&boot_shift_s);
	return result;
}

static void step_wall_clock(long hours)
{
	wall_shift_s += hours * HOUR_S;
}

static void let_pass(long hours)
{
	step_wall_clock(hours);
	boot_shift_s += hours * HOUR_S;
}

static void reboot_for(long hours)
{
	sqlite3_close(run_sql("UPDATE summary SET boot = 'an earlier one'"));
	step_wall_clock(hours);
	boot_shift_s = 0;
}

static void delay_job(struct store *bare, uint64_t id, uint64_t hours)
{
	bare_append(bare,
		    (struct record){.id = id, .fate = FATE_DELAYED, .delay_ns = hours * AN_HOUR},
		    1);
}

/* To the nearest hour. */
static void require_hours_left(struct store *bare, uint64_t id, int hours)
{
	const struct record job = bare_find(bare, id);

	require_eq(job.state, JOB_DELAYED);
	require_eq((job.delay_ns + AN_HOUR / 2) / AN_HOUR, hours);
}

static int fail_once(const struct ringpool_spill_job *job, void *arg)
{
	return job->attempt == 1 ? -EIO : note(job, arg);
}

TEST_STORES(a_retry_is_on_time_though_the_wall_clock_steps_back)
{
	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill_options options = spill_options(RINGPOOL_SPILL_ALWAYS);

	options.retry_ns = RINGPOOL_MS(200);

	struct ringpool_spill *const spill = spill_open(pool, options);

	require_eq(ringpool_spill_register(spill, "flaky", fail_once, NULL), 0);
	require_eq(ringpool_spill_start(spill), 0);
	require_eq(submit_number(spill, "flaky", 0), RINGPOOL_SPILL_STORED);
	AWAIT(jobs_in_state(spill, "delayed") == 1 || noted);
	step_wall_clock(-1);
	spill_finish(spill);
	require_noted_in_order(1);
	pool_finish(pool);
}

TEST_EACH(those_that_share_a_store_agree_on_a_delay_whenever_they_came, forward, 2)
{
	use_store();

	struct store *const consumer = bare_consumer(STORE_SHARED);

	delay_job(consumer, 1, 2);
	step_wall_clock(forward ? 5 : -5);

	struct store *const producer = bare_open(STORE_SHARED);
	struct store *const reader = bare_open(STORE_READ_ONLY);

	delay_job(producer, 2, 4);
	require_eq(bare_drain(consumer, 1), 0);
	require_hours_left(reader, 1, 2);
	require_hours_left(consumer, 2, 4);
	let_pass(3);
	require_jobs(reader, 1, 0, 1, 0);
	require_eq(bare_drain(consumer, 1), 1);
	require_hours_left(producer, 2, 1);
	bare_close(reader);
	bare_close(producer);
	bare_close(consumer);
}

TEST_EACH(a_delay_outlasts_a_restart_and_a_reboot_that_follow_a_step, forward, 2)
{
	use_store();

	struct store *bare = bare_open(0);

	delay_job(bare, 1, 10);
	bare_close(bare);
	step_wall_clock(forward ? 50 : -50);
	let_pass(1);
	bare = bare_open(0);
	require_hours_left(bare, 1, 9);
	step_wall_clock(forward ? 20 : -20);
	bare_close(bare);

	reboot_for(2);
	bare = bare_open(0);
	require_hours_left(bare, 1, 7);
	bare_close(bare);
}

TEST_STORES(a_reboot_with_the_wall_clock_in_the_past_makes_no_delay_longer)
{
	struct store *bare = bare_open(0);

	delay_job(bare, 1, 10);
	bare_close(bare);
	reboot_for(-100000);
	bare = bare_open(0);
	require_hours_left(bare, 1, 10);
	bare_close(bare);
}

TEST_STORES(a_step_soon_after_a_reboot_moves_no_delay)
{
	struct store *const before = bare_open(0);

	delay_job(before, 1, 10);
	bare_close(before);
	reboot_for(2);

	struct store *const consumer = bare_consumer(STORE_SHARED);

	step_wall_clock(5);

	struct store *const producer = bare_open(STORE_SHARED);

	require_hours_left(producer, 1, 8);
	bare_close(producer);
	bare_close(consumer);
}

/* As when a machine without a battery learns the time, and later loses power. */
TEST_STORES(a_consumer_that_waits_for_a_delay_notes_a_step_before_the_next_reboot)
{
	struct store *const consumer = bare_consumer(0);
	struct claim claim;

	delay_job(consumer, 1, 10);
	step_wall_clock(100000);
	bare_claim(consumer, 1, &claim);
	require(claim.again_ns <= RINGPOOL_MS(10000));
	reboot_for(2);

	struct store *const reader = bare_open(STORE_READ_ONLY);

	require_hours_left(reader, 1, 8);
	bare_close(reader);
	bare_close(consumer);
}

/* Each open counts as a boot of its own if it cannot read /proc. */
TEST_STORES(those_that_cannot_tell_that_they_share_a_boot_agree_on_a_delay)
{
	struct store *const consumer = bare_consumer(STORE_SHARED);
	struct store *const producer = bare_open(STORE_SHARED);
	struct claim claim;

	strcpy(sqlite_store_of(producer)->clock.boot, "a container's own");
	delay_job(producer, 1, 1);
	step_wall_clock(-5);
	let_pass(2);
	bare_claim(consumer, 1, &claim);
	bare_settle(consumer, &claim, FATE_DONE);
	require_eq(bare_find(producer, 1).id, 0);
	delay_job(producer, 2, 3);
	require_hours_left(consumer, 2, 3);
	bare_close(producer);
	bare_close(consumer);
}

TEST_STORES(times_are_unix_times_again_once_the_backlog_has_been_empty)
{
	struct store *bare = bare_open(0);

	step_wall_clock(50);
	delay_job(bare, 1, 3);
	bare_close(bare);
	strip_additions();
	bare = bare_open(STORE_READ_ONLY);
	require_hours_left(bare, 1, 3);
	bare_close(bare);
}

TEST_STORES(a_due_job_ages_from_the_end_of_its_delay)
{
	struct store *const bare = bare_consumer(0);
	struct census census;
	struct claim claim;

	delay_job(bare, 1, 1);
	let_pass(3);
	for (int promoted = 0; promoted < 2; promoted++) {
		require_eq(bare->ops->count(bare, &census), 0);
		require_eq((census.oldest_due_ns + AN_HOUR / 2) / AN_HOUR, 2);
		bare_claim(bare, 1, &claim);
		bare_settle(bare, &claim, FATE_READY);
	}
	bare_close(bare);
}

TEST_STORES(many_delays_that_end_together_are_all_listed_and_run)
{
	struct store *const bare = bare_consumer(0);

	bare_append(bare, (struct record){.id = 1, .fate = FATE_DELAYED, .delay_ns = AN_HOUR},
		    2500);
	for (uint64_t i = 0; i < 70; i++)
		delay_job(bare, 5000 + i, 3 + i);
	require_jobs(bare, 0, 0, 2570, 0);
	let_pass(2);
	require_jobs(bare, 2500, 0, 70, 0);
	require_eq(bare_drain(bare, 1), 2500);
	require_jobs(bare, 0, 0, 70, 0);
	bare_close(bare);
}
