/* What a worker shows to reports and to the supervisor. The worker writes it, and takes no lock. */
#pragma once

#include "driver/op.h"
#include "os/snapshot.h"

#define TRACE_DEPTH 32

enum doing {
	DOING_NOTHING,
	DOING_JOB, /* a task or a callback */
	DOING_LABELLED_JOB,
	DOING_UNSTAMPED_JOB, /* `since` is that of a task before it */
};

/* The start of a job's label. It is a copy, since the job may be freed at any time. */
struct label {
	char text[64];
};

/* A job, as a report shows it. */
struct job_summary {
	uint64_t op_name;
	uint64_t since; /* 0 if there is no job */
	struct label label;
};

/* What a fiber waits for. */
struct fiber_wait {
	const char *what; /* static */
	int fd;           /* or -1 */
};

struct fiber_listing {
	uint32_t count, others;
	struct fiber_summary {
		struct job_summary job;
		void *function;
		struct fiber_wait waits;
	} fibers[];
};

struct activity {
	_Atomic uint32_t doing;
	_Atomic uint64_t since;       /* by the coarse clock */
	_Atomic uint64_t callback_at; /* of one that is patrolled and not yet reported, or 0 */
	_Atomic uint32_t in_flight[OP_NAMES];
	_Atomic uint64_t wait_ns, compute_ns;

	SNAPSHOT_OF(struct label) label;
	SNAPSHOT_OF(struct job_summary) oldest; /* in flight, when it was last asked for */
	_Atomic(struct fiber_listing *) fibers; /* likewise; whoever takes it out frees it */
	_Atomic uint32_t asked;                 /* set by a report, cleared with the answer */

	_Atomic(void *) trace[TRACE_DEPTH];
	_Atomic uint32_t traced; /* how many frames; cleared by a report */
};

/* NULL gives "". */
static inline struct label label_of(const char *text)
{
	struct label label = {{0}};

	if (text)
		memcpy(label.text, text, strnlen(text, sizeof(label.text) - 1));
	return label;
}

static inline void activity_begin(struct activity *activity, const char *text)
{
	if (text) {
		const struct label label = label_of(text);

		snapshot_write(&activity->label, &label);
	}
	store_release(&activity->doing, text ? DOING_LABELLED_JOB : DOING_JOB);
}

static inline struct label activity_label(const struct activity *activity)
{
	struct label label = {{0}};

	if (load_acquire(&activity->doing) == DOING_LABELLED_JOB)
		snapshot_read(&activity->label, &label);
	return label;
}

/* Pairs with activity_label() in callback_check(): if that finds the label gone, it also finds
 * `callback_at` cleared. */
static inline void activity_end(struct activity *activity)
{
	store_release(&activity->doing, DOING_NOTHING);
}
