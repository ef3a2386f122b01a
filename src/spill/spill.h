/* A spill. Submitters and the pool's callbacks leave records in its lists, and one thread, the
 * store thread, takes each list to the store in a batch. So commits are shared. */
#pragma once

#include <ringpool.h>

#include "spill/spares.h"
#include "spill/store.h"

#include "os/clock.h"

#include <pthread.h>
#include <sys/eventfd.h>

/* Where a claimed job is, between its claim and its end. The spill's lock guards it. */
enum stage {
	STAGE_HELD,      /* by the store thread */
	STAGE_QUEUED,    /* in the pool, and in the spill's `queued` */
	STAGE_WITHDRAWN, /* it goes back to the store, and must not begin */
	STAGE_BEGUN,     /* in the spill's `begun`, until the store thread marks it */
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
	uint64_t since;    /* when it was claimed, and then when it began */
	uint64_t ran_ns;   /* if it is claimed */
	enum stage stage;  /* likewise */
	uint32_t capacity; /* of `payload` */
	bool claimed;      /* from the store */
	bool gave_way;     /* its handler did not begin, or left off when a stop asked it to */
	alignas(max_align_t) char payload[];
};

static inline struct entry *entry_of(struct record *record)
{
	return container_of(record, struct entry, record);
}

/* The first one's `since`, or NEVER if the list is empty. */
static inline uint64_t oldest_since(const struct list *entries)
{
	return list_is_empty(entries) ? NEVER : entry_of(record_of(entries->next))->since;
}

static inline uint64_t record_cost(const struct record *record)
{
	return sizeof(struct entry) + record->size;
}

/* What it counts for against max_pool_bytes. The pool's places bound small jobs well enough, and
 * counting them would cost a direct job a twentieth of its time. */
static inline uint64_t pool_cost(const struct record *record)
{
	return record->size > 1024 ? record_cost(record) : 0;
}

/* A mark tells the store that an attempt has begun. They go there in numbered batches; see
 * attempts.c. */
struct marks {
	pthread_cond_t has_answer;
	uint64_t awaited, taken, answered; /* the last batch that has come so far */
	uint64_t deadline;                 /* for those who wait */
	unsigned waits_left;               /* until `rested_at` */
	uint64_t rested_at;
};

/* How long jobs wait for the store to answer. One that hangs must not hold the pool's workers. */
#define MARK_PATIENCE SECOND

/* How long a job that did not wait for its mark may run without one. */
#define MARK_DELAY (20 * MILLISECOND)

struct ringpool_spill {
	/* fixed */
	struct ringpool *pool;
	struct ringpool_group *running; /* the entries that are in the pool */
	struct ringpool_spill_options options;
	pid_t pid;
	uint64_t id_base;
	pthread_t thread;
	int bell; /* an eventfd that wakes the store thread */

	/* written under the lock */
	struct handler *handlers; /* sorted; fixed once `sealed` */
	size_t handler_count;
	_Atomic bool bypass; /* no stored job is due, so a new one may go straight to the pool */
	_Atomic bool closing;

	/* From the last claim. The store thread writes them before `bypass`. */
	_Atomic uint64_t newest, max_payload;

	/* The jobs in the pool take `bytes_in` less `bytes_out`. Submitters go by their own copy of
	 * the latter while it leaves room, and so stay off the workers' cache line. */
	alignas(CACHE_LINE) _Atomic uint64_t turns;
	_Atomic uint64_t direct, bytes_in, bytes_out_seen;
	alignas(CACHE_LINE) _Atomic uint64_t succeeded;
	_Atomic uint64_t bytes_out;
	struct spares spares;

