/* A spill. Submitters and the pool's callbacks leave records in its lists, and one thread, the
 * store thread, takes each list to the store in a batch. So commits are shared, and no worker waits
 * for one. */
#pragma once

#include <ringpool.h>

#include "spill/spares.h"
#include "spill/store.h"

#include <pthread.h>

#define WORDS_SIZE 320

struct handler {
	char name[RINGPOOL_SPILL_MAX_NAME + 1];
	ringpool_spill_handler_fn *fn;
	void *arg;
};

/* Every record is one of these. */
struct entry {
	struct ringpool_job job;
	struct record record;
	struct ringpool_spill *spill;
	const struct handler *handler;
	ringpool_spill_done_fn *done;
	void *arg;
	struct entry *next_spare;
	uint32_t capacity; /* of `payload` */
	bool claimed;      /* from the store */
	bool gave_way;     /* to a stop: its handler did not begin, or left off when asked to */
	alignas(max_align_t) char payload[];
};

static inline struct entry *entry_of(struct record *record)
{
	return container_of(record, struct entry, record);
}

static inline uint64_t record_cost(const struct record *record)
{
	return sizeof(struct entry) + record->size;
}

struct ringpool_spill {
	/* fixed */
	struct ringpool *pool;
	struct ringpool_group *running; /* the entries that are in the pool */
	struct ringpool_spill_options options;
	pid_t pid;
	uint64_t id_base;
	pthread_t thread;

	/* written under the lock */
	struct handler *handlers; /* sorted; fixed once `started` */
	size_t handler_count;
	_Atomic bool bypass; /* no stored job is due, so a new one may go straight to the pool */
	_Atomic bool closing;

	_Atomic uint64_t
		newest; /* from the last claim; the store thread writes it before `bypass` */

	alignas(CACHE_LINE) _Atomic uint64_t turns;
	_Atomic uint64_t direct;
	alignas(CACHE_LINE) _Atomic uint64_t succeeded;
	struct spares spares;

	alignas(CACHE_LINE) pthread_mutex_t lock;
	pthread_cond_t has_news;  /* for the store thread */
	pthread_cond_t has_round; /* from the store thread */
	bool news;
	struct list submitted;  /* awaiting their commit */
	struct list rescued;    /* direct jobs that failed or never started */
	uint64_t pending_bytes; /* in those two, until the store thread is done with them */
	struct list finished;   /* claimed jobs, to be settled */
	bool started;
	bool drained;     /* closing, and nothing is left in the pool */
	uint64_t give_up; /* once drained, on a store that fails */
	bool awaits_room; /* `room` is live */
	bool halted;      /* the pool takes no more jobs */
	bool empty;       /* as of the last round, with no news since */
	uint64_t rounds;  /* since the start */
	unsigned waiters;
	struct ringpool_spill_stats stats;
	struct ringpool_job room;

	pthread_mutex_t store_lock; /* never with `lock` */
	struct store *store;

	/* the store thread's last word */
	int close_error;
	char close_words[WORDS_SIZE];
};

/* The lock. */
static inline void spill_notify(struct ringpool_spill *spill)
{
	spill->news = true;
	spill->empty = false;
	pthread_cond_signal(&spill->has_news);
}

/* Returns 0, -EINVAL, -ECHILD, or with `waits`, -EDEADLK where no thread may wait for the store
 * thread. */
int spill_check(const struct ringpool_spill *spill, bool waits) SYMBOL(spill_check);

int spill_check_name(const char *name) SYMBOL(spill_check_name);

/* Once the spill has started. NULL if there is none. */
const struct handler *spill_find_handler(const struct ringpool_spill *spill, const char *name)
	SYMBOL(spill_find_handler);

/* Hands an entry with a handler to the pool, without meeting its policy. Returns as a submit does.
 */
int entry_run(struct entry *entry) SYMBOL(entry_run);

/* The same for one that is not stored. False if it has no handler or the pool refuses it. */
bool entry_run_directly(struct entry *entry) SYMBOL(entry_run_directly);

bool spill_in_handler(const struct ringpool_spill *spill) SYMBOL(spill_in_handler);

/* As record_create(), in an entry that is large enough, and whose job is not live. */
struct record *record_init(struct entry *entry, const char *handler, size_t handler_len,
			   const void *payload, size_t size) SYMBOL(record_init);

struct ringpool_spill_job record_view(const struct record *record) SYMBOL(record_view);
void records_free(struct list *records) SYMBOL(records_free);

void *store_thread_main(void *arg) SYMBOL(store_thread_main);
