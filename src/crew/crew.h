/* A crew: a roster of workers, and the count of places that bounds their queue.
 *
 * This folder is only what both crews share. How they differ is in a `struct crew_type` each, in
 * tasks/ and homes/, which also have the queues. */
#pragma once

#include "crew/line.h"
#include "crew/places.h"
#include "crew/quota.h"
#include "crew/rooms.h"
#include "crew/roster.h"
#include "crew/seat.h"
#include "crew/shared.h"
#include "driver/driver.h"
#include "job/queue.h"
#include "os/probes.h"

/* Every probe begins with the pool and the crew. */
#define CREW_PROBE(name, crew, ...) PROBE(name, (crew)->pool, (crew)->id, __VA_ARGS__)

struct crew_type {
	enum ringpool_crew id;
	const char *name; /* as in the options and the statistics */
	const char *role; /* in its threads' names */
	enum driver_use driver_use;
	unsigned first_stripe, stripes;
	uint32_t permanent_workers; /* even with RINGPOOL_CORE_TIMEOUT */
	bool addressed;             /* jobs can name a seat, so it matters which ones are staffed */
	bool multiplexes;           /* as in struct headcount; its workers must not wait */
	bool defers_wakes;          /* its workers call line_wake_if_drained() */

	/* A worker's loop, which returns after roster_leave(). */
	void (*work)(struct flight *flight);

	/* Accepts work that has a place. Returns 0, -ENOMEM, or -EBUSY if only its own submitter
	 * can do that now. */
	int (*enqueue)(struct crew *crew, const struct arrival *arrival);

	/* Whether a worker would find something to start. */
	bool (*has_queued)(const struct crew *crew);

	/* How many jobs want no worker for now. May be NULL. */
	uint64_t (*held_back)(const struct crew *crew);

	/* If something is queued, sees to it that a worker comes. */
	void (*summon)(struct crew *crew);

	/* Takes out the oldest work that may make way for `arrival`. 0, -ENOENT or -ENOMEM. */
	int (*evict)(struct crew *crew, const struct arrival *arrival, struct work *oldest);

	/* The lists that its queued jobs are in: the one after `queue`, or with NULL the first. */
	struct job_queue *(*next_queue)(struct crew *crew, struct job_queue *queue);

	/* A hint: whether a task with this key would have to wait. */
	bool (*key_is_taken)(struct crew *crew, uint64_t key);

	/* As job_complete(), for a detached job that is `keyed`. False as for job_detach(). */
	bool (*complete_keyed)(struct job *job, enum ringpool_outcome outcome, int64_t result);

	/* At home 1: runs on_abandon for some work that has no job. False if there is no more. */
	bool (*abandon)(struct crew *crew);
};

/* The options that are read all the time, each by itself. */
struct limits {
	_Atomic uint32_t core_workers, max_workers, max_inflight, queue_limit, growth, flags;
	_Atomic uint32_t urgent_places, background_workers;
	_Atomic uint64_t idle_timeout_ns, target_wait_ns;
	_Atomic int64_t places; /* without extra workers */
};

/* When the supervisor looks at the deadlines of queued jobs. It stays set although its job has left
 * the queue, so that a steady flow of jobs with timeouts does not ring the bell for each. */
struct alarm {
	_Atomic uint64_t set;    /* by the supervisor */
	_Atomic uint64_t wanted; /* by submitters, since it last looked */
};

/* A table is replaced when it must grow, and kept for readers that still have it. */
struct seat_table {
	struct seat_table *older;
	uint32_t size;
	uint32_t workers, extra; /* the most that any options have allowed */
	struct seat *seats[];
};

struct crew {
	/* fixed */
	struct ringpool *pool;
	const struct crew_type *type;
	enum ringpool_crew id;

	/* seldom written */
	_Atomic uint32_t generation; /* counts changes of the options and the phase */
	_Atomic uint32_t seats;      /* how many have been in use; for IO, the valid homes */
	_Atomic(struct seat_table *) table;
	_Atomic bool overloaded; /* see tasks/shed.h */
	struct limits limits;
	struct alarm alarm;

	struct places places;
	struct quotas quotas;
	struct line line;
	struct rooms rooms;
	struct roster roster;

	alignas(CACHE_LINE) _Atomic int64_t discards; /* that await their callbacks */
	struct histogram histograms[SPANS];           /* the stripes' */
};

/* The crew is zeroed. */
void crew_init(struct crew *crew, struct ringpool *pool, const struct crew_type *type)
	SYMBOL(crew_init);
void crew_destroy(struct crew *crew) SYMBOL(crew_destroy);

/* One caller at a time. The first makes the seats that the options need, and returns 0 or -ENOMEM.
 * The second then puts the options into force. */
int crew_provide_seats(struct crew *crew, const struct ringpool_crew_options *options)
	SYMBOL(crew_provide_seats);
void crew_configure(struct crew *crew, const struct ringpool_crew_options *options)
	SYMBOL(crew_configure);

uint64_t crew_count(const struct crew *crew, enum count count) SYMBOL(crew_count);
uint64_t crew_accepted(const struct crew *crew) SYMBOL(crew_accepted);

/* Jobs that are queued, scheduled or running. */
uint64_t crew_unended(const struct crew *crew) SYMBOL(crew_unended);

/* Jobs that have started and not ended. */
uint64_t crew_running(const struct crew *crew) SYMBOL(crew_running);

/* Tasks that wait for their keys. */
uint64_t crew_behind_keys(const struct crew *crew) SYMBOL(crew_behind_keys);

void crew_ring_workers(const struct crew *crew) SYMBOL(crew_ring_workers);

/* After the push of a job with that deadline. Pairs with clear-then-gather in the supervisor. */
void crew_set_alarm(struct crew *crew, uint64_t deadline) SYMBOL(crew_set_alarm);

static inline struct crew_stripe *crew_stripe(const struct crew *crew, unsigned number)
{
	return &crew->pool->stripes[number].crews[crew->id];
}

/* Gives back the place of a job, or with NULL a cell. As for places_return(). */
static ALWAYS_INLINE void crew_return_place(struct crew *crew, struct job *job)
{
	if (job && unlikely(job->is.quota))
		quota_return_place(crew, job);
	else
		places_return(crew);
}

static inline void crew_summon(struct crew *crew)
{
	crew->type->summon(crew);
}

/* A worker does not wait for a queue's lock, and may have gone to sleep instead. So anyone who is
 * not about to take work lets go like this. */
static inline void crew_unlock_queue(struct crew *crew, struct job_queue *queue)
{
	lock_release(&queue->lock);
	crew_summon(crew);
}

/* When a worker that has been idle since then has reached its timeout. The load pairs with
 * change-then-ring in crew_configure(). */
static inline uint64_t crew_idle_deadline(const struct crew *crew, uint64_t since)
{
	const uint64_t timeout_ns = atomic_load(&crew->limits.idle_timeout_ns);

	return timeout_ns ? time_add(since, timeout_ns) : NEVER;
}

/* From 1 to `seats`. */
static inline struct seat *crew_seat(const struct crew *crew, uint32_t number)
{
	return load_acquire(&crew->table)->seats[number - 1];
}

static inline struct seat *crew_seat_after(const struct crew *crew, uint32_t number)
{
	return number < atomic_load(&crew->seats) ? crew_seat(crew, number + 1) : NULL;
}

#define crew_for_each_seat(each, crew)                                \
	for (struct seat * (each) = crew_seat_after(crew, 0); (each); \
	     (each) = crew_seat_after(crew, (each)->number))
