/* The seeded stress test. A round makes a pool with random options, and has several threads take
 * random actions on it. Tasks, callbacks and fibers take more. Then the books must balance.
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

/* ---- What the rounds came across: tally.c ---- */

enum sight {
	SHED_TASKS,
	URGENT_TASKS,
	BACKGROUND_TASKS,
	KEYED_TASKS,
	KEYED_NESTED,
	OWN_KEY_WAITS,
	KEY_DEADLOCKS,
	KEYED_SENDS,
	KEYED_SEQUENCES,
	KEYED_CLOSES,
	INTERRUPTED_IO,
	INTERRUPTED_TASKS,
	INTERRUPTED_SUBMITS,
	SHIELDED_JOBS,
	SLEEPS_UNTIL,
	SCHEDULED_TASKS,
	REPEATED_RUNS,
	PREPARED_FIBERS,
	SPAWNED_FIBERS,
	INTERRUPTED_FIBERS,
	TASKS_FOR_FIBERS,
	FIBERS_FOR_FIBERS,
	ECHOES,
	ANY_IN_THREADS,
	ANY_IN_TASKS,
	ANY_IN_FIBERS,
	BORROWED_FUTURES,
	GROUPS_IN_FIBERS,
	GROUP_WAIT_JOBS,
	ACQUIRES,
	ACQUIRES_GIVEN_UP,
	ACQUIRES_NEXT_DOOR,
	HANDOFFS,
	AUDITS,
	SIGHTS
};

/* Shared with the rounds' processes. */
extern struct tally {
	uint64_t jobs[2]; /* that each crew accepted */
	_Atomic uint64_t seen[SIGHTS];
} * tally;

#define witness(sight) add(tally->seen[sight], 1)

/* False if all were expected, and one never came. */
bool tally_print(bool expect_all);

/* ---- The round: round.c ---- */

struct books {
	_Atomic uint64_t accepted, refused;
	_Atomic uint64_t ended[RINGPOOL_DISCARDED + 1];
	_Atomic uint64_t repeats;   /* runs of periodic tasks that asked for another */
	_Atomic uint64_t abandoned; /* cancelled or discarded: the hook is not told which */
	_Atomic uint64_t stopped;   /* refused or cancelled: a short call does not say which */
};

enum stage {
	OPEN,
	SHUTTING,     /* ringpool_shutdown() may have been called */
	SHUTTING_NOW, /* ringpool_shutdown_now() too */
};

extern struct trial {
	struct ringpool *pool;
	struct ringpool_inbox *inbox;
	struct gate never; /* opens */
	uint32_t homes;
	bool faulty;
	atomic_int stage;
	atomic_bool shut; /* a shutdown has returned */
	struct books books[2];
} trial;

/* A task or a fiber that is running. One from ringpool_execute() has no parcel. */
struct frame {
	struct parcel *parcel;
	const struct frame *outer;
};

/* What a thread is in the middle of. */
extern _Thread_local struct whereabouts {
	int calls;    /* of the library, which may run tasks but never callbacks */
	int tasks;    /* one inside another */
	bool calling; /* back, or in a fiber */
	bool in_fiber;
	const struct frame *frame; /* the innermost task, or the fiber */
} here;

static inline bool may_wait(void)
{
	return !here.calling || here.in_fiber;
}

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

void play_round(uint32_t seed, uint32_t actions, bool crowded);

/* ---- A round of another kind: flood.c ---- */

void play_flood(uint32_t seed, uint32_t jobs);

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

/* Which thread submitted a job, and a number that rises with each of that thread's. */
struct ticket {
	uint32_t thread, number;
};

struct parcel {
	struct ringpool_job job;

	/* for the action */
	void (*body)(struct parcel *);   /* of a fiber */
	void (*landed)(struct parcel *); /* once; the outcome is 0 if it was refused */
	struct block *buffer;            /* retired when it lands */
	bool streams, scheduled, closes;
	bool doomed; /* something other than a cancel may cancel it */
	void *subject;
	int fd;
	uint64_t offset;
	unsigned permits;
	struct iovec iov[3];
	struct msghdr message;

