/* For the suites of classes, keys, shedding and time: tasks that record their start. */
#ifndef MARKS_H
#define MARKS_H

#include "harness.h"

/* How long a test watches for something that must not happen. */
#define A_WHILE RINGPOOL_MS(20)

/* Well beyond the 100 ms after which the pool reports a deadlock. */
#define PAST_DEADLOCK_CHECK RINGPOOL_MS(250)

#define GROWTH_MODES (RINGPOOL_GROW_QUEUE_FIRST + 1)

enum task_class {
	URGENT,
	ORDINARY,
	BACKGROUND,
	CLASSES
};

uint32_t class_flag(enum task_class rank);

/* A task that records its start, passes its gate if it has one, and returns 0. */
struct mark {
	struct ringpool_job job;
	struct gate *gate;
	pid_t thread;
	atomic_int turn; /* 1 for the first mark to start, and so on; 0 until it starts */
};

void mark_prep(struct mark *mark, uint32_t flags, uint64_t key);

/* Submits it as a future, and returns what the submit did. */
int mark_submit(struct ringpool *pool, struct mark *mark, uint32_t flags, uint64_t key);

/* Submits `count` futures, which must be accepted. */
void marks_submit(struct ringpool *pool, struct mark *marks, int count, uint32_t flags,
		  uint64_t key);

/* Submits a future, and returns once that holds a worker at `gate`. */
void mark_hold(struct ringpool *pool, struct mark *mark, uint32_t flags, uint64_t key,
	       struct gate *gate);

/* Waits for futures, and checks that they ran and started in order. */
#define require_in_order(marks, count) require_in_order_at(marks, count, __FILE__, __LINE__)
void require_in_order_at(struct mark *marks, int count, const char *file, int line);

/* Checks that a future is still live after A_WHILE. */
#define require_pending(job) require_eq(ringpool_wait(job, A_WHILE), -ETIMEDOUT)

/* Ways in which a job that has not started can end. */
enum early_end {
	BY_CANCEL,
	BY_TIMEOUT,
	BY_GROUP_CANCEL,
	BY_SHUTDOWN,
	BY_SHUTDOWN_NOW,
	EARLY_ENDS
};

/* The ways before this one leave the pool open. */
#define ENDS_OF_ONE_JOB BY_SHUTDOWN

/* Sets the inputs that `how` needs, for a submit that follows. */
void early_end_prep(struct ringpool_job *job, enum early_end how);

/* Brings that end about, without waiting for it. */
void early_end_cause(struct ringpool *pool, struct ringpool_job *job, enum early_end how);

/* Brings it about for a future, checks the outcome, and frees the job's group. */
void end_early(struct ringpool *pool, struct ringpool_job *job, enum early_end how);

/* Ways to wait for a task without a time limit. */
enum wait_way {
	IN_RUN,
	IN_WAIT,
	IN_GROUP_WAIT,
	WAIT_WAYS
};

/* Submits a job and waits. Returns its result or the call's error; it is not live afterwards. */
int64_t submit_and_wait(struct ringpool *pool, struct ringpool_job *job, enum wait_way way);

/* A task that ends its thread, after its gate unless that is NULL. */
int64_t exit_task(void *gate);

/* Like sized_options(), with a policy whose own waits are short. */
struct ringpool_options brief_policy_options(enum ringpool_crew crew, uint32_t workers,
					     uint32_t queue, enum ringpool_policy_kind kind);

struct ringpool_crew_stats task_stats(struct ringpool *pool);

#endif
