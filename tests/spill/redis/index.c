/* Finding and removing jobs by id. The tests count the entries that are read, not time. */
#include "direct.h"

/* Ids that are as long as a spill's. */
#define BASE UINT64_C(4000000000000000000)

static long long reads(void)
{
	return redis_calls_of("xrange");
}

static long long index_size(void)
{
	return redis_do("ZCARD {jobs}:index");
}

static int remove_job(struct store *handle, uint64_t id)
{
	return handle->ops->remove(handle, id);
}

static void add_as_release_1_0(int id, int count)
{
	static const char script[] = "for id = ARGV[1], ARGV[1] + ARGV[2] - 1 do "
				     "redis.call('XADD', 'jobs', '*', 'id', id, 'handler', 'a', "
				     "'attempts', 0, 'error', 0, 'payload', '', 'place', 1) end";

	redis_do("EVAL %s 0 %d %d", script, id, count);
}

static void finish_as_release_1_0(int count)
{
	redis_do("XTRIM jobs MAXLEN %lld", redis_do("XLEN jobs") - count);
}

TEST_STORES(a_hit_or_a_miss_takes_one_step_however_the_job_became_due)
{
	struct store *const consumer = open_consumer('a');

	add_jobs(consumer, .id = BASE + 1, .count = 5000);
	add_jobs(consumer, .id = 1, .fate = FATE_DELAYED, .delay_ns = AN_HOUR);
	add_jobs(consumer, .id = 2, .fate = FATE_ASIDE);
	redis_do("ZADD {jobs}:delayed 1 1");
	require_eq(consumer->ops->requeue(consumer, 2), 1);
	settle_job(consumer, claim_job(consumer, BASE + 1), FATE_DONE);
	add_jobs(consumer, .id = 3, .fate = FATE_IN_TURN);
	close_store(consumer);
	redis_do("CONFIG SET maxmemory 1");

	struct store *const handle = open_store(STORE_EXISTING);
	const uint64_t ids[] = {1, 2, 3, BASE + 5000};
	const long long steps = redis_calls_of("evalsha"), before = reads();

	for (int i = 0; i < LENGTH(ids); i++) {
		require_eq(state_of(handle, ids[i]), JOB_DUE);
		require_eq(remove_job(handle, ids[i]), JOB_DUE);
		require_eq(remove_job(handle, ids[i]), JOB_STATES);
	}
	require_eq(remove_job(handle, BASE + 1), JOB_STATES);
	require_eq(remove_job(handle, 7), JOB_STATES); /* it shares a score with BASE + 7 */
	require_eq(redis_calls_of("evalsha") - steps, 3 * LENGTH(ids) + 2);
	require(reads() - before < 30);
	require_eq(redis_do("XLEN jobs"), 4998);
	require_eq(index_size(), 4998);
	close_store(handle);
}

TEST_STORES(only_the_entries_of_release_1_0_are_scanned_and_in_batches)
{
	struct store *const handle = open_store(0);

	for (int i = 0; i < 3; i++) {
		add_jobs(handle, .id = BASE + 1000 * (uint64_t)i, .count = 1000);
		add_as_release_1_0(1 + 300 * i, 300);
	}

	const long long steps = redis_calls_of("evalsha"), before = reads();

	require_eq(state_of(handle, 9999), JOB_STATES);
	require_eq(redis_calls_of("evalsha") - steps, 4);
	require_eq(reads() - before, 3 * (300 + 1));
	for (uint64_t first = 1; first < 900; first += 300) {
		require_eq(state_of(handle, first), JOB_DUE);
		require_eq(remove_job(handle, first + 299), JOB_DUE);
	}
	require_eq(redis_do("XLEN jobs"), 3 * (1000 + 299));
	close_store(handle);
}

TEST_STORES(a_removal_forgets_the_gaps_that_have_emptied)
{
	struct store *const handle = open_store(0);

	for (int id = 1; id <= 3; id++) {
		add_as_release_1_0(id, 1);
		add_jobs(handle, .id = BASE + (uint64_t)id);
	}
	require_eq(index_size(), 3 + 3);
	require_eq(remove_job(handle, 2), JOB_DUE);
	require_eq(remove_job(handle, 2), JOB_STATES);
	require_eq(index_size(), 3 + 2);
	require_eq(state_of(handle, 1), JOB_DUE);
	require_eq(state_of(handle, 3), JOB_DUE);
	close_store(handle);
}

TEST_STORES(a_job_that_was_appended_again_is_removed_whole)
{
	struct store *const consumer = open_consumer('a');

	add_jobs(consumer, .id = 1);

	struct record *const running = claim_job(consumer, 1);

	add_jobs(consumer, .id = 1);
	require_eq(remove_job(consumer, 1), JOB_CLAIMED);
	add_as_release_1_0(1, 600);
	add_jobs(consumer, .id = 1);
	add_jobs(consumer, .id = 1, .fate = FATE_IN_TURN);
	add_jobs(consumer, .id = 1, .fate = FATE_DELAYED, .delay_ns = AN_HOUR);
	add_as_release_1_0(1, 1);
	settle_job(consumer, running, FATE_DONE);
	require_eq(remove_job(consumer, 1), JOB_DUE);
	require_eq(state_of(consumer, 1), JOB_STATES);
	require_eq(drain(consumer), 599);
	close_store(consumer);
	require_eq(redis_do("DBSIZE"), 2);
}

TEST_STORES(every_job_is_found_whatever_becomes_of_the_index)
{
	static const char *const mishaps[] = {"DEL {jobs}:index", "DEL {jobs}:meta",
					      "SET {jobs}:index theirs"};
	struct store *const handle = open_store(0);

	for (int i = 0; i < LENGTH(mishaps); i++) {
		add_as_release_1_0(1, 1);
		add_jobs(handle, .id = 2, .count = 2);
		redis_do(mishaps[i]);
		require_eq(remove_job(handle, 2), JOB_DUE);
		add_jobs(handle, .id = 4);
		for (uint64_t id = 1; id <= 4; id++)
			require_eq(remove_job(handle, id), id == 2 ? JOB_STATES : JOB_DUE);
	}
	require_eq(redis_do("STRLEN {jobs}:index"), strlen("theirs"));
	close_store(handle);
}

TEST_STORES(a_producer_keeps_the_index_small_while_release_1_0_runs_its_jobs)
{
	struct store *const producer = open_store(0);

	add_jobs(producer, .id = 1, .count = 2000);
	for (uint64_t round = 1; round <= 12; round++) {
		add_jobs(producer, .id = 2000 * round + 1, .count = 2000);
		require(index_size() <= 3 * redis_do("XLEN jobs"));
		finish_as_release_1_0(2000);
	}
	require_eq(state_of(producer, 24001), JOB_DUE);
	close_store(producer);
}

TEST_STORES(a_consumer_sweeps_out_a_purged_stream_in_batches_on_a_full_server)
{
	struct store *const consumer = open_consumer('a');

	add_as_release_1_0(1, 1);
	add_jobs(consumer, .id = 2, .count = 2047);
	finish_as_release_1_0(2048);
	redis_do("CONFIG SET maxmemory 1");
	heartbeat(consumer);
	require_eq(index_size(), 1024);
	heartbeat(consumer);
	close_store(consumer);
	require_eq(redis_do("DBSIZE"), 2);
}