	struct lineage lineage;
	struct block *block; /* NULL on a stack */
	enum ringpool_crew crew;
	uint32_t home; /* 0 if any will do */
	bool exposed;  /* to cancels */
	bool from_task;
	uint64_t submitted_at; /* or a little earlier */
	atomic_int holders, landings;

	struct {
		uint32_t rank;         /* of a task's key, or 0 */
		uint32_t waiters_rank; /* the highest key that waits for this task */
		struct ticket ticket;
		uint64_t turn; /* among the key's runs */
	} key;

	struct {
		bool inherited;     /* a fiber or an interruptible task has it in ringpool_run() */
		uint64_t earliest;  /* that it can be */
		uint64_t most_left; /* that ringpool_time_left() can give */
	} deadline;
};

struct parcel *parcel_new(struct lineage lineage, void (*landed)(struct parcel *));

/* For one on the caller's stack, which is never exposed to cancels. */
void parcel_init(struct parcel *parcel, struct lineage lineage, void (*landed)(struct parcel *));
void parcel_hold(struct parcel *parcel);
void parcel_drop(struct parcel *parcel);

/* By a cancel, its group or a shutdown. */
bool may_be_cancelled(const struct parcel *parcel);

/* The callback, and the checks that go around any callback. */
void parcel_done(struct ringpool_job *job, int64_t result);
void callback_begin(uint32_t home);
void callback_end(void);

/* Submits a prepared parcel in one of the many ways. If it may wait without end, it gets a timeout
 * or is cancelled later. */
void launch(struct parcel *parcel, bool may_wait_for_ever);

/* Submits it to a home, with a callback. Nothing but a shutdown ends it early. */
void launch_at(struct parcel *parcel, uint32_t home);

/* Likewise, but it may get a timeout or be cancelled. */
void launch_with_hazards_at(struct parcel *parcel, uint32_t home);

/* Gives it to ringpool_run() as it is. Call plan_to_wait() first. */
void run_parcel(struct parcel *parcel);

/* Submits a future that soon ends by itself, and takes no action. If that is accepted, it must be
 * given to await_parcel(). */
bool launch_brief_future(struct parcel *parcel);
void await_parcel(struct parcel *parcel);

/* Has ringpool_spawn() call `fn(parcel)`, whose last step must be land_spawned(). */
void spawn_parcel(struct parcel *parcel, uint32_t home, void (*fn)(void *));
void land_spawned(struct parcel *parcel);

void launch_many(struct parcel *const *parcels, unsigned count);
void launch_sequence(struct parcel *const *parcels, unsigned count);

/* Brackets a submit: checks its answer against the shutdown, and books it. */
bool submit_begin(void);
void submit_end(bool must_refuse, enum ringpool_crew crew, unsigned accepted, int err);

/* Cancels the parcels that were exposed to that: one, or all. */
void cancel_one(struct lineage lineage);
void cancel_all(void);

/* ---- Classes and shedding: overload.c ---- */

void overload_open(void);
uint32_t random_class(void);

/* One of the first `kinds` that this round allows. */
enum ringpool_policy_kind random_policy(enum ringpool_crew crew, uint32_t kinds);

/* Call these before the options take effect. */
void randomise_overload(struct ringpool_crew_options *options, enum ringpool_crew crew);
void note_background_workers(uint32_t workers);

/* Around each run of a task. */
void class_enter(const struct parcel *parcel);
void class_leave(const struct parcel *parcel);

void note_saturation(const struct ringpool_job *task);
void check_discarded_task(const struct parcel *parcel);
void check_abandoned(void);
void check_gauges(const struct ringpool_crew_stats *stats);

/* On an idle pool. */
void await_gauges_at_zero(void);
void check_discards(bool saturations_noted);

/* ---- Keys: keys.c ---- */

/* The last ticket of each thread. Threads that share an entry are checked less often. */
struct ticket_book {
	struct ticket last[16];
};

