/* The Redis store. Each of its calls runs one step of the script in script/, or a series of them.
 */
#pragma once

#include "spill/store.h"

#include "os/clock.h"
#include "spill/stores/redis/bell.h"

#define REDIS_KEYS 8
#define REDIS_KEY_SIZE 224
#define REDIS_NUMBER_SIZE 48
#define REDIS_PATIENCE (5 * SECOND)

/* What a delay gains from being rounded up and then added to a time that was rounded down. */
#define REDIS_DELAY_MARGIN_MS 2

/* What claim.c keeps from one claim to the next. */
struct redis_consumer {
	bool started;
	const struct handler *handlers;
	size_t handler_count;
	uint64_t claims;     /* how many were sent, which numbers them */
	uint64_t last_heard; /* the last whose jobs arrived */
	uint64_t steady_ms;  /* of the last that was answered */
	uint64_t strays[2];  /* how far it has looked through the jobs that are set aside */
	uint64_t busy_until; /* a little after this process's last append */
	struct redis_bell bell;
};

struct redis_store {
	struct store store;
	struct redis_url url;
	struct redis_link link;
	char keys[REDIS_KEYS][REDIS_KEY_SIZE];
	char name[REDIS_NUMBER_SIZE];
	bool may_make;
	char digest[41];                 /* the script's SHA-1, once the server has said it */
	bool sends_script;               /* the server does not allow EVALSHA */
	bool timed_out;                  /* in the last call */
	uint64_t steady_ms, answered_at; /* the last answer, by script/clock.lua and by our clock */
	struct redis_consumer consumer;
};

static inline struct redis_store *redis_of(struct store *base)
{
	return container_of(base, struct redis_store, store);
}

/* ---- One step: call.c ---- */

struct redis_call {
	struct redis_store *store;
	uint64_t patience_ns;

	/* If there was no memory for the words, adding does nothing and the run fails. */
	const char **words;
	size_t *sizes;
	char (*numbers)[REDIS_NUMBER_SIZE];
	int count;

	redisReply *reply; /* after a run that succeeded */
};

/* Up to `arguments` may be added. Whatever happens then, the call needs redis_call_end(). */
struct redis_call redis_call_begin(struct redis_store *store, const char *step, size_t arguments)
	SYMBOL(redis_call_begin);
void redis_call_end(struct redis_call *call) SYMBOL(redis_call_end);

/* Bytes and text must last until the run. A pair is written as an entry's id is. */
void redis_add_bytes(struct redis_call *call, const char *bytes, size_t size)
	SYMBOL(redis_add_bytes);
void redis_add_text(struct redis_call *call, const char *text) SYMBOL(redis_add_text);
void redis_add_number(struct redis_call *call, int64_t number) SYMBOL(redis_add_number);
void redis_add_pair(struct redis_call *call, const uint64_t pair[2]) SYMBOL(redis_add_pair);

/* Runs the step, which must answer with at least `figures`, and adds its jobs to `records`. That is
 * NULL for a step that has none. Returns 0, or fails through store_fail(). */
int redis_call_run(struct redis_call *call, size_t figures, struct list *records)
	SYMBOL(redis_call_run);

/* The figures of the answer. One that is missing is 0, or NULL. */
uint64_t redis_figure(const struct redis_call *call, size_t index) SYMBOL(redis_figure);
const char *redis_figure_text(const struct redis_call *call, size_t index)
	SYMBOL(redis_figure_text);
void redis_parse_pair(const char *text, uint64_t pair[2]) SYMBOL(redis_parse_pair);

/* ---- Consumers: claim.c ---- */

int redis_start(struct store *base, const struct handler *handlers, size_t count)
	SYMBOL(redis_start);
int redis_claim(struct store *base, struct claim *claim) SYMBOL(redis_claim);
void redis_note_append(struct redis_consumer *consumer) SYMBOL(redis_note_append);
void redis_withdraw(struct redis_store *store) SYMBOL(redis_withdraw);

/* ---- For operators: manage.c ---- */

int redis_list(struct store *base, enum job_state state, uint64_t cursor[2], struct list *records)
	SYMBOL(redis_list);
int redis_count(struct store *base, struct census *census) SYMBOL(redis_count);
int64_t redis_requeue(struct store *base, uint64_t id) SYMBOL(redis_requeue);
int redis_find(struct store *base, uint64_t id, struct record **record) SYMBOL(redis_find);
int redis_remove(struct store *base, uint64_t id) SYMBOL(redis_remove);
