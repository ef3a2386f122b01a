/*
 * What a store must do. A store keeps jobs and hands them out; what becomes of a job is decided by
 * the spill, which knows no store.
 *
 *            append                 claim                 settle: DONE
 *      ────────────────▶  DUE  ───────────────▶  CLAIMED ───────────────▶ gone
 *                        ▲ ▲ ▲ ◀───────────────   │  │
 *                        │ │ │  settle: READY, or │  │ settle: DELAYED
 *                        │ │ │  its consumer dies │  ▼
 *                        │ │ └── its time comes ──┼─ DELAYED
 *                        │ └──────── requeue ─── ASIDE
 *
 * Calls are synchronous, come one at a time though not always from one thread, and work on batches.
 * Each takes bounded time, whatever signals arrive, and is durable when it returns; only a claim,
 * which counts no attempt, need not survive a power cut. One that fails returns -errno through
 * store_fail(), and may be made again: the store recovers by itself. If a reply was lost, the call
 * may have taken effect all the same, and repeating it must do no harm.
 */
#pragma once

#include <ringpool/spill.h>

#include "os/list.h"

#define WORDS_SIZE 320

/* A job that is delayed counts as due once its time has come. */
enum job_state {
	JOB_DUE,
	JOB_CLAIMED,
	JOB_DELAYED,
	JOB_ASIDE,
	JOB_STATES
};

/* As the metrics and ringpool-spill give them. */
extern const char *const state_names[JOB_STATES] SYMBOL(state_names);

/* What to do with a record that is appended or settled. The Redis script knows these by number. */
enum fate {
	FATE_READY,   /* due: a new job at the end, and a claimed one in its old place */
	FATE_DELAYED, /* due after `delay_ns`, and never sooner */
	FATE_ASIDE,
	FATE_DONE,
	FATE_IN_TURN, /* append only: an unstarted direct job, due where it would have been */
	FATE_BEGUN,   /* settle only: it stays claimed. The record has no handler and no payload. */
};

/* A job on its way into or out of a store. Make one with record_create(). */
struct record {
	struct list link;
	uint64_t id;       /* from 1 to INT64_MAX */
	uint32_t attempts; /* begun so far. A claim adds none: FATE_BEGUN does. */
	int32_t error;

	/* How many of the latest attempts never reported back. FATE_BEGUN raises it beforehand, so
	 * a takeover leaves it as it is. FATE_READY writes it too; the other fates make it 0. */
	uint32_t crashes;

	/* It was claimed by a consumer that died. A takeover sets this, FATE_READY and FATE_BEGUN
	 * keep it, and the other fates clear it. */
	bool recovered;

	enum fate fate;
	enum job_state state; /* from `list` and `find` */
	uint64_t delay_ns;    /* at most a year; from `list` and `find`, what is left of it */
	uint64_t receipt[2];  /* the store's own, from claim to settle */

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

/* Frees them all, and leaves the list empty. */
void records_free(struct list *records) SYMBOL(records_free);

static inline struct record *record_of(struct list *link)
{
	return container_of(link, struct record, link);
}

/* A random point from which to count ids, so that processes need no agreement about them. */
uint64_t record_id_base(void) SYMBOL(record_id_base);

struct handler {
	char name[RINGPOOL_SPILL_MAX_NAME + 1];
	ringpool_spill_handler_fn *fn;
	void *arg;
};

/*
 * A claimed job is this consumer's until it is settled or the consumer dies.
 *
 * A claim takes the jobs that were recovered first, and then the oldest that are due. It leaves a
 * job whose handler this consumer lacks and another live one has. One that nobody has a handler for
 * is taken, to be set aside.
 */
struct claim {
	/* in */
	unsigned max; /* 0 only asks for the figures, as it is until `start` */
	size_t bytes; /* stop once the payloads add up to this */

