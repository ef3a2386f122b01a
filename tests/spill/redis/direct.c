#include "direct.h"

#include "spill/stores/redis/redis.h"

struct store *open_store(unsigned flags)
{
	struct store *handle;

	if (store_open(&handle, store, flags))
		fail_at(__FILE__, __LINE__, "%s", ringpool_spill_last_error());
	return handle;
}

void close_store(struct store *handle)
{
	handle->ops->close(handle);
}

struct store *open_consumer(char handler)
{
	static const struct handler handlers[] = {{.name = "a"}, {.name = "b"}};
	struct store *const handle = open_store(0);

	/* These consumers are silent between a test's calls, so a slow disk could end a lease. */
	redis_do("CONFIG SET appendfsync no");
	require_eq(handle->ops->start(handle, &handlers[handler - 'a'], 1), 0);
	heartbeat(handle);
	return handle;
}

int try_add_jobs(struct store *handle, struct jobs jobs)
{
	const char *const handler = jobs.handler ? jobs.handler : "a";
	char *const zeros = calloc(1, jobs.size + 1);
	struct list records;

	list_init(&records);
	for (int i = 0; i < (jobs.count ? jobs.count : 1); i++) {
		struct record *const record =
			record_create(handler, strlen(handler), zeros, jobs.size);

		record->id = jobs.id + (uint64_t)i;
		record->fate = jobs.fate;
		record->delay_ns = jobs.delay_ns;
		list_append(&records, &record->link);
	}

	const int result = handle->ops->append(handle, &records, INT64_MAX);

	records_free(&records);
	free(zeros);
	return result;
}

int claim_jobs(struct store *handle, unsigned max, struct claim *claim)
{
	int count = 0;

	*claim = (struct claim){.max = max, .bytes = 1 << 20, .wake_fd = -1};
	list_init(&claim->records);
	if (handle->ops->claim(handle, claim))
		fail_at(__FILE__, __LINE__, "%s", ringpool_spill_last_error());
	list_for_each (link, &claim->records)
		count++;
	return count;
}

struct claim heartbeat(struct store *handle)
{
	struct claim claim;

	require_eq(claim_jobs(handle, 0, &claim), 0);
	return claim;
}

struct claim claim_nothing(struct store *handle)
{
	struct claim claim;

	require_eq(claim_jobs(handle, 8, &claim), 0);
	return claim;
}

struct record *claim_job(struct store *handle, uint64_t id)
{
	struct claim claim;

	require_eq(claim_jobs(handle, 1, &claim), 1);

	struct record *const record = record_of(list_pop(&claim.records));

	require_eq(record->id, id);
	return record;
}

void settle_jobs(struct store *handle, struct list *records, enum fate fate)
{
	list_for_each (link, records)
		record_of(link)->fate = fate;
	if (handle->ops->settle(handle, records))
		fail_at(__FILE__, __LINE__, "%s", ringpool_spill_last_error());
	if (fate != FATE_BEGUN)
		records_free(records);
}

void settle_job(struct store *handle, struct record *record, enum fate fate)
{
	struct list records;

	list_init(&records);
	list_append(&records, &record->link);
	settle_jobs(handle, &records, fate);
}

int drain(struct store *handle)
{
	const uint64_t start = now_ns();
	struct claim claim;
	int total = 0;

	do {
		require(now_ns() - start < hang_ns());
		total += claim_jobs(handle, 1000, &claim);
		settle_jobs(handle, &claim.records, FATE_DONE);
	} while (claim.more || !claim.again_ns);
	return total;
}

void expire(struct store *consumer)
{
	static const char script[] =
		"redis.call('HDEL', '{jobs}:meta', 'nothing') "
		"return redis.call('ZADD', '{jobs}:leases', 'XX', 'CH', 0, ARGV[1])";

	/* The HDEL lets the script write to a server that is full. */
	require_eq(redis_do("EVAL %s 0 %s", script, redis_of(consumer)->name), 1);
}

struct census census_of(struct store *handle)
{
	struct census census;

	require_eq(handle->ops->count(handle, &census), 0);
	return census;
}

enum job_state state_of(struct store *handle, uint64_t id)
{
	struct record *record;
	const int found = handle->ops->find(handle, id, &record);

	require(found >= 0);
	if (!found)
		return JOB_STATES;

	const enum job_state state = record->state;

	require_eq(record->id, id);
	record_free(record);
	return state;
}
