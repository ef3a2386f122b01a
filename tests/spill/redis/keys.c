/* What only the Redis store meets: its server, and other processes. */
#include "use.h"

#include <signal.h>
#include <stdio.h>

TEST(keys_of_another_program_are_left_alone)
{
	use_store();
	redis_do("RPUSH jobs a b c");
	require_no_open(-EPROTO, "not a ringpool store");
	require_eq(redis_do("LLEN jobs"), 3);
	require_eq(redis_do("DBSIZE"), 1);
}

/* As the first release wrote it: claimed by a dead process, ready, delayed and set aside. Never
 * edit this. */
static void write_format_1(void)
{
	static const char entry[] =
		"XADD jobs %d-0 id %d handler note attempts 0 error 0 payload %b";
	static const char parked[] = "\x95\xa2"
				     "7%d\xa4note\x01\xfb\xa4%c%c%c%c";

	redis_do("HSET {jobs}:meta format 1");
	redis_do("XGROUP CREATE jobs ringpool 0 MKSTREAM");
	for (int i = 0; i < 2; i++)
		redis_do(entry, i + 1, 70 + i, &i, sizeof(i));
	redis_do("XREADGROUP GROUP ringpool 1-dead COUNT 1 STREAMS jobs >");
	redis_do("ZADD {jobs}:leases 1000 1-dead");
	for (int i = 2; i < 4; i++) {
		char packed[32];
		const int size = snprintf(packed, sizeof(packed), parked, i, i, 0, 0, 0);

		redis_do("HSET {jobs}:parked 7%d %b", i, packed, (size_t)size);
		redis_do("ZADD {jobs}:%s 1000 7%d", i == 2 ? "delayed" : "aside", i);
	}
}

/* The same for what a close leaves: a claimed job, a direct one, and one never claimed. */
static void write_format_1_after_a_close(void)
{
	static const char entry[] =
		"XADD jobs %d-0 id %d handler note attempts 0 error 0 payload %b place %s";

	redis_do("HSET {jobs}:meta format 1 newest 3");
	redis_do("XGROUP CREATE jobs ringpool 0 MKSTREAM");
	redis_do(entry, 1, 70, &(int){0}, sizeof(int), "1");
	redis_do(entry, 2, 72, &(int){2}, sizeof(int), "2");
	redis_do(entry, 3, 71, &(int){1}, sizeof(int), "1.5");
	redis_do("XCLAIM jobs ringpool returned 0 1-0 3-0 RETRYCOUNT 0 FORCE JUSTID LASTID 1-0");
	redis_do("ZADD {jobs}:returned 1 %s 1.5 %s", "0000000000000000070 1-0",
		 "0000000000000000071 3-0");
}

TEST(a_store_in_format_1_keeps_the_order_of_a_close)
{
	use_store();
	write_format_1_after_a_close();

	struct ringpool *const pool = narrow_pool(8);

	spill_finish(spill_started(pool, spill_options(RINGPOOL_SPILL_ALWAYS)));
	require_noted_in_order(3);
	require_eq(redis_do("DBSIZE"), 2);
	pool_finish(pool);
}

