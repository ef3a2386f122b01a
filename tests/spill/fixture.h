/* A store for the test's process, and a handler that keeps a log. */
#ifndef FIXTURE_H
#define FIXTURE_H

#include "harness.h"

#include <ringpool/spill.h>

/* Defines a test that begins with use_store(). */
#define TEST_STORES(name)              \
	static void name##_body(void); \
	TEST(name)                     \
	{                              \
		use_store();           \
		name##_body();         \
	}                              \
	static void name##_body(void)

/* What ringpool_spill_open() takes. */
extern char store[512];

/* ---- Each store's folder defines these, and has a test program of its own ---- */

/* Moves into a scratch directory, and points `store` at a store that nobody has made yet. */
void use_store(void);

/* Only where there is a server. The same, on one that this test may kill and start. It keeps its
 * data and its address from one start to the next, and a start returns once it answers. */
void use_own_server(void);
void server_kill(void);
void server_start(void);

/* ---- The same for every store ---- */

/* The defaults, but with this mode and with retries after a millisecond. */
struct ringpool_spill_options spill_options(enum ringpool_spill_mode mode);

/* Opens `store`, and registers note() as "note". */
struct ringpool_spill *spill_open(struct ringpool *pool, struct ringpool_spill_options options);
struct ringpool_spill *spill_started(struct ringpool *pool, struct ringpool_spill_options options);
struct ringpool_spill_stats spill_stats(struct ringpool_spill *spill);

/* Starts a spill whose job 0, run by `holder`, has reached `gate` on the pool's only worker. */
struct ringpool_spill *held_spill(struct ringpool *pool, enum ringpool_spill_mode mode,
				  ringpool_spill_handler_fn *holder);
extern struct gate gate;

/* Waits until the spill is empty, and closes it. */
void spill_finish(struct ringpool_spill *spill);

/* Requires that opening `store` fails with `error`, and with `words` in the explanation. */
void require_no_open(int error, const char *words);

/* A pool that has room for one task and `queue` more. */
struct ringpool *narrow_pool(uint32_t queue);

/* Submits a job whose payload is `number`. */
int submit_number(struct ringpool_spill *spill, const char *handler, int number);
int number_of(const struct ringpool_spill_job *job);

/* Stores jobs for note(), from `first` to `first + count - 1`, in shared commits. */
void store_numbers(struct ringpool_spill *spill, int first, int count);
void store_numbers_for(struct ringpool_spill *spill, const char *handler, int first, int count);

/* Reads the metric whose line begins with ringpool_spill_ and `sample`; -1 if there is none. */
double metric_of(struct ringpool_spill *spill, const char *sample);
int jobs_in_state(struct ringpool_spill *spill, const char *state);

/* Logs the job's number. */
ringpool_spill_handler_fn note;
extern atomic_int noted;

/* Requires that note() saw exactly 0 to `count` - 1, in that order. */
void require_noted_in_order(int count);

/* Requires that it saw each of them once. */
void require_noted_once(int count);

/* Runs `fn` in a child process. Returns whether it was killed; if not, `fn` has returned. */
bool dies_in_child(void (*fn)(void));

/* ---- Consumers that are killed: ledger.c ---- */

#define LEDGER_JOBS 65536

/* What became of each numbered job, in memory that child processes share. */
struct ledger {
	atomic_int submitted, progress;
	atomic_bool stored[LEDGER_JOBS], done[LEDGER_JOBS];
	atomic_uint runs[LEDGER_JOBS];
};

struct ledger *ledger_new(void);

/* Starts a process that stores and runs jobs until it is killed. Some fail once, or have a delay.
 */
pid_t start_consumer(struct ledger *ledger);
void kill_consumer(pid_t consumer);

/* Returns once a random number of further jobs have run. */
void await_progress(const struct ledger *ledger, uint32_t *seed);

/* Runs what is left, and requires that every job whose submit succeeded is done. */
void require_nothing_lost(struct ledger *ledger);

#endif
