/* A crew: a queue, the count of places that bounds it, and a roster of workers.
 *
 * "The crew's lock" is its queue's `lock`; "both locks" adds `take_lock`. */
#pragma once

#include "crew/commons.h"
#include "crew/queue.h"
#include "crew/seat.h"
#include "os/probes.h"

/* Every probe begins with the pool, which starts with its commons, and the crew. */
#define CREW_PROBE(name, crew, ...) PROBE(name, (crew)->commons, (crew)->id, __VA_ARGS__)

/* A table is replaced when it must grow, and kept for readers that still have it. */
struct seat_table {
	struct seat_table *older;
	uint32_t size;
	struct seat *seats[];
};

/* What the policy did, as in the statistics. */
struct policy_counts {
	_Atomic uint64_t refused, saturated, discarded_oldest, caller_ran;
	_Atomic uint64_t blocked, block_timeouts, backoff_retries, extra_workers;
};

struct crew {
	/* fixed */
	struct commons *commons;
	const _Atomic uint32_t *phase; /* the commons', one load nearer */
	enum ringpool_crew id;

	/* written under the lock, and seldom; read by anyone */
	_Atomic(struct seat_table *) table;
	_Atomic uint32_t seats;        /* how many have been in use; for IO, the valid homes */
	_Atomic uint32_t limit;        /* max_workers + extra */
	_Atomic uint32_t max_inflight; /* as in the options */
	_Atomic uint32_t flags;        /* likewise */
	_Atomic bool surplus;          /* more workers than the limit */
	_Atomic bool room_wanted;      /* `blocked` or `room_jobs` has someone */

	struct queue queue;

	/* the lock: admission */
	struct tally door; /* counts what is admitted under the lock */
	int64_t elsewhere; /* the other tallies' places, when they were last summed */
	int64_t capacity;
	struct list blocked; /* submitters, oldest first */
	struct list room_jobs;
	struct {
		uint64_t at, accepted; /* when the flow was last measured, and the count then */
		uint64_t doze_ns;
	} flow;             /* through a crew that keeps blocking its submitters */
	uint64_t alarm;     /* when the supervisor will next look at the deadlines */
	uint32_t next_home; /* breaks ties between equally loaded homes */

	/* the lock: the roster */
	uint32_t looking;           /* workers that will come to the queue without being asked */
	struct list sleepers;       /* task workers, the most recent last */
	uint32_t parked;            /* how many those are */
	int strike;                 /* a bell that is claimed, for crew_unlock() to strike */
	_Atomic uint32_t *answered; /* a blocked submitter's latch, for it to wake */
	uint32_t staffed, working, extra;
	bool watched;      /* the supervisor samples the workers */
	bool unsettled;    /* the supervisor has seats to see to */
	int start_error;   /* the last one */
	uint64_t retry_at; /* if not 0, no worker starts before then */
	uint32_t largest;
	uint64_t started, start_failures;
	struct ringpool_crew_options options;

	/* the lock: discarded cells, on their way to on_abandon */
	struct cell_writer abandoned_in;
	struct cell_reader abandoned_out;

	alignas(CACHE_LINE) struct tally shared; /* for threads that are not this crew's workers */
	_Atomic int64_t discards;                /* that await their callbacks */
	alignas(CACHE_LINE) struct policy_counts did;
	struct histogram histograms[SPANS]; /* the shared tally's */
};

void crew_init(struct crew *crew, struct commons *commons, enum ringpool_crew id) SYMBOL(crew_init);
void crew_destroy(struct crew *crew) SYMBOL(crew_destroy);

/* Makes the seats that these options need. One caller at a time. Returns 0 or -ENOMEM. */
int crew_provide_seats(struct crew *crew, const struct ringpool_crew_options *options)
	SYMBOL(crew_provide_seats);

/* The lock. Brings what is derived from `options`, `extra` and `staffed` up to date. */
void crew_update_limits(struct crew *crew) SYMBOL(crew_update_limits);

uint64_t crew_count(const struct crew *crew, enum count count) SYMBOL(crew_count);

/* Jobs that are queued or running. */
uint64_t crew_unended(const struct crew *crew) SYMBOL(crew_unended);

void crew_ring_workers(const struct crew *crew) SYMBOL(crew_ring_workers);

/* As in the options and the statistics. */
static inline const char *crew_name(enum ringpool_crew id)
{
	return id == RINGPOOL_IO_CREW ? "io" : "tasks";
}

/* The lock. The places in use: see admission.h. */
int64_t crew_count_places(struct crew *crew) SYMBOL(crew_count_places);

static inline int64_t crew_places_at_most(const struct crew *crew)
{
	return load_relaxed(&crew->door.places) + crew->elsewhere;
}

/* Counts a job and its sequence, or with NULL a cell, as accepted, and makes it live. */
static inline void crew_accept(const struct crew *crew, struct tally *tally, struct job *job)
{
	do {
		CREW_PROBE(accept, crew, job);
		tally_add(tally, COUNT_ACCEPTED, 1);
		if (job) {
			job_accept(job);
			job = job->next;
		}
	} while (job);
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

static inline void crew_lock(struct crew *crew)
{
	race_point();
	lock_take(&crew->queue.lock);
}

/* After a submit the pool may be gone as soon as the lock is free. The wake-ups do not need it. */
static inline void crew_unlock(struct crew *crew)
{
	const int claim = crew->strike;
	_Atomic uint32_t *const answered = crew->answered;

	if (likely(claim == NO_STRIKE && !answered)) {
		lock_release(&crew->queue.lock);
		return;
	}
	crew->strike = NO_STRIKE;
	crew->answered = NULL;
	lock_release(&crew->queue.lock);
	bell_strike(claim);
	if (answered)
		futex_wake(answered);
}

static inline void crew_lock_both(struct crew *crew)
{
	lock_take(&crew->queue.take_lock);
	crew_lock(crew);
}

static inline void crew_unlock_both(struct crew *crew)
{
	lock_release(&crew->queue.take_lock);
	crew_unlock(crew);
}

/* The lock. Has a claimed bell struck once the lock is free. */
static inline void crew_strike_later(struct crew *crew, int claim)
{
	bell_strike(crew->strike);
	crew->strike = claim;
}
