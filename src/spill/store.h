/* What a store must do. Calls are synchronous, come one at a time, and work on batches. Each is all
 * or nothing, and durable when it returns. One that fails returns -errno through store_fail(), and
 * is made again later: the store recovers by itself. */
#pragma once

#include <ringpool/spill.h>

#include "os/list.h"

/* redis.lua knows these by their numbers. */
enum fate {
	FATE_READY, /* due now; when it is settled, it never started */
	FATE_RETRY, /* due after `delay_ns` */
	FATE_ASIDE,
	FATE_DONE,
	FATE_IN_TURN, /* a direct job that never started: due where it would have been stored */
	FATE_SUSPECT, /* a suspect that never started */
};

/* A job on its way into or out of a store, which keeps `id`, `handler`, the payload, `attempts` and
 * `error`. Make one with record_create(). */
struct record {
	struct list link;
	uint64_t id;       /* from 1 to INT64_MAX */
	uint32_t attempts; /* made so far, the claimed one included */
	int32_t error;
	enum fate fate;
	uint64_t delay_ns;
	uint64_t receipt[2]; /* the store's own, from claim to settle */

	/* Unstarted jobs leave the pool in any order, so a new job knows its place beforehand. */
	uint64_t turn;  /* among this spill's submits, from 1; `id` rises with it */
	uint64_t after; /* if it is direct, the last claim's `newest` at that time */

	char handler[RINGPOOL_SPILL_MAX_NAME + 1];
	size_t size;
	char *payload;
};

/* With `fate` READY and the rest zero. `handler` is cut to fit. NULL if memory has run out. */
struct record *record_create(const char *handler, size_t handler_len, const void *payload,
			     size_t size) SYMBOL(record_create);
void record_free(struct record *record) SYMBOL(record_free);

static inline struct record *record_of(struct list *link)
{
	return container_of(link, struct record, link);
}

/* A claimed job is this spill's until it is settled or the process dies. If it dies, the job is a
 * suspect. Suspects come before all other jobs, and each is claimed by itself, so that only the one
 * that kills the process uses up its attempts. */
struct claim {
	/* in */
	unsigned max;   /* 0 only asks for the figures */
	size_t bytes;   /* stop once the payloads add up to this */
	bool may_alone; /* the spill has no claimed job. If not, and there is a suspect, claim none.
			 */
	/* out */
	struct list records; /* oldest first, each with one more attempt, which is durable */
	bool suspect;        /* the one record is */
	bool more;           /* other jobs or suspects may be due now */
	uint64_t backlog;    /* all but those set aside: also the delayed, and anyone's claimed */
	uint64_t newest;     /* the end of the store's order, if `turn` is not enough for it */
	uint64_t again_ns;   /* when to claim again although nothing happens here, or UINT64_MAX */
};

struct store;

struct store_ops {
	/* Adds records, each by its fate, for as long as the backlog is under `limit`. Returns how
	 * many, from the first on. With UINT64_MAX they may use up what room the store holds back.
	 */
	int (*append)(struct store *store, const struct list *records, uint64_t limit);

	/* On failure the caller frees `claim->records`. It is also the heartbeat of a shared store:
	 * it is called at least every `again_ns`, with `max` 0 if nothing is wanted. */
	int (*claim)(struct store *store, struct claim *claim);

	/* Gives claimed records their fates, with their `attempts` and `error` as they are now. */
	int (*settle)(struct store *store, const struct list *records);

	/* Adds to `records` a few of those set aside. `cursor` starts as zeros, and is the store's.
	 * Returns 1 if there may be more, or 0. */
	int (*list)(struct store *store, uint64_t cursor[2], struct list *records);

	/* Returns how many were set aside and are ready now. `id` may be RINGPOOL_SPILL_ALL. */
	int64_t (*requeue)(struct store *store, uint64_t id);

	void (*close)(struct store *store);
};

/* The first member of each store's own struct. */
struct store {
	const struct store_ops *ops;
};

/* Sets ringpool_spill_last_error() and returns `err`. The words must never hold a password. */
__attribute__((format(printf, 2, 3))) int store_fail(int err, const char *format, ...)
	SYMBOL(store_fail);

/* `where` is what follows "sqlite:" or "redis:". */
int sqlite_store_open(struct store **out, const char *where) SYMBOL(sqlite_store_open);
int redis_store_open(struct store **out, const char *where) SYMBOL(redis_store_open);
