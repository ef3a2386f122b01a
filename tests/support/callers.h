/* For the suites of fibers and of the calls that wait: one function, run by each sort of caller. */
#ifndef CALLERS_H
#define CALLERS_H

#include "marks.h"

/* ThreadSanitizer takes about a megabyte and a millisecond for each fiber. */
#define COSTLY_FIBERS THREAD_SANITIZED

enum caller_sort {
	FIBER_CALLER,
	TASK_CALLER,
	INTERRUPTIBLE_CALLER,
	HOST_CALLER,
	CALLER_SORTS
};

/* The sorts before this one belong to a pool. */
#define POOL_CALLERS HOST_CALLER

/* A fiber at home 1, a task or a thread. The first two have the inputs of `job`. */
struct caller {
	struct ringpool_job job;
	struct ringpool *pool;
	enum caller_sort sort;
	ringpool_task_fn *fn;
	void *arg;
	pthread_t thread;
	int64_t result;
	_Atomic pid_t thread_id;
	atomic_bool returned;
};

/* Returns once `fn(arg)` has begun. A timeout that strikes before that is doubled. */
void caller_start(struct caller *caller, struct ringpool *pool, enum caller_sort sort,
		  ringpool_task_fn *fn, void *arg);

/* The same, and returns only once it is suspended or asleep, or has returned. */
void caller_start_waiting(struct caller *caller, struct ringpool *pool, enum caller_sort sort,
			  ringpool_task_fn *fn, void *arg);

/* Returns what `fn` did, and frees the job's group. */
int64_t caller_join(struct caller *caller);

/* Runs `fn(pool)` in such a caller, and waits for it. */
void in_caller(struct ringpool *pool, enum caller_sort sort, void (*fn)(struct ringpool *));

/* Defines a test that the first `sorts` sorts of caller run, with a pool of two homes. */
#define TEST_CALLERS(name, pool, sorts)                                        \
	static void name##_body(struct ringpool *);                            \
	TEST_EACH(name, sort, sorts)                                           \
	{                                                                      \
		struct ringpool *const own_pool = pool_from(homes_options(2)); \
                                                                               \
		in_caller(own_pool, sort, name##_body);                        \
		pool_finish(own_pool);                                         \
	}                                                                      \
	static void name##_body(struct ringpool *pool) /* NOLINT(bugprone-macro-parentheses) */

#define TEST_FIBER(name, pool) TEST_CALLERS(name, pool, 1)

/* Submits a fiber as a future. */
void fiber_submit(struct ringpool *pool, uint32_t home, struct ringpool_job *job,
		  ringpool_task_fn *fn, void *arg);

/* Like gate_task(), for a fiber: it runs a poll, and returns that run's result. */
int64_t gate_fiber(void *gate);

/* Returns once a callback holds up `home`, which it does until the gate opens. */
void home_hold(struct ringpool *pool, uint32_t home, struct ringpool_job *job, struct gate *gate);

/* A group with one hold. */
struct ringpool_group *latch_new(void);

struct ringpool_semaphore *semaphore_new(unsigned permits);

/* From now on, this thread and those that it starts meet a kernel without MADV_GUARD_INSTALL. */
void pretend_old_guards(void);

struct ringpool_crew_stats io_stats(struct ringpool *pool);

#endif
