/* A store for the test's process, and a handler that keeps a log. */
#ifndef FIXTURE_H
#define FIXTURE_H

#include "harness.h"

#include <ringpool/spill.h>

/* Defines a test that runs on SQLite, and then on Redis. */
#define TEST_STORES(name)                              \
	static void name##_body(void);                 \
	TEST_EACH(name, on_redis, 2)                   \
	{                                              \
		(on_redis ? use_redis : use_sqlite)(); \
		name##_body();                         \
	}                                              \
	static void name##_body(void)

/* What ringpool_spill_open() takes. */
extern char store[128];

/* Each moves into a scratch directory. The file is jobs.db, and the stream is jobs. */
void use_sqlite(void);
void use_redis(void);

extern int redis_port;

/* The server keeps its data and its port from one start to the next. */
void redis_start(void);
void redis_kill(void);

/* Sends a command in hiredis's format, which must succeed. Returns the reply if it is a number. */
long long redis_do(const char *format, ...);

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

/* Logs the job's number. */
ringpool_spill_handler_fn note;
extern atomic_int noted;

/* Requires that note() saw exactly 0 to `count` - 1, in that order. */
void require_noted_in_order(int count);

/* Requires that it saw each of them once. */
void require_noted_once(int count);

/* Runs `fn` in a child process. Returns whether it was killed; if not, `fn` has returned. */
bool dies_in_child(void (*fn)(void));

#endif