struct ticket ticket_take(void);
void ticket_check(struct ticket_book *book, struct ticket ticket);

void keys_open(void);
uint64_t key_of_rank(uint32_t rank);

/* For a task, which must be the next that this thread submits with its key. */
void perhaps_give_key(struct parcel *parcel);

/* Before the submit of a future. False if the caller must not wait for this one. */
bool plan_to_wait(struct parcel *parcel);
bool waits_for_own_key(const struct parcel *parcel);

/* A wait for the parcel, or with NULL for a group, gave -EDEADLK. */
void check_deadlock(const struct parcel *parcel);

/* Around each run of a task, and in its callback. */
void key_enter(struct parcel *parcel);
void key_leave(const struct parcel *parcel);
void key_called_back(const struct parcel *parcel);

/* On an idle pool: no key is still taken. */
void audit_keys(void);

/* ---- Deadlines that travel: deadlines.c ---- */

/* Just before a submit, and then also before ringpool_run(). */
void note_deadline(struct parcel *parcel);
void inherit_deadline(struct parcel *parcel);

/* Whether the caller's ringpool_run() of the parcel is to be refused or cancelled. */
bool is_interrupted(const struct parcel *parcel);

/* In the parcel's task. */
void check_time_left(const struct parcel *parcel);

/* ---- Fibers: fibers.c ---- */

/* What a fiber takes with it while others have its thread. */
struct absence {
	struct whereabouts here;
	pthread_t thread;
	uint32_t home;
	int error;
};

/* Around each call that may suspend a fiber. Elsewhere they do nothing. */
struct absence step_aside(void);
void come_back(const struct absence *absence);

/* A fiber that calls `body`, with the checks that go around any fiber. */
struct parcel *fiber_parcel(struct lineage lineage, void (*body)(struct parcel *));

/* Spawns it instead. It lands inside the fiber, or here if it is refused. */
void spawn_fiber(struct parcel *parcel, uint32_t home);

/* The usual body: short calls, and actions if it has fuel. */
void roam(struct parcel *parcel);

/* ---- Actions ---- */

/* tasks.c */
struct parcel *task_parcel(struct lineage lineage);
struct parcel *slight_parcel(struct lineage lineage);
void task_begin(struct frame *frame, struct parcel *parcel);
void task_end(const struct frame *frame);
void work(struct parcel *parcel, unsigned fuel); /* a task's whole body, with those two */
void submit_task(struct lineage lineage);
void submit_slight(struct lineage lineage);
void submit_batch(struct lineage lineage);
void execute_some(struct lineage lineage);
void keep_vigil(struct lineage lineage);
void hold_stream(struct parcel *stream); /* paused or busy for a while; from its items' callback */
void abandon_errand(void (*fn)(void *), void *arg);

/* parties.c */
void parties_close(void);
void throw_party(struct lineage lineage);
void leave_party_to_jobs(struct lineage lineage);

/* fibers.c */
void start_fiber(struct lineage lineage);

/* short_calls.c: the first three are for a fiber */
void take_a_nap(void);
void talk_to_an_echo(void);
void call_a_task(void); /* the fiber must be one that will be stopped */
void keep_vigil_in_a_fiber(void);

/* futures.c */
void futures_close(void);
void wait_for_any(struct lineage lineage);

/* semaphores.c */
void semaphores_open(void);
void semaphores_close(void);
void use_semaphore(struct lineage lineage);
void hand_permits_over(struct lineage lineage);

/* keys.c */
void submit_for_one_key(struct lineage lineage);

/* deadlines.c */
void interrupt_a_task(struct lineage lineage);
void interrupt_a_fiber(struct lineage lineage);
void schedule_task(struct lineage lineage);
void prep_endless_schedule(struct parcel *parcel, uint64_t period_ns);

/* senders.c */
void wires_open(void);
void wires_sip(void);
void wires_close(void);
void send_with_key(struct lineage lineage);
void close_with_key(struct lineage lineage);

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
