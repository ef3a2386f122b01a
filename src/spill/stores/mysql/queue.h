/*
 * The MySQL store. A queue is three tables, which tables.c describes.
 *
 * One index, `line`, orders the jobs of each state by their `place`, which is a time in
 * microseconds:
 *
 *   due, claimed   when it became due, on the wall clock. This only gives the order, so a job is
 *                  due whatever the clock says. A takeover moves it ahead by RECOVERED.
 *   delayed        when it will be due, on the queue's clock.
 *   scheduled      the same on the wall clock, which is all that an application's INSERT knows.
 *                  Consumers soon make it `delayed`.
 *   aside          when it was set aside.
 *
 * The server has no monotonic clock, so the queue keeps one: the wall clock plus a `skew`. TICK
 * notes the time, and if that has gone back since the last note, adds the step to the skew.
 *
 * An application's open transaction holds locks on the rows that it has inserted. So a statement
 * that locks either has SKIP LOCKED, or names committed rows one by one: a range would also wait
 * for the row after its end. Each forces its index, since a small table invites a full scan.
 */
#pragma once

#include "os/clock.h"
#include "spill/store.h"
#include "spill/stores/mysql/link.h"

#include <inttypes.h>

#define FORMAT 1

#define JOBS "`$_jobs`"
#define CONSUMERS "`$_consumers`"
#define META "`$_meta`"
#define JOBS_IN_LINE JOBS " FORCE INDEX (line)"
#define JOBS_BY_SEQ JOBS " FORCE INDEX (PRIMARY)"
#define LINE_ORDER " ORDER BY place, turn, seq"

/* UPDATE_IN_LINE condition UNLESS_LOCKED_SET changes: this changes up to a batch of jobs, and
 * passes over those that are locked. An UPDATE has no SKIP LOCKED of its own. */
#define UPDATE_IN_LINE "UPDATE (SELECT seq FROM " JOBS_IN_LINE " WHERE "
#define UPDATE_BY_SEQ "UPDATE (SELECT seq FROM " JOBS_BY_SEQ " WHERE "
#define UNLESS_LOCKED_SET                                                                \
	" LIMIT 512 FOR UPDATE SKIP LOCKED) free STRAIGHT_JOIN " JOBS_BY_SEQ " ON " JOBS \
	".seq = free.seq SET "

/* Jobs in one statement. From 1,000 values on, MariaDB plans an IN list as a join. */
#define BATCH 512

/* No less than the protocol adds to the payloads: for a statement, and for each job in it. */
#define PACKET_OVERHEAD 256
#define JOB_OVERHEAD 128

#define MICROSECONDS(time) "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', " time ")"
#define WALL MICROSECONDS("UTC_TIMESTAMP(6)")
#define QUEUE_CLOCK "GREATEST(latest, " WALL " + skew)"

/* SYSDATE() is read once the row is locked. The time at which the statement began could be behind
 * another's note, and pass for a step. At most four ticks in a second write anything. */
#define WALL_NOW MICROSECONDS("SYSDATE(6)")
#define TICK                                                                                   \
	"UPDATE " META " SET skew = GREATEST(skew, latest - " WALL_NOW "), latest = " WALL_NOW \
	" + skew WHERE id = 1 AND ABS(" WALL_NOW " + skew - latest) > 250000;"

/* Subtracted from the place of a job that is taken over, which is then negative. */
#define RECOVERED (INT64_C(1) << 62)

/* A position in the index, within one state. */
struct key {
	int64_t place, turn, seq;
};

/* Of a row that begins with those three columns. */
static inline struct key row_key(struct row row)
{
	return (struct key){row_number(row, 0), row_number(row, 1), row_number(row, 2)};
}

#define FIRST_KEY ((struct key){.place = INT64_MIN / 4 * 3})

/* The server's clocks at the last reading, in microseconds. */
struct clocks {
	int64_t wall, queue, skew;
};

struct backlog {
	uint64_t jobs;       /* as last counted, with this handle's own changes since */
	uint64_t next_count; /* 0 before the first */
	uint64_t rest_ns;    /* after the last */
};

struct cursor {
	struct key key;     /* the next look begins after it */
	bool passes_others; /* the last one met a job for another consumer */
};

