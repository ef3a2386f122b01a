/* Consumers that share the keys: their leases, their lanes and their bell. */
#include "direct.h"

#include "spill/stores/redis/redis.h"

TEST_STORES(an_idle_consumer_is_a_peer_until_it_closes)
{
	struct store *const first = open_consumer('a'), *const producer = open_store(0);

	heartbeat(producer);
	require(!heartbeat(first).has_peers);

	struct store *const second = open_consumer('a');

	require(heartbeat(first).has_peers);
	close_store(second);
	require(!heartbeat(first).has_peers);
	close_store(first);
	close_store(producer);
	require_eq(redis_do("DBSIZE"), 2);
}

TEST_STORES(an_idle_consumer_writes_only_to_renew_its_lease_each_second)
{
	const uint64_t start = now_ns();
	struct store *const consumer = open_consumer('a');
	const long long before = redis_writes();

	for (int i = 0; i < 100; i++)
		claim_nothing(consumer);
	require(redis_writes() - before <= 2 * (long long)((now_ns() - start) / SECOND));
	close_store(consumer);
}

TEST_STORES(jobs_for_another_consumer_are_read_once_and_hold_nothing_up)
{
	struct store *const a = open_consumer('a'), *const b = open_consumer('b');

	add_jobs(a, .id = 1, .count = 1500, .handler = "b");
	add_jobs(a, .id = 2000);
	require_eq(drain(a), 1);

	const long long reads = redis_calls_of("xrange");
	const struct claim claim = claim_nothing(a);

	require(!claim.more && claim.again_ns);
	require(redis_calls_of("xrange") - reads < 5);
	require_eq(census_of(a).jobs[JOB_DUE], 1500);

	/* The third lease is the lane's, by which release 1.0 reaches its jobs. */
	require_eq(redis_do("ZCARD {jobs}:leases"), 3);
	settle_job(b, claim_job(b, 1), FATE_DONE);
	require_eq(drain(b), 1499);
	close_store(a);
	close_store(b);
	require_eq(redis_do("DBSIZE"), 2);
}

TEST_STORES(lanes_have_a_limit_and_together_keep_the_order)
{
	struct store *const a = open_consumer('a'), *const b = open_consumer('b');

	for (uint64_t id = 1; id <= 8; id++) {
		add_jobs(a, .id = id, .handler = "b");
		claim_nothing(a);
		redis_do("HINCRBY {jobs}:meta laned 500000");
	}
	require_eq(redis_do("ZCARD {jobs}:leases"), 2 + 8);
	for (uint64_t id = 1; id <= 8; id++)
		settle_job(b, claim_job(b, id), FATE_DONE);
	close_store(a);
	close_store(b);
}

TEST_STORES(a_recovered_job_keeps_its_counts_through_a_lane_and_a_return)
{
	struct store *const dead = open_consumer('b'), *const a = open_consumer('a');
	struct store *const b = open_consumer('b');

	add_jobs(a, .id = 1, .count = 2, .handler = "b");

	struct record *record = claim_job(dead, 1);

	require(!record->recovered && !record->attempts);
	record->attempts = record->crashes = 1;
	settle_job(dead, record, FATE_BEGUN);
	expire(dead);
	claim_nothing(a);
	settle_job(dead, record, FATE_ASIDE); /* too late */
	for (int i = 0; i < 2; i++) {
		record = claim_job(b, 1);
		require(record->recovered && record->attempts == 1 && record->crashes == 1);
		settle_job(b, record, i ? FATE_DONE : FATE_READY);
	}
	require_eq(drain(b), 1);
	close_store(dead);
	close_store(a);
	close_store(b);
}

TEST_STORES(a_claim_whose_reply_was_lost_is_undone)
{
	struct store *const consumer = open_consumer('a');

	add_jobs(consumer, .id = 1);
	for (int i = 0; i < 2; i++) {
		struct record *const record = claim_job(consumer, 1);

		require(!record->recovered && !record->attempts);
		record_free(record);
		redis_of(consumer)->consumer.last_heard = 0;
	}
	close_store(consumer);

	struct store *const next = open_consumer('a');
	struct record *const record = claim_job(next, 1);

	require(!record->recovered);
	record_free(record);
	close_store(next);
}