	alignas(CACHE_LINE) pthread_mutex_t lock;
	pthread_cond_t has_round; /* from the store thread */
	bool news;                /* for it */
	uint64_t asleep_until;    /* 0 while it is awake */
	struct list submitted;    /* awaiting their commit */
	struct list rescued;      /* direct jobs that failed or never started */
	uint64_t pending_bytes;   /* in those two, until the store thread is done with them */
	struct list queued;       /* claimed jobs in the pool that have not begun, oldest first */
	unsigned queued_count;
	uint64_t ready_since; /* when the oldest not yet in the pool was claimed, or NEVER */
	struct list begun;    /* claimed jobs that await their mark, oldest first */
	struct list finished; /* claimed jobs, to be settled */
	struct marks marks;
	bool sealed; /* it has started, or is starting */
	bool started;
	bool drained;     /* closing, and nothing is left in the pool */
	uint64_t give_up; /* once drained, on a store that fails */
	bool awaits_room; /* `room` is live */
	bool halted;      /* the pool takes no more jobs */
	bool failing;     /* the store did, in the last round */
	bool empty;       /* as of the last round, with no news since */
	uint64_t rounds;  /* since the start */
	unsigned waiters;
	struct ringpool_spill_stats stats;
	struct census census; /* if `has_census` */
	bool has_census;
	bool wants_census; /* metrics are read in a callback, so the store thread must count */
	struct ringpool_job room;

	pthread_mutex_t store_lock; /* never with `lock` */
	struct store *store;

	/* the store thread's last word */
	int close_error;
	char close_words[WORDS_SIZE];
};

/* Makes one call to the store, from any thread that may wait. */
#define CALL_STORE(spill, op, ...)                                                                \
	({                                                                                        \
		pthread_mutex_lock(&(spill)->store_lock);                                         \
		const __auto_type result_ = (spill)->store->ops->op((spill)->store, __VA_ARGS__); \
		pthread_mutex_unlock(&(spill)->store_lock);                                       \
		result_;                                                                          \
	})

/* With the lock held: has the store thread look at the spill again, if it would sleep past `by`. */
static inline void spill_wake(struct ringpool_spill *spill, uint64_t by)
{
	if (spill->asleep_until <= by)
		return;
	spill->asleep_until = 0;
	eventfd_write(spill->bell, 1);
}

/* With the lock held: has the store thread make another round. */
static inline void spill_notify(struct ringpool_spill *spill)
{
	spill->news = true;
	spill->empty = false;
	spill_wake(spill, 0);
}

static inline uint64_t spill_pool_bytes(struct ringpool_spill *spill)
{
	const uint64_t out = atomic_load(&spill->bytes_out);

	return atomic_load(&spill->bytes_in) - out;
}

/* Whether this thread may wait for the store. */
bool spill_may_wait(const struct ringpool_spill *spill) SYMBOL(spill_may_wait);

/* Returns 0, -EINVAL, -ECHILD, or with `waits`, -EDEADLK where no thread may wait for the store
 * thread. */
int spill_check(const struct ringpool_spill *spill, bool waits) SYMBOL(spill_check);

int spill_check_name(const char *name) SYMBOL(spill_check_name);

/* Once the spill has started. NULL if there is none. */
const struct handler *spill_find_handler(const struct ringpool_spill *spill, const char *name)
	SYMBOL(spill_find_handler);

/* Hands a claimed entry to the pool, without meeting its policy. Returns as a submit does. */
int entry_run_claimed(struct entry *entry) SYMBOL(entry_run_claimed);

/* The same for a new one. False if it has a delay or no handler, there is no room, or the store
 * could not take it if it failed. */
bool entry_run_directly(struct entry *entry) SYMBOL(entry_run_directly);

/* With the lock held: moves a claimed entry on, and out of the list of its last stage. */
void entry_move(struct entry *entry, enum stage stage) SYMBOL(entry_move);

bool spill_in_handler(const struct ringpool_spill *spill) SYMBOL(spill_in_handler);

/* As record_create(), in an entry that is large enough, and whose job is not live. */
struct record *record_init(struct entry *entry, const char *handler, size_t handler_len,
			   const void *payload, size_t size) SYMBOL(record_init);

struct ringpool_spill_job record_view(const struct record *record) SYMBOL(record_view);

/* Asks the store for its census, and keeps it for the metrics. Returns 0 or its failure. */
int spill_take_census(struct ringpool_spill *spill) SYMBOL(spill_take_census);

void *store_thread_main(void *arg) SYMBOL(store_thread_main);