/* How far a consumer has looked along the due jobs: see claim.c. */
struct scan {
	struct cursor front, sweep;
	uint64_t next_sweep, rest_ns;
	uint64_t long_until; /* the line was long at the last look, and counts as that until then */
	bool must_restart;   /* the sweep, at once and from the head */
	bool saw_scheduled;  /* there was a job in that state at the last look */
};

struct peer {
	int64_t id, beat;
	uint64_t still_since; /* when `beat` was first seen */
	bool is_dead;
};

struct name {
	char text[RINGPOOL_SPILL_MAX_NAME + 1];
};

/* The other consumers, as last read. */
struct roster {
	struct peer *peers; /* by id */
	size_t peer_count;
	struct name *names; /* sorted: the handlers that they have and this one lacks */
	size_t name_count;
	int64_t digest; /* the XOR of all ids, to notice who comes and goes */
	uint64_t read_at, grace_until;
	bool is_stale; /* this one has renewed its lease since */
};

/* The jobs that a claim is after, by their `seq`. */
struct batch {
	unsigned count;
	int64_t seqs[BATCH];
};

struct consumer {
	int64_t id; /* 0 until `start` */
	const struct handler *handlers;
	size_t handler_count;
	int64_t beat; /* counts the renewals of its lease */
	uint64_t next_renewal;
	int64_t ticket;      /* counts its claims */
	struct batch unsure; /* of the last claim, if that failed and may have taken effect */
};

struct queue {
	struct store store;
	unsigned flags;
	int64_t newest; /* no job that this handle has stored or claimed has a later place */
	struct clocks clocks;
	struct backlog backlog;
	struct consumer me;
	struct roster roster;
	struct scan scan;
	struct link link;
};

static inline struct queue *queue_of(struct store *store)
{
	return container_of(store, struct queue, store);
}

