/* One run of the script: its arguments on the way out, and its answer on the way in. */
#include "spill/stores/redis/redis.h"

#include "spill/stores/redis/script.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The command, the script, the number of keys, the keys, and what every step is told. */
#define COMMON_WORDS (3 + REDIS_KEYS + 4)

enum answer {
	ANSWER_TIME,
	ANSWER_JOBS,
	ANSWER_FIGURES,
	ANSWER_PARTS
};

/* Of a job in an answer. Those after FIELD_ENTRY may be left out. */
enum field {
	FIELD_ID,
	FIELD_HANDLER,
	FIELD_ATTEMPTS,
	FIELD_ERROR,
	FIELD_PAYLOAD,
	FIELD_ENTRY,
	FIELD_CRASHES,
	FIELD_RECOVERED,
	FIELD_STATE,
	FIELD_DELAY_MS,
};

void redis_add_bytes(struct redis_call *call, const char *bytes, size_t size)
{
	if (!call->words)
		return;
	call->words[call->count] = bytes;
	call->sizes[call->count++] = size;
}

void redis_add_text(struct redis_call *call, const char *text)
{
	redis_add_bytes(call, text, strlen(text));
}

void redis_add_number(struct redis_call *call, int64_t number)
{
	if (!call->words)
		return;
	snprintf(call->numbers[call->count], REDIS_NUMBER_SIZE, "%" PRId64, number);
	redis_add_text(call, call->numbers[call->count]);
}

void redis_add_pair(struct redis_call *call, const uint64_t pair[2])
{
	if (!call->words)
		return;
	snprintf(call->numbers[call->count], REDIS_NUMBER_SIZE, "%" PRIu64 "-%" PRIu64, pair[0],
		 pair[1]);
	redis_add_text(call, call->numbers[call->count]);
}

/* A steady time that has surely passed, even if our clock runs a thousandth faster. */
static uint64_t earliest_ms(const struct redis_store *store)
{
	const uint64_t since = (clock_now() - store->answered_at) / MILLISECOND;

	return store->steady_ms ? store->steady_ms + since - since / 1000 : 0;
}

struct redis_call redis_call_begin(struct redis_store *store, const char *step, size_t arguments)
{
	const size_t room = COMMON_WORDS + arguments;
	struct redis_call call = {
		.store = store,
		.patience_ns = REDIS_PATIENCE,
		.words = malloc(room * (sizeof(char *) + sizeof(size_t) + REDIS_NUMBER_SIZE)),
		.count = 2, /* run_script() fills in these */
	};

	if (call.words) {
		call.sizes = (size_t *)(call.words + room);
		call.numbers = (char(*)[REDIS_NUMBER_SIZE])(call.sizes + room);
	}
	redis_add_number(&call, REDIS_KEYS);
	for (size_t i = 0; i < REDIS_KEYS; i++)
		redis_add_text(&call, store->keys[i]);
	redis_add_text(&call, step);
	redis_add_text(&call, store->name);
	redis_add_number(&call, store->may_make);
	redis_add_number(&call, (int64_t)earliest_ms(store));
	return call;
}

void redis_call_end(struct redis_call *call)
{
	free(call->words);
	freeReplyObject(call->reply);
}

static int learn_digest(struct redis_store *store)
{
	const char *words[] = {"EVAL", "return redis.sha1hex(ARGV[1])", "0", REDIS_SCRIPT};
	redisReply *reply = NULL;
	int err = redis_link_send(&store->link, ARRAY_SIZE(words), words, NULL);

	if (!err)
		err = redis_link_receive(&store->link, &reply);
	if (!err && reply->str)
		snprintf(store->digest, sizeof(store->digest), "%s", reply->str);
	freeReplyObject(reply);
	return err;
}

static int send_as(struct redis_call *call, const char *command, const char *script)
{
	struct redis_link *const link = &call->store->link;

	call->words[0] = command;
	call->words[1] = script;
	call->sizes[0] = strlen(command);
	call->sizes[1] = strlen(script);

	const int err = redis_link_send(link, call->count, call->words, call->sizes);

	return err ? err : redis_link_receive(link, &call->reply);
}