/* A request may wait in the network for longer than its caller waited for the reply. */
TEST_STORES(a_claim_that_arrives_after_later_ones_takes_nothing)
{
	struct store *const consumer = open_consumer('a');
	struct redis_consumer *const state = &redis_of(consumer)->consumer;
	const uint64_t late = ++state->claims;
	struct claim claim = {.max = 1, .bytes = 1};

	add_jobs(consumer, .id = 1, .count = 2);
	settle_job(consumer, claim_job(consumer, 1), FATE_DONE);

	const uint64_t heard = state->last_heard;

	record_free(claim_job(consumer, 2));
	state->last_heard = heard;
	heartbeat(consumer); /* undoes that one */

	const uint64_t latest = state->claims;

	state->claims = late - 1;
	list_init(&claim.records);
	require_eq(consumer->ops->claim(consumer, &claim), -EPROTO);
	state->claims = latest;
	require_eq(drain(consumer), 1);
	close_store(consumer);
}

/* Does to a due or delayed job what release 1.0 does, after `runs` attempts of its own. */
static void set_aside_as_release_1_0(uint64_t id, int runs, int error)
{
	static const char script[] =
		"local time, id = redis.call('TIME'), ARGV[1] "
		"local job = cmsgpack.unpack(redis.call('HGET', '{jobs}:parked', id)) "
		"job[3], job[4] = job[3] + ARGV[2], tonumber(ARGV[3]) "
		"redis.call('ZREM', '{jobs}:delayed', id) "
		"redis.call('HSET', '{jobs}:parked', id, cmsgpack.pack(job)) "
		"redis.call('ZADD', '{jobs}:aside', time[1] * 1000 + math.floor(time[2] / 1000), "
		"id)";

	redis_do("EVAL %s 0 %d %d %d", script, (int)id, runs, error);
}

static void fail_once(struct store *consumer, uint64_t id, enum fate fate)
{
	add_jobs(consumer, .id = id);

	struct record *const record = claim_job(consumer, id);

	record->attempts = 1;
	record->error = -ENOENT;
	record->delay_ns = AN_HOUR;
	settle_job(consumer, record, fate);
}

TEST_STORES(only_jobs_that_lacked_a_handler_while_it_lived_are_put_back)
{
	enum {
		EARLIER = 1,
		NEW,
		RETRY,
		FAILED_NEW,
		FAILED_RETRY,
		GAVE_UP,
		NOBODYS
	};
	struct store *const producer = open_store(0);

	add_jobs(producer, .id = EARLIER, .count = 4, .fate = FATE_DELAYED, .delay_ns = AN_HOUR);
	add_jobs(producer, .id = NOBODYS, .handler = "b", .fate = FATE_DELAYED,
		 .delay_ns = AN_HOUR);
	require_eq(producer->ops->remove(producer, RETRY), JOB_DELAYED);
	set_aside_as_release_1_0(EARLIER, 0, -ENOENT);

	struct store *const consumer = open_consumer('a');

	pause_ns(2 * MILLISECOND); /* its life begins with the next millisecond */
	fail_once(consumer, RETRY, FATE_DELAYED);
	fail_once(consumer, FAILED_RETRY, FATE_DELAYED);
	fail_once(consumer, GAVE_UP, FATE_ASIDE);
	set_aside_as_release_1_0(NEW, 0, -ENOENT);
	set_aside_as_release_1_0(RETRY, 0, -ENOENT);
	set_aside_as_release_1_0(NOBODYS, 0, -ENOENT);
	set_aside_as_release_1_0(FAILED_NEW, 1, -ENOENT);
	set_aside_as_release_1_0(FAILED_RETRY, 1, -ENOENT);
	settle_job(consumer, claim_job(consumer, NEW), FATE_DONE);

	struct record *const record = claim_job(consumer, RETRY);

	require_eq(record->attempts, 1);
	ck_assert_str_eq(record->handler, "a");
	settle_job(consumer, record, FATE_DONE);
	require_eq(claim_nothing(consumer).backlog, 0);
	require_eq(census_of(consumer).jobs[JOB_ASIDE], 5);
	close_store(consumer);
	close_store(producer);
}

