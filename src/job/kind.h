/* The kinds of job, and the one table of how they differ. A new kind is a row in pool/kinds.c and a
 * file with its functions. */
#pragma once

#include <ringpool/base.h>

#include "os/base.h"

struct completion;
struct flight;
struct job;

enum job_kind {
	KIND_TASK,
	KIND_OPERATION, /* a system call */
	KIND_TRY,       /* one that does not wait, though it has no flag to say so */
	KIND_MESSAGE,   /* a nop */
	KIND_SLEEP,
	KIND_ROOM,
	KIND_STREAM,
	KIND_CLOSE,
	KIND_SCHEDULED, /* from here on, a submit takes the long way: see job_claim() */
	KIND_SQE,       /* an operation that only a ring can make */
	KIND_FIBER,
	KIND_SPAWNED, /* a fiber whose job is the library's */
	KIND_ACQUIRE,
	KIND_GROUP_WAIT,
	KINDS
};

enum place_need {
	NEEDS_PLACE,
	NEEDS_PLACE_WITHOUT_HOME,
	NEEDS_NO_PLACE,
};

struct kind {
	enum ringpool_crew crew;
	enum place_need place;
	bool must_run;   /* nothing cancels, expires or discards it */
	bool must_start; /* it can be stopped, but its function runs all the same */
	bool has_items;  /* it calls back at its home before it completes */
	bool runs_code;  /* the user's, at its home: never in a sequence or on a task's driver */

	/* The rest is for IO: see io/flight.h. Each may be NULL but `step`. */

	/* At its submit: takes what it needs. Returns 0, or why it is refused. Only for the kinds
	 * that take the long way. */
	int (*equip)(struct job *job);

	/* Gives that back: when the job is refused or dropped, or else from its last step. */
	void (*release)(struct job *job);

	/* Starts the job, stops it, or takes its next step. False if the driver takes no request
	 * now, and it must be asked again. */
	bool (*step)(struct flight *flight, struct job *job);

	/* One of its requests has completed. */
	void (*completed)(struct flight *flight, struct job *job,
			  const struct completion *completion);
};

extern const struct kind kinds[KINDS] SYMBOL(kinds);