	/* out */
	struct list records;
	bool more;          /* other jobs that it could take may be due now */
	bool has_peers;     /* other consumers are alive */
	uint64_t backlog;   /* all but those set aside; a large one may be an estimate */
	uint64_t newest;    /* the end of the store's order, if `turn` is not enough for it */
	uint64_t again_ns;  /* when to claim again although nothing happens here, or UINT64_MAX */
	size_t max_payload; /* lower it if `append` would refuse a job of this size */
	int wake_fd;        /* claim again sooner if this becomes readable; it comes in as -1 */
};

struct census {
	uint64_t jobs[JOB_STATES];
	uint64_t oldest_due_ns; /* for how long the first due job has been due, or 0 */
};

struct store;

struct store_ops {
	/* Makes this a consumer, from its next claim until `close`. `handlers` is sorted by name,
	 * and lasts until then. It works while the store is down or full: its one failure of its
	 * own is -EBUSY, where there may be only one consumer. */
	int (*start)(struct store *store, const struct handler *handlers, size_t count);

	/* Adds records, each by its fate, for as long as the backlog is under `limit`. Returns how
	 * many, from the first on. If that is not all, it has called store_fail() with the reason.
	 * With UINT64_MAX they may use up what room the store holds back. */
	int (*append)(struct store *store, const struct list *records, uint64_t limit);

	/* On failure the caller frees `claim->records`. It is also a consumer's heartbeat: it is
	 * called at least every `again_ns`, with `max` 0 if nothing is wanted. */
	int (*claim)(struct store *store, struct claim *claim);

	/* Gives claimed records their fates, in order, with the counts and the `error` that they
	 * have now. A job may come twice, with FATE_BEGUN first. If it has been taken over
	 * meanwhile, only FATE_DONE applies. */
	int (*settle)(struct store *store, const struct list *records);

	/* Adds to `records` a few of those in a state, bounded in bytes. `cursor` starts as zeros,
	 * and is the store's. Returns 1 if there may be more, or 0. */
	int (*list)(struct store *store, enum job_state state, uint64_t cursor[2],
		    struct list *records);

	/* Returns 1 and a record that the caller frees, or 0 if there is no such job. */
	int (*find)(struct store *store, uint64_t id, struct record **record);

	int (*count)(struct store *store, struct census *census);

	/* Returns how many were set aside and are due now. `id` may be RINGPOOL_SPILL_ALL. */
	int64_t (*requeue)(struct store *store, uint64_t id);

	/* Deletes a job unless it is claimed. Returns the state that it was in, or JOB_STATES if
	 * there is no such job. */
	int (*remove)(struct store *store, uint64_t id);

	/* A consumer tells the others that it has gone, if the store answers. */
	void (*close)(struct store *store);
};

/* The first member of each store's own struct. */
struct store {
	const struct store_ops *ops;
};

enum store_flags {
	STORE_SHARED = 1,    /* RINGPOOL_SPILL_SHARED */
	STORE_EXISTING = 2,  /* one that is missing gives -ENOENT, and nothing is made */
	STORE_READ_ONLY = 4, /* implies the last; for `list`, `find` and `count` only */
};

/* `address` is as for ringpool_spill_open(). */
int store_open(struct store **out, const char *address, unsigned flags) SYMBOL(store_open);

/* `where` is what follows the scheme and its colon. */
typedef int store_open_fn(struct store **out, const char *where, unsigned flags);

store_open_fn sqlite_store_open SYMBOL(sqlite_store_open);
store_open_fn redis_store_open SYMBOL(redis_store_open);
store_open_fn mysql_store_open SYMBOL(mysql_store_open);

/* Sets ringpool_spill_last_error() and returns `err`. The words must never hold a password. */
__attribute__((format(printf, 2, 3))) int store_fail(int err, const char *format, ...)
	SYMBOL(store_fail);

/* The reason for an `append` that reaches its limit. */
static inline int store_fail_at_limit(void)
{
	return store_fail(-ENOBUFS, "the backlog has reached max_backlog");
}

/* The code that goes with ringpool_spill_last_error(). */
int store_last_failure(void) SYMBOL(store_last_failure);