TEST(a_store_in_format_1_opens_whole)
{
	use_store();
	write_format_1();

	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill =
		spill_started(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	require_noted_in_order(3);
	require_eq(ringpool_spill_requeue(spill, 73), 1);
	spill_finish(spill);
	require_noted_in_order(4);
	require_eq(redis_do("DBSIZE"), 2);
	pool_finish(pool);
}

TEST(a_newer_format_is_left_alone)
{
	use_store();
	write_format_1();
	redis_do("HSET {jobs}:meta format 1000");
	require_no_open(-EPROTONOSUPPORT, "format 1000");
	require_eq(redis_do("XLEN jobs"), 2);
}

TEST(a_password_opens_the_store_and_is_never_repeated)
{
	use_store();
	redis_do("ACL SETUSER ann on >s3cr@t ~* +@all");
	redis_do("ACL SETUSER default off");
	require_no_open(-EACCES, "NOAUTH");
	(void)snprintf(store, sizeof(store), "redis://ann:s3cr-no@127.0.0.1:%d/jobs", redis_port);
	require_no_open(-EACCES, "password");
	require(!strstr(ringpool_spill_last_error(), "s3cr"));
	(void)snprintf(store, sizeof(store), "redis://ann:s3cr%%40t@127.0.0.1:%d/3/jobs",
		       redis_port);

	struct ringpool *const pool = pool_default();
	struct ringpool_spill *const spill =
		spill_started(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	store_numbers(spill, 0, 1);
	spill_finish(spill);
	require_noted_in_order(1);
	pool_finish(pool);
	server_kill();
	require_no_open(-ECONNREFUSED, "cannot connect");
	require(!strstr(ringpool_spill_last_error(), "s3cr"));
}

TEST(a_command_that_is_forbidden_leaves_no_half_made_store)
{
	use_store();
	redis_do("ACL SETUSER default -xgroup");
	require_no_open(-EACCES, "command");
	require_eq(redis_do("DBSIZE"), 0);
}

TEST(a_store_that_takes_no_writes_does_not_open)
{
	use_store();
	write_format_1();
	redis_do("ACL SETUSER default -@write");
	require_no_open(-EACCES, "command");
	redis_do("ACL SETUSER default +@all");
	redis_do("REPLICAOF 127.0.0.1 %d", redis_port); /* of itself, so it never gets other data */
	require_no_open(-EROFS, "READONLY");
}

TEST(a_full_server_refuses_jobs_and_still_drains)
{
	use_store();

	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	store_numbers(spill, 0, 100);
	redis_do("CONFIG SET maxmemory 1");
	require_eq(submit_number(spill, "note", -1), -ENOSPC);
	require_text(ringpool_spill_last_error(), "maxmemory");
	require_eq(ringpool_spill_start(spill), 0);
	spill_finish(spill);
	require_noted_in_order(100);
	pool_finish(pool);
}

static int fail_at_first(const struct ringpool_spill_job *job, void *arg)
{
	return job->attempt == 1 ? -EIO : note(job, arg);
}

static bool ignore(const struct ringpool_spill_job *job UNUSED, void *arg UNUSED)
{
	return true;
}

TEST(a_stray_entry_and_a_repeated_one_hold_nothing_up)
{
	use_store();

	struct ringpool *const pool = narrow_pool(8);
	struct ringpool_spill *const spill = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));

	require_eq(ringpool_spill_register(spill, "flaky", fail_at_first, NULL), 0);
	redis_do("XADD jobs * colour blue");
	redis_do("XADD jobs * id 7 handler flaky attempts 0 error 0 payload %b", &(int){0},
		 sizeof(int));
	redis_do("XADD jobs * id 7 handler unknown attempts 0 error 0 payload x");
	require_eq(ringpool_spill_start(spill), 0);
	require_eq(ringpool_spill_wait_empty(spill, hang_ns()), 0);
	require(ringpool_spill_list(spill, ignore, NULL) >= 1);
	require(ringpool_spill_requeue(spill, RINGPOOL_SPILL_ALL) >= 1);
	spill_finish(spill);
	pool_finish(pool);
}

static int hold(const struct ringpool_spill_job *job, void *arg)
{
	gate_pass(&gate);
	return note(job, arg);
}

TEST(an_outage_longer_than_a_lease_takes_no_job_from_the_living)
{
	struct ringpool_spill *spills[3];

	use_store();

	struct ringpool *const pool = pool_default();

	gate_init(&gate);
	for (int i = 0; i < LENGTH(spills); i++) {
		spills[i] = spill_open(pool, spill_options(RINGPOOL_SPILL_ALWAYS));
		require_eq(ringpool_spill_register(spills[i], "hold", hold, NULL), 0);
	}
	for (int i = 0; i < LENGTH(spills); i++) {
		require_eq(ringpool_spill_start(spills[i]), 0);
		require_eq(submit_number(spills[i], "hold", i), RINGPOOL_SPILL_STORED);
		AWAIT(gate.arrived == i + 1);
	}
	redis_do("CLIENT PAUSE 4300");
	redis_do("PING");
	for (int i = 0; i < LENGTH(spills); i++)
		require_eq(ringpool_spill_wait_empty(spills[i], RINGPOOL_MS(100)), -ETIMEDOUT);
	gate_open(&gate);
	for (int i = 0; i < LENGTH(spills); i++)
		spill_finish(spills[i]);
	require_noted_once(LENGTH(spills));
	pool_finish(pool);
}
