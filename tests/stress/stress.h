/* The seeded stress test. A round makes a pool with random options, and has several threads take
 * random actions on it. Tasks and callbacks take more. Then the books must balance.
 *
 * A seed fixes the options and each thread's dice, but not the schedule. The books are kept with
 * relaxed atomics, so that ThreadSanitizer sees only the order that the library makes. */
#ifndef STRESS_H
#define STRESS_H

#include "harness.h"

#define peek(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define add(atomic, n) atomic_fetch_add_explicit(&(atomic), n, memory_order_relaxed)

#define MOST_WORKERS 6 /* in a crew, before the extra ones */
#define MOST_EXTRA 2
#define MOST_HOMES (MOST_WORKERS + MOST_EXTRA)

/* ---- Dice: dice.c ---- */

/* Threads that are not given a seed derive one from the round's. */
void dice_seed_round(uint32_t seed);
void dice_seed_thread(uint32_t number);

/* From 0 to `limit` - 1. */
uint32_t below(uint32_t limit);

/* From 1 to `most`, with each order of magnitude as likely as another. */
uint32_t up_to(uint32_t most);

#define one_in(odds) (below(odds) == 0)
#define ONE_OF(...) \
	((const uint64_t[]){__VA_ARGS__})[below(LENGTH(((const uint64_t[]){__VA_ARGS__})))]

/* How often race_point() holds a thread up; 0 is never. */
void perturb_one_in(uint32_t odds);

/* ---- Few CPUs and unequal priorities: crowd.c ---- */

/* Pins the process to one or two CPUs, and starts threads that keep them busy. */
void crowd_gather(void);
void crowd_disperse(void);

/* In a crowded round, gives the calling thread a random priority. */
void crowd_join(void);

/* ---- The round: round.c ---- */

struct books {
	_Atomic uint64_t accepted, refused;
	_Atomic uint64_t ended[RINGPOOL_DISCARDED + 1];
	_Atomic uint64_t abandoned; /* cancelled or discarded: the hook is not told which */
};

enum stage {
	OPEN,
	SHUTTING,     /* ringpool_shutdown() may have been called */
	SHUTTING_NOW, /* ringpool_shutdown_now() too */
};

extern struct trial {
	struct ringpool *pool;
	struct ringpool_inbox *inbox;
	uint32_t homes;
	bool faulty;
	atomic_int stage;
	atomic_bool shut; /* a shutdown has returned */
	struct books books[2];
} trial;

/* What a thread is in the middle of. */
extern _Thread_local struct whereabouts {
	int calls;    /* of the library, which may run tasks but never callbacks */
	int tasks;    /* one inside another */
	bool calling; /* back */
} here;

struct party;

/* What an action's jobs inherit. */
struct lineage {
	unsigned fuel; /* how many generations may follow */
	struct party *party;
};

/* Takes an action at random, among those that this round and this thread allow. */
void act(struct lineage lineage);

/* What a job does when it runs or ends: perhaps act. */
void go_on(unsigned fuel);

/* Adds the jobs that each crew accepted to `jobs`. */
void play_round(uint32_t seed, uint32_t actions, bool crowded, uint64_t *jobs);

/* ---- Options and limits: options.c ---- */

struct ringpool_options random_options(void);

/* On an idle pool: after all that it has been through, every place and worker is still there. */
void audit_limits(void);

/* ---- Memory that must be left alone: block.c ---- */

struct block {
	char *bytes;
	size_t size;
	int fate;
};

/* Its bytes are undefined. */
struct block *block_new(size_t size);

/* From here on, a read or a write of its bytes is likely to be found out, even the kernel's. */
void block_retire(struct block *block);
void blocks_finish(void);

/* ---- Jobs: parcel.c ---- */

/* A group, and how many of its parcels have yet to land. */
struct party {
	struct ringpool_group *group;
	atomic_int pending;
};

struct parcel {
	struct ringpool_job job;

	/* for the action */
	void (*landed)(struct parcel *); /* once; the outcome is 0 if it was refused */
	struct block *buffer;            /* retired when it lands */
	bool streams;
	bool doomed; /* something other than a cancel may cancel it */
	void *subject;
	int fd;
	uint64_t offset;
	struct iovec iov[3];
	struct msghdr message;

	struct lineage lineage;
	struct block *block;
	enum ringpool_crew crew;
	uint32_t home; /* 0 if any will do */
	bool exposed;  /* to cancels */
	atomic_int holders, landings;
};

struct parcel *parcel_new(struct lineage lineage, void (*landed)(struct parcel *));
void parcel_hold(struct parcel *parcel);
void parcel_drop(struct parcel *parcel);

/* The callback, and the checks that go around any callback. */
void parcel_done(struct ringpool_job *job, int64_t result);
void callback_begin(uint32_t home);
void callback_end(void);

/* Submits a prepared parcel in one of the many ways. If it may wait without end, it gets a timeout
 * or is cancelled later. */
void launch(struct parcel *parcel, bool may_wait_for_ever);

/* Submits it to a home, with a callback. Nothing but a shutdown ends it early. */
void launch_at(struct parcel *parcel, uint32_t home);

void launch_many(struct parcel *const *parcels, unsigned count);
void launch_sequence(struct parcel *const *parcels, unsigned count);

/* Brackets a submit: checks its answer against the shutdown, and books it. */
bool submit_begin(void);
void submit_end(bool must_refuse, enum ringpool_crew crew, unsigned accepted, int err);

/* Cancels the parcels that were exposed to that: one, or all. */
void cancel_one(struct lineage lineage);
void cancel_all(void);

/* ---- Actions ---- */

/* tasks.c */
void submit_task(struct lineage lineage);
void submit_slight(struct lineage lineage);
void submit_batch(struct lineage lineage);
void execute_some(struct lineage lineage);
void throw_party(struct lineage lineage);
void keep_vigil(struct lineage lineage);
void hold_stream(struct parcel *stream); /* paused or busy for a while; from its items' callback */
void abandon_errand(void (*fn)(void *), void *arg);

/* bytes.c */
void channels_open(void);
void channels_sip(void);
void channels_close(void);
void send_bytes(struct lineage lineage);
void receive_bytes(struct lineage lineage);
void stream_bytes(struct lineage lineage);

/* file.c */
void file_open(void);
void file_close(void);
void use_file(struct lineage lineage);
void use_file_in_sequence(struct lineage lineage);
void sync_file(struct lineage lineage);

/* Every channel and file holds the same bytes at the same offset. */
void pattern_fill(char *bytes, size_t size, uint64_t offset);
void pattern_check(const char *bytes, size_t size, uint64_t offset);

/* journal.c */
void journal_open(void);
void journal_close(void);
void write_entry(struct lineage lineage);

/* datagrams.c */
void datagrams_open(void);
void datagrams_close(void);
void use_datagrams(struct lineage lineage);

/* descriptors.c */
void listener_open(void);
void listener_close(void);
void open_and_close(struct lineage lineage);
void accept_some(struct lineage lineage);
void close_under_a_receive(struct lineage lineage);

/* options.c */
void reconfigure(struct lineage lineage);
void inspect(struct lineage lineage);

#endif
