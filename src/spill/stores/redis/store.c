/* Opening and closing the Redis store, and the calls that write jobs to it. */
#include "spill/stores/redis/redis.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Records in one step. Lua can pass a command only a few thousand arguments. */
#define SETTLE_BATCH 1024

/* The keys after the stream, in the order of script/keys.lua. */
static const char *const key_suffixes[REDIS_KEYS - 1] = {"meta",  "leases", "claims",  "delayed",
							 "aside", "parked", "returned"};

static size_t count_from(const struct list *link, const struct list *head, size_t most)
{
	size_t count = 0;

	for (; link != head && count < most; link = link->next)
		count++;
	return count;
}

static int64_t delay_ms(const struct record *record)
{
	return (int64_t)(record->delay_ns / MILLISECOND) + REDIS_DELAY_MARGIN_MS;
}

/* Ends a call whose one figure is how many records it dealt with, and returns that or a failure. */
static int run_for_count(struct redis_call *call)
{
	const int err = redis_call_run(call, 1, NULL);
	const int result = err ? err : (int)redis_figure(call, 0);

	redis_call_end(call);
	return result;
}

static int redis_append(struct store *base, const struct list *records, uint64_t limit)
{
	struct redis_store *const store = redis_of(base);
	const size_t count = count_from(records->next, records, SIZE_MAX);
	struct redis_call call = redis_call_begin(store, "append", 1 + 8 * count);

	redis_add_number(&call, (int64_t)min_u64(limit, INT64_MAX));
	list_for_each (link, records) {
		const struct record *const record = record_of(link);

		redis_add_number(&call, record->fate);
		redis_add_number(&call, delay_ms(record));
		redis_add_number(&call, (int64_t)record->id);
		redis_add_text(&call, record->handler);
		redis_add_number(&call, record->attempts);
		redis_add_number(&call, record->error);
		redis_add_bytes(&call, record->payload, record->size);
		redis_add_number(&call, (int64_t)record->after);
	}

	const int added = run_for_count(&call);

	redis_note_append(&store->consumer);
	if (added >= 0 && (size_t)added < count)
		store_fail_at_limit();
	return added;
}

/* Returns how many it settled, which is fewer if their payloads are large. */
static int settle_some(struct redis_store *store, struct list *link, size_t count)
{
	struct redis_call call = redis_call_begin(store, "settle", 6 * count);

	for (; count; count--, link = link->next) {
		const struct record *const record = record_of(link);

		redis_add_pair(&call, record->receipt);
		redis_add_number(&call, record->fate);
		if (record->fate == FATE_DONE)
			continue;
		redis_add_number(&call, delay_ms(record));
		redis_add_number(&call, record->attempts);
		redis_add_number(&call, record->error);
		redis_add_number(&call, record->recovered);
	}
	return run_for_count(&call);
}

static int redis_settle(struct store *base, const struct list *records)
{
	for (struct list *link = records->next; link != records;) {
		int settled =
			settle_some(redis_of(base), link, count_from(link, records, SETTLE_BATCH));

		if (settled <= 0)
			return settled ? settled
				       : store_fail(-EPROTO, "Redis: the reply makes no sense");
		for (; settled && link != records; settled--)
			link = link->next;
	}
	return 0;
}

static void redis_close(struct store *base)
{
	struct redis_store *const store = redis_of(base);

	redis_withdraw(store);
	redis_link_close(&store->link);
	explicit_bzero(store->url.server.password, sizeof(store->url.server.password));
	free(store);
}

static const struct store_ops ops = {
	.start = redis_start,
	.append = redis_append,
	.claim = redis_claim,
	.settle = redis_settle,
	.list = redis_list,
	.find = redis_find,
	.count = redis_count,
	.requeue = redis_requeue,
	.remove = redis_remove,
	.close = redis_close,
};

static int open_keys(struct redis_store *store)
{
	snprintf(store->name, sizeof(store->name), "%d-%016" PRIx64, getpid(), record_id_base());

	/* The braces keep the others on the stream's node. */
	snprintf(store->keys[0], REDIS_KEY_SIZE, "%s", store->url.stream);
	for (size_t i = 0; i < ARRAY_SIZE(key_suffixes); i++)
		snprintf(store->keys[1 + i], REDIS_KEY_SIZE, "{%s}:%s", store->url.stream,
			 key_suffixes[i]);

	struct redis_call call = redis_call_begin(store, "open", 0);
	const int err = redis_call_run(&call, 0, NULL);

	redis_call_end(&call);
	return err;
}

int redis_store_open(struct store **out, const char *where, unsigned flags)
{
	struct redis_store *const store = calloc(1, sizeof(*store));

	if (!store)
		return store_fail(-ENOMEM, "out of memory");
	store->store.ops = &ops;
	store->link.url = store->consumer.bell.link.url = &store->url;
	store->may_make = !(flags & STORE_EXISTING);

	const char *const problem = redis_url_parse(&store->url, where);
	const int err = problem ? store_fail(-EINVAL, "the Redis URL is wrong: %s", problem)
				: open_keys(store);

	if (err)
		redis_close(&store->store);
	else
		*out = &store->store;
	return err;
}
