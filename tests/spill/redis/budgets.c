/* No step of the script grows with the store. The tests count steps and commands, not time. */
#include "direct.h"

#define LARGE RINGPOOL_SPILL_MAX_PAYLOAD

static long long steps(void)
{
	return redis_calls_of("evalsha");
}

static void use_store_without_a_disk(void)
{
	use_store();
	redis_do("CONFIG SET appendonly no");
}

TEST(each_step_reads_one_large_payload)
{
	use_store_without_a_disk();

	struct store *const a = open_consumer('a'), *const b = open_consumer('b');
	uint64_t cursor[2] = {0};
	struct claim claim;
	struct list both;

	/* Promotion, and leaving a job for another. */
	add_jobs(a, .id = 1, .count = 2, .fate = FATE_DELAYED, .size = LARGE);
	redis_do("ZADD {jobs}:delayed 1 1 2 2");
	claim = claim_nothing(b);
	require(claim.more && !claim.again_ns);
	require_eq(redis_do("XLEN jobs"), 1);

	list_init(&both);
	for (int i = 0; i < 2; i++) {
		require_eq(claim_jobs(a, 8, &claim), 1);
		list_splice(&both, &claim.records);
	}

	long long before = steps();

	settle_jobs(a, &both, FATE_ASIDE);
	require_eq(steps() - before, 2);

	require_eq(a->ops->list(a, JOB_ASIDE, cursor, &both), 1);
	require(both.next == both.prev && record_of(both.next)->size == LARGE);
	records_free(&both);

	before = steps();
	require_eq(a->ops->requeue(a, RINGPOOL_SPILL_ALL), 2);
	require_eq(steps() - before, 1 + 2); /* the first counts them */

	cursor[0] = cursor[1] = 0;
	require_eq(a->ops->list(a, JOB_DUE, cursor, &both), 1);
	require(both.next == both.prev && record_of(both.next)->size == LARGE);
	records_free(&both);

	redis_do("DEL {jobs}:index");
	before = steps();
	require_eq(a->ops->remove(a, 2), JOB_DUE);
	require_eq(steps() - before, 2 + 1); /* the last finds no other copy */
	close_store(a);
	close_store(b);
}

TEST(many_claimed_jobs_are_taken_over_and_settled_in_batches)
{
	use_store_without_a_disk();

	struct store *const dead = open_consumer('a'), *const living = open_consumer('a');
	struct claim claim;
	struct list held;

	list_init(&held);
	add_jobs(dead, .id = 1, .count = 9000);
	while (claim_jobs(dead, 65536, &claim))
		list_splice(&held, &claim.records);
	expire(dead);

	const long long moves = redis_calls_of("xclaim"), reads = redis_calls_of("xrange");

	require_eq(heartbeat(living).again_ns, 0);
	require_eq(redis_calls_of("xclaim") - moves, 1024);
	require_eq(redis_calls_of("xrange"), reads);
	settle_jobs(dead, &held, FATE_DONE);
	require_eq(redis_do("XLEN jobs"), 0);
	close_store(dead);
	close_store(living);
}

TEST(the_dead_share_one_batch)
{
	use_store_without_a_disk();

	struct store *const dead[] = {open_consumer('a'), open_consumer('a')};
	struct store *const living = open_consumer('a');
	struct claim claim;

	add_jobs(living, .id = 1, .count = 1200);
	for (int i = 0; i < LENGTH(dead); i++) {
		require_eq(claim_jobs(dead[i], 600, &claim), 600);
		records_free(&claim.records);
	}
	for (int i = 0; i < LENGTH(dead); i++)
		expire(dead[i]);

	const long long moves = redis_calls_of("xclaim");

	require_eq(heartbeat(living).again_ns, 0);
	require_eq(redis_calls_of("xclaim") - moves, 1024);
	require_eq(drain(living), 1200);
	for (int i = 0; i < LENGTH(dead); i++)
		close_store(dead[i]);
	close_store(living);
}

TEST(a_listing_misses_nothing_while_jobs_leave)
{
	use_store_without_a_disk();

	struct store *const handle = open_store(0);
	uint64_t cursor[2] = {0};
	struct list records;
	int more;

	add_jobs(handle, .id = 1, .count = 600, .fate = FATE_ASIDE);
	list_init(&records);
	do {
		more = handle->ops->list(handle, JOB_ASIDE, cursor, &records);
		list_for_each (link, &records)
			require_eq(handle->ops->remove(handle, record_of(link)->id), JOB_ASIDE);
		records_free(&records);
	} while (more > 0);
	require_eq(redis_do("DBSIZE"), 2);
	close_store(handle);
}

TEST(jobs_that_are_not_due_are_not_read)
{
	use_store_without_a_disk();

	struct store *const producer = open_store(0);

	add_jobs(producer, .id = 10000, .count = 5000, .fate = FATE_ASIDE);
	add_jobs(producer, .id = 20000, .count = 5000, .fate = FATE_DELAYED, .delay_ns = AN_HOUR);
	add_jobs(producer, .id = 1, .count = 10);

	const long long before = redis_info("total_commands_processed:");
	struct store *const consumer = open_consumer('a');

	require_eq(drain(consumer), 10);
	require_eq(census_of(consumer).jobs[JOB_DELAYED], 5000);
	require(redis_info("total_commands_processed:") - before < 250);
	close_store(consumer);
	close_store(producer);
}
