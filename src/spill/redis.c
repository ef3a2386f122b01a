/* The Redis store: each call is one run of redis.lua. The script goes with every call, so a server
 * that has restarted needs no reminder. */
#include "spill/store.h"

#include "os/clock.h"
#include "redis_script.h"
#include "spill/redis_link.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* How often it asks for other processes' jobs, which also renews its lease. */
#define POLL (250 * MILLISECOND)
#define REQUEUE_BATCH 256

#define KEY_SIZE 224
#define NUMBER_SIZE 48
#define WORDS_PER_RECORD 8
#define OTHER_WORDS 20

static const char *const key_suffixes[] = {"meta",  "leases", "claims",  "delayed",
					   "aside", "parked", "returned"};

struct redis_store {
	struct store store;
	struct redis_link link;
	char keys[ARRAY_SIZE(key_suffixes)][KEY_SIZE];
	char name[NUMBER_SIZE];
	uint64_t claims, last_answered;
	long long answered_at; /* by the server's clock */
};

/* A call's words. If there was no memory for them, adding does nothing. */
struct command {
	const char **words;
	size_t *sizes;
	char (*numbers)[NUMBER_SIZE];
	int count;
};

static void add_bytes(struct command *command, const char *bytes, size_t size)
{
	if (!command->words)
		return;
	command->words[command->count] = bytes;
	command->sizes[command->count++] = size;
}

static void add_text(struct command *command, const char *text)
{
	add_bytes(command, text, strlen(text));
}

__attribute__((format(printf, 2, 3))) static void add_number(struct command *command,
							     const char *format, ...)
{
	va_list args;

	if (!command->words)
		return;
	va_start(args, format);
	vsnprintf(command->numbers[command->count], NUMBER_SIZE, format, args);
	va_end(args);
	add_text(command, command->numbers[command->count]);
}

static struct command begin(const struct redis_store *store, const char *step,
			    const struct list *records)
{
	size_t room = OTHER_WORDS;

	for (const struct list *link = records ? records->next : NULL; link != records;
	     link = link->next)
		room += WORDS_PER_RECORD;

	struct command command = {
		.words = malloc(room * (sizeof(char *) + sizeof(size_t) + NUMBER_SIZE))};

	if (command.words) {
		command.sizes = (size_t *)(command.words + room);
		command.numbers = (char(*)[NUMBER_SIZE])(command.sizes + room);
	}
	add_text(&command, "EVAL");
	add_text(&command, REDIS_SCRIPT);
	add_number(&command, "%zu", 1 + ARRAY_SIZE(store->keys));
	add_text(&command, store->link.url.stream);
	for (size_t i = 0; i < ARRAY_SIZE(store->keys); i++)
		add_text(&command, store->keys[i]);
	add_text(&command, step);
	add_text(&command, store->name);
	return command;
}

/* Sends the command and frees it. On failure `*err` says why there is no reply. */
static redisReply *send_command(struct redis_store *store, const struct command *command, int type,
				int *err)
{
	redisReply *reply = NULL;

	if (!command->words) {
		*err = store_fail(-ENOMEM, "out of memory");
		return NULL;
	}
	*err = redis_link_call(&store->link, command->count, command->words, command->sizes,
			       &reply);
	free(command->words);
	if (*err) {
		store_fail(*err, "Redis: %s", store->link.problem);
		return NULL;
	}
	if (reply->type == type)
		return reply;
	freeReplyObject(reply);
	*err = store_fail(-EPROTO, "Redis: the reply makes no sense");
	return NULL;
}

static int64_t ask_for_number(struct redis_store *store, const struct command *command)
{
	int err;
	redisReply *const reply = send_command(store, command, REDIS_REPLY_INTEGER, &err);
	const int64_t number = reply ? reply->integer : err;

	freeReplyObject(reply);
	return number;
}

static void add_fate(struct command *command, const struct record *record)
{
	add_number(command, "%d", (int)record->fate);
	add_number(command, "%" PRIu64, record->delay_ns / MILLISECOND + 2); /* never early */
	add_number(command, "%" PRIu32, record->attempts);
	add_number(command, "%" PRId32, record->error);
}

static int redis_append(struct store *base, const struct list *records, uint64_t limit)
{
	struct redis_store *const store = (struct redis_store *)base;
	struct command command = begin(store, "append", records);

	add_number(&command, "%" PRIu64, limit);
	list_for_each (link, records) {
		const struct record *const record = record_of(link);

		add_fate(&command, record);
		add_number(&command, "%" PRIu64, record->id);
		add_text(&command, record->handler);
		add_bytes(&command, record->payload, record->size);
		add_number(&command, "%" PRIu64, record->after);
	}
	return (int)ask_for_number(store, &command);
}

static int redis_settle(struct store *base, const struct list *records)
{
	struct redis_store *const store = (struct redis_store *)base;
	struct command command = begin(store, "settle", records);

	list_for_each (link, records) {
		const struct record *const record = record_of(link);

		add_fate(&command, record);
		add_number(&command, "%" PRIu64 "-%" PRIu64, record->receipt[0],
			   record->receipt[1]);
	}
	return (int)ask_for_number(store, &command);
}

/* Each job is its id, handler, attempts, error and payload, and if it is claimed, its entry's id.
 */