static inline int64_t max_i64(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

static inline int64_t min_i64(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

/* Slow work earns a long rest, but one stall of the server or of this process must not pass for
 * slow work. So beyond a second a rest can only double. Returns when it ends. */
static inline uint64_t begin_rest(uint64_t *last_ns, uint64_t earned_ns)
{
	*last_ns = min_u64(earned_ns, max_u64(2 * *last_ns, SECOND));
	return deadline_after(*last_ns);
}

static inline void queue_has_place(struct queue *queue, int64_t place)
{
	queue->newest = max_i64(queue->newest, min_i64(place, RECOVERED / 2));
}

/* A place behind all that this handle knows of, even if the wall clock has stepped back. */
static inline int64_t queue_next_place(struct queue *queue)
{
	return queue->newest = max_i64(queue->newest + 1, queue->clocks.wall);
}

static inline const struct record *record_at(const struct list *link)
{
	return container_of(link, const struct record, link);
}

static inline bool has_delays(const struct list *records)
{
	for (const struct list *link = records->next; link != records; link = link->next)
		if (record_at(link)->fate == FATE_DELAYED)
			return true;
	return false;
}

static inline size_t max_payload(const struct link *link)
{
	return min_u64(link->max_packet - PACKET_OVERHEAD - JOB_OVERHEAD,
		       RINGPOOL_SPILL_MAX_PAYLOAD);
}

/* Rounded up, since a job must not be early. */
static inline int64_t delay_us(const struct record *record)
{
	return (int64_t)((record->delay_ns + MICROSECOND - 1) / MICROSECOND);
}

/* Functions that return an int fail as a store does, unless they say otherwise. */

/* ---- store.c ---- */

/* Connects unless it is connected. Every call of the store begins with this. */
int queue_reach(struct queue *queue) SYMBOL(mysql_queue_reach);

/* ---- tables.c ---- */

/* Checks the tables, and makes those that are missing if the flags allow it. */
int tables_open(struct queue *queue) SYMBOL(mysql_tables_open);

/* A SELECT of META begins with these columns, and gives its row to tables_read_meta(). That checks
 * the format, and sets `queue->clocks`. */
#define META_COLUMNS "format, " WALL ", " QUEUE_CLOCK ", skew"
#define META_COLUMN_COUNT 4
int tables_read_meta(struct queue *queue, struct row row) SYMBOL(mysql_tables_read_meta);

/* ---- rows.c ---- */

/* Adds the condition that a job comes after `key`. */
void add_after(struct link *link, struct key key) SYMBOL(mysql_add_after);

/* Adds the condition that a job is one of a batch, which is not empty. Ranges are faster, but are
 * only for a statement that waits for no lock. */
void add_seqs(struct link *link, const struct batch *batch) SYMBOL(mysql_add_seqs);
void add_seq_ranges(struct link *link, const struct batch *batch) SYMBOL(mysql_add_seq_ranges);

/* Adds a SELECT of those jobs, to which more conditions may be added. */
void add_records_query(struct link *link, const struct batch *batch)
	SYMBOL(mysql_add_records_query);

/* Adds the jobs of the reply's last result to `records`, in the batch's order. Returns how many. */
int read_records(struct queue *queue, const struct batch *batch, struct list *records)
	SYMBOL(mysql_read_records);

/* What a job's `state` and `place` mean at the last reading of the clocks. */
enum job_state state_of(const struct clocks *clocks, const char *state, int64_t place,
			uint64_t *delay_ns) SYMBOL(mysql_state_of);

/* False if the column is not a name that a handler could have. */
bool read_name(struct name *name, struct row row, unsigned column) SYMBOL(mysql_read_name);

/* ---- backlog.c ---- */

/* Adds a SELECT that counts the backlog, but no further than `limit`. */
void backlog_add_query(struct link *link, uint64_t limit) SYMBOL(mysql_backlog_add_query);

/* Up to this size, each claim counts the backlog. */
#define SMALL_BACKLOG 1000

bool backlog_is_stale(const struct backlog *backlog) SYMBOL(mysql_backlog_is_stale);

/* Takes the answer to that query with a limit of SMALL_BACKLOG, and the time that it took. If it
 * has reached the limit, this asks the server again. */
int backlog_update(struct queue *queue, uint64_t counted, uint64_t cost_ns)
	SYMBOL(mysql_backlog_update);

/* How many jobs meet a condition on `line`. Beyond about `exact_up_to` it is an estimate. */
int64_t count_jobs(struct link *link, const char *condition, int64_t exact_up_to)
	SYMBOL(mysql_count_jobs);

/* ---- leases.c ---- */

/* Renews a consumer's lease if it is time. */
int lease_renew(struct queue *queue) SYMBOL(mysql_lease_renew);

/* The same, between the batches of a long call. Only a claim begins a lease. */
static inline int lease_keep(struct queue *queue)
{
	return queue->me.beat ? lease_renew(queue) : 0;
}

/* Adds a SELECT of the consumers, which is empty if there is nothing new to learn. */
void roster_add_query(struct queue *queue) SYMBOL(mysql_roster_add_query);
int roster_read(struct queue *queue, unsigned result) SYMBOL(mysql_roster_read);
void roster_free(const struct roster *roster) SYMBOL(mysql_roster_free);

/* Whether another consumer has that handler, and this one does not. */
bool roster_leaves(const struct roster *roster, const struct name *name)
	SYMBOL(mysql_roster_leaves);

/* Makes the jobs of dead consumers due. */
int take_over_from_the_dead(struct queue *queue) SYMBOL(mysql_take_over_from_the_dead);

/* Ends this consumer's lease. */
int lease_withdraw(struct queue *queue) SYMBOL(mysql_lease_withdraw);

/* ---- claim.c ---- */

/* Has the next claim see a job that has become due at that place. */
static inline void scan_rewind(struct scan *scan, int64_t place)
{
	if (place <= scan->front.key.place)
		scan->front.key = (struct key){.place = place};
	if (place <= scan->sweep.key.place)
		scan->sweep.key = (struct key){.place = place};
}

/* Gives back what a failed claim may have taken. */
int undo_lost_claim(struct queue *queue) SYMBOL(mysql_undo_lost_claim);

/* ---- The store's calls ---- */

int queue_append(struct store *store, const struct list *records, uint64_t limit)
	SYMBOL(mysql_queue_append);
int queue_claim(struct store *store, struct claim *claim) SYMBOL(mysql_queue_claim);
int queue_settle(struct store *store, const struct list *records) SYMBOL(mysql_queue_settle);
int queue_list(struct store *store, enum job_state state, uint64_t cursor[2], struct list *records)
	SYMBOL(mysql_queue_list);
int queue_find(struct store *store, uint64_t id, struct record **record) SYMBOL(mysql_queue_find);
int queue_count(struct store *store, struct census *census) SYMBOL(mysql_queue_count);
int64_t queue_requeue(struct store *store, uint64_t id) SYMBOL(mysql_queue_requeue);
int queue_remove(struct store *store, uint64_t id) SYMBOL(mysql_queue_remove);