static bool rings(int fd, uint64_t within_ns)
{
	return poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)(within_ns / MILLISECOND)) == 1;
}

enum news {
	ADDED,
	ADDED_LARGE,
	ADDED_BY_RELEASE_1_0,
	DELAYED,
	GIVEN_BACK,
	KINDS_OF_NEWS
};

static void make_news(struct store *other, enum news news, struct record *held)
{
	if (news == ADDED || news == ADDED_LARGE)
		add_jobs(other, .id = 2, .size = news == ADDED ? 1 : RINGPOOL_SPILL_MAX_PAYLOAD);
	else if (news == ADDED_BY_RELEASE_1_0)
		redis_do("XADD jobs * id 2 handler a attempts 0 error 0 payload x place 1");
	else if (news == DELAYED)
		add_jobs(other, .id = 2, .fate = FATE_DELAYED, .delay_ns = MILLISECOND);
	else
		settle_job(other, held, FATE_READY);
}

/* The server unblocks a client once: for news, or at its timeout with a reply of five bytes. */
TEST_STORES(the_bell_rings_once_for_each_kind_of_news)
{
	struct store *const idle = open_consumer('a'), *const other = open_consumer('a');

	add_jobs(other, .id = 1);

	struct record *const held = claim_job(other, 1);

	for (enum news news = 0; news < KINDS_OF_NEWS; news++) {
		const int fd = claim_nothing(idle).wake_fd;
		int ran = 0;

		require(fd >= 0);
		AWAIT(redis_info("blocked_clients:") == 1);
		require(!rings(fd, 0));
		make_news(other, news, held);
		require(rings(fd, hang_ns()));
		require(unread_bytes(fd) > 5);
		AWAIT((ran += drain(idle)) == 1);
	}
	close_store(idle);
	close_store(other);
	require_eq(redis_do("DBSIZE"), 2);
}

TEST_STORES(the_bell_comes_back_after_its_connection_is_lost)
{
	struct store *const idle = open_consumer('a');
	const int fd = claim_nothing(idle).wake_fd;

	AWAIT(redis_info("blocked_clients:") == 1);
	require_eq(redis_do("CLIENT KILL TYPE normal"), 2);
	require(rings(fd, hang_ns()));
	require_eq(claim_nothing(idle).wake_fd, -1);
	AWAIT(claim_nothing(idle).wake_fd >= 0);
	AWAIT(redis_info("blocked_clients:") == 1);
	close_store(idle);
}

TEST_STORES(consumers_start_and_live_on_a_full_server_that_takes_no_new_job)
{
	struct store *const producer = open_store(0);

	add_jobs(producer, .id = 1, .handler = "b");
	add_jobs(producer, .id = 2);
	redis_do("CONFIG SET maxmemory 1");

	struct store *const a = open_consumer('a'), *const b = open_consumer('b');

	expire(a);
	for (enum fate fate = FATE_READY; fate <= FATE_ASIDE; fate++)
		require_eq(try_add_jobs(a, (struct jobs){.id = 3, .fate = fate}), -ENOSPC);
	settle_job(a, claim_job(a, 2), FATE_ASIDE);
	require(heartbeat(b).has_peers);
	require_eq(drain(b), 1);
	require_eq(producer->ops->remove(producer, 2), JOB_ASIDE);
	close_store(a);
	close_store(b);
	close_store(producer);
	require_eq(redis_do("DBSIZE"), 2);
}