/* By its digest if that is possible. A server that has forgotten the script learns it from EVAL. */
static int run_script(struct redis_call *call)
{
	struct redis_store *const store = call->store;
	int err = *store->digest ? 0 : learn_digest(store);

	if (err)
		return err;
	if (!store->sends_script) {
		err = send_as(call, "EVALSHA", store->digest);
		if (!err || !store->link.not_run)
			return err;
	}

	const bool forbidden = store->sends_script || err == -EACCES;

	err = send_as(call, "EVAL", REDIS_SCRIPT);
	store->sends_script = forbidden && !err;
	return err;
}

static const char *text_at(const redisReply *array, size_t index)
{
	return index < array->elements ? array->element[index]->str : NULL;
}

/* Lua's numbers cannot hold an id, so those come as text. */
static uint64_t number_at(const redisReply *array, size_t index)
{
	if (index >= array->elements)
		return 0;

	const redisReply *const element = array->element[index];

	return element->str ? strtoull(element->str, NULL, 10) : (uint64_t)element->integer;
}

void redis_parse_pair(const char *text, uint64_t pair[2])
{
	char *dash;

	pair[0] = strtoull(text, &dash, 10);
	pair[1] = *dash ? strtoull(dash + 1, NULL, 10) : 0;
}

static int read_job(const redisReply *job, struct list *records)
{
	const char *const handler = text_at(job, FIELD_HANDLER);
	const char *const payload = text_at(job, FIELD_PAYLOAD);
	const char *const entry = text_at(job, FIELD_ENTRY);
	const uint64_t delay_ms = number_at(job, FIELD_DELAY_MS);

	if (!records || !handler || !payload || !entry || number_at(job, FIELD_STATE) >= JOB_STATES)
		return store_fail(-EPROTO, "Redis: the store has something that is not a job");

	struct record *const record =
		record_create(handler, strlen(handler), payload, job->element[FIELD_PAYLOAD]->len);

	if (!record)
		return store_fail(-ENOMEM, "out of memory");
	record->id = number_at(job, FIELD_ID);
	record->attempts = (uint32_t)number_at(job, FIELD_ATTEMPTS);
	record->error = (int32_t)number_at(job, FIELD_ERROR);
	record->crashes = (uint32_t)number_at(job, FIELD_CRASHES);
	record->recovered = number_at(job, FIELD_RECOVERED);
	record->state = (enum job_state)number_at(job, FIELD_STATE);
	if (delay_ms)
		record->delay_ns =
			max_u64(sub_or_zero(delay_ms, REDIS_DELAY_MARGIN_MS) * MILLISECOND, 1);
	redis_parse_pair(entry, record->receipt);
	list_append(records, &record->link);
	return 0;
}

int redis_call_run(struct redis_call *call, size_t figures, struct list *records)
{
	struct redis_store *const store = call->store;

	if (!call->words)
		return store_fail(-ENOMEM, "out of memory");
	redis_link_allow(&store->link, call->patience_ns);

	int err = run_script(call);

	store->timed_out = err == -ETIMEDOUT;
	if (err)
		return store_fail(err, "Redis: %s", store->link.problem);
	if (call->reply->elements != ANSWER_PARTS ||
	    call->reply->element[ANSWER_FIGURES]->elements < figures)
		return store_fail(-EPROTO, "Redis: the reply makes no sense");
	store->steady_ms = number_at(call->reply, ANSWER_TIME);
	store->answered_at = clock_now();

	const redisReply *const jobs = call->reply->element[ANSWER_JOBS];

	for (size_t i = 0; i < jobs->elements && !err; i++)
		err = read_job(jobs->element[i], records);
	return err;
}

uint64_t redis_figure(const struct redis_call *call, size_t index)
{
	return number_at(call->reply->element[ANSWER_FIGURES], index);
}

const char *redis_figure_text(const struct redis_call *call, size_t index)
{
	return text_at(call->reply->element[ANSWER_FIGURES], index);
}
