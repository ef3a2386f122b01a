/* What operators do: delete keys, narrow an ACL, and look inside. */
#include "direct.h"

#include <stdio.h>

/* Leaves something in every key: jobs 1 claimed, 2 given back, 3 and 4 due, 5 delayed, 6 aside. */
static struct record *fill(struct store *consumer)
{
	add_jobs(consumer, .id = 1, .count = 3);

	struct record *const held = claim_job(consumer, 1);

	settle_job(consumer, claim_job(consumer, 2), FATE_READY);
	add_jobs(consumer, .id = 4, .fate = FATE_IN_TURN);
	add_jobs(consumer, .id = 5, .fate = FATE_DELAYED, .delay_ns = AN_HOUR);
	add_jobs(consumer, .id = 6, .fate = FATE_ASIDE);
	return held;
}

static const struct {
	const char *command;
	int survivors; /* of jobs 2 to 6 */
} deletions[] = {
	{"DEL jobs", 2},
	{"DEL jobs {jobs}:meta", 2},
	{"FLUSHALL", 0},
	{"XTRIM jobs MAXLEN 0", 2},
	{"XGROUP DESTROY jobs ringpool", 5},
	{"XGROUP DELCONSUMER jobs ringpool returned", 5},
	{"XGROUP SETID jobs ringpool $", 5},
	{"XGROUP SETID jobs ringpool 0", 5},
	{"DEL {jobs}:meta", 5},
	{"DEL {jobs}:leases", 5},
	{"DEL {jobs}:claims", 5},
	{"DEL {jobs}:returned", 5},
	{"DEL {jobs}:index", 5},
	{"DEL {jobs}:delayed", 4},
	{"DEL {jobs}:aside", 4},
	{"DEL {jobs}:parked", 3},
	{"SCRIPT FLUSH", 5},
};

/* The first call after the deletion is a running consumer's, or else a new process's. */
TEST_EACH(work_goes_on_whatever_is_deleted, reopens, 2)
{
	use_store();
	for (int i = 0; i < LENGTH(deletions); i++) {
		struct store *const consumer = open_consumer('a');
		struct record *const held = fill(consumer);

		redis_do(deletions[i].command);
		if (reopens)
			close_store(open_store(0));
		settle_job(consumer, held, FATE_DONE);
		add_jobs(consumer, .id = 7);

		int survivors = state_of(consumer, 5) == JOB_DELAYED;

		require(consumer->ops->remove(consumer, 5) >= 0);
		require(consumer->ops->requeue(consumer, RINGPOOL_SPILL_ALL) >= 0);
		survivors += drain(consumer) - 1;
		ck_assert_msg(survivors == deletions[i].survivors, "%d after %s", survivors,
			      deletions[i].command);
		require_eq(state_of(consumer, 7), JOB_STATES);
		require_eq(claim_nothing(consumer).backlog, 0);
		require_eq(redis_do("EXISTS {jobs}:index"), 0);
		close_store(consumer);
		redis_do("FLUSHALL");
	}
}

TEST_STORES(the_jobs_of_the_dead_are_found_after_the_leases_are_deleted)
{
	struct store *const dead = open_consumer('a'), *const living = open_consumer('a');

	add_jobs(dead, .id = 1);
	record_free(claim_job(dead, 1));
	redis_do("DEL {jobs}:leases");
	claim_nothing(living);
	expire(dead);
	require_eq(drain(living), 1);
	close_store(dead);
	close_store(living);
}

TEST_STORES(foreign_keys_that_take_the_place_of_ours_are_left_alone)
{
	static const char *const foreign[] = {"SET jobs x", "XADD jobs * colour blue",
					      "HSET {jobs}:meta version 5", "SET {jobs}:parked x"};
	struct store *const consumer = open_consumer('a');

	for (int i = 0; i < LENGTH(foreign); i++) {
		redis_do("FLUSHALL");
		redis_do(foreign[i]);

		const long long writes = redis_writes();

		require_eq(try_add_jobs(consumer, (struct jobs){.id = 1}), -EPROTO);
		require_no_open(-EPROTO, "not a ringpool store");
		require_eq(redis_writes(), writes);
	}
	close_store(consumer);
	redis_do("FLUSHALL");
	redis_do("ZADD {jobs}:delayed 1 theirs");
	require_no_open(-EPROTO, "not a ringpool store");
}

