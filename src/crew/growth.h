/* When to start a worker: decisions from numbers alone. */
#pragma once

#include <ringpool/options.h>

#include "os/base.h"

struct headcount {
	/* as in the options */
	uint32_t core_workers, max_workers, max_inflight, queue_limit, growth;

	bool multiplexes; /* a worker has many jobs at once, and may be busy although it has room */
	bool overloaded;  /* it sheds, and so its queue never fills */
	uint32_t cpus;    /* and one more for each worker that runs a background task */
	uint32_t extra;   /* granted by the new-thread policy */
	uint32_t staffed; /* working or on their way */
	uint32_t starting; /* of those, on their way */
};

struct demand {
	uint64_t jobs;      /* that want a worker or have one */
	uint64_t held_back; /* others, which fill the queue all the same */
};

enum advice {
	ADVICE_STAY,
	ADVICE_WATCH, /* the supervisor should sample what the workers are doing */
	ADVICE_HIRE,
};

/* For a crew with a job queued and no worker idle. */
enum advice growth_advice(const struct headcount *count, struct demand demand)
	SYMBOL(growth_advice);

/* What the supervisor found in a crew that it watches. */
struct sample {
	uint32_t blocked;     /* workers that sleep inside a job */
	uint32_t busy;        /* workers that keep a CPU busy */
	uint64_t stalled_ns;  /* since a job last ended */
	uint32_t stall_hires; /* in that time */
};

/* Whether the queue has stood still for long enough to try one more worker. */
bool growth_is_stalled(const struct sample *sample) SYMBOL(growth_is_stalled);

/* How many workers to add. */
uint32_t growth_from_sample(const struct headcount *count, struct demand demand,
			    const struct sample *sample) SYMBOL(growth_from_sample);
