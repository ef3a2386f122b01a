/* What a crew is given to do. */
#pragma once

#include "job/job.h"

/* A task from ringpool_execute(), which has no job. */
struct cell {
	void (*fn)(void *);
	void *arg;
};

/* A job, or else a cell. */
struct work {
	struct job *job;
	struct cell cell;
	uint64_t since; /* the cell's, as in a job */
};

/* New work on its way in. Another thread may admit it for a submitter that is blocked. */
struct arrival {
	struct work work;
	unsigned stripe; /* its submitter's */
	bool inside;     /* it comes from work that this pool has accepted */
	bool from_task;  /* of any pool */
};