TEST_STORES(an_acl_with_just_the_keys_and_commands_of_release_1_0_is_enough)
{
	redis_do("ACL SETUSER old on >pw ~jobs ~{jobs}:meta ~{jobs}:leases ~{jobs}:claims "
		 "~{jobs}:delayed ~{jobs}:aside ~{jobs}:parked ~{jobs}:returned +ping +eval +time "
		 "+type +exists +hset +hget +hdel +hincrby +xgroup +xadd +xrange +xpending +xclaim "
		 "+xack +xdel +xlen +xinfo +zadd +zrem +zrange +zrangebyscore +zscore +zcard "
		 "+zpopmin");
	(void)snprintf(store, sizeof(store), "redis://old:pw@127.0.0.1:%d/jobs", redis_port);

	struct store *const a = open_consumer('a'), *const b = open_consumer('b');

	record_free(fill(a));
	require_eq(claim_nothing(b).wake_fd, -1);
	require_eq(census_of(b).jobs[JOB_DUE], 3);
	require_eq(b->ops->remove(b, 3), JOB_DUE);
	require_eq(b->ops->requeue(b, 6), 1);
	close_store(a);
	require_eq(drain(b), 4);
	close_store(b);
	require_eq(redis_info("errorstat_NOPERM:count="), 2); /* one EVALSHA each */
}

TEST_STORES(the_script_is_sent_only_until_the_server_knows_it)
{
	struct store *const consumer = open_consumer('a');
	const long long before = redis_calls_of("eval");

	add_jobs(consumer, .id = 1);
	require_eq(drain(consumer), 1);
	require_eq(redis_calls_of("eval"), before);
	close_store(consumer);
}

TEST_STORES(the_db_option_selects_a_database)
{
	(void)snprintf(store, sizeof(store), "redis://127.0.0.1:%d?db=2", redis_port);
	close_store(open_store(0));
	require_eq(redis_info("db2:keys="), 2);
	require_eq(redis_do("DBSIZE"), 0);
}

/* Returns the ids as the digits of a number. */
static int listed(struct store *handle, enum job_state state)
{
	uint64_t cursor[2] = {0};
	struct list records;
	int more, ids = 0;

	list_init(&records);
	while ((more = handle->ops->list(handle, state, cursor, &records)) > 0)
		;
	require_eq(more, 0);
	list_for_each (link, &records) {
		require_eq(record_of(link)->state, state);
		ids = 10 * ids + (int)record_of(link)->id;
	}
	records_free(&records);
	return ids;
}

TEST_STORES(looking_inside_writes_nothing_and_makes_no_key)
{
	struct store *reader;

	require_eq(store_open(&reader, store, STORE_EXISTING), -ENOENT);
	require_eq(redis_do("DBSIZE"), 0);

	struct store *const consumer = open_consumer('a');

	record_free(fill(consumer));
	add_jobs(consumer, .id = 7, .fate = FATE_DELAYED);
	redis_do("ZADD {jobs}:delayed 1000 7");
	redis_do("ZUNIONSTORE {jobs}:leases 1 {jobs}:leases WEIGHTS 2"); /* so that it lasts */
	redis_do("ACL SETUSER reader on >pw ~* +@all -@write");
	(void)snprintf(store, sizeof(store), "redis://reader:pw@127.0.0.1:%d/jobs", redis_port);
	reader = open_store(STORE_EXISTING | STORE_READ_ONLY);

	const int ids[JOB_STATES] = {2347, 1, 5, 6};

	for (enum job_state state = 0; state < JOB_STATES; state++) {
		require_eq(listed(reader, state), ids[state]);
		require_eq(state_of(reader, (uint64_t)ids[state] % 10), state);
		require_eq(census_of(reader).jobs[state], state == JOB_DUE ? 4 : 1);
	}
	require(census_of(reader).oldest_due_ns > AN_HOUR);
	expire(consumer);
	require_eq(listed(reader, JOB_DUE), 12347);
	redis_do("DEL jobs");
	require_eq(listed(reader, JOB_DUE), 7);
	require_eq(listed(reader, JOB_CLAIMED), 0);
	require_eq(census_of(reader).jobs[JOB_DUE], 1);
	close_store(reader);
	close_store(consumer);
}