static int read_jobs(const redisReply *jobs, struct list *records)
{
	for (size_t i = 0; i < jobs->elements; i++) {
		redisReply *const *const field = jobs->element[i]->element;
		const size_t fields = jobs->element[i]->elements;

		if (fields < 5 || !field[0]->str || !field[1]->str || !field[4]->str ||
		    (fields > 5 && !field[5]->str))
			return store_fail(-EPROTO,
					  "Redis: the stream has an entry that is not a job");

		struct record *const record =
			record_create(field[1]->str, field[1]->len, field[4]->str, field[4]->len);
		char *dash;

		if (!record)
			return store_fail(-ENOMEM, "out of memory");
		record->id = strtoull(field[0]->str, NULL, 10);
		record->attempts = (uint32_t)field[2]->integer;
		record->error = (int32_t)field[3]->integer;
		if (fields > 5) {
			record->receipt[0] = strtoull(field[5]->str, &dash, 10);
			record->receipt[1] = *dash ? strtoull(dash + 1, NULL, 10) : 0;
		}
		list_append(records, &record->link);
	}
	return 0;
}

static int redis_claim(struct store *base, struct claim *claim)
{
	struct redis_store *const store = (struct redis_store *)base;
	struct command command = begin(store, "claim", NULL);
	int err;

	add_number(&command, "%u", claim->max);
	add_number(&command, "%zu", claim->bytes);
	add_number(&command, "%d", claim->may_alone);
	add_number(&command, "%" PRIu64, ++store->claims);
	add_number(&command, "%" PRIu64, store->last_answered);
	add_number(&command, "%lld", store->answered_at);

	redisReply *const reply = send_command(store, &command, REDIS_REPLY_ARRAY, &err);

	if (!reply)
		return err;
	err = reply->elements == 7 ? read_jobs(reply->element[0], &claim->records)
				   : store_fail(-EPROTO, "Redis: the reply makes no sense");
	if (!err) {
		const long long due_ms = reply->element[4]->integer;

		store->last_answered = store->claims;
		store->answered_at = reply->element[5]->integer;
		claim->suspect = reply->element[1]->integer;
		claim->more = reply->element[2]->integer;
		claim->backlog = (uint64_t)reply->element[3]->integer;
		claim->newest = (uint64_t)reply->element[6]->integer;
		claim->again_ns = due_ms < 0 || !claim->max
					  ? POLL
					  : min_u64((uint64_t)due_ms * MILLISECOND, POLL);
	}
	freeReplyObject(reply);
	return err;
}

static int redis_list(struct store *base, uint64_t cursor[2], struct list *records)
{
	struct redis_store *const store = (struct redis_store *)base;
	struct command command = begin(store, "list", NULL);
	int err;

	add_number(&command, "%" PRIu64, cursor[0]);

	redisReply *const reply = send_command(store, &command, REDIS_REPLY_ARRAY, &err);

	if (!reply)
		return err;

	const size_t count = reply->elements;

	cursor[0] += count;
	err = read_jobs(reply, records);
	freeReplyObject(reply);
	return err ? err : count > 0;
}

static int64_t count_aside(struct redis_store *store)
{
	const struct command command = begin(store, "count_aside", NULL);

	return ask_for_number(store, &command);
}

/* In batches, which spare the server; and no more than there were, since some may come back. */
static int64_t redis_requeue(struct store *base, uint64_t id)
{
	struct redis_store *const store = (struct redis_store *)base;
	const int64_t wanted = id == RINGPOOL_SPILL_ALL ? count_aside(store) : 1;
	int64_t total = 0;

	while (total < wanted) {
		struct command command = begin(store, "requeue", NULL);

		add_number(&command, "%" PRIu64, id);
		add_number(&command, "%" PRIu64,
			   min_u64((uint64_t)(wanted - total), REQUEUE_BATCH));

		const int64_t count = ask_for_number(store, &command);

		if (count <= 0)
			return count ? count : total;
		total += count;
	}
	return wanted;
}

static void redis_close(struct store *base)
{
	struct redis_store *const store = (struct redis_store *)base;

	redis_link_close(&store->link);
	explicit_bzero(store->link.url.password, sizeof(store->link.url.password));
	free(store);
}

int redis_store_open(struct store **out, const char *where)
{
	static const struct store_ops ops = {redis_append, redis_claim,   redis_settle,
					     redis_list,   redis_requeue, redis_close};
	struct redis_store *const store = calloc(1, sizeof(*store));
	uint64_t unique = clock_now();

	if (!store)
		return store_fail(-ENOMEM, "out of memory");
	store->store.ops = &ops;

	const char *const problem = redis_url_parse(&store->link.url, where);

	(void)!getrandom(&unique, sizeof(unique), 0);
	snprintf(store->name, sizeof(store->name), "%d-%016" PRIx64, getpid(), unique);
	/* The braces keep them on the stream's node. */
	for (size_t i = 0; i < ARRAY_SIZE(key_suffixes); i++)
		snprintf(store->keys[i], KEY_SIZE, "{%s}:%s", store->link.url.stream,
			 key_suffixes[i]);

	/* Any step checks the keys, or makes them. */
	const int64_t result = problem ? store_fail(-EINVAL, "the Redis URL is wrong: %s", problem)
				       : count_aside(store);

	if (result < 0) {
		redis_close(&store->store);
		return (int)result;
	}
	*out = &store->store;
	return 0;
}
